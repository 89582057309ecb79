//! The rules for names, labels and annotations, which no schema states.

use super::forms::{FINALIZER, QUALIFIED};
use super::rule::{self, Rule};
use super::structure::Validator;
use crate::format::yaml::{Entry, Node, Tag};
use crate::k8s::object::Id;
use crate::k8s::object::names::{self, LABEL_RULE, SUBDOMAIN_RULE};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;
const KEY_RULE: &str = QUALIFIED.hint;

fn known(map: Option<&Node>) -> impl Iterator<Item = &Entry> {
    map.map(Node::entries).unwrap_or_default().iter().filter(|entry| entry.key.tag != Tag::Unknown)
}

/// The metadata of an object or of a template.
pub(super) fn check(metadata: &Node, validator: &mut Validator<'_>) {
    check_labels(metadata.get("labels"), "labels", validator);
    rule::apply(&[Rule::Unique("finalizers.*")], metadata, validator);
    let annotations = metadata.get("annotations");
    for Entry { key, value } in
        known(annotations).filter(|entry| !names::is_qualified_name(&entry.key.text.to_lowercase()))
    {
        validator.fault(&value.span, "annotations", &format!("has the invalid key `{}`", key.text), KEY_RULE);
    }
    if known(annotations).map(|entry| entry.key.text.len() + entry.value.text().len()).sum::<usize>()
        > MAX_ANNOTATION_BYTES
    {
        validator.fault(&metadata.span, "annotations", "is over 256 KiB", "move the data to a ConfigMap");
    }
}

pub(super) fn check_labels(labels: Option<&Node>, field: &str, validator: &mut Validator<'_>) {
    for Entry { key, value } in known(labels) {
        if !names::is_qualified_name(&key.text) {
            validator.fault(&value.span, field, &format!("has the invalid key `{}`", key.text), KEY_RULE);
        } else if !value.has_unknown() && !names::is_label_value(value.text()) {
            let rule = "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
            validator.fault(&value.span, field, &format!("has an invalid value for `{}`", key.text), rule);
        }
    }
}

pub(super) fn check_name(object: &Node, validator: &mut Validator<'_>) {
    let Id { gvk, name, namespace } = Id::of(object);
    let (valid, rule) = match (gvk.group, gvk.kind) {
        ("", "Namespace") | ("apps", "StatefulSet") => (names::is_dns_label(name), LABEL_RULE),
        ("", "Service") if validator.kubernetes.is_some_and(|minor| minor >= 36) => {
            (names::is_dns_label(name), LABEL_RULE)
        }
        ("", "Service") => (
            names::is_dns_label(name) && !name.starts_with(|first: char| first.is_ascii_digit()),
            "use up to 63 lower-case letters, digits and `-`, starting with a letter",
        ),
        ("batch", "CronJob") => {
            (names::is_dns_subdomain(name) && name.len() <= 52, "use up to 52 lower-case letters, digits, `-` and `.`")
        }
        ("batch", "Job") => {
            (names::is_dns_subdomain(name) && name.len() <= 63, "use up to 63 lower-case letters, digits, `-` and `.`")
        }
        ("rbac.authorization.k8s.io" | "apiregistration.k8s.io" | "certificates.k8s.io" | "policy", _)
        | (_, "IPAddress") => (!name.contains(['/', '%']) && name != "." && name != "..", "use neither `/` nor `%`"),
        _ => (names::is_dns_subdomain(name), SUBDOMAIN_RULE),
    };
    for (key, valid, rule) in
        [("name", valid, rule), ("namespace", namespace.is_empty() || names::is_dns_label(namespace), LABEL_RULE)]
    {
        if let Some(field) = object.dig(&["metadata", key]).filter(|field| !valid && !field.has_unknown()) {
            validator.fault(&field.span, &format!("metadata.{key}"), "is not a valid name", rule);
        }
    }
}

/// The server does not read the finalizers of a template, and only the older groups demand a domain.
pub(super) fn check_finalizers(object: &Node, validator: &mut Validator<'_>) {
    const PATH: &str = "metadata.finalizers.*";
    let is_strict = matches!(
        Id::of(object).gvk.group,
        "" | "apps"
            | "batch"
            | "networking.k8s.io"
            | "rbac.authorization.k8s.io"
            | "scheduling.k8s.io"
            | "storage.k8s.io"
    );
    let form = if is_strict { &[Rule::Is(PATH, &FINALIZER)] } else { &[Rule::Is(PATH, &QUALIFIED)] };
    rule::apply(&[Rule::NotEmpty(PATH)], object, validator);
    rule::apply(form, object, validator);
}

/// The fields that `kubectl get` prints, and with which the server refuses to apply an object.
pub(super) fn check_exported(object: &Node, validator: &mut Validator<'_>) {
    for key in ["managedFields", "resourceVersion", "uid"] {
        let is_set = |field: &&Node| !field.items().is_empty() || !matches!(field.text(), "" | "0");
        if let Some(field) = object.dig(&["metadata", key]).filter(is_set) {
            validator.fault(
                &field.span,
                &format!("metadata.{key}"),
                "belongs to the server, which refuses it here",
                "remove it",
            );
        }
    }
}
