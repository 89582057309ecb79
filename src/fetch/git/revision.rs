//! A commit as a tree, read straight from git's objects.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use git2::{ErrorCode, Oid, Repository};

use super::{HOW_TO_COMPLETE, unreadable};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{self, Kind, MAX_FILE_BYTES, Tree, path};

const MODE_DIR: i32 = 0o040_000;
const MODE_LINK: i32 = 0o120_000;
const MODE_SUBMODULE: i32 = 0o160_000;

/// The entries of a folder, sorted by name.
type Listing = Arc<Vec<(String, Kind, Oid)>>;

pub(crate) struct Revision {
    state: Mutex<State>,
    work_tree: PathBuf,
    /// What messages put before its paths.
    label: String,
    /// A file that a partial clone has left out is a gap, and no error.
    has_gaps: bool,
    /// A handle serves one thread at a time, and inflating files is most of the work.
    idle_readers: Mutex<Vec<Repository>>,
}

struct State {
    repo: Repository,
    root: Option<Oid>,
    listings: HashMap<String, Listing>,
}

impl Revision {
    pub(super) fn open(work_tree: &Path, commit: Option<Oid>) -> Result<Self> {
        let repo = Repository::open(work_tree).map_err(unreadable)?;
        let root = commit
            .map(|commit| repo.find_commit(commit).map(|commit| commit.tree_id()))
            .transpose()
            .map_err(unreadable)?;
        let state = Mutex::new(State { repo, root, listings: HashMap::default() });
        Ok(Self {
            state,
            work_tree: work_tree.to_owned(),
            label: String::new(),
            has_gaps: false,
            idle_readers: Mutex::default(),
        })
    }

    /// For a commit whose files must not be taken for those of the work tree.
    pub(crate) fn labelled(self, label: String) -> Self {
        Self { label, ..self }
    }

    /// For a side of a comparison. An error in it would pass for a fault that the other side has mended.
    pub(super) fn with_gaps(self) -> Self {
        Self { has_gaps: true, ..self }
    }

    fn cannot_read(&self, path: &str, cause: git2::Error) -> Error {
        let is_partial = || {
            let config = self.state().repo.config();
            config.is_ok_and(|config| {
                config.entries(Some(r"^remote\..*\.promisor$")).is_ok_and(|mut found| found.next().is_some())
            })
        };
        match self.has_gaps && cause.code() == ErrorCode::NotFound && is_partial() {
            true => {
                Error::not_built(&Span::file(&self.label(path)), "this partial clone lacks that version of the file")
                    .hint(HOW_TO_COMPLETE)
            }
            false => unreadable(cause),
        }
    }

    /// The ID of the commit at which a submodule is.
    pub(crate) fn submodule_commit(&self, path: &str) -> Option<String> {
        let state = self.state();
        let entry = state.repo.find_tree(state.root?).ok()?.get_path(Path::new(path)).ok()?;
        (entry.filemode() == MODE_SUBMODULE).then(|| entry.id().to_string())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn entry(&mut self, path: &str) -> Result<Option<(Kind, Oid)>> {
        if path.is_empty() {
            return Ok(self.root.map(|root| (Kind::Dir, root)));
        }
        let listing = self.listing(path::parent(path))?;
        let position = listing.binary_search_by(|(name, ..)| name.as_str().cmp(path::file_name(path)));
        Ok(position.ok().map(|position| (listing[position].1.clone(), listing[position].2)))
    }

    fn listing(&mut self, dir: &str) -> Result<Listing> {
        if let Some(listing) = self.listings.get(dir) {
            return Ok(listing.clone());
        }
        let mut entries = Vec::new();
        if let Some((Kind::Dir, id)) = self.entry(dir)? {
            for entry in &self.repo.find_tree(id).map_err(unreadable)? {
                let kind = match entry.filemode() {
                    MODE_SUBMODULE => continue,
                    MODE_DIR => Kind::Dir,
                    MODE_LINK => {
                        let target = self.repo.find_blob(entry.id()).map_err(unreadable)?;
                        Kind::Link(
                            str::from_utf8(target.content())
                                .ok()
                                .filter(|target| !target.starts_with('/'))
                                .map(str::to_owned),
                        )
                    }
                    _ => Kind::File,
                };
                entries.push((String::from_utf8_lossy(entry.name_bytes()).into_owned(), kind, entry.id()));
            }
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(self.listings.entry(dir.to_owned()).or_insert(Arc::new(entries)).clone())
    }
}

impl Tree for Revision {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        Ok(self.state().entry(path)?.map(|(kind, _)| kind))
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        let Some((_, id)) = self.state().entry(path)? else { return Ok(Vec::new()) };
        let idle = || self.idle_readers.lock().unwrap_or_else(PoisonError::into_inner);
        let reader = idle().pop();
        let reader = reader.map_or_else(|| Repository::open(&self.work_tree), Ok).map_err(unreadable)?;
        let bytes =
            reader.find_blob(id).map(|blob| (blob.size() as u64 <= MAX_FILE_BYTES).then(|| blob.content().to_vec()));
        idle().push(reader);
        bytes.map_err(|cause| self.cannot_read(path, cause))?.ok_or_else(|| tree::too_large(path))
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        Ok(self.state().listing(dir)?.iter().map(|(name, kind, _)| (name.clone(), kind.clone())).collect())
    }

    fn label(&self, path: &str) -> String {
        [self.label.as_str(), if path.is_empty() { "." } else { path }].concat()
    }
}
