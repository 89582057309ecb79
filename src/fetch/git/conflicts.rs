//! The files that a merge, a rebase or the like has left unresolved.

use std::collections::BTreeMap;

use git2::{IndexEntry, RepositoryState as State};

use super::{Repo, unreadable};
use crate::base::diag::Result;
use crate::base::tree;

/// The versions of one file, as [comparable](tree::comparable) texts. `None` where a version has no regular file.
pub(crate) struct Conflict {
    pub(crate) base: Option<String>,
    /// That of HEAD. In a rebase, this is the branch that the commits are put onto.
    pub(crate) ours: Option<String>,
    pub(crate) theirs: Option<String>,
}

impl Repo {
    /// The git command that waits to be continued.
    pub(crate) fn operation(&self) -> Option<&'static str> {
        match self.inner.state() {
            State::Merge => Some("merge"),
            State::Rebase | State::RebaseInteractive | State::RebaseMerge => Some("rebase"),
            State::CherryPick | State::CherryPickSequence => Some("cherry-pick"),
            State::Revert | State::RevertSequence => Some("revert"),
            State::ApplyMailbox | State::ApplyMailboxOrRebase => Some("am"),
            State::Clean | State::Bisect => None,
        }
    }

    pub(crate) fn conflicts(&self) -> Result<BTreeMap<String, Conflict>> {
        let mut index = self.inner.index().map_err(unreadable)?;
        index.read(false).map_err(unreadable)?;
        let text = |entry: &Option<IndexEntry>| -> Result<Option<String>> {
            let regular = entry.as_ref().filter(|entry| entry.mode >> 12 == 0o10);
            let blob = regular.map(|entry| self.inner.find_blob(entry.id)).transpose().map_err(unreadable)?;
            Ok(blob.map(|blob| tree::comparable(blob.content())))
        };
        let mut found = BTreeMap::new();
        for conflict in index.conflicts().map_err(unreadable)? {
            let git2::IndexConflict { ancestor, our, their } = conflict.map_err(unreadable)?;
            let Some(entry) = our.as_ref().or(their.as_ref()).or(ancestor.as_ref()) else { continue };
            let versions = Conflict { base: text(&ancestor)?, ours: text(&our)?, theirs: text(&their)? };
            found.insert(String::from_utf8_lossy(&entry.path).into_owned(), versions);
        }
        Ok(found)
    }
}
