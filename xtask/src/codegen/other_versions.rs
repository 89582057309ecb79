//! How the other versions of Kubernetes differ from the pinned one, from the JSON schemas of kubernetes-validate.

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value as Json, json};

use super::kubernetes::{KIND, compact, short};

const CREDIT: &str =
    "From the API of Kubernetes 1.32 to 1.37: the Kubernetes Authors' work, under the Apache License 2.0.";
const MINORS: RangeInclusive<u32> = 32..=37;
/// The schemas have no scopes. These are the kinds without namespaces that the pinned version has in no apiVersion.
const CLUSTER_KINDS: [&str; 1] = ["ResourcePoolStatusRequest"];
/// Nor do they have enums. These values are named in the descriptions: by type and field, with their first version.
const NEW_VALUES: [(&str, &str, &str, u32); 3] =
    [("Toleration", "operator", "Lt", 35), ("Toleration", "operator", "Gt", 35), ("DeviceTaint", "effect", "None", 35)];

/// A type or a field: the first and the last version that have it, and its last schema.
struct Seen {
    minors: [u32; 2],
    schema: Json,
}

fn see<K: Ord>(all: &mut BTreeMap<K, Seen>, key: K, minor: u32, schema: &Json) {
    let first = all.get(&key).map_or(minor, |seen| seen.minors[0]);
    all.insert(key, Seen { minors: [first, minor], schema: schema.clone() });
}

/// As the API server would publish it: null is no type, and `apiVersion` and `kind` are no enums.
fn plain(schema: &Json) -> Json {
    fn strip(schema: &mut Json) {
        let Some(fields) = schema.as_object_mut() else { return };
        fields.retain(|key, value| key != "enum" || !value.is_array());
        if let Some(first) = fields.get("type").and_then(|types| types.get(0)).cloned() {
            fields.insert("type".to_owned(), first);
        }
        fields.values_mut().for_each(strip);
    }
    let mut schema = schema.clone();
    compact(&mut schema);
    strip(&mut schema);
    schema
}

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('\t').collect())
}

/// A table of what to add to the pinned `definitions`, and one of the kinds that not every version has.
pub(super) fn tables(schemas: &Path, definitions: &str, kinds: &str) -> Result<[String; 2]> {
    let pinned: BTreeMap<&str, Json> =
        rows(definitions).map(|row| Ok((row[0], serde_json::from_str(row[1])?))).collect::<Result<_>>()?;
    let (mut types, mut fields, mut required) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for minor in MINORS {
        let file = schemas.join(format!("v1.{minor}.0-local/_definitions.json"));
        let text = fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let api: Json = serde_json::from_str(&text)?;
        for (name, schema) in api["$defs"].as_object().context("the file has no definitions")? {
            if !(name.ends_with("List") && schema.get(KIND).is_some()) {
                see(&mut types, short(name), minor, schema);
                for (field, schema) in schema["properties"].as_object().into_iter().flatten() {
                    see(&mut fields, (short(name), field.clone()), minor, schema);
                }
                for field in schema["required"].as_array().into_iter().flatten().filter_map(Json::as_str) {
                    see(&mut required, (short(name), field.to_owned()), minor, &Json::Null);
                }
            }
        }
    }
    let (mut additions, mut other_kinds) = (Vec::new(), Vec::new());
    for (name, Seen { minors, schema }) in &types {
        let own = pinned.get(name.as_str());
        let mut added = own.map_or_else(|| plain(schema), |_| json!({}));
        for ((_, field), seen) in fields.iter().filter(|((owner, _), _)| owner == name) {
            if own.is_none_or(|own| own["properties"].get(field).is_none()) {
                added["properties"][field] = plain(&seen.schema);
            }
            if seen.minors != *minors {
                added["properties"][field]["x-minors"] = json!(seen.minors);
            }
        }
        for ((_, field), seen) in required.iter().filter(|((owner, _), seen)| owner == name && seen.minors != *minors) {
            added["x-required"][field] = json!(seen.minors);
        }
        for (_, field, value, first) in NEW_VALUES.iter().filter(|(owner, ..)| name.ends_with(&format!(".{owner}"))) {
            if own.is_some() {
                added["properties"][field]["x-values"][value] = json!([first, MINORS.end()]);
            }
        }
        additions.extend((added != json!({})).then(|| format!("{name}\t{added}\n")));
        if let Some([gvk]) = schema[KIND].as_array().map(Vec::as_slice)
            && *minors != [*MINORS.start(), *MINORS.end()]
        {
            let [group, version, kind] = ["group", "version", "kind"].map(|key| gvk[key].as_str().unwrap_or_default());
            let usual = if CLUSTER_KINDS.contains(&kind) { "Cluster" } else { "Namespaced" };
            let sibling = rows(kinds).find(|row| row[1] == kind && row[0].starts_with(group));
            let (scope, [first, last]) = (sibling.map_or(usual, |row| row[2]), minors);
            other_kinds.push(format!("{group}/{version}\t{kind}\t{scope}\t{name}\t{first}\t{last}\n"));
        }
    }
    Ok([additions, other_kinds].map(|rows| format!("# {}\n# {CREDIT}\n{}", super::GENERATED, rows.concat())))
}
