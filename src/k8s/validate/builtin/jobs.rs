//! The rules of Jobs and CronJobs.

use super::pods;
use super::schedule::{SCHEDULE, TIME_ZONE};
use super::workloads::check_selector;
use crate::format::yaml::Node;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const INDEXES: Form =
    form("is not a list of rising indexes", "write it like `1,3-5`", |text| index_ranges(text).is_some());
const MANAGER: Form = form(DOMAIN_AND_PATH.problem, "write a domain and a path, in up to 63 characters", |text| {
    text.len() <= 63 && (DOMAIN_AND_PATH.test)(text)
});
const NAME_LABELS: [&str; 2] = ["job-name", "batch.kubernetes.io/job-name"];
const OWN_LABEL: Form =
    form("the server does not select by", "remove `selector`, or set `manualSelector: true`", |key| {
        NAME_LABELS.contains(&key)
    });
const COPIED: Rules = &[Unwanted("", "belongs to the server", "remove it")];

/// For a Job whose selector the server makes.
const AUTOMATIC: Rules = &[
    Keys("spec.selector.matchLabels", &OWN_LABEL),
    Inside(
        "spec.selector.matchExpressions.*",
        &[If(Equals("operator", "In|Exists"), &[Among("key", "job-name|batch.kubernetes.io/job-name")])],
    ),
    Inside(
        "spec.template.metadata.labels",
        &[Key("controller-uid", COPIED), Key("batch.kubernetes.io/controller-uid", COPIED)],
    ),
    Code(check_name_labels),
];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "Job" => &[
            Required("spec"),
            If(Differs("spec.manualSelector", "true"), AUTOMATIC),
            If(Equals("spec.completionMode", "Indexed"), &[Is("metadata.name", &LABEL)]),
        ],
        "CronJob" => &[Required("spec")],
        // Only a Job itself gets a default for `completions`.
        "JobTemplateSpec" => {
            &[Required("spec"), If(Equals("spec.completionMode", "Indexed"), &[Required("spec.completions")])]
        }
        "JobSpec" => &[
            NotNegative("parallelism completions activeDeadlineSeconds backoffLimit ttlSecondsAfterFinished"),
            NotNegative("backoffLimitPerIndex maxFailedIndexes"),
            Inside("template.spec", &[Required("restartPolicy"), Among("restartPolicy", "Never|OnFailure")]),
            NotEmpty("completionMode podReplacementPolicy managedBy"),
            Is("managedBy", &MANAGER),
            Code(check_success),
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
            If(
                Equals("manualSelector", "true"),
                &[
                    Required("selector"),
                    Code(|spec, validator| check_selector(spec, spec.dig(&["selector", "matchLabels"]), validator)),
                ],
            ),
        ],
        "PodFailurePolicy" => &[MaxItems("rules", 20)],
        "PodFailurePolicyRule" => &[ExactlyOne("onExitCodes onPodConditions")],
        "PodFailurePolicyOnExitCodesRequirement" => {
            &[Distinct("values.*"), If(Equals("operator", "In"), &[NotAmong("values.*", "0")]), Code(check_rising)]
        }
        "PodFailurePolicyOnPodConditionsPattern" => &[Is("type", &QUALIFIED), Among("status", "True|False|Unknown")],
        "SuccessPolicyRule" => &[
            If(Unset("succeededCount"), &[Present("succeededIndexes")]),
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

fn check_name_labels(job: &Node, validator: &mut Validator<'_>) {
    let Some(name) = rule::given(job, "metadata.name") else { return };
    for key in NAME_LABELS {
        let label = job.dig(&["spec", "template", "metadata", "labels", key]).filter(|it| !rule::is_unknown(it));
        if let Some(label) = label.filter(|label| label.text() != name.text()) {
            let below = format!("spec.template.metadata.labels.{key}");
            validator.fault(&label.span, &below, "differs from the Job's name", "remove it; the server sets it");
        }
    }
}

/// The first and the last index of each part of a list such as `1,3-5`.
fn index_ranges(text: &str) -> Option<Vec<(u32, u32)>> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some((first.parse().ok()?, last.parse().ok()?))
    };
    let ranges = text.split(',').map(range).collect::<Option<_>>()?;
    let indexes = text.split([',', '-']).filter_map(|index| index.parse::<u32>().ok());
    indexes.is_sorted_by(|earlier, later| earlier < later).then_some(ranges)
}

fn check_success(spec: &Node, validator: &mut Validator<'_>) {
    let Some(completions) = rule::amount(spec, "completions") else { return };
    rule::each(spec, "successPolicy.rules.*", validator, &mut |one, validator| {
        let mut most = completions;
        rule::each(one, "succeededIndexes", validator, &mut |indexes, validator| {
            let ranges = index_ranges(indexes.text()).unwrap_or_default();
            most = most.min(ranges.iter().map(|(first, last)| f64::from(last - first) + 1.0).sum());
            if ranges.last().is_some_and(|(_, last)| f64::from(*last) >= completions) {
                validator.fault(&indexes.span, "", "has an index that no pod gets", "stay below `completions`");
            }
        });
        if rule::amount(one, "succeededCount").is_some_and(|count| count > most) {
            let hint = "lower it to `completions`, and to the number of `succeededIndexes`";
            validator.fault(&one.span, "succeededCount", "can never be reached", hint);
        }
    });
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
