//! One folder of a tree, as a tree of its own. Messages name its files as the whole does.

use super::{Kind, Tree, path};
use crate::base::diag::Result;

pub(crate) struct Subtree<'a> {
    base: Box<dyn Tree + 'a>,
    dir: String,
}

impl<'a> Subtree<'a> {
    pub(crate) fn new(base: impl Tree + 'a, dir: &str) -> Self {
        Self { base: Box::new(base), dir: dir.to_owned() }
    }

    fn outer(&self, path: &str) -> String {
        if path.is_empty() { self.dir.clone() } else { path::child(&self.dir, path) }
    }
}

impl Tree for Subtree<'_> {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        self.base.kind(&self.outer(path))
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        self.base.bytes(&self.outer(path))
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        self.base.list(&self.outer(dir))
    }

    fn label(&self, path: &str) -> String {
        self.base.label(&self.outer(path))
    }
}
