//! Hides secrets in objects that are about to be shown.

use foldhash::HashSet;

use crate::yaml::{Node, Scalar, Value};

pub(crate) const MASK: &str = "***";

/// The values of a Secret or a ConfigMap, each with its field and its key.
pub(crate) fn data_values(object: &Node) -> impl Iterator<Item = (&'static str, &str, &Node)> {
    let entries = |field: &'static str| {
        object
            .get(field)
            .map(Node::entries)
            .unwrap_or_default()
            .iter()
            .map(move |entry| (field, &*entry.key.text, &entry.value))
    };
    ["data", "binaryData", "stringData"].into_iter().flat_map(entries)
}

/// The bytes of one of [`data_values`]; `None` if they should be base64 and are not.
pub(crate) fn data_bytes(object: &Node, field: &str, value: &Node) -> Option<Vec<u8>> {
    use base64::prelude::{BASE64_STANDARD, Engine};
    match field == "binaryData" || (field == "data" && is_secret(object)) {
        true => BASE64_STANDARD.decode(value.text().replace(['\n', '\r'], "")).ok(),
        false => Some(value.text().into()),
    }
}

pub(crate) fn is_secret(object: &Node) -> bool {
    object.text_at(&["kind"]) == "Secret" && matches!(object.text_at(&["apiVersion"]), "v1" | "")
}

/// A Secret, also one with a mistyped kind, or inside another object.
pub(crate) fn resembles_secret(node: &Node) -> bool {
    node.text_at(&["kind"]).eq_ignore_ascii_case("Secret")
        && matches!(node.text_at(&["apiVersion"]), "v1" | "")
        && node.get("metadata").is_some()
}

fn hide(node: &mut Node) {
    node.value = Value::Scalar(Scalar::string(MASK));
}

/// Hides the values of a Secret, wherever they were put, or a patch for one.
fn mask_shape(node: &mut Node) {
    if resembles_secret(node) {
        let is_public = |key: &str| matches!(key, "apiVersion" | "kind" | "metadata" | "type" | "immutable");
        for entry in node.entries_mut().iter_mut().filter(|entry| !is_public(&entry.key.text)) {
            match entry.value.is_map() {
                true => entry.value.entries_mut().iter_mut().for_each(|entry| hide(&mut entry.value)),
                false if entry.value.is_empty() => {}
                false => hide(&mut entry.value),
            }
        }
        node.dig_mut(&["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"])
            .into_iter()
            .for_each(hide);
    }
    let patch = node.text_at(&["patch"]).replace("metadata", "").replace('"', "");
    if (patch.contains("data") || patch.contains("stringData"))
        && (node.text_at(&["target", "kind"]) == "Secret" || patch.replace(' ', "").contains("kind:Secret"))
    {
        node.get_mut("patch").into_iter().for_each(hide);
    }
}

/// Masks by origin: the values of Secrets and node keys, every copy that kustomize made of one, and ciphertext.
pub(crate) fn mask(objects: &mut [Node]) {
    let secret_values = objects
        .iter()
        .flat_map(|object| data_values(object).filter(|(_, key, _)| is_secret(object) || *key == "node_key.json"));
    let secrets: Vec<_> = secret_values
        .map(|(.., value)| (value.span, value.text().to_owned()))
        .filter(|(_, text)| !text.is_empty())
        .collect();
    let places: HashSet<_> = secrets.iter().map(|(span, _)| *span).collect();
    for object in objects {
        object.for_each_mut(&mut mask_shape);
        for entry in object.entries_mut().iter_mut().filter(|entry| !matches!(&*entry.key.text, "apiVersion" | "kind"))
        {
            entry.value.for_each_mut(&mut |node| {
                let text = node.text();
                let overlaps = |(span, secret): &(_, String)| {
                    *span == node.span && (text.contains(secret) || (text.len() > 7 && secret.contains(text)))
                };
                if text.starts_with("ENC[") || (places.contains(&node.span) && secrets.iter().any(overlaps)) {
                    hide(node);
                }
            });
        }
    }
}
