//! Finds, compares and switches branches.

use git2::Oid;

use super::{Repo, unreadable};
use crate::base::diag::Result;
use crate::base::process::Environment;

/// What is checked out.
#[derive(Clone, PartialEq)]
pub(crate) enum Head {
    Branch(String),
    Detached(String),
}

/// The full name of a local branch, which no tag or file can be mistaken for.
pub(crate) fn local_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

impl Repo {
    pub(crate) fn checkout(&self) -> Result<Head> {
        match self.branch() {
            Some(branch) => Ok(Head::Branch(branch)),
            None => Ok(Head::Detached(self.head_id()?.map(|id| id.to_string()).unwrap_or_default())),
        }
    }

    pub(crate) fn has_ref(&self, reference: &str) -> bool {
        self.inner.refname_to_id(reference).is_ok()
    }

    fn commit_at(&self, reference: &str) -> Result<git2::Commit<'_>> {
        self.inner.find_reference(reference).and_then(|found| found.peel_to_commit()).map_err(unreadable)
    }

    /// The short ID and the subject of a reference's commit.
    pub(crate) fn describe(&self, reference: &str) -> Result<(String, String)> {
        let commit = self.commit_at(reference)?;
        let subject = String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default()).into_owned();
        Ok((short_id(commit.id()), subject))
    }

    /// How many commits of `reference` are missing from `other`; `None` unless both exist.
    pub(crate) fn commits_ahead(&self, reference: &str, other: &str) -> Option<usize> {
        let [own, other] = [reference, other].map(|name| self.inner.refname_to_id(name).ok());
        self.inner.graph_ahead_behind(own?, other?).ok().map(|(ahead, _)| ahead)
    }

    /// The files that a switch to `reference` would write or remove.
    pub(crate) fn paths_changed_in(&self, reference: &str) -> Result<Vec<String>> {
        let tree_of = |name: &str| self.commit_at(name)?.tree().map_err(unreadable);
        let head = self.head_id()?.map(|_| tree_of("HEAD")).transpose()?;
        let diff = self.inner.diff_tree_to_tree(head.as_ref(), Some(&tree_of(reference)?), None).map_err(unreadable)?;
        Ok(diff.deltas().filter_map(|delta| Some(delta.new_file().path()?.to_str()?.to_owned())).collect())
    }

    /// Makes a branch at `start`, or else at the current commit, and switches to it.
    pub(crate) fn switch_to_new(&self, branch: &str, start: Option<&str>, env: &Environment) -> Result<()> {
        let args: Vec<&str> = ["--no-track", "--create", branch].into_iter().chain(start).collect();
        self.switch(&Head::Branch(branch.to_owned()), &args, env)
    }

    /// Switches, and takes uncommitted changes along. git refuses where that would lose one.
    pub(crate) fn switch_to(&self, target: &Head, env: &Environment) -> Result<()> {
        match target {
            Head::Detached(id) => self.switch(target, &["--detach", id], env),
            Head::Branch(branch) if self.has_ref(&local_ref(branch)) => self.switch(target, &[branch], env),
            Head::Branch(branch) if self.has_ref("HEAD") => self.switch(target, &["--orphan", branch], env),
            Head::Branch(branch) => self.switch_to_new(branch, None, env),
        }
    }

    fn switch(&self, target: &Head, args: &[&str], env: &Environment) -> Result<()> {
        let (Head::Branch(name) | Head::Detached(name)) = target;
        let switch = self.git(env).args(["switch", "--quiet", "--no-guess", "--no-overwrite-ignore"]).args(args);
        match super::run(switch, b"", &format!("switch to {name}")) {
            // A post-checkout hook sets git's exit status, but cannot take the switch back.
            Err(error) if self.checkout()? != *target => Err(error),
            _ => Ok(()),
        }
    }

    pub(crate) fn delete_branch(&self, branch: &str, env: &Environment) -> Result<()> {
        match self.has_ref(&local_ref(branch)) {
            true => super::run(self.git(env).args(["branch", "--quiet", "-D", branch]), b"", "delete the branch"),
            false => Ok(()),
        }
    }
}

pub(super) fn short_id(id: Oid) -> String {
    id.to_string().chars().take(7).collect()
}
