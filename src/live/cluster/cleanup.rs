//! The fields that Flux removes from an object although an apply alone would leave them.
//!
//! Before it applies, kustomize-controller takes over the fields of kubectl and of a few other managers. The apply then
//! removes those of them that git does not have, unless a further manager owns them too.

use super::inspect::switches;
use super::{Json, MANAGER, items, text};
use crate::analysis::Graph;
use crate::engine::flux::{self};
use crate::k8s::object::kinds;
use crate::review::diff::live::USER_METADATA;

/// Flux removes this too, but it is kubectl's own record, and no field that somebody added.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) struct Cleanup {
    /// The managers that `--override-manager` adds. As with the usual ones, each stands for all names that start so.
    overridden: Vec<String>,
}

impl Cleanup {
    pub(super) fn of(graph: &Graph) -> Self {
        let controllers = graph.of_kind(kinds::DEPLOYMENT).filter(|one| one.name() == MANAGER);
        let containers = controllers.flat_map(|one| one.list_at(&["spec", "template", "spec", "containers"]));
        let words: Vec<&str> = containers
            .flat_map(|container| container.list_at(&["args"]))
            .flat_map(|argument| argument.text().splitn(2, '='))
            .collect();
        let values = words.windows(2).filter(|pair| pair[0] == "--override-manager");
        Self { overridden: values.map(|pair| pair[1].to_owned()).collect() }
    }

    fn takes_over(&self, entry: &Json) -> bool {
        let (manager, is_update) = (text(entry, "/manager"), entry["operation"] == "Update");
        // What `kubectl scale` sets goes through a subresource, and stays.
        text(entry, "/subresource").is_empty()
            && (manager.starts_with("kubectl")
                || (is_update && ["before-first-apply", MANAGER].iter().any(|name| manager.starts_with(name)))
                || self.overridden.iter().any(|name| manager.starts_with(name)))
    }

    /// The result of a dry run without the fields that Flux would remove, if it has any.
    pub(super) fn strip(&self, merged: &Json) -> Option<Json> {
        let entries = items(merged, "/metadata/managedFields");
        let sets = |is_taken: bool| -> Vec<&Json> {
            entries.iter().filter(|entry| self.takes_over(entry) == is_taken).map(|entry| &entry["fieldsV1"]).collect()
        };
        let (taken, kept) = (sets(true), sets(false));
        if taken.is_empty() || flux::has_switch(&switches(merged), "ssa", "Merge") {
            return None;
        }
        let mut stripped = merged.clone();
        taken.into_iter().for_each(|set| remove_owned(&mut stripped, set, &kept, &[]));
        (stripped != *merged).then_some(stripped)
    }
}

/// Removes what the field set `taken` has and none of `kept` does. In a set, `f:` names a field, `k:` an item by its keys,
/// `v:` an item by its value, and `.` the holder itself. `keys` are the fields that identify `value` in its list.
fn remove_owned(value: &mut Json, taken: &Json, kept: &[&Json], keys: &[&String]) {
    for (member, below) in taken.as_object().into_iter().flatten() {
        let Some((sort, name)) = member.split_once(':') else { continue };
        let kept: Vec<&Json> = kept.iter().filter_map(|set| set.get(member)).collect();
        let is_leaf = below.as_object().is_none_or(|members| members.is_empty());
        match (sort, &mut *value) {
            ("f", Json::Object(entries)) if name != LAST_APPLIED && keys.iter().all(|key| *key != name) => {
                let Some(field) = entries.get_mut(name) else { continue };
                remove_owned(field, below, &kept, &[]);
                let is_emptied = field.as_object().is_some_and(|rest| rest.is_empty())
                    || field.as_array().is_some_and(|rest| rest.is_empty());
                if kept.is_empty() && (is_leaf || is_emptied) {
                    entries.shift_remove(name);
                }
            }
            ("k" | "v", Json::Array(list)) => {
                let Ok(wanted) = serde_json::from_str::<Json>(name) else { continue };
                let key_fields = wanted.as_object().filter(|_| sort == "k");
                let is_it = |item: &Json| {
                    key_fields.map_or(*item == wanted, |fields| fields.iter().all(|(key, value)| item[key] == *value))
                };
                if kept.is_empty() && (is_leaf || below.get(".").is_some()) {
                    list.retain(|item| !is_it(item));
                } else if let Some(item) = list.iter_mut().find(|item| is_it(item)) {
                    remove_owned(
                        item,
                        below,
                        &kept,
                        &Vec::from_iter(key_fields.into_iter().flat_map(|all| all.keys())),
                    );
                }
            }
            _ => {}
        }
    }
}

/// The merge patch that turns the live object into `wanted`, apart from its status and the server's own metadata.
pub(super) fn merge_patch(live: &Json, wanted: &Json) -> Json {
    let writable = |object: &Json| -> Json {
        let metadata = USER_METADATA.into_iter().filter_map(|key| Some((key, object["metadata"].get(key)?.clone())));
        let others =
            object.as_object().into_iter().flatten().filter(|(key, _)| !["metadata", "status"].contains(&key.as_str()));
        others.map(|(key, value)| (key.as_str(), value.clone())).chain([("metadata", metadata.collect())]).collect()
    };
    difference(&writable(live), &writable(wanted))
}

fn difference(old: &Json, new: &Json) -> Json {
    let (Json::Object(before), Json::Object(after)) = (old, new) else { return new.clone() };
    let keys = before.keys().chain(after.keys().filter(|key| !before.contains_key(*key)));
    keys.filter(|key| old[key] != new[key]).map(|key| (key.as_str(), difference(&old[key], &new[key]))).collect()
}
