//! Wrappers for commands that look at the same files many times.

use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;

use super::{Kind, Tree, path};
use crate::base::diag::Result;

/// Larger files are read again when asked for again.
const MAX_KEPT_BYTES: usize = 64 << 10;

type Listing = Arc<[(String, Kind)]>;

/// Remembers listings and small YAML files, and answers [`Tree::kind`] from the listings.
pub(crate) struct Cached<'a> {
    base: Box<dyn Tree + 'a>,
    listings: RwLock<HashMap<String, Listing>>,
    contents: RwLock<HashMap<String, Vec<u8>>>,
}

impl<'a> Cached<'a> {
    pub(crate) fn new(base: impl Tree + 'a) -> Self {
        Self { base: Box::new(base), listings: RwLock::default(), contents: RwLock::default() }
    }

    fn listing(&self, dir: &str) -> Result<Listing> {
        if let Some(listing) = self.listings.read().unwrap_or_else(PoisonError::into_inner).get(dir) {
            return Ok(listing.clone());
        }
        let listing: Arc<[_]> = self.base.list(dir)?.into();
        self.listings.write().unwrap_or_else(PoisonError::into_inner).insert(dir.to_owned(), listing.clone());
        Ok(listing)
    }
}

impl Tree for Cached<'_> {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        if path.is_empty() {
            return self.base.kind(path);
        }
        let listing = self.listing(path::parent(path))?;
        let name = path::file_name(path);
        Ok(listing.binary_search_by(|(listed, _)| listed.as_str().cmp(name)).ok().map(|found| listing[found].1.clone()))
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        if let Some(bytes) = self.contents.read().unwrap_or_else(PoisonError::into_inner).get(path) {
            return Ok(bytes.clone());
        }
        let bytes = self.base.bytes(path)?;
        if bytes.len() <= MAX_KEPT_BYTES && path::is_yaml(path) {
            self.contents.write().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned(), bytes.clone());
        }
        Ok(bytes)
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        Ok(self.listing(dir)?.to_vec())
    }

    fn label(&self, path: &str) -> String {
        self.base.label(path)
    }
}
