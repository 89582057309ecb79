//! An artifact that is composed of others: by an ArtifactGenerator, or by a GitRepository's `include`.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::diag::{Error, Result};
use crate::base::tree::{Kind, Tree, path};

/// Each file, with the tree and the path that it is copied from. Messages name the original.
#[derive(Default)]
pub(crate) struct Copies<'a>(BTreeMap<String, (Arc<dyn Tree + 'a>, String)>);

impl<'a> Copies<'a> {
    /// Puts one file of `source` at `target`, in place of any that is there.
    pub(super) fn put(&mut self, target: String, source: &Arc<dyn Tree + 'a>, file: String) {
        self.0.insert(target, (source.clone(), file));
    }

    /// Puts a file or a folder of `source` at `to`, as a GitRepository's `include` does.
    pub(crate) fn mount(&mut self, source: &Arc<dyn Tree + 'a>, from: &str, to: &str) -> Result<()> {
        let files = source.files(from)?;
        if files.is_empty() && !from.is_empty() {
            return Err(Error::new(format!("the included repository has no `{from}`")).hint("correct `fromPath`"));
        }
        if self.below(to).next().is_some() {
            return Err(Error::new(format!(
                "Flux cannot include anything at `{to}`, where the repository has a folder"
            ))
            .hint("choose a `toPath` that does not exist"));
        }
        for file in files {
            let target = if file == from { to.to_owned() } else { path::child(to, &path::relative(from, &file)) };
            self.0.insert(target, (source.clone(), file));
        }
        Ok(())
    }

    fn below(&self, dir: &str) -> impl Iterator<Item = &str> {
        let prefix = path::child(dir, "");
        self.0.range(prefix.clone()..).map_while(move |(file, _)| file.strip_prefix(&prefix))
    }
}

impl Tree for Copies<'_> {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        Ok(if self.0.contains_key(path) { Some(Kind::File) } else { self.below(path).next().map(|_| Kind::Dir) })
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        self.0.get(path).map_or(Ok(Vec::new()), |(tree, original)| tree.bytes(original))
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        Ok(crate::base::tree::listing(self.below(dir)))
    }

    fn why_absent(&self, _path: &str) -> Option<&'static str> {
        Some("the artifact holds only what its ArtifactGenerator copies; check the path and the `copy` list")
    }

    fn label(&self, path: &str) -> String {
        self.0.get(path).map_or_else(|| path.to_owned(), |(tree, original)| tree.label(original))
    }
}
