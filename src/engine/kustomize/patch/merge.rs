//! Strategic merge. The whole object is walked, patched or not, because the walk itself changes things: it drops
//! fields without a value and collapses repeated list items.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::list;
use crate::base::diag::{Error, Result};
use crate::engine::kustomize::edit;
use crate::format::yaml::{Entry, Node, Value};
use crate::k8s::schema::{MergeSchema, OpenApi};

pub(super) const DIRECTIVE: &str = "$patch";

/// What the patch has for the place being walked.
#[derive(Clone, Copy)]
pub(super) enum Side<'a> {
    Nothing,
    Patch(&'a Node),
    /// The node came from the patch, and its directives and nulls are still to be carried out.
    Itself,
}

pub(super) enum MergeOutcome {
    Kept,
    Dropped,
    Replaced(Node),
}

#[derive(PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

/// Patches an object in place. A deleted object becomes null.
pub(super) fn merge_object(object: &mut Node, patch: &Node, api: &OpenApi) -> Result<()> {
    match (Merger { api }).walk(object, Side::Patch(patch), None)? {
        MergeOutcome::Kept => {}
        MergeOutcome::Dropped => *object = Node::null(),
        MergeOutcome::Replaced(node) => *object = node,
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub(super) struct Merger<'a> {
    api: &'a OpenApi,
}

impl<'a> Merger<'a> {
    pub(super) fn walk(
        self,
        node: &mut Node,
        side: Side<'_>,
        merge_schema: Option<MergeSchema<'a>>,
    ) -> Result<MergeOutcome> {
        let merge_schema = merge_schema.or_else(|| self.merge_schema_of(node));
        let merges =
            |node: &Node| node.is_map() || (node.is_list() && merge_schema.and_then(MergeSchema::merge_keys).is_some());
        match side {
            Side::Nothing if node.is_null() => {
                Ok(if node.spelling().is_empty() { MergeOutcome::Dropped } else { MergeOutcome::Kept })
            }
            Side::Itself if node.is_null() => Ok(MergeOutcome::Dropped),
            Side::Patch(patch) if patch.is_null() => Ok(MergeOutcome::Dropped),
            Side::Patch(patch) if node.is_null() => {
                Ok(self.adopt(patch, merge_schema)?.map_or(MergeOutcome::Dropped, MergeOutcome::Replaced))
            }
            Side::Patch(patch) if std::mem::discriminant(&patch.value) != std::mem::discriminant(&node.value) => {
                Err(Error::at(
                    &patch.span,
                    format!("the patch has {} where the object has {}", patch.describe(), node.describe()),
                )
                .note(format!("the object's field is at {}", node.span))
                .hint("check the patch's indentation; to change a field's type, use a JSON patch"))
            }
            // A value that stays as it is keeps its place, so that a patch does not claim the keys that it matches by.
            Side::Patch(patch)
                if node.scalar().zip(patch.scalar()).is_some_and(|(a, b)| (&a.text, a.tag) == (&b.text, b.tag)) =>
            {
                Ok(MergeOutcome::Kept)
            }
            Side::Patch(patch) if !merges(node) => Ok(MergeOutcome::Replaced(patch.clone())),
            _ if !merges(node) => Ok(MergeOutcome::Kept),
            Side::Nothing => self.descend(node, side, merge_schema).map(|()| MergeOutcome::Kept),
            Side::Itself => {
                if take_directive(node)? == Directive::Delete {
                    return Ok(MergeOutcome::Dropped);
                }
                self.descend(node, side, merge_schema).map(|()| MergeOutcome::Kept)
            }
            Side::Patch(patch) => {
                let mut patch = Cow::Borrowed(patch);
                let directive =
                    if directive_holder(&patch).is_some() { take_directive(patch.to_mut())? } else { Directive::Merge };
                if node.is_empty() {
                    node.flow = patch.flow;
                }
                match directive {
                    Directive::Delete => Ok(MergeOutcome::Dropped),
                    Directive::Merge => {
                        self.descend(node, Side::Patch(&patch), merge_schema).map(|()| MergeOutcome::Kept)
                    }
                    Directive::Replace => self
                        .descend(patch.to_mut(), Side::Itself, merge_schema)
                        .map(|()| MergeOutcome::Replaced(patch.into_owned())),
                }
            }
        }
    }

    /// A part of the patch that has no counterpart in the object, or `None` if it only asks for a deletion.
    pub(super) fn adopt(self, patch: &Node, merge_schema: Option<MergeSchema<'a>>) -> Result<Option<Node>> {
        let mut node = patch.clone();
        if node.is_list() {
            // kustomize overlooks the directive of a list that the object lacks.
            self.descend(&mut node, Side::Itself, merge_schema)?;
            return Ok(Some(node));
        }
        Ok(matches!(self.walk(&mut node, Side::Itself, merge_schema)?, MergeOutcome::Kept).then_some(node))
    }

    /// An object inside another, in a place that no schema describes, is merged by its own kind.
    fn merge_schema_of(self, node: &Node) -> Option<MergeSchema<'a>> {
        self.api.merge_schema(node.get("apiVersion")?.text(), node.get("kind")?.text())
    }

    fn descend(self, node: &mut Node, side: Side<'_>, merge_schema: Option<MergeSchema<'a>>) -> Result<()> {
        let merge_schema =
            merge_schema.or_else(|| if let Side::Patch(patch) = side { self.merge_schema_of(patch) } else { None });
        match (&mut node.value, merge_schema.and_then(MergeSchema::merge_keys)) {
            (Value::Map(entries), _) => self.entries(entries, side, merge_schema),
            (Value::List(items), Some(keys)) => {
                list::merge(self, items, side, keys, merge_schema.and_then(MergeSchema::item))
            }
            _ => Ok(()),
        }
    }

    fn entries(self, entries: &mut Vec<Entry>, side: Side<'_>, merge_schema: Option<MergeSchema<'a>>) -> Result<()> {
        let given = if let Side::Patch(patch) = side { patch.entries() } else { &[] };
        // Of a key that a patch repeats, the first counts.
        let mut unused: HashMap<&str, &Node> =
            given.iter().rev().map(|entry| (&*entry.key.text, &entry.value)).collect();
        let field = |entry: &Entry| {
            merge_schema.filter(|_| entry.value.scalar().is_none() || entry.value.is_null())?.field(&entry.key.text)
        };
        let mut dropped = HashSet::default();
        for (position, entry) in entries.iter_mut().enumerate() {
            let side = match side {
                Side::Patch(_) => unused.remove(&*entry.key.text).map_or(Side::Nothing, Side::Patch),
                other => other,
            };
            let merge_schema = field(entry);
            match self.walk(&mut entry.value, side, merge_schema)? {
                MergeOutcome::Kept => edit::guard(&mut entry.value),
                MergeOutcome::Dropped => drop(dropped.insert(position)),
                MergeOutcome::Replaced(node) => edit::overwrite(&mut entry.value, node),
            }
        }
        let mut positions = 0..;
        entries.retain(|_| positions.next().is_none_or(|position| !dropped.contains(&position)));
        for entry in given.iter().filter(|entry| unused.remove(&*entry.key.text).is_some()) {
            if let Some(mut value) = self.adopt(&entry.value, field(entry))? {
                edit::guard(&mut value);
                entries.push(Entry { key: entry.key.clone(), value });
            }
        }
        Ok(())
    }
}

/// The mapping that holds a node's directive: the node itself, or a list's item that has nothing else.
fn directive_holder(node: &Node) -> Option<&Node> {
    match &node.value {
        Value::List(items) => {
            items.iter().find(|item| item.get(DIRECTIVE).is_some()).filter(|item| item.entries().len() == 1)
        }
        _ => node.get(DIRECTIVE).map(|_| node),
    }
}

fn take_directive(node: &mut Node) -> Result<Directive> {
    let Some(value) = directive_holder(node).and_then(|holder| holder.get(DIRECTIVE)) else {
        return Ok(Directive::Merge);
    };
    let (directive, word) = match value.text() {
        "merge" => (Directive::Merge, "merge"),
        "replace" => (Directive::Replace, "replace"),
        "delete" => (Directive::Delete, "delete"),
        other => {
            return Err(Error::at(&value.span, format!("unknown directive `$patch: {other}`"))
                .hint("write `merge`, `replace` or `delete`"));
        }
    };
    match &mut node.value {
        Value::List(items) => items.retain(|item| item.text_at(&[DIRECTIVE]) != word),
        _ => drop(node.remove(DIRECTIVE)),
    }
    Ok(directive)
}
