//! A work tree as a push would carry it, which notes what is asked of it.

use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;

use super::{Kind, Tree, path};
use crate::base::diag::Result;

pub(crate) struct Watched<'a> {
    base: Box<dyn Tree + 'a>,
    /// The files that git would carry, and their folders.
    carried: HashSet<String>,
    read: Mutex<HashSet<String>>,
    missed: Mutex<HashSet<String>>,
}

impl<'a> Watched<'a> {
    pub(crate) fn new(base: impl Tree + 'a, files: &[String]) -> Self {
        let mut carried = HashSet::default();
        for file in files {
            path::upwards(file).all(|path| !carried.contains(path) && carried.insert(path.to_owned()));
        }
        Self { base: Box::new(base), carried, read: Mutex::default(), missed: Mutex::default() }
    }

    /// A submodule's files are not listed, but Flux may fetch them.
    fn is_carried(&self, path: &str) -> bool {
        let is_nested = |dir: &str| self.base.kind(&path::child(dir, ".git")).is_ok_and(|kind| kind.is_some());
        path.is_empty() || self.carried.contains(path) || path::upwards(path).any(is_nested)
    }

    /// The files that have been read so far.
    pub(crate) fn read_so_far(&self) -> HashSet<String> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The path, or the folder above it, that was looked for and exists only outside git.
    pub(crate) fn missed<'p>(&self, path: &'p str) -> Option<&'p str> {
        let missed = self.missed.lock().unwrap_or_else(PoisonError::into_inner);
        path::upwards(path).find(|path| missed.contains(*path))
    }
}

impl Tree for Watched<'_> {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        match self.base.kind(path)? {
            Some(Kind::File | Kind::Dir) if !self.is_carried(path) => {
                self.missed.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned());
                Ok(None)
            }
            kind => Ok(kind),
        }
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned());
        self.base.bytes(path)
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        let mut listing = self.base.list(dir)?;
        // The files that it was given hold no links.
        listing.retain(|(name, kind)| matches!(kind, Kind::Link(_)) || self.is_carried(&path::child(dir, name)));
        Ok(listing)
    }

    fn label(&self, path: &str) -> String {
        self.base.label(path)
    }
}
