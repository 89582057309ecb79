//! Sets fields as kustomize does: a field keeps its quoting when it gets a new value, which can decide its type.

use crate::base::diag::{Error, Result, Span};
use crate::format::yaml::{Entry, Node, Scalar, Style, Tag, Value};

/// A scalar that a later step fills.
pub(super) fn blank() -> Node {
    Scalar::new("", Tag::Open, Style::Plain).into()
}

pub(super) fn wrong_type(node: &Node, wanted: &str) -> Error {
    Error::at(&node.span, format!("expected {wanted}, found {}", node.describe()))
        .hint("check the value and its indentation")
}

/// Gives a scalar new text. `source` is the place that asked for it.
pub(super) fn assign(node: &mut Node, text: &str, tag: Tag, source: &Span) -> Result<()> {
    let Some(scalar) = node.scalar_mut() else { return Err(wrong_type(node, "a single value")) };
    (scalar.text, scalar.tag) = (text.into(), tag);
    node.span = source.clone();
    Ok(())
}

/// Quotes a string that YAML 1.1 would misread. kustomize does so to each field that it adds or walks over.
pub(super) fn guard(node: &mut Node) {
    if let Some(scalar) = node.scalar_mut()
        && scalar.style == Style::Plain
        && matches!(scalar.tag, Tag::Str | Tag::Open)
        && scalar.is_ambiguous()
    {
        scalar.style = Style::Double;
    }
}

/// Puts `new` in the place of `old`, in the old one's style.
pub(super) fn overwrite(old: &mut Node, mut new: Node) {
    match (&old.value, &mut new.value) {
        (Value::Scalar(old), Value::Scalar(new)) => (new.style, new.tagged) = (old.style, old.tagged),
        (_, Value::Scalar(new)) => new.style = Style::Plain,
        (Value::Scalar(_), _) => new.flow = false,
        _ if old.is_empty() => {}
        _ => new.flow = old.flow,
    }
    *old = new;
}

/// Sets one entry of a mapping. Null, where kustomize has not made a mapping of it, stays null.
pub(super) fn put(map: &mut Node, key: &str, text: &str, tag: Tag, source: &Span) -> Result<()> {
    let mut value = Node::new(Value::Scalar(Scalar::new(text, tag, Style::Plain)), source.clone());
    if let Some(old) = map.get_mut(key) {
        overwrite(old, value);
    } else if let Value::Map(entries) = &mut map.value {
        guard(&mut value);
        entries.push(Entry { key: Scalar::new(key, Tag::Open, Style::Plain), value });
    } else if !map.is_null() {
        return Err(wrong_type(map, "a mapping"));
    }
    Ok(())
}

/// Sets a field of `metadata`, and keeps its place if it has one. Empty text removes the field.
pub(super) fn set_metadata(object: &mut Node, key: &str, text: &str) -> Result<()> {
    let span = object.dig(&["metadata", key]).unwrap_or(object).span.clone();
    let metadata = object.get_or_insert("metadata", || Node::map([]).at(&span));
    if text.is_empty() {
        metadata.remove(key);
        return Ok(());
    }
    put(metadata, key, text, Tag::Open, &span)
}

/// Makes every value of `metadata.labels` or `.annotations` a string of its spelling, and drops the field if it is
/// empty. That is what comes of kustomize reading the field into a Go map and writing it back.
pub(super) fn stringify(object: &mut Node, field: &str) {
    let Some(metadata) = object.get_mut("metadata") else { return };
    let Some(map) = metadata.get_mut(field) else { return };
    let Value::Map(entries) = &mut map.value else { return drop(metadata.remove(field)) };
    map.flow = false;
    let mut seen = foldhash::HashSet::default();
    entries.reverse();
    entries.retain_mut(|Entry { key, value }| {
        key.tag = Tag::Str;
        value.value = Value::Scalar(Scalar::string(value.spelling()));
        seen.insert(key.text.clone())
    });
    entries.reverse();
    if entries.is_empty() {
        metadata.remove(field);
    }
}
