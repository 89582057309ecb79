//! What the API server demands of built-in types beyond their schemas. Each file lists the rules of some types by the
//! name of their definition, so a type is described once, wherever it occurs.

mod access;
mod admission;
mod cluster;
mod containers;
mod crds;
mod data;
mod devices;
mod jobs;
mod networking;
mod pod_annotations;
mod pods;
mod resources;
mod scaling;
mod schedule;
mod scheduling;
mod services;
mod storage;
mod structural;
mod volumes;
mod warnings;
mod workloads;

use super::rule::{self, Rule, Rules};
use super::structure::Validator;
use super::{forms, metadata};
use crate::format::yaml::Node;
use crate::k8s::schema::Minors;

const INT32: i64 = i32::MAX as i64;

const fn port(paths: &'static str) -> Rule {
    Rule::Between(paths, 1, 65535)
}

/// For a mapping of labels.
const LABELS: Rules = &[Rule::Code(|labels, validator| metadata::check_labels(Some(labels), "", validator))];
/// For the template of a claim, whose metadata holds only labels and annotations.
const CLAIM_TEMPLATE: Rules = &[Rule::Inside(
    "metadata",
    &[
        Rule::Forbidden("name generateName namespace finalizers ownerReferences managedFields uid resourceVersion"),
        Rule::Forbidden("selfLink deletionGracePeriodSeconds"),
        Rule::Among("generation", "0"),
    ],
)];
/// For a port that is given by number or by name.
const NAMED_PORT: Rules = &[port(""), Rule::NotEmpty(""), Rule::Is("", &forms::PORT_NAME_OR_NUMBER)];

/// Whether the server does without a field that the schema calls required, by a default or by taking its zero value.
fn is_optional(name: &str, field: &str) -> bool {
    matches!(
        (name, field),
        ("HTTPHeader" | "Sysctl" | "PriorityClass", "value")
            | ("RoleRef", "apiGroup")
            | ("SleepAction", "seconds")
            | ("GRPCAction", "service")
            | ("ConfigMapNodeConfigSource" | "TypedLocalObjectReference" | "TypedObjectReference" | "ForZone", _)
            | ("LimitRangeSpec", "limits")
            | ("PreferredSchedulingTerm", "preference")
            | ("PodFailurePolicy", "rules")
            | ("TokenRequest", "audience")
            | ("CSIDriver" | "DeviceClass" | "ResourceClaim" | "ResourceClaimTemplate", "spec")
            | ("ResourceClaimTemplateSpec", "spec")
            | ("StatefulSetSpec", "serviceName")
            | ("NetworkPolicySpec", "podSelector")
            | ("ControllerRevision", "revision")
            | ("EndpointSlice", "endpoints")
            | ("CustomResourceDefinitionVersion", "served" | "storage")
            | ("ScaleIOVolumeSource" | "ScaleIOPersistentVolumeSource", "secretRef")
            | (_, "lun" | "status")
    )
}

fn rules(group: &str, name: &str) -> Rules {
    let tables: &[fn(&str) -> Option<Rules>] = match group {
        "core" | "meta" => &[
            containers::rules,
            pods::rules,
            resources::rules,
            scheduling::rules,
            volumes::rules,
            services::rules,
            data::rules,
            storage::rules,
            workloads::rules,
            cluster::rules,
        ],
        "apps" => &[workloads::rules],
        "batch" => &[jobs::rules],
        "resource" => &[devices::rules],
        "autoscaling" | "policy" => &[scaling::rules],
        "networking" => &[networking::rules],
        "discovery" => &[services::slice_rules],
        "rbac" => &[access::rules],
        "flowcontrol" => &[access::flow_rules],
        "storage" => &[storage::rules],
        "scheduling" | "node" | "coordination" => &[scheduling::rules],
        "admissionregistration" | "apiregistration" => &[admission::rules],
        "apiextensions" => &[crds::rules, admission::rules],
        _ => &[],
    };
    tables.iter().find_map(|table| table(name)).unwrap_or_default()
}

/// `definition` is the name of the mapping's type, such as `core.v1.PodSpec`.
pub(super) fn check(definition: &str, node: &Node, schema: &Node, validator: &mut Validator<'_>) {
    let mut parts = definition.split('.');
    let (group, name) = (parts.next().unwrap_or_default(), parts.next_back().unwrap_or_default());
    // The server does not read the owners in a template.
    if name == "OwnerReference" && !validator.path.starts_with(".metadata.") {
        return;
    }
    for field in Minors::required_fields(schema, validator.kubernetes).filter(|field| !is_optional(name, field)) {
        rule::require(node, field, validator);
    }
    rule::apply(rules(group, name), node, validator);
    rule::softened(None, validator, |validator| rule::apply(warnings::rules(group, name), node, validator));
}
