//! The web side of a git server: which product it is, and its page for opening a pull request.

use url::Url;

use crate::fetch::git::GitUrl;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Product {
    GitHub,
    GitLab,
    Bitbucket,
    /// Forgejo too.
    Gitea,
}

impl Product {
    /// Only whole labels of the name count. A server of one's own is often named after its product, as in
    /// `gitlab.example.com`; `github.com.example.org` only imitates a public one.
    fn at(host: &str) -> Option<Self> {
        match host.split('.').collect::<Vec<_>>()[..] {
            [_, "com", _, ..] => None,
            ["github", ..] | ["www", "github", "com"] | [.., _, "ghe", "com"] => Some(Self::GitHub),
            ["gitlab", ..] | ["www", "gitlab", "com"] => Some(Self::GitLab),
            ["bitbucket", "org"] => Some(Self::Bitbucket),
            ["codeberg", "org"] | ["forgejo" | "gitea", ..] => Some(Self::Gitea),
            _ => None,
        }
    }
}

pub(super) struct Forge {
    /// The repository's page.
    pub(super) home: Url,
    pub(super) product: Option<Product>,
}

impl Forge {
    pub(super) fn of(url: &GitUrl) -> Option<Self> {
        let home = url.web_page()?;
        let product = Product::at(home.host_str()?);
        Some(Self { home, product })
    }

    /// The page that proposes to merge `head` into `base`.
    pub(super) fn new_pull_request(&self, base: &str, head: &str) -> String {
        let (path, query) = match self.product {
            Some(Product::GitLab) => (
                "-/merge_requests/new".to_owned(),
                vec![("merge_request[source_branch]", head), ("merge_request[target_branch]", base)],
            ),
            Some(Product::Bitbucket) => ("pull-requests/new".to_owned(), vec![("source", head), ("dest", base)]),
            // GitHub Enterprise, Gitea and Forgejo share this one, so it is the best guess for any other host.
            _ => (format!("compare/{base}...{head}"), vec![("expand", "1")]),
        };
        let mut page = self.home.clone();
        if let Ok(mut segments) = page.path_segments_mut() {
            segments.extend(path.split('/'));
        }
        page.query_pairs_mut().extend_pairs(query);
        page.into()
    }
}

/// The link to a pull request that a server printed when it took a push.
pub(super) fn offered_link(said: &str) -> Option<String> {
    let words = said.lines().filter_map(|line| line.strip_prefix("remote:")).flat_map(str::split_whitespace);
    let mut links = words.filter_map(|word| Url::parse(word).ok()).filter(|link| link.scheme().starts_with("http"));
    let is_for_review =
        |link: &Url| ["/pull", "/merge_requests", "/compare"].iter().any(|part| link.path().contains(part));
    links.find(is_for_review).map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_that_only_contains_the_name_of_a_product_is_unknown() {
        for host in ["github.com", "acme.ghe.com", "github.example.com"] {
            assert!(Product::at(host) == Some(Product::GitHub), "{host}");
        }
        for host in
            ["notgithub.com", "github.com.example.org", "a.ghe.com.example.org", "mybitbucket.org", "gitlabs.io"]
        {
            assert!(Product::at(host).is_none(), "{host}");
        }
    }
}
