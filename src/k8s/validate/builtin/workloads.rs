//! The rules of the controllers of pods: Deployments, StatefulSets, DaemonSets, Jobs and their like.

use super::schedule::{SCHEDULE, TIME_ZONE};
use super::{LABELS, pods};
use crate::format::yaml::Node;
use crate::format::yaml::Tag;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const INDEXES: Form = form("is not a list of indexes", "write it like `1,3-5`", |text| {
    text.split([',', '-']).all(|index| index.parse::<u32>().is_ok())
});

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
        "Deployment"
        | "StatefulSet"
        | "DaemonSet"
        | "ReplicaSet"
        | "ReplicationController"
        | "Job"
        | "CronJob"
        | "JobTemplateSpec" => &[Required("spec")],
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
        "JobSpec" => &[
            NotNegative("parallelism completions activeDeadlineSeconds backoffLimit ttlSecondsAfterFinished"),
            NotNegative("backoffLimitPerIndex maxFailedIndexes"),
            Inside("template.spec", &[Required("restartPolicy"), Among("restartPolicy", "Never|OnFailure")]),
            NotEmpty("completionMode podReplacementPolicy managedBy"),
            Is("managedBy", &DOMAIN_AND_PATH),
            If(
                Equals("completionMode", "Indexed"),
                &[
                    If(Set("parallelism"), &[Required("completions")]),
                    Between("parallelism", 0, 100_000),
                    NotAbove("maxFailedIndexes", "completions"),
                ],
            ),
            If(
                Equals("completionMode", "|NonIndexed"),
                &[Forbidden("backoffLimitPerIndex maxFailedIndexes successPolicy")],
            ),
            If(
                Unset("backoffLimitPerIndex"),
                &[Forbidden("maxFailedIndexes"), NotAmong("podFailurePolicy.rules.*.action", "FailIndex")],
            ),
            If(
                Set("podFailurePolicy"),
                &[
                    Among("template.spec.restartPolicy", "Never"),
                    Among("podReplacementPolicy", "Failed"),
                    Code(check_failing_containers),
                ],
            ),
            If(Equals("manualSelector", "true"), &[Required("selector")]),
            Code(|spec, validator| check_selector(spec, spec.dig(&["selector", "matchLabels"]), validator)),
        ],
        "PodFailurePolicy" => &[MaxItems("rules", 20)],
        "PodFailurePolicyRule" => &[ExactlyOne("onExitCodes onPodConditions")],
        "PodFailurePolicyOnExitCodesRequirement" => {
            &[Distinct("values.*"), If(Equals("operator", "In"), &[NotAmong("values.*", "0")]), Code(check_rising)]
        }
        "PodFailurePolicyOnPodConditionsPattern" => &[Is("type", &QUALIFIED), Among("status", "True|False|Unknown")],
        "SuccessPolicyRule" => &[
            AtLeastOne("succeededIndexes succeededCount"),
            NotNegative("succeededCount"),
            Is("succeededIndexes", &INDEXES),
        ],
        "CronJobSpec" => &[
            Is("schedule", &SCHEDULE),
            NotEmpty("timeZone"),
            Is("timeZone", &TIME_ZONE),
            NotNegative("startingDeadlineSeconds successfulJobsHistoryLimit failedJobsHistoryLimit"),
            Forbidden("jobTemplate.spec.selector"),
            NotAmong("jobTemplate.spec.manualSelector", "true"),
        ],
        _ => return None,
    })
}

fn check_selects_something(selector: &Node, validator: &mut Validator<'_>) {
    if selector.is_map() && selector.children().all(Node::is_empty) {
        validator.fault(&selector.span, "", "selects every pod", "add `matchLabels` with labels of the template");
    }
}

/// `wanted` holds the labels that the template must have.
fn check_selector(spec: &Node, wanted: Option<&Node>, validator: &mut Validator<'_>) {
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

fn check_failing_containers(spec: &Node, validator: &mut Validator<'_>) {
    let names = |list| pods::names(rule::given(spec, "template.spec")?, list, "name");
    let Some((main, initial)) = names("containers").zip(names("initContainers")) else { return };
    rule::each(spec, "podFailurePolicy.rules.*.onExitCodes.containerName", validator, &mut |name, validator| {
        if !main.contains(&name.text()) && !initial.contains(&name.text()) {
            validator.fault(&name.span, "", "is not the name of any container of the pod", "correct it, or remove it");
        }
    });
}

fn check_rising(requirement: &Node, validator: &mut Validator<'_>) {
    let codes = requirement.list_at(&["values"]).iter().filter_map(|code| code.text().parse::<i64>().ok());
    if !codes.is_sorted() {
        validator.fault(&requirement.span, "values", "is not in order", "sort it, from the lowest");
    }
}
