//! Changes held in memory, on top of another tree or of nothing.

use std::collections::BTreeMap;

use super::{Kind, Tree, path};
use crate::diag::Result;

#[derive(Default)]
pub(crate) struct Overlay<'a> {
    base: Option<&'a dyn Tree>,
    /// `None` hides the file below.
    files: BTreeMap<String, Option<&'a [u8]>>,
}

impl<'a> Overlay<'a> {
    pub(crate) fn new(base: &'a dyn Tree, files: impl IntoIterator<Item = (String, Option<&'a [u8]>)>) -> Self {
        Self { base: Some(base), files: files.into_iter().collect() }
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
        if let Some(content) = self.files.get(path) {
            return Ok(content.map(|_| Kind::File));
        }
        if self.below(path).any(|(_, present)| present) {
            return Ok(Some(Kind::Dir));
        }
        self.base.map_or(Ok(None), |base| base.kind(path))
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        match (self.files.get(path), self.base) {
            (None, Some(base)) => base.bytes(path),
            (content, _) => Ok(content.copied().flatten().unwrap_or_default().to_vec()),
        }
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        let below = self.base.map_or(Ok(Vec::new()), |base| base.list(dir))?;
        let mut entries: BTreeMap<String, Kind> = below.into_iter().collect();
        for (rest, present) in self.below(dir) {
            match (rest.split_once('/'), present) {
                (Some((name, _)), true) => entries.insert(name.to_owned(), Kind::Dir),
                (None, true) => entries.insert(rest.to_owned(), Kind::File),
                (_, false) => entries.remove(rest),
            };
        }
        Ok(entries.into_iter().collect())
    }

    fn label(&self, path: &str) -> String {
        self.base.map_or_else(|| path.to_owned(), |base| base.label(path))
    }
}
