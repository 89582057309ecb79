//! The Secrets that an app refers to.

use std::collections::BTreeSet;

use super::App;
use crate::format::yaml::Node;
use crate::k8s::object::{HelmRelease, ObjectKey, kinds};

impl App<'_> {
    /// Those that it cannot do without. In a chart's values they are known only by the usual names of fields.
    pub(crate) fn needed_secrets(&self) -> BTreeSet<ObjectKey> {
        let mut needed = BTreeSet::new();
        let mut add = |node: &Node, namespace: &str| {
            let mut names = Vec::new();
            find(node, &mut names);
            let known = names.into_iter().filter(|name| !name.text().is_empty() && !name.has_unknown());
            // A chart may take a template for a name.
            let plain = known.map(Node::text).filter(|name| !name.contains('{'));
            needed.extend(plain.map(|name| ObjectKey::new("Secret", namespace, name)));
        };
        for object in self.objects() {
            let is_release = object.is(kinds::HELM_RELEASE);
            for entry in object.get("spec").map(Node::entries).unwrap_or_default() {
                let is_values = is_release && entry.key.text == "values";
                let namespace = if is_values { HelmRelease(object).target_namespace() } else { object.namespace() };
                add(&Node::map([(entry.key.text.as_str(), entry.value.clone())]), namespace);
            }
        }
        if self.owns_unit() {
            self.unit.spec("postBuild").into_iter().for_each(|variables| add(variables, &self.unit.key.namespace));
        }
        needed
    }
}

fn find<'n>(node: &'n Node, names: &mut Vec<&'n Node>) {
    if node.is_true(&["optional"]) {
        return;
    }
    names.extend(node.get("name").filter(|_| node.kind() == "Secret"));
    for entry in node.entries() {
        let (key, value) = (entry.key.text.as_str(), &entry.value);
        match key {
            // A controller makes the certificate of an Ingress.
            "tls" if value.is_list() => continue,
            "secretName" | "existingSecret" => names.push(value),
            "imagePullSecrets" => names.extend(value.items().iter().map(|item| item.get("name").unwrap_or(item))),
            "secret" | "secretRef" | "secretKeyRef" | "certSecretRef" if !value.is_true(&["optional"]) => {
                names.extend(value.get("name"));
            }
            _ => {}
        }
        find(value, names);
    }
    node.items().iter().for_each(|item| find(item, names));
}
