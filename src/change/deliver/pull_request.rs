//! Opens a pull request through `gh` or `glab`, or brings the open one up to date.

use std::path::Path;

use serde::Deserialize;

use super::forge::{self, Forge, Product};
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::fetch::git::{GitUrl, Remote};
use crate::k8s::redact;

/// The first line of gen's part of a description.
pub(crate) const MARKER: &str = "<!-- gen diff -->";
/// GitHub's limit.
const MAX_BODY_CHARS: usize = 65_536;
/// glab takes a description only as an argument, and Linux allows one of 128 KiB.
const MAX_ARGUMENT_BYTES: usize = 128_000;

pub(crate) struct PullRequest<'a> {
    pub(crate) root: &'a Path,
    pub(crate) remote: &'a Remote,
    /// Where the repository is, if the remote's own URL is only a folder.
    pub(crate) public_url: Option<GitUrl>,
    pub(crate) base: &'a str,
    pub(crate) head: &'a str,
    pub(crate) title: &'a str,
    /// It starts with [`MARKER`].
    pub(crate) body: &'a str,
    /// What the server said when it took the push.
    pub(crate) server_said: &'a str,
    /// What to do if it cannot be opened.
    pub(crate) retry: &'a str,
}

pub(crate) enum Proposal {
    Opened(String),
    Updated(String),
    /// No program here speaks to the server, for these reasons; the user can open the page, if one is known.
    ByHand {
        page: Option<String>,
        reasons: Vec<String>,
    },
}

#[derive(Clone, Copy)]
enum Client {
    Gh,
    Glab,
}

/// A pull request in the JSON of either program.
#[derive(Deserialize)]
struct Listed {
    #[serde(alias = "iid")]
    number: u64,
    #[serde(alias = "web_url")]
    url: String,
    #[serde(alias = "description")]
    body: Option<String>,
    #[serde(default, rename = "isCrossRepository")]
    is_cross_repository: bool,
    source_project_id: Option<u64>,
    target_project_id: Option<u64>,
}

impl Client {
    fn program(self) -> &'static str {
        match self {
            Self::Gh => "gh",
            Self::Glab => "glab",
        }
    }
}

impl PullRequest<'_> {
    pub(crate) fn propose(&self, env: &Environment) -> Result<Proposal> {
        let product = self.forge().and_then(|forge| forge.product);
        // Under a host name of its own a server may be either. Each program declines a host that it has no login for.
        let clients = match product {
            Some(Product::GitHub) => &[Client::Gh][..],
            Some(Product::GitLab) => &[Client::Glab],
            Some(Product::Bitbucket | Product::Gitea) => &[],
            None => &[Client::Gh, Client::Glab],
        };
        let mut reasons = Vec::new();
        for &client in clients {
            if !env.has_program(client.program()) {
                reasons.push(format!("`{}` is not installed", client.program()));
                continue;
            }
            let found = self.find_open(client, env);
            let done = match &found {
                Ok(Some(open)) => self.update(client, open, env),
                _ => self.create(client, env),
            };
            match done {
                Err(error) if product.is_none() && found.is_err() => reasons.push(error.to_string()),
                Err(error) => return Err(error.hint(self.remedy(client, found.ok().flatten()))),
                Ok(proposal) => return Ok(proposal),
            }
        }
        Ok(Proposal::ByHand { page: self.page(), reasons })
    }

    fn forge(&self) -> Option<Forge> {
        Forge::of(GitUrl::of_remote(&self.remote.url).as_ref().or(self.public_url.as_ref())?)
    }

    fn page(&self) -> Option<String> {
        let forge = self.forge();
        let is_known = forge.as_ref().is_some_and(|forge| forge.product.is_some());
        let offered = forge::offered_link(self.server_said).filter(|_| !is_known);
        offered.or_else(|| Some(forge?.new_pull_request(self.base, self.head)))
    }

    fn remedy(&self, client: Client, open: Option<Listed>) -> String {
        let page = open.map(|open| open.url).or_else(|| self.page());
        let by_hand = page.map(|page| format!("; or open {page}")).unwrap_or_default();
        format!("check `{} auth status`, and {}{by_hand}", client.program(), self.retry)
    }

    fn find_open(&self, client: Client, env: &Environment) -> Result<Option<Listed>> {
        let (base, head) = (self.base, self.head);
        let args = match client {
            Client::Gh => ["pr", "list", "--head", head, "--base", base, "--json", "number,url,body,isCrossRepository"],
            Client::Glab => ["mr", "list", "--source-branch", head, "--target-branch", base, "--output", "json"],
        };
        let json = self.run(client, &args, "", "list the pull requests", env)?;
        // Should the answer be unreadable, the server still refuses a second request for the same branches.
        let listed: Vec<Listed> = serde_json::from_str(&json).unwrap_or_default();
        // A fork may have a branch of the same name.
        Ok(listed
            .into_iter()
            .find(|open| !open.is_cross_repository && open.source_project_id == open.target_project_id))
    }

    fn create(&self, client: Client, env: &Environment) -> Result<Proposal> {
        let (base, head) = (self.base, self.head);
        let args: &[&str] = match client {
            Client::Gh => &["pr", "create", "--head", head, "--base", base, "--title", self.title],
            Client::Glab => &["mr", "create", "--source-branch", head, "--target-branch", base, "--title", self.title],
        };
        let printed = self.send(client, args, "", "open the pull request", env)?;
        let link = printed.split_whitespace().rfind(|word| word.starts_with("https://") || word.starts_with("http://"));
        Ok(Proposal::Opened(link.unwrap_or(head).to_owned()))
    }

    /// Keeps the title, and what people wrote above gen's part of the description.
    fn update(&self, client: Client, open: &Listed, env: &Environment) -> Result<Proposal> {
        let old = open.body.as_deref().unwrap_or_default();
        let theirs = old.split_once(MARKER).map_or(old, |(above, _)| above).trim_end();
        let number = open.number.to_string();
        let args = match client {
            Client::Gh => ["pr", "edit", &number],
            Client::Glab => ["mr", "update", &number],
        };
        self.send(client, &args, theirs, "update the pull request", env).map(|_| Proposal::Updated(open.url.clone()))
    }

    /// Runs a command that sets the description to `theirs` and, below that, the body.
    fn send(&self, client: Client, args: &[&str], theirs: &str, doing: &str, env: &Environment) -> Result<String> {
        let below_theirs = |ours: &str| if theirs.is_empty() { ours.to_owned() } else { format!("{theirs}\n\n{ours}") };
        let mut text = below_theirs(self.body);
        let fits = match client {
            Client::Gh => text.chars().count() <= MAX_BODY_CHARS,
            Client::Glab => text.len() <= MAX_ARGUMENT_BYTES,
        };
        if !fits {
            text = below_theirs(&format!("{MARKER}\nThe report does not fit here. Run `gen diff` on this branch.\n"));
        }
        match client {
            Client::Gh => self.run(client, &[args, &["--body-file", "-"]].concat(), &text, doing, env),
            Client::Glab => self.run(client, &[args, &["--description", &text, "--yes"]].concat(), "", doing, env),
        }
    }

    fn run(&self, client: Client, args: &[&str], input: &str, doing: &str, env: &Environment) -> Result<String> {
        // Among several remotes, both programs would prefer one named `upstream` to the one that has the branch.
        // They send the user's token to the server that is named, so its name never comes from the repository's files.
        let named = GitUrl::of_remote(&self.remote.url).and_then(|url| Forge::of(&url));
        let named = named.filter(|forge| forge.product.is_some() && !self.remote.is_only);
        let repo = named.iter().flat_map(|forge| ["--repo", forge.home.as_str()]);
        let output = env.command(client.program()).dir(self.root).args(args).args(repo).run(input.as_bytes())?;
        match output.success {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(Error::new(format!("`{}` could not {doing}", client.program()))
                .quoting(redact::url_credentials(output.stderr.trim()))),
        }
    }
}
