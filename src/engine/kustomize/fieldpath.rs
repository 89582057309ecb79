//! The dotted paths of replacements and vars, such as `spec.containers.[name=app].args.0`.

use super::{edit, fieldspec};
use crate::base::diag::{Error, Result, counted};
use crate::base::pattern::go_regex;
use crate::format::yaml::{self, Layout, MAX_DEPTH, Node, Scalar, Style, Tag, Value};

/// The parts of a path. Dots inside brackets do not split, and brackets without `=` only quote a key.
pub(super) fn split(path: &str) -> Result<Vec<String>> {
    let mut parts = Vec::new();
    let mut pieces = fieldspec::split(path, '.').into_iter();
    while let Some(mut part) = pieces.next() {
        if part.starts_with('[') && !part.ends_with(']') {
            while let Some(piece) = (!part.ends_with(']')).then(|| pieces.next()).flatten() {
                part.extend([".", &piece]);
            }
            if !part.contains('=') {
                part = part.trim_matches(['[', ']']).to_owned();
            }
        }
        parts.push(part);
    }
    match parts.len() > MAX_DEPTH {
        true => {
            Err(Error::new(format!("the field path is deeper than the limit of {MAX_DEPTH} levels")).hint("shorten it"))
        }
        false => Ok(parts),
    }
}

enum Part<'a> {
    Key(&'a str),
    Index(usize),
    /// `[key=value]`, or `[=value]` for a list of scalars.
    Where(&'a str, &'a str),
    Every,
}

impl<'a> Part<'a> {
    fn new(text: &'a str) -> Result<Self> {
        if let Some(inside) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let (key, value) = inside.split_once('=').ok_or_else(|| {
                Error::new(format!("`{text}` selects no list item"))
                    .hint("write `[key=value]`, or an index without brackets")
            })?;
            return Ok(Self::Where(key, value));
        }
        Ok(if text == "*" { Self::Every } else { text.parse().map_or(Self::Key(text), Self::Index) })
    }

    /// Fails unless the node is the kind of collection that this part reaches into, or null.
    fn require_fit(&self, node: &Node) -> Result<()> {
        match self {
            _ if node.is_null() => Ok(()),
            Self::Key(key) if !node.is_map() => Err(edit::wrong_type(node, &format!("a mapping with `{key}`"))),
            Self::Index(_) | Self::Where(..) | Self::Every if !node.is_list() => Err(edit::wrong_type(node, "a list")),
            _ => Ok(()),
        }
    }
}

/// The position of the child that one part names exactly, among a node's items or entries.
fn position(node: &Node, text: &str) -> Result<Option<usize>> {
    let part = if text == "-" { Part::Index(node.items().len().saturating_sub(1)) } else { Part::new(text)? };
    part.require_fit(node)?;
    Ok(match part {
        Part::Key(key) => node.entries().iter().position(|entry| entry.key.text == key),
        Part::Index(index) => (index < node.items().len()).then_some(index),
        Part::Where("", value) => node.items().iter().position(|item| item.spelling() == value),
        Part::Where(key, value) => {
            node.items().iter().position(|item| item.get(key).is_some_and(|own| own.spelling() == value))
        }
        Part::Every => return Err(Error::new("`*` may stand only in a target's path").hint("name one item")),
    })
}

/// The one node at a path, where `[key=value]` compares exactly.
pub(super) fn lookup<'a>(mut node: &'a Node, path: &[String]) -> Result<Option<&'a Node>> {
    for part in path.iter().map(|part| part.trim()).filter(|part| !part.is_empty()) {
        let Some(child) = position(node, part)?.and_then(|position| node.children().nth(position)) else {
            return Ok(None);
        };
        node = child;
    }
    Ok(Some(node))
}

/// The first scalar that a path runs into before its end, and the rest of the path.
pub(super) fn scalar_on_the_way<'a, 'p>(
    node: &'a mut Node,
    path: &'p [String],
) -> Option<(&'a mut Node, &'p [String])> {
    let (first, rest) = path.split_first().filter(|(_, rest)| !rest.is_empty())?;
    let position = position(node, first).ok()??;
    let child = if node.is_list() { &mut node.items_mut()[position] } else { &mut node.entries_mut()[position].value };
    if child.scalar().is_some() { Some((child, rest)) } else { scalar_on_the_way(child, rest) }
}

/// Visits every node that a path matches, where the value in `[key=value]` is an unanchored regular expression, and
/// counts them. With `create`, what is missing is made, ending in an empty node of that one's kind.
pub(super) fn visit(
    node: &mut Node,
    path: &[String],
    create: Option<&Node>,
    act: &mut dyn FnMut(&mut Node) -> Result<()>,
) -> Result<usize> {
    let Some((first, rest)) = path.split_first() else { return act(node).map(|()| 1) };
    let part = Part::new(first)?;
    part.require_fit(node)?;
    let span = create.map_or(node.span.clone(), |model| model.span.clone());
    let fresh = |model: &Node| {
        let node = match (rest.first().map(|next| Part::new(next)), &model.value) {
            (Some(Ok(Part::Index(_) | Part::Where(..))), _) | (None, Value::List(_)) => Node::list([]),
            (None, Value::Scalar(_)) => edit::blank(),
            _ => Node::map([]),
        };
        node.at(&span)
    };
    match (part, create) {
        // kustomize adds to a null node without making a collection of it, so nothing shows.
        (_, Some(_)) if node.is_null() => Ok(1),
        (Part::Key(key), Some(model)) => visit(node.get_or_insert(key, || fresh(model)), rest, create, act),
        (Part::Key(key), None) => node.get_mut(key).map_or(Ok(0), |child| visit(child, rest, create, act)),
        (Part::Every, _) => node.items_mut().iter_mut().map(|item| visit(item, rest, create, act)).sum(),
        (Part::Index(index), _) => {
            if let (Some(model), Value::List(items)) = (create, &mut node.value)
                && index == items.len()
            {
                items.push(fresh(model));
            }
            let error = Error::at(
                &node.span,
                format!("the list has {}, and so none at index {index}", counted(node.items().len(), "item")),
            );
            visit(
                node.items_mut().get_mut(index).ok_or_else(|| error.hint("correct the index; the first item is 0"))?,
                rest,
                create,
                act,
            )
        }
        (Part::Where(key, pattern), _) => {
            let regex = (!pattern.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_'))
                .then(|| go_regex(pattern))
                .transpose()?;
            let matches = |item: &Node| {
                let text = if key.is_empty() { Some(item) } else { item.get(key) }
                    .map(|field| yaml::emit([field], Layout::EMBEDDED));
                text.is_some_and(|text| {
                    regex.as_ref().map_or(text.contains(pattern), |regex| regex.is_match(text.trim()))
                })
            };
            let rest = if key.is_empty() { &[] } else { rest };
            let matching = node.items_mut().iter_mut().filter(|item| matches(item));
            let count = matching.map(|item| visit(item, rest, create, act)).sum::<Result<usize>>()?;
            let (0, Some(_), Value::List(items)) = (count, create, &mut node.value) else { return Ok(count) };
            let value = Node::from(Scalar::new(pattern, Tag::Open, Style::Plain));
            let mut item = if key.is_empty() { value } else { Node::map([(key, value)]) }.at(&span);
            let count = visit(&mut item, rest, create, act)?;
            items.push(item);
            Ok(count)
        }
    }
}
