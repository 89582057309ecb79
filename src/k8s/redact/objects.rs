//! Hides secrets in objects that are about to be shown.

use std::sync::Arc;

use foldhash::HashMap;

use super::{MASK, credential};
use crate::base::diag::Span;
use crate::format::keys::private_key;
use crate::format::sops::ciphertext;
use crate::format::yaml::{Node, Scalar, Value};
use crate::k8s::object::{data_values, is_secret, kinds, resembles_secret};

/// Hides the values of a Secret, wherever they were put, or a patch for one.
fn mask_shape(node: &mut Node, hide: &dyn Fn(&mut Node)) {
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

/// Finds secrets by their origin, which are the values of Secrets and node keys, and every copy that kustomize made of
/// one; and by their look, which are ciphertext, private keys and credentials.
pub(crate) struct Redactor {
    /// By the place where each was written, which its copies keep.
    secrets: HashMap<Span, Vec<String>>,
    /// Credentials that are written as variables, and their places.
    values: Arc<[(Span, String)]>,
}

impl Redactor {
    /// The redactor for the objects of one build.
    pub(crate) fn new(objects: &[Node]) -> Self {
        let mut secrets: HashMap<Span, Vec<String>> = HashMap::default();
        for object in objects {
            for (_, key, value) in data_values(object) {
                if (is_secret(object) || key == "node_key.json") && !value.text().is_empty() {
                    secrets.entry(value.span.clone()).or_default().push(value.text().to_owned());
                }
            }
        }
        Self { secrets, values: Arc::default() }
    }

    pub(crate) fn with_values(self, values: Arc<[(Span, String)]>) -> Self {
        Self { values, ..self }
    }

    /// Calls `hide` on each secret part of an object.
    pub(crate) fn apply(&self, object: &mut Node, hide: &dyn Fn(&mut Node)) {
        object.for_each_mut(&mut |node| mask_shape(node, hide));
        // The descriptions in a CRD may quote the first line of a key.
        let is_crd = object.is(kinds::CRD);
        let has_key = |text: &str| (!is_crd && private_key::may_be_in(text)) || !private_key::find(text).is_empty();
        let has_credential =
            |text: &str| !is_crd && (credential::in_text(text).is_some() || super::text::holds_secret(text));
        for entry in object.entries_mut().iter_mut().filter(|entry| !matches!(&*entry.key.text, "apiVersion" | "kind"))
        {
            entry.value.for_each_mut(&mut |node| {
                let text = node.text();
                if ciphertext::is_value(text)
                    || ciphertext::is_in(text)
                    || has_key(text)
                    || has_credential(text)
                    || self.is_copy(node)
                {
                    hide(node);
                }
                for position in (0..node.entries().len()).filter(|_| !is_crd) {
                    if credential::in_entry(node, &node.entries()[position]).is_some() {
                        hide(&mut node.entries_mut()[position].value);
                    }
                }
            });
        }
    }

    /// Puts [`MASK`] in the place of each.
    pub(crate) fn hide(&self, object: &mut Node) {
        self.apply(object, &|node| node.value = Value::Scalar(Scalar::string(MASK)));
    }

    /// Whether any part of an object is secret.
    pub(crate) fn covers(&self, object: &Node) -> bool {
        let found = std::cell::Cell::new(false);
        self.apply(&mut object.clone(), &|_| found.set(true));
        found.get()
    }

    fn is_copy(&self, node: &Node) -> bool {
        let text = node.text();
        let overlaps = |secret: &String| text.contains(secret) || (text.len() > 7 && secret.contains(text));
        // A short value may stand anywhere by chance.
        let holds = |(place, value): &(Span, String)| text.contains(value) && (value.len() > 5 || *place == node.span);
        self.secrets.get(&node.span).is_some_and(|secrets| secrets.iter().any(overlaps))
            || self.values.iter().any(holds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::yaml;

    fn shown(text: &str) -> String {
        let mut objects = yaml::parse(text, &Span::file("a.yaml")).unwrap();
        let redactor = Redactor::new(&objects);
        objects.iter_mut().for_each(|object| redactor.hide(object));
        yaml::to_json(&Node::list(objects)).to_string()
    }

    #[test]
    fn a_secret_is_hidden_by_its_origin_and_a_private_key_by_its_look() {
        let secret = shown("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {user: admin}}");
        assert!(secret.contains(r#""user":"***""#) && secret.contains("db"), "{secret}");
        for kind in ["RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
            let map = shown(&format!("{{kind: ConfigMap, data: {{a: '-----BEGIN {kind}----- body', b: plain}}}}"));
            assert!(!map.contains("body") && map.contains("plain"), "{map}");
        }
    }
}
