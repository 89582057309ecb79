//! Explains that a generated file was edited and, for Flux's own files, how to keep the edit as a kustomize patch.

use super::header;
use crate::base::diag::{Error, Span};
use crate::base::tree::path;
use crate::format::yaml::{self, Layout, Node, Value};
use crate::k8s::object::Id;

/// `generated` is the file as gen wrote it, and `edited` as it is now.
pub(super) fn refusal(file: &str, generated: &str, edited: &str) -> Error {
    if !header::has_header(edited) {
        return Error::in_file(file, "gen renders a file here, but this one lacks gen's header")
            .hint("move it elsewhere, or run `gen render --force` to overwrite it");
    }
    let same_lines =
        generated.lines().zip(edited.lines()).enumerate().take_while(|(index, (a, b))| a == b || *index == 1).count();
    let error = Error::at(
        &Span::file(file).below(same_lines.min(edited.lines().count() - 1) + 1),
        "this generated file was edited by hand",
    );
    match patches(generated, edited).filter(|_| path::file_name(file).starts_with("gotk-")) {
        Some(patches) => error
            .note(format!("to keep the edit, add this to {}/kustomization.yaml:", path::parent(file)))
            .quoting(patches.lines().map(|line| format!("  {line}\n")).collect::<String>())
            .hint("then commit kustomization.yaml, and run `gen render --force`, which restores the generated file"),
        None => {
            error.hint("make the change in gen.yaml or in a file of your own; `gen render --force` discards the edit")
        }
    }
}

/// A `patches` field that turns the generated objects into the edited ones. Added objects are not shown, since one
/// may be a Secret.
fn patches(generated: &str, edited: &str) -> Option<String> {
    let [before, after] = [generated, edited].map(|text| yaml::parse(text, &Span::default()).ok());
    let after = after?;
    let mut entries = Vec::new();
    for old in &before? {
        let id = Id::of(old);
        let mut operations = Vec::new();
        compare(old, after.iter().find(|new| Id::of(new) == id).unwrap_or(old), "", &mut operations);
        if !operations.is_empty() {
            let target = Node::map([("kind", Node::string(id.gvk.kind)), ("name", Node::string(id.name))]);
            entries.push(Node::map([
                ("target", target),
                ("patch", Node::string(&yaml::emit([&Node::list(operations)], Layout::HUMAN))),
            ]));
        }
    }
    (!entries.is_empty()).then(|| yaml::emit([&Node::map([("patches", Node::list(entries))])], Layout::HUMAN))
}

fn compare(old: &Node, new: &Node, pointer: &str, operations: &mut Vec<Node>) {
    let below = |key: &str| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
    let operation = |op: &str, path: &str, value: Option<&Node>| {
        Node::map(
            [("op", Node::string(op)), ("path", Node::string(path))]
                .into_iter()
                .chain(value.map(|value| ("value", value.clone()))),
        )
    };
    match (&old.value, &new.value) {
        _ if old.same_data(new) => {}
        (Value::Map(old_entries), Value::Map(new_entries)) => {
            let removed = old_entries.iter().filter(|entry| new.get(&entry.key.text).is_none());
            operations.extend(removed.map(|entry| operation("remove", &below(&entry.key.text), None)));
            for entry in new_entries {
                match old.get(&entry.key.text) {
                    Some(before) => compare(before, &entry.value, &below(&entry.key.text), operations),
                    None => operations.push(operation("add", &below(&entry.key.text), Some(&entry.value))),
                }
            }
        }
        (Value::List(old_items), Value::List(new_items)) if old_items.len() <= new_items.len() => {
            for (index, item) in new_items.iter().enumerate() {
                match old_items.get(index) {
                    Some(before) => compare(before, item, &below(&index.to_string()), operations),
                    None => operations.push(operation("add", &below("-"), Some(item))),
                }
            }
        }
        _ => operations.push(operation("replace", pointer, Some(new))),
    }
}
