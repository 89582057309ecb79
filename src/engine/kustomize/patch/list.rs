//! Strategic merge of a list whose items have merge keys.
//!
//! The result lists the patch's items and then the object's. Where an item lacks one of the keys, kustomize matches it
//! strictly in some steps and loosely in others, and may lose it. This module does the same, on purpose.

use std::borrow::Cow;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::merge::{DIRECTIVE, MergeOutcome, Merger, Side};
use crate::base::diag::Result;
use crate::engine::kustomize::edit;
use crate::format::yaml::{Node, Tag};
use crate::k8s::schema::MergeSchema;

/// The value of each merge key; empty where the item has none.
type Identity = Vec<CompactString>;
/// Keys with the values that an item must have.
type Query<'a> = [(&'a str, &'a str)];

pub(super) fn merge<'a>(
    merger: Merger<'a>,
    items: &mut Vec<Node>,
    side: Side<'_>,
    keys: &[String],
    merge_schema: Option<MergeSchema<'a>>,
) -> Result<()> {
    let given = if let Side::Patch(patch) = side { patch.items() } else { &[] };
    let Some(primary) = keys.first() else { return merge_scalars(items, given) };
    if let Some(item) = items.iter().chain(given).find(|item| !item.is_map() && !item.is_null()) {
        return Err(edit::wrong_type(item, &format!("a mapping with `{primary}`")));
    }
    let identities = identities(given.iter().chain(items.iter()), keys);
    if identities.is_empty() {
        return Ok(());
    }
    // A key that no item has plays no part.
    let in_use = |position: &usize| identities.iter().any(|identity| !identity[*position].is_empty());
    let used: Vec<usize> = Some((0..keys.len()).filter(in_use).collect())
        .filter(|used: &Vec<usize>| !used.is_empty())
        .unwrap_or_else(|| (0..keys.len()).collect());
    let first_key = keys[used[0]].as_str();

    let mut pool = std::mem::take(items);
    let (mut own, patch) = (Row::of(&pool, first_key), Row::of(given, first_key));
    let mut merged = Row::of(&[], first_key);
    let mut met = HashSet::default();
    for identity in &identities {
        let query: Vec<(&str, &str)> =
            used.iter().map(|&position| (keys[position].as_str(), identity[position].as_str())).collect();
        let known: Vec<(&str, &str)> = query.iter().copied().filter(|(_, value)| !value.is_empty()).collect();
        let exact = if known.is_empty() { &query } else { &known };
        let counterpart = patch.first(given, exact).map(|item| {
            let mut node = Cow::Borrowed(&given[item]);
            // A directive is used up by the first identity that finds its item.
            if !met.insert(item) {
                node.to_mut().remove(DIRECTIVE);
            }
            node
        });
        let side = match side {
            Side::Patch(_) => counterpart.as_deref().map_or(Side::Nothing, Side::Patch),
            other => other,
        };
        let add = |pool: &mut Vec<Node>, node: Node| {
            pool.push(node);
            pool.len() - 1
        };
        let result = match (own.first(&pool, exact), side) {
            (Some(item), _) => match merger.walk(&mut pool[item], side, merge_schema)? {
                MergeOutcome::Kept => Some(item),
                MergeOutcome::Dropped => None,
                MergeOutcome::Replaced(node) => Some(add(&mut pool, node)),
            },
            (None, Side::Patch(item)) => merger.adopt(item, merge_schema)?.map(|node| add(&mut pool, node)),
            (None, _) => None,
        };
        let Some(item) = result.filter(|&item| !pool[item].is_empty()) else {
            own.replace(&pool, &query, None);
            own.drop_empty(&pool);
            continue;
        };
        for (key, value) in known {
            if pool[item].get(key).is_none() {
                let span = pool[item].span.clone();
                edit::put(&mut pool[item], key, value, Tag::Open, &span)?;
            }
        }
        merged.put(&pool, &query, item);
    }
    for item in own.items().filter(|&item| !pool[item].is_empty()) {
        let present: Vec<&str> =
            used.iter().filter_map(|&position| pool[item].get(&keys[position])).map(Node::spelling).collect();
        // The values close ranks where one is missing, so that a value may be tested against the wrong key.
        let query: Vec<(&str, &str)> = used.iter().map(|&position| keys[position].as_str()).zip(present).collect();
        if query.is_empty() {
            merged = Row::of(&[], first_key);
        } else if used.len() > 1 {
            merged.replace(&pool, &query, None);
        }
        merged.put(&pool, &query, item);
    }
    *items = take(pool, merged.items().collect());
    Ok(())
}

/// The distinct identities of the items. Two that agree wherever both have a value are completed from each other.
fn identities<'a>(items: impl Iterator<Item = &'a Node>, keys: &[String]) -> Vec<Identity> {
    let mut seen = HashSet::default();
    let all = items.map(|item| keys.iter().map(|key| item.text_at(&[key]).into()).collect::<Identity>());
    let mut identities: Vec<Identity> = all.filter(|identity| seen.insert(identity.clone())).collect();
    if keys.len() == 1 || identities.iter().flatten().all(|value| !value.is_empty()) {
        return identities;
    }
    let one_group = identities.iter().any(|identity| identity[0].is_empty());
    let mut groups: HashMap<CompactString, Vec<usize>> = HashMap::default();
    for (position, identity) in identities.iter().enumerate() {
        groups.entry(if one_group { "".into() } else { identity[0].clone() }).or_default().push(position);
    }
    for group in groups.values() {
        for &a in group {
            let before = identities[a].clone();
            for &b in group {
                let pairs = || before.iter().zip(&identities[b]);
                if pairs().any(|(x, y)| x == y) && pairs().all(|(x, y)| x == y || x.is_empty() || y.is_empty()) {
                    identities[a] = pairs().map(|(x, y)| if x.is_empty() { y } else { x }).cloned().collect();
                    identities[b] = identities[a].clone();
                }
            }
        }
    }
    identities
}

/// A sequence of items of the pool, indexed by the value of the first key.
struct Row<'a> {
    key: &'a str,
    slots: Vec<Option<usize>>,
    by_value: HashMap<CompactString, Vec<usize>>,
}

impl<'a> Row<'a> {
    fn of(pool: &[Node], key: &'a str) -> Self {
        let mut row = Self { key, slots: Vec::with_capacity(pool.len()), by_value: HashMap::default() };
        (0..pool.len()).for_each(|item| row.push(pool, item));
        row
    }

    fn items(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().flatten().copied()
    }

    fn push(&mut self, pool: &[Node], item: usize) {
        self.by_value.entry(pool[item].text_at(&[self.key]).into()).or_default().push(self.slots.len());
        self.slots.push(Some(item));
    }

    /// The slots whose items match. Loosely, an empty value in the query only asks that the key be there.
    fn matching(&self, pool: &[Node], query: &Query<'_>, loosely: bool) -> Vec<usize> {
        let matches = |slot: &usize| {
            let has = |item: &Node, key: &str, value: &str| {
                item.get(key).is_some_and(|own| own.spelling() == value || (loosely && value.is_empty()))
            };
            self.slots[*slot].is_some_and(|item| query.iter().all(|(key, value)| has(&pool[item], key, value)))
        };
        match query.first().filter(|(key, value)| *key == self.key && !value.is_empty()) {
            Some((_, value)) => self.by_value.get(*value).into_iter().flatten().copied().filter(matches).collect(),
            None => (0..self.slots.len()).filter(matches).collect(),
        }
    }

    fn first(&self, pool: &[Node], query: &Query<'_>) -> Option<usize> {
        self.slots[*self.matching(pool, query, false).first()?]
    }

    /// Puts `item` in the place of every loose match, and tells whether there was one.
    fn replace(&mut self, pool: &[Node], query: &Query<'_>, item: Option<usize>) -> bool {
        let slots = self.matching(pool, query, true);
        slots.iter().for_each(|&slot| self.slots[slot] = item);
        !slots.is_empty()
    }

    fn put(&mut self, pool: &[Node], query: &Query<'_>, item: usize) {
        if !self.replace(pool, query, Some(item)) {
            self.push(pool, item);
        }
    }

    fn drop_empty(&mut self, pool: &[Node]) {
        for &slot in self.by_value.get("").into_iter().flatten() {
            self.slots[slot].take_if(|item| pool[*item].is_empty());
        }
    }
}

/// The items of the pool at the given positions, copied only where a position repeats.
fn take(mut pool: Vec<Node>, positions: Vec<usize>) -> Vec<Node> {
    let mut uses = vec![0_usize; pool.len()];
    positions.iter().for_each(|&item| uses[item] += 1);
    let one = |item: usize| {
        uses[item] -= 1;
        if uses[item] == 0 { std::mem::replace(&mut pool[item], edit::blank()) } else { pool[item].clone() }
    };
    positions.into_iter().map(one).collect()
}

/// A set of scalars, such as finalizers: the patch's first, and each once.
fn merge_scalars(items: &mut Vec<Node>, given: &[Node]) -> Result<()> {
    if let Some(item) = items.iter().chain(given).find(|item| item.scalar().is_none()) {
        return Err(edit::wrong_type(item, "a single value, since the list has no merge key"));
    }
    let own: HashMap<&str, &Node> = items.iter().map(|item| (item.spelling(), item)).collect();
    let mut seen = HashSet::default();
    let distinct = given.iter().chain(items.iter()).filter(|item| !item.is_null() && seen.insert(item.spelling()));
    *items = distinct.map(|item| own.get(item.spelling()).copied().unwrap_or(item).clone()).collect();
    Ok(())
}
