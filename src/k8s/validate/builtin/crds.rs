//! The rules of a CustomResourceDefinition: its names, its versions and its size.

use super::{admission, structural};
use crate::format::yaml::Node;
use crate::k8s::validate::FaultKind;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

/// The server reads no larger request.
const MAX_REQUEST: usize = 3 << 20;
/// etcd stores no larger object, unless it is set to.
const MAX_STORED: usize = 3 << 19;

const GROUP: Form = form("is not a domain with a dot", "write it like `example.com`", |text| {
    (SUBDOMAIN.test)(text) && text.contains('.')
});
const JSON_PATH: Form = form("is not a path", "start it with a dot, like `.spec.size`", |text| text.starts_with('.'));
const IN_SPEC: Form = form("is not a path in the spec", "start it with `.spec.`", |text| text.starts_with(".spec."));
const IN_STATUS: Form =
    form("is not a path in the status", "start it with `.status.`", |text| text.starts_with(".status."));
const IN_EITHER: Form =
    form("is not a path in the spec or the status", "start it with `.spec.` or `.status.`", |text| {
        (IN_SPEC.test)(text) || (IN_STATUS.test)(text)
    });

const NAME: Rules = &[Is("", &LABEL), Is("", &LETTER_FIRST)];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "CustomResourceDefinition" => &[
            Code(|crd, validator| admission::check_name(crd, "spec.names.plural", validator)),
            Code(check_approval),
            Code(check_size),
        ],
        "CustomResourceDefinitionSpec" => &[
            Is("group", &GROUP),
            Among("scope", "Namespaced|Cluster"),
            NotAmong("preserveUnknownFields", "true"),
            Distinct("versions.*.name"),
            Inside("versions", &[Code(check_storage)]),
        ],
        "CustomResourceDefinitionNames" => &[
            NotEmpty("shortNames.* categories.*"),
            Inside("plural singular shortNames.* categories.*", NAME),
            Is("kind listKind", &KIND),
            Distinct("kind listKind"),
        ],
        "CustomResourceDefinitionVersion" => &[
            Inside("name", NAME),
            Required("schema.openAPIV3Schema"),
            Inside("schema.openAPIV3Schema", &[Code(structural::check)]),
            If(Differs("deprecated", "true"), &[Forbidden("deprecationWarning")]),
            NotEmpty("deprecationWarning"),
            Code(check_selectable),
            MaxItems("selectableFields", 8),
            Distinct("selectableFields.*.jsonPath"),
        ],
        "CustomResourceColumnDefinition" => &[
            Among("type", "string|integer|number|boolean|date"),
            Among("format", "int32|int64|float|double|byte|date|date-time|password"),
            Is("jsonPath", &JSON_PATH),
        ],
        "CustomResourceSubresourceScale" => &[
            Is("specReplicasPath", &IN_SPEC),
            Is("statusReplicasPath", &IN_STATUS),
            Is("labelSelectorPath", &IN_EITHER),
        ],
        "CustomResourceConversion" => &[
            Among("strategy", "None|Webhook"),
            If(Equals("strategy", "Webhook"), &[Required("webhook.clientConfig")]),
            If(Equals("strategy", "None"), &[Forbidden("webhook.clientConfig webhook.conversionReviewVersions")]),
        ],
        "WebhookConversion" => &[Inside("conversionReviewVersions", admission::REVIEW_VERSIONS)],
        _ => return None,
    })
}

fn check_storage(versions: &Node, validator: &mut Validator<'_>) {
    let marks: Option<Vec<&str>> = versions.items().iter().map(|version| rule::text(version, "storage")).collect();
    if marks.is_some_and(|marks| !marks.is_empty() && marks.iter().filter(|mark| **mark == "true").count() != 1) {
        validator.fault(&versions.span, "", "must have exactly one version with `storage: true`", "mark one");
    }
}

fn check_selectable(version: &Node, validator: &mut Validator<'_>) {
    rule::each(version, "selectableFields.*.jsonPath", validator, &mut |path, validator| {
        let Some(root) = rule::given(version, "schema.openAPIV3Schema").filter(|it| !it.has_unknown()) else { return };
        let is_simple = |field: &Node| matches!(field.text_at(&["type"]), "string" | "integer" | "boolean");
        if !structural::field_at(root, path.text()).is_some_and(is_simple) {
            let hint = "write the path of a string, an integer or a boolean of the schema, like `.spec.zone`";
            validator.fault(&path.span, "", "is not a field that can be selected", hint);
        }
    });
}

fn check_approval(crd: &Node, validator: &mut Validator<'_>) {
    const APPROVAL: &str = "api-approved.kubernetes.io";
    let Some(group) = rule::given(crd, "spec.group") else { return };
    let is_within =
        |domain: &&str| group.text().strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let is_known = !crd.get("metadata").is_some_and(Node::has_unknown);
    let approval = crd.annotation(APPROVAL);
    let is_approved = approval.starts_with("unapproved") || url::Url::parse(approval).is_ok_and(|url| url.has_host());
    if ["k8s.io", "kubernetes.io"].iter().any(is_within) && is_known && !is_approved {
        let hint = format!("use a domain of your own, or set the annotation `{APPROVAL}` to a URL or to `unapproved`");
        validator.fault(&group.span, "spec.group", "belongs to the Kubernetes project", &hint);
    }
}

/// At most the length of the node as JSON.
fn least_bytes(node: &Node) -> usize {
    let keys: usize = node.entries().iter().map(|entry| entry.key.text.len() + 3).sum();
    keys + node.text().len() + node.children().map(|child| least_bytes(child) + 1).sum::<usize>()
}

fn check_size(crd: &Node, validator: &mut Validator<'_>) {
    let hint = "drop its descriptions, or versions that nothing uses";
    match least_bytes(crd) {
        size if size > MAX_REQUEST => validator.fault(&crd.span, "", "is over 3 MiB, which the server refuses", hint),
        size if size > MAX_STORED => {
            validator.report(FaultKind::Doubtful, &crd.span, "", "is over 1.5 MiB, which etcd refuses by default", hint)
        }
        _ => {}
    }
}
