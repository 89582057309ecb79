//! The parts of an object that the server takes without applying its rules. A fault there is only a warning.

use super::structure::Validator;
use crate::format::yaml::Node;

/// The first minor version of Kubernetes whose image volumes need no feature gate.
pub(crate) const IMAGE_VOLUMES: u32 = 35;

const MADE_FROM_IT: &str = "the server takes this template, but refuses what is made from it";
const NO_METRIC: &str = "the server takes this, but the autoscaler cannot read its metric";
const GATED: &str =
    "up to Kubernetes 1.34, the server drops an image volume and its mounts, unless their feature is on";

pub(super) struct Unread {
    path: String,
    note: &'static str,
}

/// The unread parts of a node whose type is `definition`, and to which the validator's path leads.
pub(super) fn parts(definition: &str, node: &Node, validator: &Validator<'_>) -> Vec<Unread> {
    let part = |below: &str, note| Unread { path: format!("{}{below}", validator.path), note };
    let made_from_it = || vec![part(".metadata.labels", MADE_FROM_IT), part(".metadata.annotations", MADE_FROM_IT)];
    match definition {
        "core.v1.PersistentVolumeClaim" if validator.kind == "StatefulSet" => made_from_it(),
        "batch.v1.JobTemplateSpec" => made_from_it(),
        "autoscaling.v2.MetricIdentifier" => vec![part(".selector", NO_METRIC)],
        "core.v1.PodSpec" if validator.kubernetes.is_none_or(|minor| minor < IMAGE_VOLUMES) => {
            image_volumes(node).iter().map(|below| part(below, GATED)).collect()
        }
        _ => Vec::new(),
    }
}

/// The paths of a pod's image volumes and of their mounts.
fn image_volumes(pod: &Node) -> Vec<String> {
    let mut paths = Vec::new();
    for (index, volume) in pod.list_at(&["volumes"]).iter().enumerate() {
        if volume.get("image").is_none_or(Node::is_null) {
            continue;
        }
        paths.push(format!(".volumes[{index}]"));
        for list in ["containers", "initContainers"] {
            for (index, container) in pod.list_at(&[list]).iter().enumerate() {
                let mounts = container.list_at(&["volumeMounts"]).iter().enumerate();
                let own = mounts.filter(|(_, mount)| mount.text_at(&["name"]) == volume.text_at(&["name"]));
                paths.extend(own.map(|(position, _)| format!(".{list}[{index}].volumeMounts[{position}]")));
            }
        }
    }
    paths
}

/// Why the server takes the field `below` the one being checked, if that is unread.
pub(super) fn note(below: &str, validator: &Validator<'_>) -> Option<&'static str> {
    let path = format!("{}.{below}.", validator.path);
    let holds_it = |part: &&Unread| path.strip_prefix(&part.path).is_some_and(|rest| rest.starts_with(['.', '[']));
    validator.unread.iter().find(holds_it).map(|part| part.note)
}
