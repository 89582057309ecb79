//! Files that a command changes before the repository is rendered on top of them.

use std::collections::BTreeMap;

use crate::base::tree::{Overlay, Tree};

#[derive(Default)]
pub(crate) struct Edits {
    /// The new content of each file; `None` deletes it.
    pub(crate) files: BTreeMap<String, Option<String>>,
    /// What to tell the user of them.
    pub(crate) notes: Vec<String>,
}

impl Edits {
    pub(crate) fn write(&mut self, path: &str, text: String) {
        self.files.insert(path.to_owned(), Some(text));
    }

    pub(super) fn delete(&mut self, path: &str) {
        self.files.insert(path.to_owned(), None);
    }

    /// Adds edits that were made on top of these.
    pub(crate) fn extend(&mut self, later: Self) {
        self.files.extend(later.files);
        self.notes.extend(later.notes);
    }

    /// The files as they would be afterwards.
    pub(crate) fn applied_to<'a>(&'a self, tree: &'a dyn Tree) -> Overlay<'a> {
        Overlay::new(tree, self.files.iter().map(|(path, text)| (path.clone(), text.as_deref().map(str::as_bytes))))
    }
}
