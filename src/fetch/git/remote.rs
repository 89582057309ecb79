//! Fetches and pushes one branch at a time, and never by force.

use super::{Repo, local_ref, unreadable};
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::k8s::redact;

/// The status of `git ls-remote --exit-code` when the server answered, and has no such branch.
const NO_SUCH_REF: i32 = 2;
/// What a server says when the branch moved while it received the push.
const LOST_RACE: [&str; 3] = ["cannot lock ref", "incorrect old value", "reference already exists"];

pub(crate) struct Remote {
    pub(crate) name: String,
    /// As it is written, and so perhaps with credentials: not for printing.
    pub(crate) url: String,
    /// The repository has no other remote.
    pub(crate) is_only: bool,
}

pub(crate) struct PushResult {
    pub(crate) verdict: Verdict,
    /// What git and the server said, without credentials.
    pub(crate) said: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Pushed,
    UpToDate,
    /// The remote's branch has commits that ours lacks.
    Raced,
    /// The server took the connection, but not the push.
    Refused,
    /// git stopped before it sent anything, as when a pre-push hook fails.
    Stopped,
    Unreachable,
}

impl Remote {
    /// The reference that holds a branch of this remote, as of the last fetch.
    pub(crate) fn tracking_ref(&self, branch: &str) -> String {
        format!("refs/remotes/{}/{branch}", self.name)
    }
}

impl Repo {
    /// `origin`, or else the only remote.
    pub(crate) fn remote(&self) -> Option<Remote> {
        let listed = self.inner.remotes().ok()?;
        let names: Vec<&str> = listed.iter_bytes().filter_map(|name| str::from_utf8(name).ok()).collect();
        let name = if let [only] = names[..] { only } else { "origin" };
        let url = self.inner.config().ok()?.get_string(&format!("remote.{name}.url")).ok()?;
        Some(Remote { name: name.to_owned(), url, is_only: names.len() == 1 })
    }

    /// Brings the branch's tracking reference up to date. The result is whether the remote has the branch.
    pub(crate) fn fetch(&self, remote: &Remote, branch: &str, env: &Environment) -> Result<bool> {
        let theirs = local_ref(branch);
        let listing = self.git(env).args(["ls-remote", "--exit-code", "--", &remote.name, &theirs]).run(b"")?;
        if listing.code == Some(NO_SUCH_REF) {
            return Ok(false);
        }
        let doing = format!("fetch {branch} from {}", remote.name);
        super::require_success(&listing, &doing)?;
        let refspec = format!("+{theirs}:{}", remote.tracking_ref(branch));
        let fetch = self.git(env).args(["fetch", "--quiet", "--no-tags", "--", &remote.name, &refspec]);
        super::run(fetch, b"", &doing).map(|()| true)
    }

    /// Makes `git pull` and `git push` on the branch use the one of the same name.
    pub(crate) fn track(&self, remote: &Remote, branch: &str) -> Result<()> {
        let mut config = self.inner.config().map_err(unreadable)?;
        config.set_str(&format!("branch.{branch}.remote"), &remote.name).map_err(unreadable)?;
        config.set_str(&format!("branch.{branch}.merge"), &local_ref(branch)).map_err(unreadable)
    }

    pub(crate) fn push(&self, remote: &Remote, branch: &str, env: &Environment) -> Result<PushResult> {
        // With both sides spelled out, no setting of the user's can redirect or force it.
        let refspec = format!("{0}:{0}", local_ref(branch));
        let push = self.git(env).args(["push", "--porcelain", "--set-upstream", "--", &remote.name, &refspec]);
        let output = push.run(b"")?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        // Each push URL has a line of a flag, the refspec and a summary, none of which git translates.
        let statuses: Vec<(&str, &str)> =
            stdout.lines().filter_map(|line| line.split_once(&format!("\t{refspec}\t"))).collect();
        let rejection = statuses.iter().find(|(flag, _)| *flag == "!").map(|(_, summary)| *summary);
        let lost_race = |text: &str| LOST_RACE.iter().any(|words| text.contains(words));
        let verdict = match rejection {
            None if output.success && statuses.iter().all(|(flag, _)| *flag == "=") => Verdict::UpToDate,
            None if output.success => Verdict::Pushed,
            None if output.code == Some(1) => Verdict::Stopped,
            None => Verdict::Unreachable,
            Some(summary) if summary.starts_with("[rejected]") => Verdict::Raced,
            Some(summary) if lost_race(summary) || lost_race(&output.stderr) => Verdict::Raced,
            Some(_) => Verdict::Refused,
        };
        // A pre-push hook writes to git's stdout. git's own hints would compete with ours.
        let from_hook = stdout.lines().filter(|_| verdict == Verdict::Stopped);
        let from_git = output.stderr.lines().filter(|line| !line.starts_with("hint:"));
        let said: Vec<&str> = from_hook.chain(from_git).chain(rejection).map(str::trim_end).collect();
        Ok(PushResult { verdict, said: redact::url_credentials(&said.join("\n")) })
    }
}
