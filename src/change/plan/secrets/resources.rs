//! Keeps the `resources` of the kustomization file beside a Secret's file in step with it.

use crate::base::diag::Result;
use crate::base::tree::{Tree, path};
use crate::change::plan::Edits;
use crate::engine::kustomize;
use crate::format::sops::any_text;
use crate::format::yaml::{Editor, Node, Step};

const RESOURCES: [Step<'static>; 1] = [Step::Key("resources")];

/// Lists a new file, unless the kustomization names it already, as it would a patch.
pub(crate) fn add(work: &dyn Tree, file: &str) -> Result<Edits> {
    amend(work, file, |editor| match any_text(editor.node(), &|text| names(text, file)) {
        true => Ok(()),
        false => editor.push(&RESOURCES, Node::string(path::file_name(file))),
    })
}

pub(crate) fn remove(work: &dyn Tree, file: &str) -> Result<Edits> {
    amend(work, file, |editor| match editor.node().list_at(&["resources"]) {
        [only] if names(only.text(), file) => editor.set(&[], "resources", Node { flow: true, ..Node::list([]) }),
        listed => match listed.iter().position(|entry| names(entry.text(), file)) {
            Some(index) => editor.remove(&RESOURCES, index),
            None => Ok(()),
        },
    })
}

fn names(entry: &str, file: &str) -> bool {
    path::join(path::parent(file), entry).is_some_and(|named| named == file)
}

fn amend(work: &dyn Tree, file: &str, edit: impl FnOnce(&mut Editor) -> Result<()>) -> Result<Edits> {
    let mut edits = Edits::default();
    // gen's own kustomization files follow by themselves.
    let found = kustomize::find_file(work, path::parent(file))?.filter(|_| !path::is_within(file, "bootstrap"));
    if let Some(listing) = found {
        let mut editor = Editor::new(&work.text(&listing)?.unwrap_or_default(), &work.span(&listing))?;
        edit(&mut editor)?;
        editor.finish().into_iter().for_each(|text| edits.write(&listing, text));
    }
    Ok(edits)
}
