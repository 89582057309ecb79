//! Files in memory, and the archives that they come from.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};

use crate::base::diag::{Error, Result};
use crate::base::tree::{Kind, Tree, path};

const MAX_BYTES: u64 = 512 << 20;
const MAX_FILES: usize = 200_000;
const MAX_PATH_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub(crate) struct Files {
    /// What messages call the whole.
    pub(crate) label: String,
    /// Tells a download from every other of this run.
    pub(crate) request: String,
    /// The commit, version or digest that they are of.
    pub(crate) revision: String,
    pub(crate) entries: BTreeMap<String, Arc<[u8]>>,
    /// The symbolic links and submodules that are not among them.
    pub(crate) left_out: Vec<String>,
}

fn too_large() -> Error {
    Error::new(format!("it is past the limit of {} MiB unpacked, or of {MAX_FILES} files", MAX_BYTES >> 20))
        .hint("use a smaller source, or pass a checkout with `--source`")
}

impl Files {
    #[cfg(any(test, fuzzing))]
    pub(crate) fn of<'t>(files: impl IntoIterator<Item = (&'t str, &'t str)>) -> Self {
        let entries = files.into_iter().map(|(name, text)| (name.to_owned(), text.as_bytes().into()));
        Self { entries: entries.collect(), ..Self::default() }
    }

    /// The regular files of a tar archive, which may be compressed. Flux leaves links out too.
    pub(crate) fn unpack(archive: &[u8]) -> Result<Self> {
        let damaged = |cause: io::Error| {
            Error::new(format!("it is not a whole tar archive: {cause}")).hint("check what was published there")
        };
        let stream: Box<dyn Read> =
            if archive.starts_with(&[0x1f, 0x8b]) { Box::new(GzDecoder::new(archive)) } else { Box::new(archive) };
        // Headers count too, since one may hold a name of any length.
        let (mut archive, mut files, mut size) = (tar::Archive::new(stream.take(2 * MAX_BYTES)), Self::default(), 0u64);
        for (number, entry) in archive.entries().map_err(damaged)?.enumerate() {
            let mut entry = entry.map_err(damaged)?;
            size = size.saturating_add(entry.size());
            if size > MAX_BYTES || number >= MAX_FILES {
                return Err(too_large());
            }
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let stays_inside = !name.starts_with('/')
                && name.len() <= MAX_PATH_BYTES
                && !name.split(['/', '\\']).any(|part| part == "..");
            let Some(name) = path::join("", &name).filter(|_| stays_inside) else {
                let shown: String = name.chars().take(100).collect();
                return Err(Error::new(format!("the path `{shown}` leads outside the archive, or is too long"))
                    .hint("do not trust this source"));
            };
            if entry.header().entry_type().is_file() && !name.is_empty() {
                let mut bytes = Vec::new();
                entry.read_to_end(&mut bytes).map_err(damaged)?;
                files.entries.insert(name, bytes.into());
            } else if entry.header().entry_type().is_symlink() {
                files.left_out.push(name);
            }
        }
        Ok(files)
    }

    pub(crate) fn pack(&self) -> Result<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        let packed = self.entries.iter().try_for_each(|(name, bytes)| {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            archive.append_data(&mut header, name, &bytes[..])
        });
        let link = |name: &String| {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_size(0);
            archive.append_link(&mut header, name, ".")
        };
        let packed = packed.and(self.left_out.iter().try_for_each(link));
        packed.and_then(|()| archive.into_inner()).map_err(|cause| Error::new(format!("cannot pack it: {cause}")))
    }

    /// The regular files below a folder of a tree.
    pub(crate) fn copy(tree: &dyn Tree, dir: &str) -> Result<Self> {
        let (mut files, mut size) = (Self::default(), 0);
        let links = RefCell::new(Vec::new());
        let note_link = |path: &str, kind: &Kind| {
            links.borrow_mut().extend(matches!(kind, Kind::Link(_)).then(|| path::relative(dir, path)));
            true
        };
        for file in tree.files_where(dir, &note_link)? {
            let bytes = tree.bytes(&file)?;
            size += bytes.len() as u64;
            if size > MAX_BYTES || files.entries.len() >= MAX_FILES {
                return Err(too_large());
            }
            files.entries.insert(path::relative(dir, &file), bytes.into());
        }
        Ok(Self { left_out: links.into_inner(), ..files })
    }

    pub(crate) fn require_within_limits(&self) -> Result<()> {
        let size: u64 = self.entries.values().map(|bytes| bytes.len() as u64).sum();
        if size > MAX_BYTES || self.entries.len() > MAX_FILES { Err(too_large()) } else { Ok(()) }
    }

    /// Those below a folder, named from there.
    pub(crate) fn below(&self, dir: &str) -> impl Iterator<Item = (&str, &Arc<[u8]>)> {
        let prefix = path::child(dir, "");
        self.entries.range(prefix.clone()..).map_while(move |(name, bytes)| Some((name.strip_prefix(&prefix)?, bytes)))
    }

    pub(crate) fn digest(&self) -> String {
        let mut digest = Sha256::new();
        for part in self.entries.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes]) {
            digest.update((part.len() as u64).to_le_bytes());
            digest.update(part);
        }
        hex::encode(digest.finalize())
    }
}

impl Tree for Files {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        Ok(if self.entries.contains_key(path) { Some(Kind::File) } else { self.below(path).next().map(|_| Kind::Dir) })
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        Ok(self.entries.get(path).map(|bytes| bytes.to_vec()).unwrap_or_default())
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        Ok(crate::base::tree::listing(self.below(dir).map(|(name, _)| name)))
    }

    fn why_absent(&self, path: &str) -> Option<&'static str> {
        let is_left_out = self.left_out.iter().any(|left_out| path::is_within(path, left_out));
        is_left_out.then_some("it is a symbolic link or in a submodule; copy the file instead")
    }

    fn label(&self, path: &str) -> String {
        if path.is_empty() { self.label.clone() } else { format!("{}//{path}", self.label) }
    }
}
