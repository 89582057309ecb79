//! The rules of roles and their bindings, and of the flow control of requests.

use super::admission::check_wildcard;
use crate::format::yaml::Node;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const NAMESPACE: Form = form("is not a namespace", "write the name of one, or `*`", |it| it == "*" || (LABEL.test)(it));
const URL_PATH: Form = form("is not a path", "write it like `/healthz` or `/healthz/*`", |text| {
    let fixed = text.strip_suffix("/*").unwrap_or(text);
    text == "*" || (text.starts_with('/') && !text.contains("//") && !fixed.contains([' ', '*']))
});

const RBAC: &str = "rbac.authorization.k8s.io";

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "Role" => &[Forbidden("rules.*.nonResourceURLs")],
        "PolicyRule" => &[
            If(Set("nonResourceURLs"), &[Forbidden("apiGroups resources resourceNames")]),
            If(Unset("nonResourceURLs"), &[Required("apiGroups resources")]),
        ],
        "AggregationRule" => &[Required("clusterRoleSelectors")],
        "RoleBinding" => &[Among("roleRef.kind", "Role|ClusterRole")],
        "ClusterRoleBinding" => &[
            Among("roleRef.kind", "ClusterRole"),
            Inside("subjects.*", &[If(Equals("kind", "ServiceAccount"), &[Required("namespace")])]),
        ],
        "RoleRef" => &[Among("apiGroup", RBAC), Is("name", &SEGMENT)],
        "Subject" => &[
            Among("kind", "ServiceAccount|User|Group"),
            If(Equals("kind", "ServiceAccount"), &[Is("name", &SUBDOMAIN), Forbidden("apiGroup")]),
            If(Equals("kind", "User|Group"), &[Among("apiGroup", RBAC)]),
        ],
        _ => return None,
    })
}

pub(super) fn flow_rules(name: &str) -> Option<Rules> {
    Some(match name {
        "FlowSchema" => {
            &[Required("spec"), If(Differs("metadata.name", "exempt"), &[NotAmong("spec.matchingPrecedence", "1")])]
        }
        "PriorityLevelConfiguration" => &[Required("spec")],
        "FlowSchemaSpec" => {
            &[Between("matchingPrecedence", 0, 10000), Is("priorityLevelConfiguration.name", &SUBDOMAIN)]
        }
        "FlowDistinguisherMethod" => &[Among("type", "ByUser|ByNamespace")],
        "PolicyRulesWithSubjects" => &[AtLeastOne("resourceRules nonResourceRules")],
        "Subject" => &[
            Among("kind", "ServiceAccount|User|Group"),
            AtMostOne("serviceAccount user group"),
            If(Equals("kind", "ServiceAccount"), &[Required("serviceAccount")]),
            If(Equals("kind", "User"), &[Required("user")]),
            If(Equals("kind", "Group"), &[Required("group")]),
        ],
        "ServiceAccountSubject" => &[Is("namespace", &LABEL), If(Differs("name", "*"), &[Is("name", &SUBDOMAIN)])],
        "ResourcePolicyRule" | "NonResourcePolicyRule" => &[
            NotEmpty("verbs.* namespaces.* nonResourceURLs.*"),
            Inside("verbs apiGroups resources nonResourceURLs", &[Code(check_wildcard)]),
            Inside("verbs apiGroups resources namespaces nonResourceURLs", &[Unique("*")]),
            Is("namespaces.*", &NAMESPACE),
            Is("nonResourceURLs.*", &URL_PATH),
            Among("verbs.*", "*|get|list|create|update|delete|deletecollection|patch|watch|proxy"),
            If(Set("resources"), &[If(Differs("clusterScope", "true"), &[Required("namespaces")])]),
        ],
        "PriorityLevelConfigurationSpec" => &[
            Among("type", "Limited|Exempt"),
            If(Equals("type", "Limited"), &[Required("limited.limitResponse"), Forbidden("exempt")]),
            If(Equals("type", "Exempt"), &[Forbidden("limited")]),
        ],
        "LimitedPriorityLevelConfiguration" => {
            &[NotNegative("nominalConcurrencyShares borrowingLimitPercent"), Between("lendablePercent", 0, 100)]
        }
        "LimitResponse" => &[
            Among("type", "Queue|Reject"),
            If(Equals("type", "Queue"), &[Required("queuing")]),
            If(Equals("type", "Reject"), &[Forbidden("queuing")]),
        ],
        "QueuingConfiguration" => &[NotNegative("queues handSize queueLengthLimit"), Code(check_hand)],
        _ => return None,
    })
}

/// A hand is dealt from the queues by a hash of 60 bits.
fn check_hand(queuing: &Node, validator: &mut Validator<'_>) {
    let count =
        |key, default: f64| Some(rule::text(queuing, key)?.parse().ok().filter(|it| *it > 0.0).unwrap_or(default));
    let counts = count("queues", 64.0).zip(count("handSize", 8.0));
    if counts.is_some_and(|(queues, hand)| hand > queues || queues.log2() * hand > 60.0) {
        let hint = "lower it; it is 8 by default, and `queues` is 64";
        validator.fault(&queuing.span, "handSize", "is too large for `queues`", hint);
    }
}
