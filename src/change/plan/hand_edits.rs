//! Finds the edits by hand in a vendored `gotk-components.yaml` that an upgrade would drop.
//!
//! gen has the manifests of one release only, so it takes those, with the file's own options, for what Flux exported.
//! What is known to differ between releases is left out.

use std::collections::{BTreeMap, BTreeSet};

use super::components;
use super::installed::{self, Installed};
use crate::analysis::config::{FLUX_VERSION, Flux};
use crate::base::diag::{Result, Span};
use crate::format::yaml::{Node, Value};
use crate::k8s::object;
use crate::k8s::object::ObjectKey;

/// Each value of some objects, by its object, its path and its text.
type Values = BTreeMap<(ObjectKey, String, String), Span>;

/// Parts of paths and values that Flux itself has changed between the minor versions of Flux 2.
const CHANGED_BY_FLUX: [&str; 10] = [
    "labels.app.kubernetes.io/",
    "annotations.kustomize.toolkit.fluxcd.io/substitute disabled",
    "env[GOMAXPROCS].name",
    "env[GOMAXPROCS].valueFrom",
    "env[GOMEMLIMIT].name",
    "env[GOMEMLIMIT].valueFrom",
    "env[TUF_ROOT]",
    "--events-addr=http://notification-controller.",
    "--storage-adv-addr=source-",
    "--feature-gates=ExternalArtifact=true",
];

/// The place of each edit that would be lost. `before` and `after` are the cluster's objects as they are built on either
/// side of the upgrade, so that an edit which a patch repeats, or the new file has too, is not lost.
pub(super) fn lost(vendored: &Installed, flux: &Flux, before: &[&Node], after: &[&Node]) -> Result<Vec<String>> {
    let mut settings = serde_json::json!({"namespace": flux.namespace});
    vendored.options().into_iter().flatten().for_each(|(key, value)| settings[key] = value);
    let exported = Installed::parse(
        &components::render(&serde_json::from_value(settings).unwrap_or_default())?,
        &Span::default(),
    )?;
    let keys: BTreeSet<ObjectKey> = vendored.objects.iter().chain(&exported.objects).map(ObjectKey::of).collect();
    let of_flux =
        |objects: &[&Node]| values(objects.iter().copied().filter(|object| keys.contains(&ObjectKey::of(object))));
    let (in_file, original) = (values(vendored.objects.iter()), values(exported.objects.iter()));
    let (before, after) = (of_flux(before), of_flux(after));
    let minor = |version: &str| installed::release(version).map(|release| release.minor);
    let is_other_release = vendored.version.as_deref().and_then(minor) != minor(FLUX_VERSION);
    let is_in = |values: &Values, key: &ObjectKey| values.keys().any(|(own, ..)| own == key);

    let mut edits = BTreeMap::new();
    let added = in_file
        .iter()
        .filter(|(value, _)| !original.contains_key(value) && before.contains_key(value) && !after.contains_key(value));
    let removed = original
        .iter()
        .filter(|(value, _)| !in_file.contains_key(value) && !before.contains_key(value) && after.contains_key(value));
    for (is_added, ((key, path, text), span)) in
        added.map(|value| (true, value)).chain(removed.map(|value| (false, value)))
    {
        let is_whole = !is_in(if is_added { &original } else { &in_file }, key);
        let is_fluxs_own = match &*key.kind {
            // The kinds of a component that goes or comes have a rule of their own.
            "CustomResourceDefinition" if is_whole => key.name.ends_with(".fluxcd.io"),
            // Each release has added permissions for its new kinds and controllers.
            "ClusterRole" | "ClusterRoleBinding" if !is_added && !is_whole => is_other_release,
            _ => {
                is_other_release
                    && !is_whole
                    && CHANGED_BY_FLUX.iter().any(|part| format!("{path} {text}").contains(part))
            }
        };
        if !is_fluxs_own {
            let object = vendored.objects.iter().find(|object| ObjectKey::of(object) == *key);
            let place = if is_added { Some(span.clone()) } else { object.map(|object| object.span.clone()) };
            let what = if is_whole { String::new() } else { format!("`{path}` of ") };
            let how = if is_added { "added or changed" } else { "removed" };
            let place = place.map(|place| format!("{place}: ")).unwrap_or_default();
            edits.entry((key, what.clone())).or_insert(format!("{place}{what}the {} {} was {how}", key.kind, key.name));
        }
    }
    Ok(edits.into_values().collect())
}

fn values<'a>(objects: impl Iterator<Item = &'a Node>) -> Values {
    let mut found = Values::new();
    for object in objects {
        let key = ObjectKey::of(object);
        let mut record = |path: &str, text: &str, span: Span| {
            _ = found.insert((key.clone(), path.to_owned(), text.to_owned()), span)
        };
        for entry in object.entries() {
            match (&*key.kind, &*entry.key.text) {
                // Schemas change with every release.
                ("CustomResourceDefinition", "spec") | (_, "status" | "apiVersion") => {}
                ("ClusterRole", "rules") => entry.value.items().iter().for_each(|rule| permissions(rule, &mut record)),
                (_, field) => flatten(&entry.value, field, &mut record),
            }
        }
    }
    found
}

/// Releases group the same permissions into different rules.
fn permissions(rule: &Node, record: &mut dyn FnMut(&str, &str, Span)) {
    let texts = |field: &str| {
        let listed = rule.list_at(&[field]).iter().map(Node::text);
        listed.chain(rule.list_at(&[field]).is_empty().then_some(""))
    };
    for (group, verb) in texts("apiGroups").flat_map(|group| texts("verbs").map(move |verb| (group, verb))) {
        for target in texts("resources").chain(texts("nonResourceURLs")).filter(|target| !target.is_empty()) {
            texts("resourceNames")
                .for_each(|name| record("rules", &format!("{verb} {group} {target} {name}"), rule.span.clone()));
        }
    }
}

fn flatten(node: &Node, path: &str, record: &mut dyn FnMut(&str, &str, Span)) {
    let text = node.text();
    match &node.value {
        Value::Map(entries) => {
            entries.iter().for_each(|entry| flatten(&entry.value, &format!("{path}.{}", entry.key.text), record));
        }
        Value::List(items) => {
            items.iter().for_each(|item| flatten(item, &format!("{path}[{}]", item.text_at(&["name"])), record));
        }
        // Versions are what an upgrade is there to change.
        _ if node.is_null() || path.ends_with(".io/version") => {}
        _ if path.ends_with("[manager].image") => {
            let (registry, name) = text.rsplit_once('/').unwrap_or(("", text));
            record(path, &format!("{registry}/{}", name.split([':', '@']).next().unwrap_or(name)), node.span.clone());
        }
        _ if path.contains(".resources.") => {
            record(
                path,
                &object::quantity(text).map_or(text.to_owned(), |amount| amount.to_string()),
                node.span.clone(),
            );
        }
        _ => record(path, text, node.span.clone()),
    }
}
