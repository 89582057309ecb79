//! The rules of Namespaces and Nodes.

use crate::format::yaml::Node;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const MINOR: Form = form("is not a version of Kubernetes", "write `latest`, or one like `v1.34`", |text| {
    let is_plain = |minor: &str| minor.parse::<u32>().is_ok_and(|number| number.to_string() == minor);
    text == "latest" || text.strip_prefix("v1.").is_some_and(is_plain)
});

const LEVEL: Rules = &[NotEmpty(""), Among("", "privileged|baseline|restricted")];
const VERSION: Rules = &[NotEmpty(""), Is("", &MINOR)];
/// Pod Security admission is on by default, and reads these labels.
const POD_SECURITY: Rules = &[
    Key("pod-security.kubernetes.io/enforce", LEVEL),
    Key("pod-security.kubernetes.io/audit", LEVEL),
    Key("pod-security.kubernetes.io/warn", LEVEL),
    Key("pod-security.kubernetes.io/enforce-version", VERSION),
    Key("pod-security.kubernetes.io/audit-version", VERSION),
    Key("pod-security.kubernetes.io/warn-version", VERSION),
];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "Namespace" => &[Inside("metadata.labels", POD_SECURITY)],
        "NamespaceSpec" => &[NotEmpty("finalizers.*"), Is("finalizers.*", &FINALIZER)],
        "NodeSpec" => &[
            Distinct("podCIDRs.*"),
            Is("podCIDR", &CIDR),
            // `podCIDR` replaces a list that does not start with it.
            If(Unset("podCIDR"), &[MaxItems("podCIDRs", 2), NotEmpty("podCIDRs.*"), Is("podCIDRs.*", &CIDR)]),
            Code(check_taints),
        ],
        "Taint" => &[Is("key", &QUALIFIED), Is("value", &LABEL_VALUE)],
        _ => return None,
    })
}

fn check_taints(spec: &Node, validator: &mut Validator<'_>) {
    let mut seen = Vec::new();
    rule::each(spec, "taints.*", validator, &mut |taint, validator| {
        let identity = rule::text(taint, "key").zip(rule::text(taint, "effect"));
        if identity.is_some() && seen.contains(&identity) {
            validator.fault(&taint.span, "", "has the key and the effect of an earlier taint", "remove one of the two");
        }
        seen.push(identity);
    });
}
