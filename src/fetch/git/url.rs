//! The URL of a repository, in a form that Flux can pull from.

use std::fmt;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use url::Url;

use crate::base::diag::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GitUrl(Url);

const FORMS: &str = "write `https://HOST/PATH`, `ssh://git@HOST/PATH` or `git@HOST:PATH`";

/// The host that git connects to for a URL; `None` for a folder. git, curl and ssh each read odd URLs in their own
/// way, so this takes only those that all read alike.
pub(super) fn host_of(url: &str) -> Result<Option<String>> {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        let (user, host) = (r"[^/?#@:\[\]\\\s]*", r"([\w.-]+|\[[[:xdigit:]:.]+\])");
        let with_scheme = format!(r"[[:alnum:]+]+://(?:{user}(?::{user})*@)?{host}(?::[0-9]*)?(?:/[^\[]*)?");
        let like_scp = format!(r"(?:{user}@)?{host}:/?(?:[^:/\[][^:\[]*)?");
        Regex::new(&format!("^(?:{with_scheme}|{like_scp})$")).expect("the pattern is valid")
    });
    if url.starts_with("file://") || url.split('/').next().is_some_and(|start| !start.contains(':')) {
        return Ok(None);
    }
    // git decodes the whole of an SSH URL before it looks for the host.
    let is_decoded = ["ssh://", "git://", "git+ssh://", "ssh+git://"].iter().any(|scheme| url.starts_with(scheme));
    let url = if is_decoded { percent_decode_str(url).decode_utf8_lossy() } else { url.into() };
    let host = PLAIN.captures(&url).and_then(|found| Some(found.get(1).or(found.get(2))?.as_str().to_owned()));
    host.map(Some).ok_or_else(|| Error::new("cannot tell which host the git URL names").hint(FORMS))
}

impl GitUrl {
    /// The error never repeats the text, which may hold a token.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let url = Self::lenient(text)?;
        match url.without_credentials() == url {
            true => Ok(url),
            false => Err(Error::new("the git URL holds credentials, which would be committed in clear").hint(
                "remove them; `gen bootstrap --token-stdin` and `gen key git-credential` store a token encrypted",
            )),
        }
    }

    /// A remote's URL without its credentials, if Flux could pull from it.
    pub(crate) fn of_remote(text: &str) -> Option<Self> {
        Some(Self::lenient(text).ok()?.without_credentials())
    }

    /// Whether two URLs lead to one repository, by whatever protocol.
    pub(crate) fn same_repository(a: &str, b: &str) -> bool {
        let place = |text: &str| {
            Self::of_remote(text).map(|url| {
                format!("{}{}", url.host(), url.0.path().trim_end_matches('/').trim_end_matches(".git")).to_lowercase()
            })
        };
        place(a).is_some_and(|a| Some(a) == place(b))
    }

    /// Whether git would take the text for a URL and not for a folder.
    pub(crate) fn looks_remote(text: &str) -> bool {
        text.contains("://")
            || text.split_once(':').is_some_and(|(host, _)| host.contains(['@', '.']) && !host.contains('/'))
    }

    fn lenient(text: &str) -> Result<Self> {
        let refuse = |problem: &str| Error::new(format!("the git URL {problem}")).hint(FORMS);
        let text = text.trim();
        if text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\\') {
            return Err(refuse("holds a space, a backslash or a control character"));
        }
        let url = match text.split_once(':') {
            Some((host, path)) if !text.contains("://") && Self::looks_remote(text) => {
                Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/')))
            }
            _ => Url::parse(text),
        };
        let url = url.map_err(|cause| {
            if text.contains("://") { refuse(&format!("is not valid: {cause}")) } else { refuse("has no scheme") }
        })?;
        if !matches!(url.scheme(), "https" | "http" | "ssh") || !(text.contains("://") || url.scheme() == "ssh") {
            Err(refuse("has a scheme that Flux cannot pull from"))
        } else if url.host_str().is_none_or(|host| host.is_empty() || host.starts_with('-'))
            || url.path().trim_matches('/').is_empty()
        {
            Err(refuse("needs a host and a path"))
        } else if url.query().is_some() || url.fragment().is_some() {
            Err(refuse("may have neither `?` nor `#`"))
        } else {
            Ok(Self(url))
        }
    }

    /// Over HTTP even a user name alone may be a token.
    fn without_credentials(&self) -> Self {
        let mut url = self.0.clone();
        // These fail only for a URL without a host, which was refused.
        let _ = (url.set_password(None), if self.is_ssh() { Ok(()) } else { url.set_username("") });
        Self(url)
    }

    pub(crate) fn is_ssh(&self) -> bool {
        self.0.scheme() == "ssh"
    }

    pub(crate) fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub(crate) fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub(crate) fn port(&self) -> u16 {
        self.0.port_or_known_default().unwrap_or(22)
    }

    /// The repository's page on its server.
    pub(crate) fn web_page(&self) -> Option<Url> {
        let server = match self.host().to_ascii_lowercase().as_str() {
            _ if !self.is_ssh() => self.server(),
            // These offer SSH on port 443, and no pages.
            "ssh.github.com" => "https://github.com".to_owned(),
            "altssh.gitlab.com" => "https://gitlab.com".to_owned(),
            host => format!("https://{host}"),
        };
        Url::parse(&format!("{server}{}", self.0.path().trim_end_matches('/').trim_end_matches(".git"))).ok()
    }

    /// The scheme, host and port: what a credential is good for.
    pub(crate) fn server(&self) -> String {
        let port = self.0.port().filter(|&port| !self.is_ssh() || port != 22).map(|port| format!(":{port}"));
        format!("{}://{}{}", self.0.scheme(), self.host().to_ascii_lowercase(), port.unwrap_or_default())
    }
}

impl fmt::Display for GitUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scp_style_urls_become_ssh_urls() {
        assert_eq!(
            GitUrl::parse("git@example.com:acme/fleet.git").unwrap().to_string(),
            "ssh://git@example.com/acme/fleet.git"
        );
    }

    #[test]
    fn the_host_is_known_for_every_url_that_git_is_given() {
        for (url, host) in [
            ("https://me:p%40ss@example.com:8443/a/b%20c", Some("example.com")),
            ("ssh://git@[2001:db8::1]:22/a", Some("[2001:db8::1]")),
            ("ssh://git@%65xample.com/a", Some("example.com")),
            ("ssh://example.org%2F@example.com/a", Some("example.org")),
            ("https://example.org%2F@example.com/a", Some("example.com")),
            ("git@my_alias:a/b.git", Some("my_alias")),
            ("example.com:/srv/a", Some("example.com")),
            ("file:///srv/a", None),
            ("/srv/a:b", None),
        ] {
            assert_eq!(host_of(url).unwrap().as_deref(), host, "{url}");
        }
        for ambiguous in [
            "https://example.com\\@example.org/a",
            "https://example.com#@example.org/a",
            "https://a@example.com@example.org/a",
            "ssh://example.com/@[example.org]/a",
            "ssh://example.com/%40%5Bexample.org%5D/a",
            "example.org:a@example.com:b",
            "git@example.com:a@[example.org]:b",
            "http::a@example.org/b://c",
        ] {
            assert!(host_of(ambiguous).is_err(), "{ambiguous}");
        }
    }

    #[test]
    fn credentials_are_refused_when_given_and_dropped_from_a_remote() {
        for text in ["https://me:hunter2@example.com/a.git", "https://hunter2@example.com/a.git"] {
            assert!(!GitUrl::parse(text).unwrap_err().to_string().contains("hunter2"));
            assert_eq!(GitUrl::of_remote(text).unwrap().to_string(), "https://example.com/a.git");
        }
    }

    #[test]
    fn what_flux_cannot_pull_is_refused() {
        for text in [
            "",
            "fleet",
            "/srv/a.git",
            "file:///a",
            "git://h/a",
            "https://h",
            "https:h/a",
            "https://h/a b",
            "https://h/a?x",
            "ssh://-o/a",
        ] {
            assert!(GitUrl::parse(text).is_err(), "{text}");
        }
    }
}
