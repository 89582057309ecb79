//! The values of Secrets and ConfigMaps.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::format::yaml::Node;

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
    match field == "binaryData" || (field == "data" && is_secret(object)) {
        true => BASE64_STANDARD.decode(value.text().replace(['\n', '\r'], "")).ok(),
        false => Some(value.text().into()),
    }
}

pub(crate) fn is_secret(object: &Node) -> bool {
    object.kind() == "Secret" && matches!(object.api_version(), "v1" | "")
}

/// A Secret, also one with a mistyped kind or apiVersion, or inside another object. A CRD may define a `Secret` too.
pub(crate) fn resembles_secret(node: &Node) -> bool {
    node.kind().eq_ignore_ascii_case("Secret")
        && node.get("metadata").is_some()
        && (!node.api_version().contains('.') || data_values(node).next().is_some())
}

/// Whether not even the keys of a Secret or a ConfigMap are known.
pub(crate) fn has_unknown_data(object: &Node) -> bool {
    object.get("data").is_some_and(|data| data.scalar().is_some() && data.has_unknown())
}
