//! The commits that a push would carry to a remote.

use super::base::CommitId;
use super::branch::short_id;
use super::{Remote, Repo, unreadable};
use crate::base::diag::Result;

pub(crate) struct Unpushed {
    pub(crate) id: CommitId,
    /// Its short ID and its subject.
    pub(crate) label: String,
    /// Its first parent.
    pub(crate) parent: CommitId,
    /// The files that it has in another form than any of its parents.
    pub(crate) files: Vec<String>,
}

impl Repo {
    /// The commits up to `tip` that no branch of the remote had when it was last fetched, the oldest first.
    pub(crate) fn unpushed(&self, remote: &Remote, tip: CommitId) -> Result<Vec<Unpushed>> {
        let Some(tip) = tip.0 else { return Ok(Vec::new()) };
        let list = || {
            let mut walk = self.inner.revwalk()?;
            walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::REVERSE)?;
            walk.push(tip)?;
            walk.hide_glob(&remote.tracking_ref("*"))?;
            walk.map(|id| self.inner.find_commit(id?)).collect::<Result<Vec<_>, _>>()
        };
        let describe = |commit: git2::Commit<'_>| {
            let (id, parent) = (CommitId(Some(commit.id())), CommitId(commit.parent_ids().next()));
            let mut changed = self.changes(parent, Some(id))?;
            for other in commit.parent_ids().skip(1) {
                let also = self.changes(CommitId(Some(other)), Some(id))?;
                changed.retain(|file, _| also.contains_key(file));
            }
            let subject = String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default());
            let files = changed.into_iter().filter_map(|(file, is_there)| is_there.then_some(file)).collect();
            Ok(Unpushed { id, label: format!("{} ({subject})", short_id(commit.id())), parent, files })
        };
        list().map_err(unreadable)?.into_iter().map(describe).collect()
    }
}
