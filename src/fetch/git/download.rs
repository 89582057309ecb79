//! One commit of another repository, through the user's git and its credentials.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use git2::Repository;
use url::Url;

use super::revision::Revision;
use super::url::host_of;
use super::{command, require_success, unreadable};
use crate::base::diag::{Error, Result};
use crate::base::process::{Command, Environment, Output};
use crate::base::web::{self, Failure, Resolver};

pub(crate) struct Download<'a> {
    pub(crate) url: &'a str,
    pub(crate) env: &'a Environment,
    pub(crate) resolver: &'a Resolver,
    /// How long a server may be silent.
    pub(crate) timeout: Duration,
    /// An empty folder to work in.
    pub(crate) dir: &'a Path,
}

const FETCH: [&str; 7] = ["-c", "maintenance.auto=false", "-c", "gc.auto=0", "fetch", "--quiet", "--no-tags"];

fn require_name(name: &str) -> Result<()> {
    match git2::Reference::is_valid_name(&format!("refs/{name}")) && !name.starts_with(['+', '-']) {
        true => Ok(()),
        false => {
            Err(Error::new(format!("`{}` names no branch, tag or commit", name.escape_debug())).hint("correct the ref"))
        }
    }
}

/// The setting that makes git connect to the addresses that were checked, if it speaks HTTP to a name.
fn pinned_addresses(url: &str, addresses: &[IpAddr]) -> Option<String> {
    let url = Url::parse(url).ok().filter(|_| !addresses.is_empty())?;
    let spelled = |address: &IpAddr| if address.is_ipv6() { format!("[{address}]") } else { address.to_string() };
    let addresses: Vec<String> = addresses.iter().map(spelled).collect();
    Some(format!("http.curloptResolve={}:{}:{}", url.host_str()?, url.port_or_known_default()?, addresses.join(",")))
}

/// The repository that git was last redirected to, by its trace of a request for the refs. `contacted` is `given`
/// after the user's `insteadOf`. A token that this put into it stays out of the result, which goes on a command line.
fn redirect_in(trace: &str, given: &str, contacted: &str) -> Result<String> {
    let headers = trace.lines().filter_map(|line| line.split_once("<= Recv header: ")?.1.split_once(':'));
    let location = headers.rev().find(|(name, _)| name.eq_ignore_ascii_case("location")).map(|(_, value)| value.trim());
    let elsewhere = || Error::new("the server redirects to something that is no git repository").hint("check the URL");
    let mut from = Url::parse(&format!("{}/info/refs", contacted.trim_end_matches('/'))).map_err(|_| elsewhere())?;
    if given != contacted {
        // These fail only for a URL without a host.
        let _ = (from.set_username(""), from.set_password(None));
    }
    let mut target = web::redirect_target(&from, location.ok_or_else(elsewhere)?)?;
    target.set_query(None);
    target.as_str().strip_suffix("/info/refs").map(str::to_owned).ok_or_else(elsewhere)
}

impl Download<'_> {
    fn git(&self) -> Command {
        command(self.env)
            .env("GIT_DIR", self.dir)
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_HTTP_LOW_SPEED_LIMIT", "1")
            .env("GIT_HTTP_LOW_SPEED_TIME", self.timeout.as_secs().max(1).to_string())
    }

    /// The URL after the user's `insteadOf`.
    fn rewritten(&self, url: &str) -> Result<String, Failure> {
        let output = self.git().args(["ls-remote", "--get-url", "--", url]).run(b"").map_err(Failure::Unreachable)?;
        self.require(&output)?;
        Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
    }

    /// git cannot be told where a redirect may lead. So it follows none, and runs again on a target that was checked.
    fn run(&self, args: &[&str], names: &[&str]) -> Result<Output, Failure> {
        let mut url = self.url.to_owned();
        for _ in 0..=web::MAX_REDIRECTS {
            let contacted = self.rewritten(&url)?;
            let addresses = host_of(&contacted)?.map(|host| self.resolver.admit(&host)).transpose()?;
            let pin = pinned_addresses(&contacted, &addresses.unwrap_or_default());
            let settings = ["http.followRedirects=false"].into_iter().chain(pin.as_deref());
            let git = || self.git().args(settings.clone().flat_map(|setting| ["-c", setting]));
            let output = git().args(args).args(["--", &url]).args(names).run(b"")?;
            if output.success || !output.stderr.contains("returned error: 30") {
                return Ok(output);
            }
            // The trace has the user's own headers too, so it is never shown.
            let traced = git().env("GIT_TRACE_CURL", "2").env("GIT_TRACE_CURL_NO_DATA", "1");
            url = redirect_in(&traced.args(["ls-remote", "--", &url, "HEAD"]).run(b"")?.stderr, &url, &contacted)?;
        }
        Err(web::too_many_redirects().into())
    }

    fn require(&self, output: &Output) -> Result<(), Failure> {
        require_success(output, "fetch it").map_err(|error| {
            let error = error.hint("check the URL and the ref, and that `git ls-remote` works with it");
            // git has one exit status for every failure.
            if output.stderr.contains("find remote ref") { error.into() } else { Failure::Unreachable(error) }
        })
    }

    pub(crate) fn tags(&self) -> Result<Vec<String>, Failure> {
        let output = self.run(&["ls-remote", "--tags", "--refs"], &[])?;
        self.require(&output)?;
        let listing = String::from_utf8_lossy(&output.stdout);
        Ok(listing.lines().filter_map(|line| Some(line.split_once("\trefs/tags/")?.1.to_owned())).collect())
    }

    /// As [`commit`](Self::commit), for an ID in the history of a branch.
    pub(crate) fn commit_on(&self, id: &str, branch: &str) -> Result<(String, Revision), Failure> {
        require_name(branch)?;
        let repo = Repository::init_bare(self.dir).map_err(unreadable)?;
        self.require(&self.run(&FETCH, &[&format!("refs/heads/{branch}:refs/wanted")])?)?;
        let commit = git2::Oid::from_str(id).ok().filter(|id| repo.find_commit(*id).is_ok());
        let commit = commit.ok_or_else(|| {
            Error::new(format!("its branch {branch} has no commit {id}"))
                .hint("correct the commit, or leave the branch out")
        })?;
        Ok((commit.to_string(), Revision::open(self.dir, Some(commit))?))
    }

    /// The ID and the files of the commit that a branch, a tag or an ID names.
    pub(crate) fn commit(&self, name: &str) -> Result<(String, Revision), Failure> {
        require_name(name)?;
        let repo = Repository::init_bare(self.dir).map_err(unreadable)?;
        let (mut wanted, own) = ("refs/wanted", format!("{name}:refs/wanted"));
        let mut output = self.run(&[&FETCH[..], &["--depth=1"]].concat(), &[&own])?;
        if !output.success && name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            // No server knows a shortened ID, and some hand out only the tips of their refs.
            (wanted, output) = (name, self.run(&FETCH, &["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"])?);
        } else if !output.success && output.stderr.contains("shallow") {
            output = self.run(&FETCH, &[&own])?;
        }
        self.require(&output)?;
        let commit = repo.revparse_single(wanted).and_then(|object| object.peel_to_commit());
        let id = commit.map_err(|_| Error::new(format!("it has no commit {name}")).hint("correct the ref"))?.id();
        Ok((id.to_string(), Revision::open(self.dir, Some(id))?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_is_held_to_the_addresses_that_were_checked() {
        let addresses = ["192.0.2.1", "2001:db8::1"].map(|address| address.parse().unwrap());
        let pin = pinned_addresses("https://example.com/a", &addresses);
        assert_eq!(pin.unwrap(), "http.curloptResolve=example.com:443:192.0.2.1,[2001:db8::1]");
    }

    #[test]
    fn a_token_from_the_users_configuration_stays_out_of_a_redirect() {
        let trace = "http.c:1 <= Recv header: location: /a.git/info/refs?service=git-upload-pack\n";
        let target = redirect_in(trace, "https://example.com/a", "https://me:token@example.com/a");
        assert_eq!(target.unwrap(), "https://example.com/a.git");
    }
}
