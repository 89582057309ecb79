//! The two sides of a comparison: which commits they are, and which files differ between them.

use std::collections::BTreeMap;

use git2::{Delta, DiffOptions, FileMode, Oid};

use super::revision::Revision;
use super::{Repo, unreadable};
use crate::base::diag::{Error, Result, shell_word};
use crate::base::tree::path;

/// A commit; or, in a repository that has none yet, the lack of one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct CommitId(pub(super) Option<Oid>);

impl CommitId {
    pub(crate) fn full(self) -> Option<String> {
        self.0.map(|id| id.to_string())
    }
}

impl Repo {
    pub(crate) fn head_commit(&self) -> Result<CommitId> {
        self.head_id().map(CommitId)
    }

    /// The commit that git knows by this name, or else the one of the remote's branch of that name.
    pub(crate) fn commit_named(&self, name: &str) -> Result<CommitId> {
        self.first_commit([name, &self.tracking_ref(name)])
            .ok_or_else(|| self.lacking(format!("git has no commit `{name}`"), "check the name"))
    }

    /// The tip of the branch that Flux follows. Flux pulls from the remote, so its word beats the local branch's.
    pub(crate) fn followed(&self, branch: &str) -> Result<CommitId> {
        match self.first_commit([&self.tracking_ref(branch), &format!("refs/heads/{branch}")]) {
            Some(tip) => Ok(tip),
            None if self.head_id()?.is_none() => Ok(CommitId(None)),
            None => Err(self.lacking(
                format!("this clone does not have `{branch}`, the branch that Flux follows"),
                "name another base with `--base`",
            )),
        }
    }

    /// The commit of a full ref or an ID, as far as this clone knows what the remote has.
    pub(crate) fn pulled(&self, name: &str) -> Option<CommitId> {
        let tracking = name.strip_prefix("refs/heads/").map(|branch| format!("refs/remotes/origin/{branch}"));
        let is_plain = git2::Reference::is_valid_name(name) || Oid::from_str(name).is_ok();
        self.first_commit([tracking.as_deref().unwrap_or(name), name]).filter(|_| is_plain)
    }

    pub(crate) fn tags(&self) -> Vec<String> {
        let names = self.inner.references_glob("refs/tags/*").into_iter().flatten().flatten();
        names.filter_map(|tag| Some(tag.name().ok()?.strip_prefix("refs/tags/")?.to_owned())).collect()
    }

    fn tracking_ref(&self, branch: &str) -> String {
        self.remote().map_or(format!("refs/remotes/origin/{branch}"), |remote| remote.tracking_ref(branch))
    }

    fn first_commit(&self, names: [&str; 2]) -> Option<CommitId> {
        let commit = names.iter().find_map(|name| self.inner.revparse_single(name).ok()?.peel_to_commit().ok())?;
        Some(CommitId(Some(commit.id())))
    }

    pub(crate) fn merge_base(&self, a: CommitId, b: CommitId) -> Result<CommitId> {
        let (Some(a), Some(b)) = (a.0, b.0) else { return Ok(CommitId(None)) };
        let found = self.inner.merge_base(a, b).map(|id| CommitId(Some(id)));
        found.map_err(|_| self.lacking("the two sides have no commit in common".to_owned(), "name one with `--base`"))
    }

    /// The error for history that is not here, with the command that fetches it.
    fn lacking(&self, message: String, otherwise: &str) -> Error {
        let error = Error::new(message);
        let Some(remote) = self.remote() else { return error.hint(otherwise) };
        // A clone of one branch fetches no other unless it is told to.
        let all = format!(
            "{} {}",
            shell_word(&remote.name),
            shell_word(&format!("+refs/heads/*:{}", remote.tracking_ref("*")))
        );
        match self.inner.is_shallow() {
            true => error.note("the clone is shallow").hint(format!(
                "run `git fetch --unshallow {all}`; in CI, check out with `fetch-depth: 0` or `GIT_DEPTH: 0`"
            )),
            false => error.hint(format!("run `git fetch {all}`, or {otherwise}")),
        }
    }

    /// How many commits of the followed branch a commit lacks, if git here has both.
    pub(crate) fn lag(&self, commit: &str, branch: &str) -> Option<usize> {
        let commit = Oid::from_str(commit).ok().filter(|_| commit.len() == 40)?;
        Some(self.inner.graph_ahead_behind(commit, self.followed(branch).ok()?.0?).ok()?.1)
    }

    pub(crate) fn files_at(&self, commit: CommitId) -> Result<Revision> {
        Revision::open(self.root(), commit.0).map(Revision::with_gaps)
    }

    /// The paths in the index whose last part is `name`.
    pub(crate) fn tracked_named(&self, name: &str) -> Result<Vec<String>> {
        let index = self.inner.index().map_err(unreadable)?;
        let paths = index.iter().filter_map(|entry| String::from_utf8(entry.path).ok());
        Ok(paths.filter(|file| path::file_name(file) == name).collect())
    }

    /// The paths that may differ from `base`, each with whether `head` has a regular file there. No `head` means the
    /// work tree, with the files that git neither tracks nor ignores.
    pub(crate) fn changes(&self, base: CommitId, head: Option<CommitId>) -> Result<BTreeMap<String, bool>> {
        let tree = |commit: CommitId| commit.0.map(|id| self.inner.find_commit(id)?.tree()).transpose();
        let mut options = DiffOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).include_typechange(true).ignore_submodules(true);
        let old = tree(base).map_err(unreadable)?;
        let diff = match head {
            Some(head) => {
                let new = tree(head).map_err(unreadable)?;
                self.inner.diff_tree_to_tree(old.as_ref(), new.as_ref(), Some(&mut options))
            }
            None => self.inner.diff_tree_to_workdir_with_index(old.as_ref(), Some(&mut options)),
        };
        let mut changes = BTreeMap::new();
        for delta in diff.map_err(unreadable)?.deltas() {
            let file = String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned();
            // A file that was only taken out of the index, or is in conflict there, is still in the work tree.
            let is_file = match (head, delta.status()) {
                (None, Delta::Deleted | Delta::Conflicted) => {
                    self.root().join(&file).symlink_metadata().is_ok_and(|found| found.is_file())
                        && !self.inner.is_path_ignored(&file).unwrap_or(false)
                }
                _ => matches!(delta.new_file().mode(), FileMode::Blob | FileMode::BlobExecutable),
            };
            *changes.entry(file).or_default() |= is_file;
        }
        if head.is_none()
            && let left_out = self.left_out()?
            && !left_out.is_empty()
        {
            // libgit2 takes what a sparse checkout leaves out for deleted. Such a file is as HEAD has it.
            changes.retain(|file, _| !left_out.contains(file));
            let committed = self.changes(base, Some(self.head_commit()?))?;
            changes.extend(committed.into_iter().filter(|(file, _)| left_out.contains(file)));
        }
        changes.retain(|file, _| !file.ends_with('/'));
        Ok(changes)
    }
}
