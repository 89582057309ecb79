//! The schemas of Kubernetes' built-in kinds, from a running API server with every API and feature switched on.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value as Json, json};

use crate::api_server::ApiServer;

const CREDIT: &str = "From kube-apiserver 1.34: the Kubernetes Authors' work, under the Apache License 2.0.";
pub(super) const KIND: &str = "x-kubernetes-group-version-kind";
const KEPT: [&str; 8] = ["type", "format", "$ref", "enum", "required", "properties", "items", "additionalProperties"];

/// `io.k8s.api.core.v1.Pod` becomes `core.v1.Pod`.
pub(super) fn short(name: &str) -> String {
    let parts: Vec<&str> = name.rsplit('/').next().unwrap_or(name).split('.').collect();
    parts[parts.len().saturating_sub(3)..].join(".")
}

pub(super) fn compact(schema: &mut Json) {
    let Some(fields) = schema.as_object_mut() else { return };
    let keys = fields.get("x-kubernetes-list-map-keys").cloned();
    fields.retain(|key, _| KEPT.contains(&key.as_str()));
    fields.extend(keys.map(|keys| ("x-kubernetes-list-map-keys".to_owned(), keys)));
    for (key, value) in fields {
        match key.as_str() {
            "$ref" => *value = json!(short(value.as_str().unwrap_or_default())),
            "properties" => {
                value.as_object_mut().into_iter().flat_map(|properties| properties.values_mut()).for_each(compact)
            }
            "items" | "additionalProperties" => compact(value),
            _ => {}
        }
    }
}

/// A table of definitions by name, and one of kinds with their scope and their definition.
pub(super) fn tables(peers: &Path) -> Result<[String; 2]> {
    let server =
        ApiServer::start(peers, &["--runtime-config=api/all=true", "--feature-gates=AllAlpha=true,AllBeta=true"])?;
    let api: Json = serde_json::from_str(&crate::stdout(server.kubectl().args(["get", "--raw=/openapi/v2"]))?)?;
    let row = |kind: &Json| {
        format!("{}/{}\t{}", kind["group"], kind["version"], kind["kind"])
            .replace('"', "")
            .trim_start_matches('/')
            .to_owned()
    };
    let mut namespaced: BTreeMap<String, bool> = BTreeMap::new();
    for (path, operations) in api["paths"].as_object().context("the API has no paths")? {
        if let Some(kind) = operations["post"].get(KIND).filter(|_| !path.contains("{name}")) {
            *namespaced.entry(row(kind)).or_default() |= path.contains("{namespace}");
        }
    }
    let (mut definitions, mut kinds) = (Vec::new(), Vec::new());
    for (name, schema) in api["definitions"].as_object().context("the API has no definitions")? {
        for kind in schema[KIND].as_array().into_iter().flatten().map(row) {
            kinds.extend(
                namespaced.get(&kind).map(|&scope| {
                    format!("{kind}\t{}\t{}\n", if scope { "Namespaced" } else { "Cluster" }, short(name))
                }),
            );
        }
        if !(name.ends_with("List") && schema.get(KIND).is_some()) {
            let mut schema = schema.clone();
            compact(&mut schema);
            definitions.push(format!("{}\t{schema}\n", short(name)));
        }
    }
    Ok([definitions, kinds].map(|mut rows| {
        rows.sort();
        format!("# {}\n# {CREDIT}\n{}", super::GENERATED, rows.concat())
    }))
}
