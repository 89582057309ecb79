//! `--push` and `--pr`: takes the branch to the remote, and says how to go on where that fails.

use std::sync::Arc;
use std::time::Duration;

use super::{Change, ChangeOptions};
use crate::analysis::{Comparison, Options, Repository};
use crate::base::diag::{Error, Output, Result, shell_word};
use crate::base::process::Environment;
use crate::change::deliver::{MARKER, Proposal, PullRequest};
use crate::fetch::git::{PushResult, Remote, Repo, Verdict, local_ref};
use crate::fetch::source::Store;
use crate::format::keys::Keyring;
use crate::review::diff::{self, Heading};

pub(super) struct Publication {
    remote: Remote,
    branch: String,
    /// The branch that Flux follows, if a pull request into it is wanted.
    base: Option<String>,
}

impl Publication {
    /// What the flags ask for. It fails, before anything is written, where that cannot be done.
    pub(super) fn of(options: &ChangeOptions, repo: Option<&Repo>, change: &Change) -> Result<Option<Self>> {
        if !options.pushes() {
            return Ok(None);
        }
        let Some(repo) = repo else {
            return Err(Error::new("a new repository has no remote to push to")
                .hint("pass the remote's URL as `--repo`, which clones it; or leave out `--push` and `--pr`"));
        };
        let remote = repo.remote().ok_or_else(|| {
            let url = change.config.url().map_or("URL".to_owned(), |url| shell_word(&url.to_string()));
            Error::new("the repository has no remote `origin` to push to")
                .hint(format!("run `git remote add origin {url}`, and then the command again"))
        })?;
        let branch = options.branch.clone().or_else(|| repo.branch()).ok_or_else(|| {
            Error::new("there is no branch to push, since HEAD is detached").hint("pass `--branch NAME`")
        })?;
        let followed = change.config.branch();
        if options.pr && branch == followed {
            return Err(Error::new(format!("a pull request needs a branch other than {followed}, which Flux follows"))
                .hint("pass `--branch` with a new name; or `--push` in place of `--pr`, to go without a review"));
        }
        Ok(Some(Self { remote, branch, base: options.pr.then(|| followed.to_owned()) }))
    }

    /// What a dry run says in place of doing it.
    pub(super) fn preview(&self) -> String {
        let review = self.base.as_ref().map(|base| format!(", and open a pull request into {base}"));
        format!("Would push {} to {}{}.\n", self.branch, self.remote.name, review.unwrap_or_default())
    }

    /// The result is whether the remote now has the branch.
    pub(super) fn carry_out(
        &self,
        repo: &Repo,
        change: &Change,
        env: &Environment,
        output: &dyn Output,
    ) -> Result<bool> {
        let (branch, remote) = (&self.branch, &self.remote.name);
        if !repo.has_ref(&local_ref(branch)) {
            return output.report("Nothing to push.\n").map(|()| false);
        }
        let push = repo.push(&self.remote, branch, env)?;
        match push.verdict {
            Verdict::Pushed => output.report(&format!("Pushed {branch} to {remote}.\n"))?,
            Verdict::UpToDate => output.report(&format!("{branch} is up to date on {remote}.\n"))?,
            _ if env.cwd().starts_with(repo.root()) => return Err(self.failure(&push, repo, change)?),
            _ => {
                let place = format!("the commands below are for the folder {}", repo.root().display());
                return Err(self.failure(&push, repo, change)?.note(place));
            }
        }
        if let Some(base) = &self.base {
            let proposed = self.propose(base, &push, repo, change, env, output);
            proposed.map_err(|error| error.note(format!("the branch {branch} is pushed, so nothing is lost")))?;
        }
        Ok(true)
    }

    fn failure(&self, push: &PushResult, repo: &Repo, change: &Change) -> Result<Error> {
        let (branch, remote) = (&self.branch, &self.remote.name);
        let (branch_word, remote_word) = (shell_word(branch), shell_word(remote));
        let (commit, _) = repo.describe(&local_ref(branch))?;
        // Not every command can be run twice, but a render always can, and it pushes what is left.
        let again = match (change.is_managed, &self.base) {
            (true, Some(_)) => "`gen render --pr`".to_owned(),
            (true, None) => "`gen render --push`".to_owned(),
            (false, _) => format!("`git push --set-upstream {remote_word} {branch_word}`"),
        };
        let for_review = match change.is_managed {
            true => format!("`gen render --branch gen-{commit} --pr`"),
            false => format!("`git switch --create gen-{commit} && git push --set-upstream {remote_word} HEAD`"),
        };
        let (problem, hint) = match push.verdict {
            Verdict::Raced => (
                format!("{remote} has commits on {branch} that you do not have, so the push was rejected"),
                format!("run `git pull --rebase --autostash {remote_word} {branch_word}`, and then {again}"),
            ),
            Verdict::Refused if *branch == change.config.branch() => (
                format!("{remote} refused the push to {branch}"),
                format!("if {branch} is protected, use `--branch` and `--pr`; for this commit, run {for_review}"),
            ),
            Verdict::Refused => (
                format!("{remote} refused the push to {branch}"),
                format!("mend what the server reports, and run {again}; or use another `--branch`: {for_review}"),
            ),
            Verdict::Stopped => (
                format!("git stopped the push to {remote}"),
                format!("mend what git or its pre-push hook reports, and run {again}"),
            ),
            _ => (
                format!("cannot reach {remote}, or may not push to it"),
                format!("check the network and your access with `git ls-remote {remote_word}`, and then run {again}"),
            ),
        };
        let kept = format!("nothing is lost: the commit {commit} is on your branch {branch}");
        Ok(Error::new(problem).quoting(&push.said).note(kept).hint(hint))
    }

    fn propose(
        &self,
        base: &str,
        push: &PushResult,
        repo: &Repo,
        change: &Change,
        env: &Environment,
        output: &dyn Output,
    ) -> Result<()> {
        let (branch, remote) = (&self.branch, &self.remote.name);
        let (head_ref, base_ref) = (local_ref(branch), self.remote.tracking_ref(base));
        // The change is committed, and running its command again could make it twice.
        let retry = if change.is_managed { "run `gen render --pr`" } else { "open the pull request yourself" };
        let fetched = repo.fetch(&self.remote, base, env);
        if !fetched.map_err(|error| error.hint(format!("mend what git reports, and {retry}")))? {
            return Err(self.no_base(base, repo, retry));
        }
        if repo.commits_ahead(&head_ref, &base_ref) == Some(0) {
            return output.report(&format!("Nothing to review: {base} on {remote} has every commit of {branch}.\n"));
        }
        let body = body(repo, &base_ref, &head_ref, env).unwrap_or_else(|error| {
            output.note(&format!("the pull request gets no report, since `gen diff` failed: {error}"));
            format!("{MARKER}\ngen could not tell what this merge does. Run `gen diff` on the branch.\n")
        });
        let (_, subject) = repo.describe(&head_ref)?;
        let request = PullRequest {
            root: repo.root(),
            remote: &self.remote,
            public_url: change.config.url(),
            base,
            head: branch,
            title: if subject.is_empty() { branch } else { &subject },
            body: &body,
            server_said: &push.said,
            retry,
        };
        output.report(&match request.propose(env)? {
            Proposal::Opened(link) => format!("Opened a pull request: {link}\n"),
            Proposal::Updated(link) => format!("Updated the pull request: {link}\n"),
            Proposal::ByHand { page, reasons } => {
                if !reasons.is_empty() {
                    output.note(&format!("gen cannot open the pull request itself: {}", reasons.join("; ")));
                }
                let place = page.map_or(" on your git server.".to_owned(), |page| format!(":\n  {page}"));
                format!("Open a pull request from {branch} into {base}{place}\n")
            }
        })
    }

    fn no_base(&self, base: &str, repo: &Repo, retry: &str) -> Error {
        let remote = shell_word(&self.remote.name);
        let hint = match repo.has_ref(&local_ref(base)) {
            true => format!("run `git push {remote} {}`, and then {retry}", shell_word(base)),
            false => {
                let refspec = shell_word(&format!("{}:{}", self.branch, local_ref(base)));
                format!("a first commit has nothing to be merged into; start {base} with `git push {remote} {refspec}`")
            }
        };
        Error::new(format!("{} has no branch {base} for a pull request to go into", self.remote.name)).hint(hint)
    }
}

/// The body of a pull request that merges the commit `head` into `base`.
fn body(repo: &Repo, base: &str, head: &str, env: &Environment) -> Result<String> {
    let comparison = Comparison::open(
        &Repository::at(repo.root()),
        Some(&format!("{base}...")),
        Some(head),
        &Options { store: Store::new(env, false, Duration::ZERO, |_| {}).ok().map(Arc::new), ..Options::default() },
    )?;
    Ok(diff::markdown(
        &diff::compare(&comparison, Some(&Keyring::new(env)), &super::plan::CHECKER)?,
        &Heading::of(&comparison),
    ))
}
