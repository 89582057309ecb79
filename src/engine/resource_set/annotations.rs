//! What Flux Operator does to an object once its template has run.

use super::Cluster;
use crate::engine::template::marks::{Marks, Origin};
use crate::format::yaml::{self, Node};
use crate::k8s::object::kinds::OPERATOR_GROUP;
use crate::k8s::object::{self, ObjectKey};

fn annotation<'n>(object: &'n Node, name: &str) -> &'n str {
    object.annotation(&format!("{OPERATOR_GROUP}/{name}"))
}

pub(crate) fn has_switch(object: &Node, name: &str, value: &str) -> bool {
    annotation(object, name) == value
}

/// Whether the operator leaves it in the cluster when its set no longer has it.
pub(crate) fn is_kept(object: &Node) -> bool {
    has_switch(object, "prune", "disabled")
}

/// The ConfigMap or Secret whose data an object takes.
pub(crate) fn copy_source(object: &Node) -> Option<ObjectKey> {
    let (namespace, name) = annotation(object, "copyFrom").split_once('/')?;
    matches!(object.kind(), "ConfigMap" | "Secret").then(|| ObjectKey::new(object.kind(), namespace, name))
}

pub(super) fn finish(object: &mut Node, set: &Node, cluster: &dyn Cluster, marks: &mut Marks) {
    let place = object.span.clone();
    let mut stand_in = |origin: Origin, identity: &str| {
        Node::string(&marks.stand_in(origin, identity.as_bytes(), None).to_str()).at(&place)
    };
    if let Some(key) = copy_source(object) {
        ["data", "binaryData", "stringData"].into_iter().for_each(|field| drop(object.remove(field)));
        match cluster.find(&key) {
            Some(source) => {
                let parts = ["data", "binaryData", "stringData"]
                    .into_iter()
                    .filter_map(|field| Some((field, source.get(field)?)));
                parts.for_each(|(field, data)| object.set(field, data.clone()));
                if let Some(kind) = source.get("type") {
                    object.get_or_insert("type", || kind.clone());
                }
            }
            None => object.set("data", stand_in(Origin::UNKNOWN, &key.to_string())),
        }
    }
    let kubeconfig = annotation(object, "convertKubeConfigFrom").to_owned();
    if !kubeconfig.is_empty() && object.kind() == "ConfigMap" {
        for key in ["address", "ca.crt"] {
            object.get_or_insert("data", Node::null).get_or_insert(key, || stand_in(Origin::UNKNOWN, &kubeconfig));
        }
    }
    object.for_each_mut(&mut |node| {
        let sources = annotation(node, "checksumFrom").split(',').filter(|source| !source.is_empty());
        let data = |source: &str| {
            let [kind, namespace, name] = source.trim().split('/').collect::<Vec<_>>()[..] else { return None };
            let found = cluster.find(&ObjectKey::new(kind, namespace, name))?;
            Some(
                object::data_values(found)
                    .map(|(_, key, value)| format!("{key}={}", yaml::to_json(value)))
                    .collect::<String>(),
            )
        };
        let identity: Vec<String> = sources.map(|source| data(source).unwrap_or(source.to_owned())).collect();
        if let Some(annotations) = node.dig_mut(&["metadata", "annotations"]).filter(|_| !identity.is_empty()) {
            annotations.set(&format!("{OPERATOR_GROUP}/checksum"), stand_in(Origin::UNKNOWN, &identity.join("\0")));
        }
    });
    let mut put = |field: &str, key: &str, value: Node| {
        let entries = object.get_or_insert("metadata", Node::null).get_or_insert(field, Node::null);
        // A field of the wrong type is left for validation to find.
        if entries.is_map() || entries.is_null() {
            entries.set(key, value);
        }
    };
    for field in ["labels", "annotations"] {
        let common = set.dig(&["spec", "commonMetadata", field]).map(Node::entries).unwrap_or_default();
        common.iter().for_each(|entry| put(field, &entry.key.text, entry.value.clone()));
    }
    for key in ["name", "namespace"] {
        let value = set.dig(&["metadata", key]).cloned().unwrap_or_else(|| Node::string(""));
        put("labels", &format!("resourceset.{OPERATOR_GROUP}/{key}"), value);
    }
}
