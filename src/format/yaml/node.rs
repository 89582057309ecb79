//! The node type. Every node remembers the place that it came from.

use foldhash::HashMap;

use super::{Scalar, Tag};
use crate::base::diag::{Error, Result, Span};

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) value: Value,
    /// For the value of a mapping entry, the place of its key.
    pub(crate) span: Span,
    /// Written with braces or brackets.
    pub(crate) flow: bool,
    /// Only [`parse_verbatim`](super::parse_verbatim) keeps these.
    pub(crate) comments: Option<Box<Comments>>,
}

#[derive(Clone)]
pub(crate) enum Value {
    Scalar(Scalar),
    List(Vec<Node>),
    /// In file order. Keys may repeat until [`Node::reject_duplicate_keys`] has passed.
    Map(Vec<Entry>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) key: Scalar,
    pub(crate) value: Node,
}

/// The comments around an entry or a list item, each without its `#`.
#[derive(Clone, Default)]
pub(crate) struct Comments {
    pub(crate) above: Vec<String>,
    pub(crate) beside: Option<String>,
    pub(crate) below: Vec<String>,
}

/// One step of a path into a document.
#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl Node {
    pub(crate) fn new(value: Value, span: Span) -> Self {
        Self { value, span, flow: false, comments: None }
    }

    pub(crate) fn string(text: &str) -> Self {
        Scalar::string(text).into()
    }

    pub(crate) fn list(items: impl IntoIterator<Item = Node>) -> Self {
        Self::new(Value::List(items.into_iter().collect()), Span::default())
    }

    pub(crate) fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Node)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| Entry { key: Scalar::string(key), value });
        Self::new(Value::Map(entries.collect()), Span::default())
    }

    pub(crate) fn null() -> Self {
        Scalar::plain("null").into()
    }

    /// This node, with `span` as the place of all its parts that have none.
    pub(crate) fn at(mut self, span: &Span) -> Self {
        self.for_each_mut(&mut |node| {
            if node.span.is_nowhere() {
                node.span = span.clone();
            }
        });
        self
    }

    pub(crate) fn scalar(&self) -> Option<&Scalar> {
        if let Value::Scalar(scalar) = &self.value { Some(scalar) } else { None }
    }

    pub(crate) fn scalar_mut(&mut self) -> Option<&mut Scalar> {
        if let Value::Scalar(scalar) = &mut self.value { Some(scalar) } else { None }
    }

    pub(crate) fn is_null(&self) -> bool {
        self.scalar().is_some_and(|scalar| scalar.tag == Tag::Null)
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub(crate) fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    /// Null, `{}` or `[]`.
    pub(crate) fn is_empty(&self) -> bool {
        match &self.value {
            Value::Scalar(scalar) => scalar.tag == Tag::Null,
            Value::List(items) => items.is_empty(),
            Value::Map(entries) => entries.is_empty(),
        }
    }

    /// A scalar as it was spelled; empty for a collection.
    pub(crate) fn spelling(&self) -> &str {
        self.scalar().map_or("", |scalar| &scalar.text)
    }

    /// A scalar's text; empty for null and for a collection.
    pub(crate) fn text(&self) -> &str {
        if self.is_null() { "" } else { self.spelling() }
    }

    /// What this is, for a message.
    pub(crate) fn describe(&self) -> &'static str {
        match &self.value {
            Value::Map(_) => "a mapping",
            Value::List(_) => "a list",
            Value::Scalar(scalar) => scalar.tag.describe(),
        }
    }

    /// The items of a list; none for anything else.
    pub(crate) fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub(crate) fn items_mut(&mut self) -> &mut [Node] {
        if let Value::List(items) = &mut self.value { items } else { &mut [] }
    }

    /// The entries of a mapping; none for anything else.
    pub(crate) fn entries(&self) -> &[Entry] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    pub(crate) fn entries_mut(&mut self) -> &mut [Entry] {
        if let Value::Map(entries) = &mut self.value { entries } else { &mut [] }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| entry.key.text == key).map(|entry| &entry.value)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.entries_mut().iter_mut().find(|entry| entry.key.text == key).map(|entry| &mut entry.value)
    }

    pub(crate) fn dig(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    pub(crate) fn dig_mut(&mut self, keys: &[&str]) -> Option<&mut Node> {
        keys.iter().try_fold(self, |node, key| node.get_mut(key))
    }

    /// The text at a path of keys; empty if there is none.
    pub(crate) fn text_at(&self, keys: &[&str]) -> &str {
        self.dig(keys).map_or("", Node::text)
    }

    /// The text at a path of keys, unless it is absent or empty.
    pub(crate) fn given(&self, keys: &[&str]) -> Option<&str> {
        Some(self.text_at(keys)).filter(|text| !text.is_empty())
    }

    pub(crate) fn is_true(&self, keys: &[&str]) -> bool {
        matches!(self.text_at(keys), "true" | "True" | "TRUE")
    }

    /// The items of the list at a path of keys; none if there is no list.
    pub(crate) fn list_at(&self, keys: &[&str]) -> &[Node] {
        self.dig(keys).map(Node::items).unwrap_or_default()
    }

    /// Whether any part of this is a value that gen cannot know.
    pub(crate) fn has_unknown(&self) -> bool {
        let mut scalars = self.scalar().into_iter().chain(self.entries().iter().map(|entry| &entry.key));
        scalars.any(|scalar| scalar.tag == Tag::Unknown) || self.children().any(Node::has_unknown)
    }

    pub(crate) fn step(&self, step: Step<'_>) -> Option<&Node> {
        match step {
            Step::Key(key) => self.get(key),
            Step::Index(index) => self.items().get(index),
        }
    }

    /// The place of the deepest node on `path` that exists.
    pub(crate) fn locate(&self, path: &[Step<'_>]) -> &Span {
        match path.split_first().and_then(|(first, rest)| Some((self.step(*first)?, rest))) {
            Some((child, rest)) => child.locate(rest),
            None => &self.span,
        }
    }

    /// The value under `key`, added first if it is absent. Anything but a mapping becomes an empty one beforehand.
    pub(crate) fn get_or_insert(&mut self, key: &str, make: impl FnOnce() -> Node) -> &mut Node {
        if !self.is_map() {
            self.value = Value::Map(Vec::new());
        }
        let Value::Map(entries) = &mut self.value else { unreachable!("the node was just made a mapping") };
        let position = entries.iter().position(|entry| entry.key.text == key).unwrap_or_else(|| {
            entries.push(Entry { key: Scalar::string(key), value: make() });
            entries.len() - 1
        });
        &mut entries[position].value
    }

    pub(crate) fn set(&mut self, key: &str, value: Node) {
        *self.get_or_insert(key, Node::null) = value;
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Node> {
        let Value::Map(entries) = &mut self.value else { return None };
        let position = entries.iter().position(|entry| entry.key.text == key)?;
        Some(entries.remove(position).value)
    }

    /// The items of a list, or the values of a mapping.
    pub(crate) fn children(&self) -> impl Iterator<Item = &Node> {
        self.items().iter().chain(self.entries().iter().map(|entry| &entry.value))
    }

    /// Calls `visit` on this node and then on everything below it.
    pub(crate) fn for_each_mut(&mut self, visit: &mut impl FnMut(&mut Node)) {
        visit(self);
        self.items_mut().iter_mut().for_each(|item| item.for_each_mut(visit));
        self.entries_mut().iter_mut().for_each(|entry| entry.value.for_each_mut(visit));
    }

    /// Roughly the memory that a copy takes, and the depth of nesting.
    pub(crate) fn measure(&self) -> (usize, usize) {
        let keys: usize = self.entries().iter().map(|entry| entry.key.text.len()).sum();
        let own = size_of::<Entry>() + self.spelling().len() + keys;
        self.children()
            .map(Node::measure)
            .fold((own, 0), |(bytes, depth), child| (bytes + child.0, depth.max(child.1 + 1)))
    }

    /// Whether both hold the same data, whatever their layout, comments and key order.
    pub(crate) fn same_data(&self, other: &Node) -> bool {
        match (&self.value, &other.value) {
            (Value::Scalar(a), Value::Scalar(b)) => a.same_data(b),
            (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.same_data(b)),
            (Value::Map(a), Value::Map(b)) => {
                let by_key: HashMap<&str, &Node> = b.iter().map(|entry| (&*entry.key.text, &entry.value)).collect();
                a.len() == b.len() && a.iter().all(|a| by_key.get(&*a.key.text).is_some_and(|b| a.value.same_data(b)))
            }
            _ => false,
        }
    }

    /// Fails if any mapping in this node has a key twice.
    pub(crate) fn reject_duplicate_keys(&self) -> Result<()> {
        reject_duplicates(self.entries())?;
        self.children().try_for_each(Node::reject_duplicate_keys)
    }
}

pub(super) fn reject_duplicates(entries: &[Entry]) -> Result<()> {
    let mut seen: HashMap<&str, &Entry> = HashMap::default();
    for (position, entry) in entries.iter().enumerate() {
        // Most mappings are so small that a scan beats hashing.
        let earlier = match entries.len() {
            ..16 => entries[..position].iter().find(|earlier| earlier.key.text == entry.key.text),
            _ => seen.insert(&entry.key.text, entry),
        };
        if let Some(earlier) = earlier {
            return Err(Error::at(&entry.value.span, format!("duplicate key `{}`", entry.key.text))
                .note(format!("it is first set at {}", earlier.value.span))
                .hint("keep one of the two; if they belong to different documents, put `---` between them"));
        }
    }
    Ok(())
}

impl From<Scalar> for Node {
    fn from(scalar: Scalar) -> Self {
        Self::new(Value::Scalar(scalar), Span::default())
    }
}
