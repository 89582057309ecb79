//! Who last wrote a field of a live object, as its managed fields tell.

use serde_json::Value as Json;

use super::field_schema::FieldSchema;
use super::fields;
use super::objects::is_below;
use super::report::Field;

/// Fills in the manager of each field that has one.
pub(super) fn attribute(found: &mut [Field], live: &Json, field_schema: FieldSchema<'_>) {
    let mut entries: Vec<&Json> = live["metadata"]["managedFields"].as_array().into_iter().flatten().collect();
    // The latest writer is the last to be filled in.
    entries.sort_by_key(|entry| entry["time"].as_str());
    for entry in entries {
        let mut paths = Vec::new();
        owned(&entry["fieldsV1"], "", field_schema, &mut paths);
        for field in found
            .iter_mut()
            .filter(|field| paths.iter().any(|own| is_below(&field.path, own) || is_below(own, &field.path)))
        {
            field.manager = entry["manager"].as_str().map(str::to_owned);
            field.time = entry["time"].as_str().map(str::to_owned);
        }
    }
}

/// The paths of the fields that Flux has written, and of those that other managers have.
pub(super) fn paths_by_origin(live: &Json, field_schema: FieldSchema<'_>) -> (Vec<String>, Vec<String>) {
    let (mut from_git, mut from_others) = (Vec::new(), Vec::new());
    for entry in live["metadata"]["managedFields"].as_array().into_iter().flatten() {
        // The server credits `before-first-apply` with the fields whose writer it does not know.
        let may_be_flux = ["kustomize-controller", "before-first-apply"].iter().any(|name| entry["manager"] == *name);
        owned(&entry["fieldsV1"], "", field_schema, if may_be_flux { &mut from_git } else { &mut from_others });
    }
    (from_git, from_others)
}

/// Collects the paths at the ends of a set of fields, where `f:` names a field, `k:` an item by its keys, and `v:` an
/// item by its value.
fn owned(set: &Json, path: &str, field_schema: FieldSchema<'_>, paths: &mut Vec<String>) {
    let members =
        set.as_object().into_iter().flatten().filter_map(|(member, rest)| Some((member.split_once(':')?, rest)));
    for ((sort, name), rest) in members {
        let label =
            || fields::label(&serde_json::from_str(name).ok()?, &fields::keys_of(field_schema), field_schema.item());
        let (step, field_schema) = match sort {
            "f" => (Some(fields::key_step(path, name)), field_schema.field(name)),
            _ => (label().map(|label| format!("[{label}]")), field_schema.item()),
        };
        match step {
            Some(step) if rest.as_object().is_some_and(|rest| !rest.is_empty()) => {
                owned(rest, &(path.to_owned() + &step), field_schema, paths)
            }
            step => paths.push(path.to_owned() + &step.unwrap_or_default()),
        }
    }
}
