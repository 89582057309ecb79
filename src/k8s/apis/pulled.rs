//! The files in which `gen schema pull` keeps what a live cluster has told: its versions, and one for each CRD.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::base::diag::{Error, Result};
use crate::base::tree::Tree;
use crate::format::yaml::{self, Node};
use crate::k8s::object::{Crd, GroupKind, names};

/// It has a folder for each cluster.
pub(crate) const ROOT: &str = ".gen/schemas";
const VERSIONS_FILE: &str = "versions.json";
const PULL_AGAIN: &str = "delete the file and commit that; `gen schema pull` then saves it anew";

/// Minor versions only, so that a patch release changes no file.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Versions {
    pub(crate) kubernetes: Option<String>,
    pub(crate) flux: Option<String>,
}

pub(crate) fn folder(cluster: &str) -> String {
    format!("{ROOT}/{}", cluster.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "_"))
}

pub(super) fn crd_file(folder: &str, GroupKind { group, kind }: GroupKind<'_>) -> String {
    format!("{folder}/{group}/{}.json", kind.to_lowercase())
}

fn read<T: serde::de::DeserializeOwned>(tree: &dyn Tree, file: &str) -> Result<Option<T>> {
    let damaged = |cause: serde_json::Error| {
        Error::at(&tree.span(file).below(cause.line()), "this is not the JSON that gen has saved").hint(PULL_AGAIN)
    };
    let Some(text) = tree.text(file)? else { return Ok(None) };
    yaml::require_small_json(text.as_bytes(), &tree.span(file))?;
    serde_json::from_str(&text).map(Some).map_err(damaged)
}

pub(crate) fn versions(tree: &dyn Tree, cluster: &str) -> Result<Versions> {
    read(tree, &format!("{}/{VERSIONS_FILE}", folder(cluster))).map(Option::unwrap_or_default)
}

pub(super) fn crd(tree: &dyn Tree, file: &str) -> Result<Node> {
    let object = read::<Json>(tree, file)?.map(|json| yaml::from_json(&json));
    object
        .filter(|object| Crd::of(object).is_some())
        .ok_or_else(|| Error::in_file(file, "this is no CRD").hint(PULL_AGAIN))
}

/// The content of a cluster's folder, by path.
pub(crate) fn files(cluster: &str, versions: &Versions, crds: &[Json]) -> BTreeMap<String, String> {
    let folder = folder(cluster);
    let file = |crd: &Json| {
        let (group, kind) = (crd["spec"]["group"].as_str()?, crd["spec"]["names"]["kind"].as_str()?);
        let is_name = names::is_dns_subdomain(group) && names::is_dns_label(&kind.to_lowercase());
        is_name.then(|| (crd_file(&folder, GroupKind { group, kind }), format!("{}\n", compact(crd))))
    };
    let versions = (format!("{folder}/{VERSIONS_FILE}"), format!("{}\n", json!(versions)));
    crds.iter().filter_map(file).chain([versions]).collect()
}

/// Only what validation reads. Annotations and a conversion webhook's settings stay in the cluster.
fn compact(crd: &Json) -> Json {
    let spec = &crd["spec"];
    let version = |version: &Json| {
        let mut schema = version["schema"]["openAPIV3Schema"].clone();
        strip_prose(&mut schema);
        // The server ignores the status of what is applied.
        schema.pointer_mut("/properties/status").into_iter().for_each(|status| *status = json!({}));
        json!({"name": version["name"], "served": true, "schema": {"openAPIV3Schema": schema}})
    };
    let served = spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": crd["metadata"]["name"]},
        "spec": {
            "group": spec["group"], "scope": spec["scope"],
            "names": {"kind": spec["names"]["kind"], "plural": spec["names"]["plural"]},
            "versions": served.map(version).collect::<Json>(),
        },
    })
}

fn strip_prose(schema: &mut Json) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| !["description", "example", "externalDocs", "title"].contains(&keyword.as_str()));
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Json::Object(fields)) => fields.values_mut().for_each(strip_prose),
            ("items" | "additionalProperties", inner) => strip_prose(inner),
            _ => {}
        }
    }
}
