//! The commits that lead to HEAD, and what a file has been in them.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Repo, unreadable};
use crate::base::diag::Result;

impl Repo {
    /// Whether the clone lacks the earlier commits.
    pub(crate) fn is_shallow(&self) -> bool {
        self.inner.is_shallow()
    }

    /// The IDs of HEAD and of the commits before it, up to `count` in all.
    pub(crate) fn latest_commits(&self, count: usize) -> Result<Vec<String>> {
        let Some(head) = self.head_id()? else { return Ok(Vec::new()) };
        let mut walk = self.inner.revwalk().map_err(unreadable)?;
        walk.push(head).map_err(unreadable)?;
        walk.take(count).map(|commit| commit.map(|id| id.to_string()).map_err(unreadable)).collect()
    }

    /// Each content that a file has had in the commits that lead to HEAD, the latest first. Other branches do not count.
    pub(crate) fn versions(&self, file: &str) -> Result<Vec<Vec<u8>>> {
        let Some(head) = self.head_id()? else { return Ok(Vec::new()) };
        let search = || {
            let mut walk = self.inner.revwalk()?;
            walk.push(head)?;
            walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::TIME)?;
            let mut blobs = Vec::new();
            for commit in walk {
                blobs
                    .extend(self.inner.find_commit(commit?)?.tree()?.get_path(Path::new(file)).map(|entry| entry.id()));
            }
            let mut seen = BTreeSet::new();
            blobs.retain(|id| seen.insert(*id));
            Ok(blobs.into_iter().filter_map(|id| Some(self.inner.find_blob(id).ok()?.content().to_vec())).collect())
        };
        search().map_err(unreadable)
    }
}
