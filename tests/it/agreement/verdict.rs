//! What Flux did with a case, and the form in which its objects are compared with gen's.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Repository;

#[derive(Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Verdict {
    pub(crate) new_cluster: Step,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) next_commit: Option<Step>,
}

#[derive(Default, Deserialize, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Step {
    /// For each of Flux's objects: `Ready`, `Suspended`, or the reason of its failure.
    pub(crate) states: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) deleted: BTreeSet<String>,
    /// Deleted, and made anew.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) replaced: BTreeSet<String>,
    /// The objects that are new or have changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) applied: Vec<Value>,
}

impl Step {
    pub(crate) fn is_success(state: &str) -> bool {
        matches!(state, "Ready" | "Suspended")
    }

    pub(super) fn has_failure(&self) -> bool {
        !self.states.values().all(|state| Self::is_success(state))
    }

    /// Flux applies a part of what fails, or nothing, so that is not compared.
    pub(super) fn of_ready_owners(&self, mut objects: Vec<Value>) -> Vec<Value> {
        let has_ready_owner = |object: &Value| {
            [("Kustomization", "kustomize"), ("HelmRelease", "helm")].iter().any(|(kind, group)| {
                let label = |key: &str| &object["metadata"]["labels"][format!("{group}.toolkit.fluxcd.io/{key}")];
                let owner = json!({"kind": kind, "metadata": {"name": label("name"), "namespace": label("namespace")}});
                self.states.get(&name(&owner)).is_some_and(|state| state == "Ready")
            })
        };
        objects.retain(|object| !self.has_failure() || has_ready_owner(object));
        objects
    }
}

/// Such as `ConfigMap demo/settings`.
pub(crate) fn name(object: &Value) -> String {
    let [kind, namespace, name] = [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
        .map(|part| part.as_str().unwrap_or_default());
    if namespace.is_empty() { format!("{kind} {name}") } else { format!("{kind} {namespace}/{name}") }
}

pub(crate) fn sorted(objects: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut objects: Vec<Value> = objects.collect();
    objects.sort_by_key(name);
    objects
}

/// An object less what Flux, Helm and Go's types add to every manifest or take from it on its way to the server.
/// `None` for what each case has, for the Namespace of `createNamespace`, for what Flux is told to ignore, and for Flux's own objects, which show in the states.
pub(crate) fn canonical(object: &Value, repository: &Repository<'_>) -> Option<Value> {
    let ciphertext = regex::Regex::new(r"ENC\[AES256_GCM[^\]]*\]").unwrap();
    let text = repository.neutral(&object.to_string());
    let mut object: Value = serde_json::from_str(&ciphertext.replace_all(&text, "ENC")).unwrap();
    let is_common = matches!(name(&object).as_str(), "Namespace demo" | "Namespace demo-two");
    let is_made_by_helm = object["kind"] == "Namespace" && object["metadata"]["labels"]["name"].is_string();
    let metadata = object["metadata"].to_string().to_lowercase();
    let is_ignored = [r#"/ssa":"ignore""#, r#"/reconcile":"disabled""#].iter().any(|mark| metadata.contains(mark));
    if is_common || is_made_by_helm || is_ignored || object["apiVersion"].to_string().contains(".toolkit.fluxcd.io/") {
        return None;
    }
    if let Some(Value::Object(clear)) = remove(&mut object, "", "stringData") {
        for (key, value) in clear {
            object["data"][key] = BASE64_STANDARD.encode(value.as_str().unwrap_or_default()).into();
        }
    }
    remove(&mut object, "", "status");
    // Each run has a key of its own.
    remove(&mut object, "", "sops");
    remove(&mut object, "/metadata/annotations", "meta.helm.sh/release-namespace");
    remove(&mut object, "/metadata/annotations", "meta.helm.sh/release-name");
    if object["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "Helm" {
        remove(&mut object, "/metadata/labels", "app.kubernetes.io/managed-by");
    }
    drop_defaults(&mut object);
    object.sort_all_objects();
    Some(object)
}

fn remove(object: &mut Value, pointer: &str, key: &str) -> Option<Value> {
    object.pointer_mut(pointer)?.as_object_mut()?.remove(key)
}

fn drop_defaults(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_defaults),
        Value::Object(entries) => {
            entries.values_mut().for_each(drop_defaults);
            entries.retain(|key, value| {
                !(value.is_null() || value == "" || *value == json!({}) || (key == "protocol" && value == "TCP"))
            });
        }
        _ => {}
    }
}
