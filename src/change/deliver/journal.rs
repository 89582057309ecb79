//! The record of a change under way. It holds what may be committed, and of what a file held before only a digest:
//! that may be the very secret that the change encrypts.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::atomic::{self, Mode, ignore_absence};
use crate::base::diag::{Error, Result};
use crate::base::digest::sha256;
use crate::change::plan::Plan;

#[derive(Deserialize, Serialize)]
pub(super) struct Journal {
    /// The branch that was checked out.
    pub(super) branch: Option<String>,
    pub(super) message: String,
    /// The paths to commit, sorted; none with `--no-commit`.
    pub(super) commits: Vec<String>,
    files: Vec<Change>,
}

#[derive(Deserialize, Serialize)]
struct Change {
    path: String,
    /// A digest.
    before: Option<String>,
    after: Option<String>,
}

/// What the files of a journal held when this run began. It is kept only in memory.
pub(super) struct Backup<'a>(Vec<(&'a str, Option<Vec<u8>>)>);

fn current(root: &Path, path: &str) -> Result<Option<Vec<u8>>> {
    ignore_absence(fs::read(root.join(path))).map_err(|cause| Error::io("read", path, &cause))
}

fn put(root: &Path, path: &str, content: Option<&[u8]>) -> Result<()> {
    match content {
        Some(bytes) => atomic::replace(&root.join(path), bytes, Mode::Locked),
        None => atomic::remove(root, &root.join(path)),
    }
    .map_err(|cause| Error::io("write", path, &cause))
}

impl Change {
    fn after(&self) -> Option<&[u8]> {
        self.after.as_deref().map(str::as_bytes)
    }
}

impl Journal {
    pub(super) fn new(
        root: &Path,
        plan: &Plan,
        branch: Option<String>,
        message: &str,
        commits: Vec<String>,
    ) -> Result<Self> {
        let change = |(path, after): (&String, &Option<String>)| {
            Ok(Change { path: path.clone(), before: current(root, path)?.as_deref().map(sha256), after: after.clone() })
        };
        Ok(Self {
            branch,
            message: message.to_owned(),
            commits,
            files: plan.writes.iter().map(change).collect::<Result<_>>()?,
        })
    }

    pub(super) fn load(file: &Path) -> Result<Option<Self>> {
        let bytes = ignore_absence(fs::read(file)).map_err(|cause| Error::io("read", file, &cause))?;
        bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose().map_err(|_| {
            Error::in_file(&file.to_string_lossy(), "the journal of an interrupted run is damaged")
                .hint("remove it, and look at `git status`")
        })
    }

    pub(super) fn save(&self, file: &Path) -> Result<()> {
        let json = serde_json::to_vec(self).expect("the journal holds only text");
        atomic::replace(file, &json, Mode::Durable).map_err(|cause| Error::io("write", file, &cause))
    }

    /// The first file that somebody else has changed since the journal was written. A crash may leave one empty.
    pub(super) fn disturbed(&self, root: &Path) -> Result<Option<&str>> {
        for change in &self.files {
            let now = current(root, &change.path)?;
            let now = now.as_deref();
            if now.map(sha256) != change.before && now != change.after() && now != Some(&[]) {
                return Ok(Some(&change.path));
            }
        }
        Ok(None)
    }

    pub(super) fn back_up(&self, root: &Path) -> Result<Backup<'_>> {
        let files = self.files.iter().map(|change| Ok((change.path.as_str(), current(root, &change.path)?)));
        files.collect::<Result<_>>().map(Backup)
    }

    /// The new texts of the files that are to be committed.
    pub(super) fn texts(&self) -> Vec<&str> {
        let committed = self.files.iter().filter(|change| self.commits.binary_search(&change.path).is_ok());
        committed.filter_map(|change| change.after.as_deref()).collect()
    }

    pub(super) fn write(&self, root: &Path) -> Result<()> {
        self.files.iter().try_for_each(|change| put(root, &change.path, change.after()))
    }
}

impl Backup<'_> {
    pub(super) fn restore(mut self, root: &Path) -> Result<()> {
        // New files go first, which makes room on a full disk.
        self.0.sort_by_key(|(_, before)| before.is_some());
        for (path, before) in self.0 {
            if before.is_none() || current(root, path)? != before {
                put(root, path, before.as_deref())?;
            }
        }
        Ok(())
    }
}
