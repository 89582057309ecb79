//! The rules of roles and their bindings, and of the flow control of requests.

use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::Rules;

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
        "FlowSchema" | "PriorityLevelConfiguration" => &[Required("spec")],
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
        "ServiceAccountSubject" => &[Is("namespace", &LABEL)],
        "ResourcePolicyRule" | "NonResourcePolicyRule" => &[
            NotEmpty("verbs.*"),
            Among("verbs.*", "*|get|list|create|update|delete|deletecollection|patch|watch|proxy"),
            Distinct("verbs.*"),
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
        "QueuingConfiguration" => &[
            NotNegative("queues handSize queueLengthLimit"),
            If(Differs("queues", "0"), &[NotAbove("handSize", "queues")]),
        ],
        _ => return None,
    })
}
