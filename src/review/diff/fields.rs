//! Compares two versions of an object field by field, and lists by their keys.

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;
use similar::{Algorithm, DiffTag};

use super::field_schema::FieldSchema;
use super::report::{Edit, Field};
use crate::k8s::redact::fingerprint::{self, Source};

/// Longer lists without keys are compared position by position, since aligning them may take quadratic time.
const MAX_ALIGNED_ITEMS: usize = 2000;

/// `same_data_key` says that differing ciphertext means a differing value.
pub(super) fn compare(old: &Json, new: &Json, field_schema: FieldSchema<'_>, same_data_key: bool) -> Vec<Field> {
    let mut walk = Walk { path: String::new(), fixed: false, same_data_key, found: Vec::new() };
    walk.both(old, new, field_schema);
    walk.found
}

/// An entry's part of a path.
pub(super) fn key_step(path: &str, key: &str) -> String {
    match !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
        true if path.is_empty() => key.to_owned(),
        true => format!(".{key}"),
        false => format!("[{}]", Json::from(key)),
    }
}

struct Walk {
    path: String,
    fixed: bool,
    same_data_key: bool,
    found: Vec<Field>,
}

impl Walk {
    fn record(&mut self, edit: Edit, old: Option<&Json>, new: Option<&Json>) {
        let unseen = old.zip(new).and_then(|(old, new)| fingerprint::unseen_change(old, new));
        let secret = old.into_iter().chain(new).any(fingerprint::is_secret)
            || unseen.is_some_and(|source| source != Source::Other);
        let shown = |value: Option<&Json>| value.filter(|_| !secret).map(fingerprint::shown);
        let is_fixed = self.fixed && edit != Edit::Unverified;
        let (path, old, new) = (self.path.clone(), shown(old), shown(new));
        self.found.push(Field { path, edit, secret, old, new, manager: None, time: None, is_fixed });
    }

    fn member(&mut self, step: &str, old: Option<&Json>, new: Option<&Json>, field_schema: FieldSchema<'_>) {
        if old == new {
            return;
        }
        let (length, fixed) = (self.path.len(), self.fixed);
        self.path.push_str(step);
        let is_something = |value: &&Json| !field_schema.is_nothing(value);
        let nothing = Json::Object(<_>::default());
        // Each secret is named by itself, and so is each entry of a mapping that is as good as always there.
        let is_split = |value: &Json| {
            fingerprint::holds_secrets(value) || (value.is_object() && field_schema.is_nothing(&nothing))
        };
        match (old.filter(is_something), new.filter(is_something)) {
            (None, None) => {}
            (Some(old), Some(new)) => {
                self.fixed |= field_schema.is_fixed();
                self.both(old, new, field_schema);
            }
            (Some(old), None) if is_split(old) => self.both(old, &nothing, field_schema),
            (None, Some(new)) if is_split(new) => self.both(&nothing, new, field_schema),
            (old @ Some(_), None) => self.record(Edit::Removed, old, None),
            (None, new) => self.record(Edit::Added, None, new),
        }
        self.path.truncate(length);
        self.fixed = fixed;
    }

    fn both(&mut self, old: &Json, new: &Json, field_schema: FieldSchema<'_>) {
        match (old, new) {
            (Json::Object(old), Json::Object(new)) => {
                let mut keys: Vec<&String> =
                    old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))).collect();
                keys.sort();
                for key in keys {
                    self.member(&key_step(&self.path, key), old.get(key), new.get(key), field_schema.field(key));
                }
            }
            (Json::Array(old), Json::Array(new)) => self.lists(old, new, field_schema),
            _ if field_schema.is_same_amount(old, new) => {}
            _ => self.record(edit(old, new, self.same_data_key), Some(old), Some(new)),
        }
    }

    fn lists(&mut self, old: &[Json], new: &[Json], field_schema: FieldSchema<'_>) {
        let keys = &keys_of(field_schema);
        let Some((old_labels, new_labels)) =
            labels(old, keys, field_schema.item()).zip(labels(new, keys, field_schema.item()))
        else {
            return self.unkeyed(old, new, field_schema.item());
        };
        let [old_items, new_items]: [HashMap<&String, &Json>; 2] =
            [(&old_labels, old), (&new_labels, new)].map(|(labels, items)| labels.iter().zip(items).collect());
        for label in old_labels.iter().filter(|label| !new_items.contains_key(label)).chain(&new_labels) {
            let [old, new] = [&old_items, &new_items].map(|items| items.get(label).copied());
            self.member(&format!("[{label}]"), old, new, field_schema.item());
        }
        let kept = |labels: &[String], other: &HashMap<&String, &Json>| -> Json {
            labels.iter().filter(|label| other.contains_key(label)).cloned().collect()
        };
        let (before, after) = (kept(&old_labels, &new_items), kept(&new_labels, &old_items));
        let is_unordered = (field_schema.is_set() || !field_schema.merge_keys().is_empty()) && !self.order_counts(new);
        if before != after && !is_unordered {
            self.record(Edit::Reordered, Some(&before), Some(&after));
        }
    }

    /// Init containers run in turn, and a variable can only refer to one above it.
    fn order_counts(&self, items: &[Json]) -> bool {
        let refers = |variable: &Json| variable["value"].as_str().is_some_and(|value| value.contains("$("));
        self.path.ends_with(".initContainers") || (self.path.ends_with(".env") && items.iter().any(refers))
    }

    fn unkeyed(&mut self, old: &[Json], new: &[Json], field_schema: FieldSchema<'_>) {
        let runs = match old.len().max(new.len()) > MAX_ALIGNED_ITEMS {
            true => vec![(DiffTag::Replace, 0..old.len(), 0..new.len())],
            false => {
                similar::capture_diff_slices(Algorithm::Myers, old, new).iter().map(|run| run.as_tag_tuple()).collect()
            }
        };
        for (_, gone, come) in runs.into_iter().filter(|(tag, ..)| *tag != DiffTag::Equal) {
            for offset in 0..gone.len().max(come.len()) {
                let (before, after) = (old[gone.clone()].get(offset), new[come.clone()].get(offset));
                let step = format!("[{}]", offset + if after.is_some() { come.start } else { gone.start });
                // In a list even a null or a default takes a place.
                let field_schema =
                    if before.is_some() && after.is_some() { field_schema } else { FieldSchema::default() };
                self.member(&step, before, after, field_schema);
            }
        }
    }
}

/// The fields by which the items of a list are matched. Those of a set have none: each is its own name.
pub(super) fn keys_of(list: FieldSchema<'_>) -> Vec<&str> {
    match list.merge_keys() {
        // Lists in Helm values and unknown kinds mostly go by name too, but there the order may count.
        none if none.is_empty() && !list.is_set() => vec!["name"],
        keys => keys,
    }
}

/// What an item is called in a path.
pub(super) fn label(item: &Json, keys: &[&str], field_schema: FieldSchema<'_>) -> Option<String> {
    let text = |value: &Json| match value {
        Json::String(text) if fingerprint::is_plain(text) => Some(text.clone()),
        Json::Number(_) | Json::Bool(_) => Some(value.to_string()),
        _ => None,
    };
    let given = keys.iter().filter_map(|key| item.get(key).filter(|value| !field_schema.field(key).is_nothing(value)));
    let parts: Vec<String> =
        if keys.is_empty() { vec![text(item)?] } else { given.map(text).collect::<Option<_>>()? };
    (!parts.is_empty()).then(|| parts.join("/"))
}

/// The label of each item, if they tell all of them apart.
fn labels(items: &[Json], keys: &[&str], field_schema: FieldSchema<'_>) -> Option<Vec<String>> {
    let labels: Vec<String> = items.iter().map(|item| label(item, keys, field_schema)).collect::<Option<_>>()?;
    (labels.iter().collect::<HashSet<_>>().len() == labels.len()).then_some(labels)
}

/// What it means that two values differ.
fn edit(old: &Json, new: &Json, same_data_key: bool) -> Edit {
    match (fingerprint::is_of_ciphertext(old), fingerprint::is_of_ciphertext(new)) {
        (true, true) if same_data_key => Edit::Changed,
        (true, _) | (_, true) => Edit::Unverified,
        _ if fingerprint::is_substituted(old, new) => Edit::Substituted,
        _ if fingerprint::unseen_change(old, new) == Some(Source::Ciphertext) => Edit::Unverified,
        _ => Edit::Changed,
    }
}
