//! The record of a change under way: each file before and after. It holds only what may be committed, so no secret
//! in clear.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::files::{self, ignore_absence};
use crate::bundle::Plan;
use crate::diag::{Error, Result};

#[derive(Deserialize, Serialize)]
pub(super) struct Journal {
    /// The branch that was checked out.
    pub(super) branch: Option<String>,
    pub(super) message: String,
    /// The paths to commit; none with `--no-commit`.
    pub(super) commits: Vec<String>,
    files: Vec<Change>,
}

#[derive(Deserialize, Serialize)]
struct Change {
    path: String,
    /// In base64, since the user's file may be in any encoding.
    before: Option<String>,
    after: Option<String>,
}

fn current(root: &Path, path: &str) -> Result<Option<Vec<u8>>> {
    ignore_absence(fs::read(root.join(path))).map_err(|cause| Error::io("read", path, &cause))
}

fn put(root: &Path, path: &str, content: Option<&[u8]>) -> Result<()> {
    match content {
        Some(bytes) => files::replace(&root.join(path), bytes, false),
        None => files::remove(root, &root.join(path)),
    }
    .map_err(|cause| Error::io("write", path, &cause))
}

impl Change {
    fn before(&self) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.before.as_ref()?).ok()
    }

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
            Ok(Change {
                path: path.clone(),
                before: current(root, path)?.map(|bytes| BASE64_STANDARD.encode(bytes)),
                after: after.clone(),
            })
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
        files::replace(file, &json, true).map_err(|cause| Error::io("write", file, &cause))
    }

    /// The first file that somebody else has changed since the journal was written. A crash may leave one empty.
    pub(super) fn disturbed(&self, root: &Path) -> Result<Option<&str>> {
        for change in &self.files {
            let now = current(root, &change.path)?;
            if now != change.before() && now.as_deref() != change.after() && now.as_deref() != Some(&[]) {
                return Ok(Some(&change.path));
            }
        }
        Ok(None)
    }

    pub(super) fn write(&self, root: &Path) -> Result<()> {
        self.files.iter().try_for_each(|change| put(root, &change.path, change.after()))
    }

    pub(super) fn undo(&self, root: &Path) -> Result<()> {
        // New files go first, which makes room on a full disk.
        let (new, old): (Vec<&Change>, Vec<&Change>) = self.files.iter().partition(|change| change.before.is_none());
        for change in new.into_iter().chain(old) {
            let before = change.before();
            if before.is_none() || current(root, &change.path)? != before {
                put(root, &change.path, before.as_deref())?;
            }
        }
        Ok(())
    }
}
