//! The rules of autoscalers and disruption budgets.

use super::resources::RESOURCE;
use crate::format::yaml::Node;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const WITH_GROUP: Form = form("names no API group", API_VERSION.hint, |text| text.contains('/'));

const ONE_VALUE: Rules = &[ExactlyOne("target.averageUtilization target.averageValue")];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "HorizontalPodAutoscaler" => &[Required("spec")],
        "HorizontalPodAutoscalerSpec" => &[
            Positive("maxReplicas targetCPUUtilizationPercentage"),
            NotNegative("minReplicas"),
            NotAbove("minReplicas", "maxReplicas"),
            Code(check_zero),
            Inside(
                "scaleTargetRef",
                &[Versions(
                    34,
                    u32::MAX,
                    &[
                        Is("apiVersion", &API_VERSION),
                        If(
                            Differs("kind", "ReplicationController"),
                            &[Required("apiVersion"), Is("apiVersion", &WITH_GROUP)],
                        ),
                    ],
                )],
            ),
        ],
        "CrossVersionObjectReference" => &[Is("kind name", &SEGMENT)],
        "MetricSpec" => &[
            Among("type", "Resource|ContainerResource|Pods|Object|External"),
            AtMostOne("resource containerResource pods object external"),
            If(Equals("type", "Resource"), &[Required("resource")]),
            If(Equals("type", "ContainerResource"), &[Required("containerResource")]),
            If(Equals("type", "Pods"), &[Required("pods")]),
            If(Equals("type", "Object"), &[Required("object")]),
            If(Equals("type", "External"), &[Required("external")]),
        ],
        "ResourceMetricSource" => ONE_VALUE,
        "ContainerResourceMetricSource" => &[Also(ONE_VALUE), Is("container", &LABEL), Is("name", &RESOURCE)],
        "PodsMetricSource" => &[Required("target.averageValue")],
        "ObjectMetricSource" => &[AtLeastOne("target.value target.averageValue")],
        "ExternalMetricSource" => &[ExactlyOne("target.value target.averageValue")],
        "MetricIdentifier" => &[Is("name", &SEGMENT)],
        "MetricTarget" => {
            &[Among("type", "Utilization|Value|AverageValue"), Positive("value averageValue averageUtilization")]
        }
        "HPAScalingRules" => &[
            Between("stabilizationWindowSeconds", 0, 3600),
            NotEmpty("selectPolicy policies"),
            Among("selectPolicy", "Max|Min|Disabled"),
        ],
        "HPAScalingPolicy" => &[Among("type", "Pods|Percent"), Positive("value"), Between("periodSeconds", 1, 1800)],
        "PodDisruptionBudgetSpec" => &[
            AtMostOne("minAvailable maxUnavailable"),
            NotEmpty("minAvailable maxUnavailable unhealthyPodEvictionPolicy"),
            NotNegative("minAvailable maxUnavailable"),
            Is("minAvailable maxUnavailable", &SHARE),
        ],
        _ => return None,
    })
}

/// Scaling to zero needs a metric that exists without pods, and a feature gate, which gen cannot see.
fn check_zero(spec: &Node, validator: &mut Validator<'_>) {
    let Some(zero) = rule::given(spec, "minReplicas").filter(|least| least.text() == "0") else { return };
    let is_of_pods =
        |metric: &Node| rule::text(metric, "type").is_some_and(|kind| !matches!(kind, "Object" | "External"));
    if rule::text(spec, "metrics").is_some() && spec.list_at(&["metrics"]).iter().all(is_of_pods) {
        validator.fault(&zero.span, "minReplicas", "must be above 0", "raise it, or remove it");
    }
}
