//! The merge keys and scopes of the Kubernetes schema inside the kustomize binary.
//!
//! No command prints that schema. It is stored as a gzipped protobuf message in gnostic's OpenAPI v2 format, of which
//! the types below declare the fields that matter here.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use prost::Message;
use serde_json::{Map, Value as Json, json};

const CREDIT: &str = "From the Kubernetes v1.21.2 API as kustomize bundles it: the Kubernetes Authors' work, under the Apache License 2.0.";
const KIND: &str = "x-kubernetes-group-version-kind";
const STRATEGY: &str = "x-kubernetes-patch-strategy";

#[derive(Message)]
pub(super) struct Document {
    #[prost(message, required, tag = "8")]
    paths: Paths,
    #[prost(message, required, tag = "9")]
    definitions: Schemas,
}

#[derive(Clone, PartialEq, Message)]
struct Paths {
    #[prost(btree_map = "string, message", tag = "2")]
    by_path: BTreeMap<String, PathItem>,
}

#[derive(Clone, PartialEq, Message)]
struct PathItem {
    #[prost(message, required, tag = "2")]
    get: Operation,
}

#[derive(Clone, PartialEq, Message)]
struct Operation {
    #[prost(btree_map = "string, message", tag = "13")]
    extensions: BTreeMap<String, Extension>,
}

#[derive(Clone, PartialEq, Message)]
struct Extension {
    #[prost(string, tag = "2")]
    yaml: String,
}

#[derive(Clone, PartialEq, Message)]
struct Schemas {
    #[prost(btree_map = "string, message", tag = "1")]
    by_name: BTreeMap<String, Schema>,
}

#[derive(Clone, PartialEq, Message)]
struct Nested {
    #[prost(message, repeated, tag = "1")]
    schemas: Vec<Schema>,
}

#[derive(Clone, PartialEq, Message)]
struct Schema {
    #[prost(string, tag = "1")]
    reference: String,
    #[prost(message, required, tag = "21")]
    additional_properties: Nested,
    #[prost(message, required, tag = "23")]
    items: Nested,
    #[prost(message, required, tag = "25")]
    properties: Schemas,
    #[prost(btree_map = "string, message", tag = "31")]
    extensions: BTreeMap<String, Extension>,
}

pub(super) fn bundled_api(kustomize: &Path) -> Result<Document> {
    let binary = std::fs::read(kustomize)?;
    let gzip_starts = binary.windows(3).enumerate().filter(|(_, bytes)| *bytes == [0x1f, 0x8b, 0x08]);
    let mut documents = gzip_starts.filter_map(|(start, _)| {
        let mut bytes = Vec::new();
        flate2::bufread::GzDecoder::new(&binary[start..]).read_to_end(&mut bytes).ok()?;
        Document::decode(bytes.as_slice()).ok()
    });
    documents.find(|document| !document.definitions.by_name.is_empty()).context("the kustomize binary holds no schema")
}

/// An OpenAPI document with only the ways from each kind to its lists that merge, a definition to a line.
pub(super) fn pruned(api: &Document) -> Result<String> {
    let mut kept: BTreeMap<&str, Json> = BTreeMap::new();
    // Each round keeps the definitions that refer to those of the round before.
    loop {
        let names: BTreeSet<&str> = kept.keys().copied().collect();
        for (name, schema) in &api.definitions.by_name {
            kept.extend(prune(schema, &names)?.map(|pruned| (name.as_str(), pruned)));
        }
        if kept.len() == names.len() {
            break;
        }
    }
    let lines: Vec<String> = kept.iter().map(|(name, schema)| format!("{}:{schema}", json!(name))).collect();
    let info = json!({"title": super::GENERATED, "description": CREDIT});
    Ok(format!("{{\"info\":{info},\"definitions\":{{\n{}\n}}}}\n", lines.join(",\n")))
}

fn prune(schema: &Schema, kept: &BTreeSet<&str>) -> Result<Option<Json>> {
    let extension =
        |key: &str| schema.extensions.get(key).map(|value| serde_yaml::from_str::<Json>(&value.yaml)).transpose();
    let merges = extension(STRATEGY)?.is_some_and(|strategy| strategy.to_string().contains("merge"));
    let mut pruned = Map::new();
    if kept.contains(schema.reference.trim_start_matches("#/definitions/")) {
        pruned.insert("$ref".into(), json!(schema.reference));
    }
    // A list that does not merge is replaced whole, so nothing inside it matters.
    let items = schema.items.schemas.first().filter(|_| merges);
    for (key, nested) in [("items", items), ("additionalProperties", schema.additional_properties.schemas.first())] {
        pruned
            .extend(nested.map(|nested| prune(nested, kept)).transpose()?.flatten().map(|nested| (key.into(), nested)));
    }
    for (name, property) in &schema.properties.by_name {
        if let Some(property) = prune(property, kept)? {
            pruned.entry("properties").or_insert(json!({}))[name] = property;
        }
    }
    if pruned.is_empty() && !merges {
        return Ok(None);
    }
    for key in [STRATEGY, "x-kubernetes-patch-merge-key", "x-kubernetes-list-map-keys", KIND] {
        pruned.extend(extension(key)?.map(|value| (key.into(), value)));
    }
    Ok(Some(pruned.into()))
}

/// A line for each kind, with its apiVersion and its scope.
pub(super) fn scopes(api: &Document) -> Result<String> {
    let mut kinds: BTreeMap<String, bool> = BTreeMap::new();
    for (path, item) in &api.paths.by_path {
        let Some(kind) = item.get.extensions.get(KIND) else { continue };
        let kind: BTreeMap<String, String> = serde_yaml::from_str(&kind.yaml)?;
        let row = format!("{}/{}\t{}", kind["group"], kind["version"], kind["kind"]);
        *kinds.entry(row.trim_start_matches('/').to_owned()).or_default() |= path.contains("namespaces/{namespace}");
    }
    let rows = kinds
        .iter()
        .map(|(row, &namespaced)| format!("{row}\t{}\n", if namespaced { "Namespaced" } else { "Cluster" }));
    Ok(format!("# {}\n# {CREDIT}\n{}", super::GENERATED, rows.collect::<String>()))
}
