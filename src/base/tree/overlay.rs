//! Changes on top of another tree or of nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::{Kind, Tree, path};
use crate::base::diag::Result;

#[derive(Default)]
pub(crate) struct Overlay<'a> {
    base: Option<Box<dyn Tree + 'a>>,
    other: Option<Box<dyn Tree + 'a>>,
    /// `None` hides the file below.
    files: BTreeMap<String, Option<Content<'a>>>,
}

#[derive(Clone, Copy)]
enum Content<'a> {
    Bytes(&'a [u8]),
    /// The file of the same path in `other`.
    InOther,
}

impl<'a> Overlay<'a> {
    pub(crate) fn new(base: impl Tree + 'a, files: impl IntoIterator<Item = (String, Option<&'a [u8]>)>) -> Self {
        let files = files.into_iter().map(|(path, bytes)| (path, bytes.map(Content::Bytes)));
        Self { base: Some(Box::new(base)), other: None, files: files.collect() }
    }

    /// `base` with some paths as `other` has them. Each comes with whether `other` has a file there.
    pub(crate) fn taking(base: impl Tree + 'a, other: impl Tree + 'a, paths: &BTreeMap<String, bool>) -> Self {
        let files = paths.iter().map(|(path, is_file)| (path.clone(), is_file.then_some(Content::InOther)));
        Self { base: Some(Box::new(base)), other: Some(Box::new(other)), files: files.collect() }
    }

    /// Whether the overlay hides all that a folder of the base holds. Git keeps no such folder.
    fn empties(&self, dir: &str) -> Result<bool> {
        Ok(!dir.is_empty() && self.below(dir).next().is_some() && self.list(dir)?.is_empty())
    }

    /// The overlay's own files below `dir`, relative to it.
    fn below(&self, dir: &str) -> impl Iterator<Item = (&str, bool)> {
        let prefix = path::child(dir, "");
        let from_prefix = self.files.range(prefix.clone()..);
        from_prefix.map_while(move |(path, content)| Some((path.strip_prefix(&prefix)?, content.is_some())))
    }
}

impl Tree for Overlay<'_> {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        if self.below(path).any(|(_, present)| present) {
            return Ok(Some(Kind::Dir));
        }
        if let Some(content) = self.files.get(path) {
            return Ok(content.map(|_| Kind::File));
        }
        if self.empties(path)? {
            return Ok(None);
        }
        self.base.as_ref().map_or(Ok(None), |base| base.kind(path))
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        match (self.files.get(path), &self.base, &self.other) {
            (None, Some(base), _) => base.bytes(path),
            (Some(Some(Content::Bytes(bytes))), ..) => Ok(bytes.to_vec()),
            (Some(Some(Content::InOther)), _, Some(other)) => other.bytes(path),
            _ => Ok(Vec::new()),
        }
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        let below = self.base.as_ref().map_or(Ok(Vec::new()), |base| base.list(dir))?;
        let mut entries: BTreeMap<String, Kind> = below.into_iter().collect();
        let touched: BTreeSet<&str> = self.below(dir).filter_map(|(rest, _)| rest.split('/').next()).collect();
        for name in touched {
            match self.kind(&path::child(dir, name))? {
                Some(kind) => entries.insert(name.to_owned(), kind),
                None => entries.remove(name),
            };
        }
        Ok(entries.into_iter().collect())
    }

    fn label(&self, path: &str) -> String {
        self.base.as_ref().map_or_else(|| path.to_owned(), |base| base.label(path))
    }
}
