//! The Secrets that an app refers to.

use std::collections::{BTreeMap, BTreeSet};

use super::App;
use crate::format::yaml::Node;
use crate::k8s::object::{HelmRelease, ObjectKey, kinds};

/// Which keys of a Secret an app reads.
#[derive(Default)]
pub(crate) struct Use {
    is_whole: bool,
    keys: BTreeSet<String>,
}

impl Use {
    pub(crate) fn reads(&self, key: &str) -> bool {
        self.is_whole || self.keys.contains(key)
    }
}

/// The field with a Secret's name, and the one key that is read of it, if not all are.
type Mention<'n> = (&'n Node, Option<&'n str>);

impl App<'_> {
    /// Those that it cannot do without. In a chart's values they are known only by the usual names of fields.
    pub(crate) fn needed_secrets(&self) -> BTreeMap<ObjectKey, Use> {
        let mut needed: BTreeMap<ObjectKey, Use> = BTreeMap::new();
        for object in self.objects() {
            for entry in object.get("spec").map(Node::entries).unwrap_or_default() {
                let is_values = object.is(kinds::HELM_RELEASE) && entry.key.text == "values";
                let namespace = if is_values { HelmRelease(object).target_namespace() } else { object.namespace() };
                let mut mentions = Vec::new();
                find(&entry.key.text, &entry.value, &mut mentions);
                // A chart may take a template for a name.
                mentions
                    .retain(|(name, _)| !name.text().is_empty() && !name.has_unknown() && !name.text().contains('{'));
                for (name, key) in mentions {
                    let known = needed.entry(ObjectKey::new("Secret", namespace, name.text())).or_default();
                    known.is_whole |= key.is_none();
                    known.keys.extend(key.map(str::to_owned));
                }
            }
        }
        // Many apps share a Secret of variables, and `gen check` tells of a variable that it lacks.
        let variables = self.unit.variable_sources().filter(|source| source.key.kind == "Secret" && !source.optional);
        for source in variables.filter(|source| self.owns_unit() && source.known) {
            needed.entry(source.key).or_default();
        }
        needed
    }
}

/// `node` stands under `key`, or in the list there.
fn find<'n>(key: &str, node: &'n Node, mentions: &mut Vec<Mention<'n>>) {
    // A controller makes the certificate of an Ingress.
    if node.is_true(&["optional"]) || (key == "tls" && node.is_list()) {
        return;
    }
    let name = match key {
        "secretName" | "existingSecret" => Some(node),
        "imagePullSecrets" => node.get("name").or(Some(node)),
        "secret" | "secretRef" | "secretKeyRef" | "certSecretRef" => node.get("name"),
        _ => node.get("name").filter(|_| node.kind() == "Secret"),
    };
    mentions.extend(name.map(|name| (name, node.given(&["key"]).or(node.given(&["valuesKey"])))));
    node.entries().iter().for_each(|entry| find(&entry.key.text, &entry.value, mentions));
    node.items().iter().for_each(|item| find(key, item, mentions));
}
