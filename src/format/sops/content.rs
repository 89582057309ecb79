//! Whether documents hold anything that could be a secret.

use crate::format::yaml::Node;

/// Whether any scalar below a node passes a test.
pub(crate) fn any_text(node: &Node, test: &dyn Fn(&str) -> bool) -> bool {
    node.scalar().is_some() && test(node.text()) || node.children().any(|child| any_text(child, test))
}

/// Whether a document has a value beyond the identity of a Kubernetes object.
pub(crate) fn has_content(document: &Node, is_harmless: &dyn Fn(&str) -> bool) -> bool {
    let is_identity = |key: &str| {
        document.get("kind").is_some()
            && (matches!(key, "apiVersion" | "kind" | "metadata")
                || (key == "type" && document.text_at(&["kind"]) == "Secret"))
    };
    document
        .entries()
        .iter()
        .any(|entry| !is_identity(&entry.key.text) && any_text(&entry.value, &|text| !is_harmless(text)))
}
