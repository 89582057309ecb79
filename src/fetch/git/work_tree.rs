//! The files of a checkout, and how they differ from its commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use git2::{IndexEntry, IndexEntryExtendedFlag, IndexEntryFlag};

use super::revision::Revision;
use super::{Repo, find_root, unreadable};
use crate::base::diag::Result;
use crate::base::tree::{self, Disk, Kind, Tree, path};

const MODE_SUBMODULE: u32 = 0o160_000;

/// The files on the disk, together with those that a sparse checkout leaves out. Those are read from the commit.
pub(crate) struct WorkTree {
    disk: Disk,
    left_out: BTreeSet<String>,
    head: Option<Revision>,
}

impl WorkTree {
    /// `root` need not be a repository. One that cannot be opened is still a folder of files.
    pub(crate) fn open(root: &Path) -> Result<Self> {
        match (find_root(root) == Some(root)).then(|| Repo::open(root).ok()).flatten() {
            Some(repo) => repo.work_tree(),
            None => Ok(Self::of_folder(root)),
        }
    }

    pub(crate) fn of_folder(root: &Path) -> Self {
        Self { disk: Disk::new(root), left_out: BTreeSet::new(), head: None }
    }

    fn left_out_below(&self, dir: &str) -> impl Iterator<Item = &str> {
        let prefix = path::child(dir, "");
        self.left_out.range(prefix.clone()..).map_while(move |file| file.strip_prefix(&prefix))
    }
}

impl Tree for WorkTree {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        Ok(match self.disk.kind(path)? {
            None if self.left_out.contains(path) => Some(Kind::File),
            None if self.left_out_below(path).next().is_some() => Some(Kind::Dir),
            kind => kind,
        })
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        match &self.head {
            Some(head) if self.left_out.contains(path) => head.bytes(path),
            _ => self.disk.bytes(path),
        }
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        if self.left_out.is_empty() {
            return self.disk.list(dir);
        }
        let both = tree::listing(self.left_out_below(dir)).into_iter().chain(self.disk.list(dir)?);
        Ok(both.collect::<BTreeMap<_, _>>().into_iter().collect())
    }

    fn absolute<'a>(&self, path: &'a str) -> &'a str {
        self.disk.absolute(path)
    }
}

fn is_skipped(entry: &IndexEntry) -> bool {
    IndexEntryExtendedFlag::from_bits_truncate(entry.flags_extended).is_skip_worktree()
}

impl Repo {
    pub(crate) fn work_tree(&self) -> Result<WorkTree> {
        let left_out = self.left_out()?;
        let head = (!left_out.is_empty()).then(|| self.head()).transpose()?;
        Ok(WorkTree { disk: Disk::new(self.root()), left_out, head })
    }

    /// The paths of the index's entries that pass a test.
    fn indexed(&self, test: impl Fn(&IndexEntry) -> bool) -> Result<BTreeSet<String>> {
        let mut index = self.inner.index().map_err(unreadable)?;
        index.read(false).map_err(unreadable)?;
        Ok(index.iter().filter(test).map(|entry| String::from_utf8_lossy(&entry.path).into_owned()).collect())
    }

    /// The paths that git has been told not to look for in the work tree.
    pub(super) fn skipped(&self) -> Result<BTreeSet<String>> {
        self.indexed(is_skipped)
    }

    /// The regular files that a sparse checkout keeps off the disk.
    pub(super) fn left_out(&self) -> Result<BTreeSet<String>> {
        let mut files = self.indexed(|entry| is_skipped(entry) && entry.mode >> 12 == 0o10)?;
        files.retain(|file| self.root().join(file).symlink_metadata().is_err());
        Ok(files)
    }

    pub(crate) fn submodules(&self) -> Result<BTreeSet<String>> {
        self.indexed(|entry| entry.mode == MODE_SUBMODULE)
    }

    /// The paths at which the work tree may differ from HEAD, each with whether HEAD has a regular file there.
    pub(crate) fn uncommitted(&self) -> Result<BTreeMap<String, bool>> {
        let (head, left_out) = (self.head()?, self.left_out()?);
        let is_unwatched =
            |entry: &IndexEntry| is_skipped(entry) || IndexEntryFlag::from_bits_truncate(entry.flags).is_valid();
        let unwatched = self.indexed(is_unwatched)?.into_iter().filter(|file| !left_out.contains(file));
        let paths = self.changes(self.head_commit()?, None)?.into_keys().chain(unwatched);
        paths.map(|file| Ok((file.clone(), head.kind(&file)? == Some(Kind::File)))).collect()
    }
}
