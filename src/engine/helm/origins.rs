//! Finds the user's own value behind a part of a chart's object, so that a finding can point at it.

use foldhash::HashMap;

use crate::base::diag::Span;
use crate::format::yaml::Node;

/// What the user has written. `None` stands for several places.
#[derive(Default)]
pub(super) struct Origins<'v> {
    /// By its key. A template that passes a mapping on keeps those.
    by_key: HashMap<&'v str, Vec<&'v Node>>,
    /// A scalar by its text, for a template that prints it under a key of its own.
    by_text: HashMap<&'v str, Option<&'v Span>>,
}

/// So many values with one key are compared with each field of that name.
const MAX_PER_KEY: usize = 50;

impl<'v> Origins<'v> {
    pub(super) fn new(given: &'v [Node]) -> Self {
        let mut origins = Self::default();
        given.iter().for_each(|values| origins.add(values));
        origins
    }

    fn add(&mut self, node: &'v Node) {
        if !matches!(node.text(), "" | "true" | "false") {
            self.by_text.entry(node.text()).and_modify(|place| *place = None).or_insert(Some(&node.span));
        }
        for entry in node.entries() {
            let same = self.by_key.entry(&entry.key.text).or_default();
            same.extend((same.len() < MAX_PER_KEY).then_some(&entry.value));
        }
        node.children().for_each(|child| self.add(child));
    }

    /// Gives each part of an object the place of its value, or else that of the release.
    pub(super) fn place(&self, object: &mut Node, release: &Span) {
        object.span = release.clone();
        for entry in object.entries_mut() {
            let mut same = self
                .by_key
                .get(entry.key.text.as_str())
                .into_iter()
                .flatten()
                .filter(|given| is_same(given, &entry.value));
            match (same.next(), same.next()) {
                (Some(given), None) if !entry.value.is_empty() => copy_places(given, &mut entry.value),
                _ => self.place(&mut entry.value, release),
            }
        }
        object.items_mut().iter_mut().for_each(|item| self.place(item, release));
        if let Some(Some(place)) = self.by_text.get(object.text()) {
            object.span = (*place).clone();
        }
    }
}

/// A template may drop or add quotes.
fn is_same(given: &Node, made: &Node) -> bool {
    given.text() == made.text()
        && (given.items().len(), given.entries().len()) == (made.items().len(), made.entries().len())
        && given.items().iter().zip(made.items()).all(|(given, made)| is_same(given, made))
        && given.entries().iter().all(|entry| made.get(&entry.key.text).is_some_and(|made| is_same(&entry.value, made)))
}

fn copy_places(given: &Node, made: &mut Node) {
    made.span = given.span.clone();
    made.items_mut().iter_mut().zip(given.items()).for_each(|(made, given)| copy_places(given, made));
    for entry in made.entries_mut() {
        given.get(&entry.key.text).into_iter().for_each(|given| copy_places(given, &mut entry.value));
    }
}
