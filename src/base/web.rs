//! What the clients of servers share.

mod resolver;

use std::net::IpAddr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

pub(crate) use self::resolver::Resolver;
use crate::base::diag::{Error, Result};

pub(crate) const AGENT: &str = concat!("gen/", env!("CARGO_PKG_VERSION"));
pub(crate) const MAX_REDIRECTS: usize = 10;

/// Why a download failed.
#[derive(Clone)]
pub(crate) enum Failure {
    /// There was no answer, so an earlier one may do.
    Unreachable(Error),
    Refused(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// Text as one part of a URL's path, or as a value in its query.
pub(crate) fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Whether the host of a URL is this machine.
pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Where a `Location` header leads. A user and a password in `from` are kept for the same server only.
pub(crate) fn redirect_target(from: &Url, location: &str) -> Result<Url> {
    let target = from.join(location).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut target = target.ok_or_else(|| {
        Error::new("the server redirects to something that is no URL of HTTP or HTTPS").hint("check the URL")
    })?;
    if target.origin() == from.origin() && !from.username().is_empty() {
        // These fail only for a URL without a host.
        let _ = (target.set_username(from.username()), target.set_password(from.password()));
    }
    Ok(target)
}

pub(crate) fn too_many_redirects() -> Error {
    Error::new(format!("the server redirects more than {MAX_REDIRECTS} times")).hint("check the URL")
}

/// What is at the bottom of a client's error. The layers above it only say that a request failed.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |&cause| cause.source()).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_only_resembles_loopback_is_another_machine() {
        assert!(["localhost", "LocalHost", "127.0.0.1", "127.8.9.1", "[::1]"].into_iter().all(is_loopback));
        for host in ["localhost.example.com", "notlocalhost", "127.0.0.1.example.com", "127.example.com", "[::1].a"] {
            assert!(!is_loopback(host), "{host}");
        }
    }

    #[test]
    fn a_password_in_a_url_follows_a_redirect_on_its_own_server_only() {
        let from = Url::parse("https://me:word@example.com/a").unwrap();
        let target = |location| redirect_target(&from, location).map(String::from).ok();
        assert_eq!(target("https://example.com/b").unwrap(), "https://me:word@example.com/b");
        for other in ["http://example.com/b", "https://example.com:444/b", "https://example.com.example.org/b"] {
            assert_eq!(target(other).unwrap(), other);
        }
        assert_eq!([target("file:///etc/passwd"), target("ssh://example.com/b")], [None, None]);
    }
}
