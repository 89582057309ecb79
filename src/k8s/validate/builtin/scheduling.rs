//! The rules of selectors, affinities, tolerations and the classes that decide where a pod runs.

use super::{LABELS, resources};
use crate::format::yaml::Node;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const OPERANDS: Rules = &[
    Is("key", &QUALIFIED),
    If(Equals("operator", "In|NotIn"), &[Required("values")]),
    If(Equals("operator", "Exists|DoesNotExist"), &[Forbidden("values")]),
];
const LABEL_KEYS: Rules = &[
    NotEmpty("matchLabelKeys.* mismatchLabelKeys.*"),
    Is("matchLabelKeys.* mismatchLabelKeys.*", &QUALIFIED),
    If(Unset("labelSelector"), &[Forbidden("matchLabelKeys mismatchLabelKeys")]),
];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "LabelSelector" => &[Inside("matchLabels", LABELS)],
        "LabelSelectorRequirement" => {
            &[Among("operator", "In|NotIn|Exists|DoesNotExist"), Also(OPERANDS), Is("values.*", &LABEL_VALUE)]
        }
        "NodeSelector" => {
            &[Versions(33, u32::MAX, &[Is("nodeSelectorTerms.*.matchExpressions.*.values.*", &LABEL_VALUE)])]
        }
        "NodeSelectorRequirement" => {
            &[Also(OPERANDS), If(Equals("operator", "Gt|Lt"), &[Required("values"), MaxItems("values", 1)])]
        }
        "NodeSelectorTerm" => &[Inside(
            "matchFields.*",
            &[
                Among("key", "metadata.name"),
                Among("operator", "In|NotIn"),
                MaxItems("values", 1),
                NotEmpty("values.*"),
                Is("values.*", &SUBDOMAIN),
            ],
        )],
        "PreferredSchedulingTerm" | "WeightedPodAffinityTerm" => &[Between("weight", 1, 100)],
        "PodAffinityTerm" => &[
            Is("topologyKey", &QUALIFIED),
            NotEmpty("namespaces.*"),
            Is("namespaces.*", &LABEL),
            Also(LABEL_KEYS),
            Code(check_opposed_keys),
        ],
        "TopologySpreadConstraint" => &[
            Positive("maxSkew minDomains"),
            NotEmpty("nodeAffinityPolicy nodeTaintsPolicy"),
            If(Equals("whenUnsatisfiable", "ScheduleAnyway"), &[Forbidden("minDomains")]),
            Also(LABEL_KEYS),
        ],
        "Toleration" => &[
            Is("key", &QUALIFIED),
            If(Unset("key"), &[Required("operator"), Among("operator", "Exists")]),
            If(Equals("operator", "Exists"), &[Forbidden("value")]),
            If(Equals("operator", "|Equal"), &[Is("value", &LABEL_VALUE)]),
            If(Differs("effect", "NoExecute"), &[Forbidden("tolerationSeconds")]),
        ],
        "PriorityClass" => &[NotEmpty("preemptionPolicy"), Code(check_priority)],
        "RuntimeClass" => &[Is("handler", &LABEL)],
        "Overhead" => &[Inside("podFixed", resources::AMOUNTS)],
        "Scheduling" => &[Inside("nodeSelector", LABELS), Unique("tolerations.*")],
        "LeaseSpec" => &[Positive("leaseDurationSeconds"), NotNegative("leaseTransitions")],
        _ => return None,
    })
}

fn check_opposed_keys(term: &Node, validator: &mut Validator<'_>) {
    rule::each(term, "matchLabelKeys.*", validator, &mut |key, validator| {
        if term.list_at(&["mismatchLabelKeys"]).iter().any(|other| other.text() == key.text()) {
            validator.fault(&key.span, "", "is among the `mismatchLabelKeys` too", "keep one of the two");
        }
    });
}

fn check_priority(class: &Node, validator: &mut Validator<'_>) {
    match rule::text(class, "metadata.name") {
        None | Some("system-node-critical" | "system-cluster-critical") => {}
        Some(name) if name.starts_with("system-") => {
            validator.fault(&class.span, "metadata.name", "starts with `system-`, which is reserved", "rename it")
        }
        Some(_) => rule::apply(&[Between("value", i32::MIN as i64, 1_000_000_000)], class, validator),
    }
}
