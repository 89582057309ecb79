//! The submodules that a tree's `.gitmodules` names.

use super::{Tree, path};

#[derive(Default)]
pub(crate) struct Submodule {
    pub(crate) path: String,
    pub(crate) url: String,
}

pub(crate) fn submodules(tree: &dyn Tree) -> Vec<Submodule> {
    let (text, mut all) = (tree.text(".gitmodules").ok().flatten().unwrap_or_default(), Vec::<Submodule>::new());
    for line in text.lines().map(str::trim) {
        match (line.split_once('=').map(|(key, value)| (key.trim(), value.trim().trim_matches('"'))), all.last_mut()) {
            _ if line.starts_with('[') => all.push(Submodule::default()),
            (Some(("path", value)), Some(last)) => last.path = path::join("", value).unwrap_or_default(),
            (Some(("url", value)), Some(last)) => value.clone_into(&mut last.url),
            _ => {}
        }
    }
    all.retain(|found| !found.path.is_empty());
    all
}
