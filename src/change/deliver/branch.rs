//! Takes the checkout to the branch that a commit should go to, and back again if the change fails.

use super::Session;
use crate::base::diag::{Error, Result};
use crate::base::tree::{self, Disk, Kind, Tree};
use crate::fetch::git::{Head, Repo, local_ref};

/// A switch that was made, with what is needed to take it back.
pub(crate) struct BranchSwitch {
    pub(crate) from: Head,
    branch: String,
    made_branch: bool,
}

/// The content of some files; `None` for one that is absent.
type Contents = Vec<(String, Option<Vec<u8>>)>;

/// The reference that holds a branch: the local one, or else the remote's as of the last fetch.
pub(crate) fn find_branch(repo: &Repo, branch: &str) -> Option<String> {
    let theirs = repo.remote().map(|remote| remote.tracking_ref(branch));
    [local_ref(branch)].into_iter().chain(theirs).find(|reference| repo.has_ref(reference))
}

/// What a switch to `reference` would do to the work tree, for a run that must not switch.
pub(crate) fn preview_switch(repo: &Repo, reference: &str) -> Result<Contents> {
    let (work, head, target) = (Disk::new(repo.root()), repo.head()?, repo.revision(reference)?);
    let content = |tree: &dyn Tree, path: &str| match tree.kind(path)? {
        Some(Kind::File) => tree.bytes(path).map(Some),
        _ => Ok(None),
    };
    let mut contents = Vec::new();
    for path in repo.paths_changed_in(reference)? {
        let current = content(&work, &path)?.map(|bytes| tree::comparable(&bytes));
        if current.is_some() && current != content(&head, &path)?.map(|bytes| tree::comparable(&bytes)) {
            let error = Error::in_file(&path, "this file has uncommitted changes, and differs on the other branch");
            return Err(error.hint("commit or stash your changes, or name a new branch"));
        }
        let wanted = content(&target, &path)?;
        contents.push((path, wanted));
    }
    Ok(contents)
}

impl Session {
    /// Switches to the branch if it exists, here or on the remote. Only with `fetch` is the remote asked.
    pub(crate) fn enter_existing(&self, branch: &str, fetch: bool) -> Result<Option<BranchSwitch>> {
        let (repo, target) = (self.repo(), Head::Branch(branch.to_owned()));
        let from = repo.checkout()?;
        if from == target {
            return Ok(None);
        }
        repo.require_idle()?;
        let is_local = repo.has_ref(&local_ref(branch));
        let remote = repo.remote().filter(|_| !is_local);
        // If the remote cannot be reached, the push will say so, once the change is safely committed.
        if fetch && remote.as_ref().is_some_and(|remote| matches!(repo.fetch(remote, branch, &self.env), Ok(false))) {
            return Ok(None);
        }
        let Some(start) = find_branch(repo, branch) else { return Ok(None) };
        repo.require_free_index()?;
        let switched = match &remote {
            Some(_) => repo.switch_to_new(branch, Some(&start), &self.env),
            None => repo.switch_to(&target, &self.env),
        };
        switched.map_err(|error| {
            error.note("nothing was changed").hint("fix the error that git reports, or pass `--branch` with a new name")
        })?;
        remote.iter().try_for_each(|remote| repo.track(remote, branch))?;
        Ok(Some(BranchSwitch { from, branch: branch.to_owned(), made_branch: !is_local }))
    }

    /// Starts the branch at the current commit, which changes no file.
    pub(crate) fn enter_new(&self, branch: &str) -> Result<BranchSwitch> {
        let from = self.repo().checkout()?;
        let switched = self.repo().switch_to_new(branch, None, &self.env);
        switched.map_err(|error| error.note("nothing was changed").hint("pass `--branch` with another name"))?;
        Ok(BranchSwitch { from, branch: branch.to_owned(), made_branch: true })
    }

    /// Takes a switch back because of `error`, and returns that.
    pub(crate) fn undo(&self, switch: &BranchSwitch, error: Error) -> Error {
        let stays = format!("the checkout is now on the branch {}", switch.branch);
        // The next run finishes an open journal, and must be on its branch for that.
        if Self::is_interrupted(self.repo()) {
            return error.note(stays);
        }
        let back = self.repo().switch_to(&switch.from, &self.env).and_then(|()| match switch.made_branch {
            true => self.repo().delete_branch(&switch.branch, &self.env),
            false => Ok(()),
        });
        match back {
            Ok(()) => error,
            Err(also) => error.note(format!("going back from the branch {} failed too: {also}", switch.branch)),
        }
    }
}
