//! A folder on disk as a tree.

use std::fs::{self, File, FileType};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::{Kind, MAX_FILE_BYTES, Tree, path, too_large};
use crate::base::diag::{Error, Result};

pub(crate) struct Disk {
    root: PathBuf,
    /// The folder of the tree that labels start from.
    viewpoint: String,
    /// What labels start with.
    prefix: String,
}

impl Disk {
    /// `root` is absolute and free of links. If it does not exist, the tree is empty.
    pub(crate) fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), viewpoint: String::new(), prefix: String::new() }
    }

    /// Labels paths as someone in the folder `dir` of this tree would type them.
    pub(crate) fn seen_from(self, dir: &str) -> Self {
        Self { viewpoint: dir.to_owned(), ..self }
    }

    /// Labels paths as below `dir`, which is how the user named the root.
    pub(crate) fn shown_as(self, dir: &str) -> Self {
        Self { prefix: dir.trim_end_matches('/').to_owned(), ..self }
    }

    fn classify(&self, path: &str, kind: FileType) -> Result<Option<Kind>> {
        if !kind.is_symlink() {
            // Devices and pipes count as absent: reading one could block for ever.
            return Ok(kind.is_dir().then_some(Kind::Dir).or(kind.is_file().then_some(Kind::File)));
        }
        let target = fs::read_link(self.root.join(path)).map_err(|cause| self.failed(path, &cause))?;
        Ok(Some(Kind::Link(match target.strip_prefix(&self.root) {
            Ok(inside) => inside.to_str().map(|inside| format!("/{inside}")),
            Err(_) => target.to_str().filter(|_| target.is_relative()).map(str::to_owned),
        })))
    }

    fn failed(&self, path: &str, cause: &std::io::Error) -> Error {
        Error::io("read", self.label(path), cause)
    }
}

fn is_absence(kind: ErrorKind) -> bool {
    use ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
    matches!(kind, NotFound | NotADirectory | InvalidFilename | InvalidInput)
}

impl Tree for Disk {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        match fs::symlink_metadata(self.root.join(path)) {
            Ok(metadata) => self.classify(path, metadata.file_type()),
            Err(cause) if is_absence(cause.kind()) => Ok(None),
            Err(cause) => Err(self.failed(path, &cause)),
        }
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        read_limited(&self.root.join(path))
            .map_err(|cause| self.failed(path, &cause))?
            .ok_or_else(|| too_large(&self.label(path)))
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        let entries = match fs::read_dir(self.root.join(dir)) {
            Err(cause) if is_absence(cause.kind()) => return Ok(Vec::new()),
            entries => entries.map_err(|cause| self.failed(dir, &cause))?,
        };
        let mut listed = Vec::new();
        for entry in entries {
            let (name, kind) = entry
                .and_then(|entry| Ok((entry.file_name().to_string_lossy().into_owned(), entry.file_type()?)))
                .map_err(|cause| self.failed(dir, &cause))?;
            listed.extend(self.classify(&path::child(dir, &name), kind)?.map(|kind| (name, kind)));
        }
        listed.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(listed)
    }

    fn absolute<'a>(&self, path: &'a str) -> &'a str {
        let inside = self.root.to_str().and_then(|root| path.strip_prefix(root));
        inside.filter(|rest| rest.starts_with('/')).unwrap_or(path)
    }

    fn label(&self, path: &str) -> String {
        if self.root.parent().is_none() && path::common_dir(&self.viewpoint, path).is_empty() {
            return format!("/{path}");
        }
        if self.viewpoint.is_empty() && !path.is_empty() {
            return path::child(&self.prefix, path);
        }
        path::child(&self.prefix, &path::relative(&self.viewpoint, path))
    }
}

/// Reads a file that the user named, wherever it is.
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    read_limited(path)
        .map_err(|cause| Error::io("read", path, &cause))?
        .ok_or_else(|| too_large(&path.to_string_lossy()))
}

fn read_limited(path: &Path) -> std::io::Result<Option<Vec<u8>>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > MAX_FILE_BYTES {
        return Ok(None);
    }
    // A pipe reports no size, so the limit holds while reading too.
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= MAX_FILE_BYTES).then_some(bytes))
}
