//! Reads the fields that the paths of [rules](super::rule) name, and tells absent ones from unknown ones.

use super::scalars::quantity;
use super::structure::Validator;
use crate::format::sops::ciphertext;
use crate::format::yaml::{Node, Tag};

pub(super) enum Field<'a> {
    Given(&'a Node),
    /// With the deepest node on the way that exists.
    Absent(&'a Node),
    /// Also what lies below a value of the wrong type, which is a fault of its own.
    Unknown,
}

pub(super) fn is_unknown(node: &Node) -> bool {
    node.scalar().is_some_and(|scalar| scalar.tag == Tag::Unknown || ciphertext::is_value(&scalar.text))
}

pub(super) fn is_blank(node: &Node) -> bool {
    !node.is_map() && node.items().is_empty() && node.text().is_empty()
}

pub(super) fn field<'a>(mut node: &'a Node, path: &str) -> Field<'a> {
    for key in path.split('.') {
        match node.get(key) {
            Some(child) if is_unknown(child) => return Field::Unknown,
            Some(child) if is_blank(child) => return Field::Absent(child),
            Some(child) => node = child,
            None if !node.is_map() || node.entries().iter().any(|entry| entry.key.tag == Tag::Unknown) => {
                return Field::Unknown;
            }
            None => return Field::Absent(node),
        }
    }
    Field::Given(node)
}

pub(super) fn given<'a>(node: &'a Node, path: &str) -> Option<&'a Node> {
    if let Field::Given(found) = field(node, path) { Some(found) } else { None }
}

/// The text at a path, which is empty if there is none; `None` if it is unknown.
pub(super) fn text<'a>(node: &'a Node, path: &str) -> Option<&'a str> {
    match field(node, path) {
        Field::Given(found) => Some(found.text()),
        Field::Absent(_) => Some(""),
        Field::Unknown => None,
    }
}

pub(super) fn amount(node: &Node, path: &str) -> Option<f64> {
    quantity(given(node, path)?.text())
}

/// Visits each known value at the paths, with the validator's path leading to it.
pub(super) fn each<'n, 'v>(
    node: &'n Node,
    paths: &str,
    validator: &mut Validator<'v>,
    visit: &mut dyn FnMut(&'n Node, &mut Validator<'v>),
) {
    paths.split(' ').for_each(|path| descend(node, path, validator, visit));
}

fn descend<'n, 'v>(
    node: &'n Node,
    path: &str,
    validator: &mut Validator<'v>,
    visit: &mut dyn FnMut(&'n Node, &mut Validator<'v>),
) {
    if node.is_null() || is_unknown(node) {
        return;
    }
    match path.split_once('.').unwrap_or((path, "")) {
        ("", _) => visit(node, validator),
        ("*", rest) => {
            for (index, item) in node.items().iter().enumerate() {
                validator.inside(format_args!("[{index}]"), |validator| descend(item, rest, validator, visit));
            }
            for entry in node.entries().iter().filter(|entry| entry.key.tag != Tag::Unknown) {
                let step = format_args!(".{}", entry.key.text);
                validator.inside(step, |validator| descend(&entry.value, rest, validator, visit));
            }
        }
        (key, rest) => {
            if let Some(child) = node.get(key) {
                validator.inside(format_args!(".{key}"), |validator| descend(child, rest, validator, visit));
            }
        }
    }
}
