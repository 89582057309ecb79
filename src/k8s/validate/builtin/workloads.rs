//! The rules of the controllers of pods: Deployments, StatefulSets, DaemonSets and their like.

use super::{LABELS, pods};
use crate::format::yaml::Node;
use crate::format::yaml::Tag;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const RUNS_FOREVER: Rules = &[
    NotNegative("replicas minReadySeconds"),
    Required("template"),
    Among("template.spec.restartPolicy", "Always"),
    Forbidden("template.spec.activeDeadlineSeconds"),
];
const SELECTS: Rules = &[
    Also(RUNS_FOREVER),
    Inside("selector", &[Code(check_selects_something)]),
    Code(|spec, validator| check_selector(spec, spec.dig(&["selector", "matchLabels"]), validator)),
];
const ROLLS: Rules =
    &[NotEmpty("maxSurge maxUnavailable"), NotNegative("maxSurge maxUnavailable"), Is("maxUnavailable", &SHARE)];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "ReplicationController" => &[Required("spec")],
        "ReplicaSetSpec" => SELECTS,
        "ReplicationControllerSpec" => &[
            Also(RUNS_FOREVER),
            Inside("selector", LABELS),
            AtLeastOne("selector template.metadata.labels"),
            Code(|spec, validator| check_selector(spec, spec.get("selector"), validator)),
        ],
        "DeploymentSpec" => {
            &[Also(SELECTS), NotNegative("revisionHistoryLimit progressDeadlineSeconds"), Code(check_deadline)]
        }
        "DeploymentStrategy" => &[If(Equals("type", "Recreate"), &[Forbidden("rollingUpdate")])],
        "RollingUpdateDeployment" => &[
            Also(ROLLS),
            Is("maxSurge", &PERCENT),
            If(Equals("maxSurge", "0|0%"), &[NotAmong("maxUnavailable", "0|0%")]),
        ],
        "DaemonSetSpec" => &[Also(SELECTS), NotNegative("revisionHistoryLimit")],
        "DaemonSetUpdateStrategy" => &[If(
            Equals("type", "|RollingUpdate"),
            &[Inside(
                "rollingUpdate",
                &[
                    Also(ROLLS),
                    Is("maxSurge", &SHARE),
                    If(Equals("maxSurge", "|0|0%"), &[NotAmong("maxUnavailable", "0|0%")]),
                    If(Differs("maxSurge", "|0|0%"), &[Required("maxUnavailable"), Among("maxUnavailable", "0|0%")]),
                ],
            )],
        )],
        "StatefulSetSpec" => &[
            Also(SELECTS),
            Is("serviceName", &LABEL),
            NotNegative("ordinals.start"),
            Inside("volumeClaimTemplates.*", &[Required("metadata.name"), Is("metadata.name", &LABEL)]),
            Among("persistentVolumeClaimRetentionPolicy.*", "Retain|Delete"),
            Code(check_mounts),
        ],
        "StatefulSetUpdateStrategy" => {
            &[If(Equals("type", "OnDelete"), &[Forbidden("rollingUpdate")]), NotNegative("rollingUpdate.partition")]
        }
        _ => return None,
    })
}

fn check_selects_something(selector: &Node, validator: &mut Validator<'_>) {
    if selector.is_map() && selector.children().all(Node::is_empty) {
        validator.fault(&selector.span, "", "selects every pod", "add `matchLabels` with labels of the template");
    }
}

/// `wanted` holds the labels that the template must have.
pub(super) fn check_selector(spec: &Node, wanted: Option<&Node>, validator: &mut Validator<'_>) {
    let labels = spec.dig(&["template", "metadata", "labels"]);
    let has_unknown_keys = |map: &Node| map.entries().iter().any(|entry| entry.key.tag == Tag::Unknown);
    let is_unknown = rule::text(spec, "template.metadata.labels").is_none() || labels.is_some_and(has_unknown_keys);
    if is_unknown || rule::given(spec, "template").is_none() {
        return;
    }
    let label = |key: &str| labels.and_then(|labels| labels.get(key));
    for entry in wanted.map(Node::entries).unwrap_or_default().iter().filter(|entry| entry.key.tag != Tag::Unknown) {
        let differs =
            |own: &Node| own.text() != entry.value.text() && ![own, &entry.value].into_iter().any(rule::is_unknown);
        if label(&entry.key.text).is_none_or(differs) {
            let problem = format!("does not match the template's label `{}`", entry.key.text);
            return validator.fault(&entry.value.span, "selector", &problem, "make the two equal");
        }
    }
    for term in spec.list_at(&["selector", "matchExpressions"]).iter().filter(|term| !term.has_unknown()) {
        let own = label(term.text_at(&["key"]));
        let is_listed = own.is_some_and(|own| term.list_at(&["values"]).iter().any(|value| value.text() == own.text()));
        let holds = match term.text_at(&["operator"]) {
            _ if own.is_some_and(rule::is_unknown) => true,
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => own.is_some(),
            "DoesNotExist" => own.is_none(),
            _ => true,
        };
        if !holds {
            validator.fault(&term.span, "selector", "does not match the template's labels", "change one of the two");
        }
    }
}

fn check_deadline(spec: &Node, validator: &mut Validator<'_>) {
    let seconds = |key, default: i64| rule::text(spec, key).map(|text| text.parse().unwrap_or(default));
    if seconds("progressDeadlineSeconds", 600)
        .zip(seconds("minReadySeconds", 0))
        .is_some_and(|(a, b)| (0..=b).contains(&a))
    {
        let at = spec.get("progressDeadlineSeconds").or(spec.get("minReadySeconds")).unwrap_or(spec);
        let hint = "raise it; it is 600 by default";
        validator.fault(&at.span, "progressDeadlineSeconds", "must be above `minReadySeconds`", hint);
    }
}

fn check_mounts(spec: &Node, validator: &mut Validator<'_>) {
    if let Some(claims) = pods::names(spec, "volumeClaimTemplates", "metadata.name") {
        rule::each(spec, "template.spec", validator, &mut |pod, validator| pods::check_mounts(pod, &claims, validator));
    }
}
