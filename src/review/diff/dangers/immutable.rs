//! Changes that the API server refuses to make in place.

use serde_json::Value as Json;

use super::{ClusterDiff, deletions};
use crate::engine::{flux, helm};
use crate::review::diff::field_schema::amount;
use crate::review::diff::objects::{Delta, is_below};
use crate::review::diff::report::{Danger, DangerKind, Edit};

const RBAC: &str = "rbac.authorization.k8s.io";

/// The fixed fields of built-in kinds, by group and kind.
const FIXED: [(&str, &str, &[&str]); 17] = [
    ("apps", "Deployment", &["spec.selector"]),
    ("apps", "DaemonSet", &["spec.selector"]),
    ("apps", "ReplicaSet", &["spec.selector"]),
    ("apps", "StatefulSet", &["spec.selector", "spec.serviceName", "spec.volumeClaimTemplates"]),
    (
        "batch",
        "Job",
        &[
            "spec.selector",
            "spec.template",
            "spec.podFailurePolicy",
            "spec.successPolicy",
            "spec.backoffLimitPerIndex",
            "spec.managedBy",
        ],
    ),
    ("", "Secret", &["type"]),
    ("", "PersistentVolumeClaim", &["spec.accessModes", "spec.selector", "spec.dataSource", "spec.dataSourceRef"]),
    ("", "PersistentVolume", &["spec.csi", "spec.nfs", "spec.local", "spec.hostPath", "spec.iscsi", "spec.fc"]),
    (RBAC, "RoleBinding", &["roleRef.kind", "roleRef.name"]),
    (RBAC, "ClusterRoleBinding", &["roleRef.kind", "roleRef.name"]),
    ("storage.k8s.io", "StorageClass", &["provisioner", "parameters"]),
    ("storage.k8s.io", "CSIDriver", &["spec.volumeLifecycleModes"]),
    ("scheduling.k8s.io", "PriorityClass", &["value"]),
    ("networking.k8s.io", "IngressClass", &["spec.controller"]),
    ("node.k8s.io", "RuntimeClass", &["handler"]),
    ("discovery.k8s.io", "EndpointSlice", &["addressType"]),
    ("apiextensions.k8s.io", "CustomResourceDefinition", &["spec.scope", "spec.names.kind"]),
];

/// Fixed fields that have a default, by kind. With `None` the server or a controller fills in a value of its choice.
const FIXED_VALUES: [(&str, &str, Option<&str>); 14] = [
    ("StatefulSet", "spec.podManagementPolicy", Some("OrderedReady")),
    ("Job", "spec.completionMode", Some("NonIndexed")),
    ("Service", "spec.clusterIP", None),
    ("Service", "spec.loadBalancerClass", None),
    ("Service", "spec.healthCheckNodePort", None),
    ("PersistentVolumeClaim", "spec.storageClassName", None),
    ("PersistentVolumeClaim", "spec.volumeName", None),
    ("PersistentVolumeClaim", "spec.volumeMode", Some("Filesystem")),
    ("PersistentVolume", "spec.volumeMode", Some("Filesystem")),
    ("PersistentVolume", "spec.nodeAffinity", None),
    ("StorageClass", "reclaimPolicy", Some("Delete")),
    ("StorageClass", "volumeBindingMode", Some("Immediate")),
    ("PriorityClass", "preemptionPolicy", Some("PreemptLowerPriority")),
    ("CSIDriver", "spec.attachRequired", Some("true")),
];

/// What may change in the spec of a running Pod, besides its images.
const POD_FIELDS: [&str; 3] = ["spec.activeDeadlineSeconds", "spec.tolerations", "spec.terminationGracePeriodSeconds"];

pub(super) fn find(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    diff.deltas.iter().filter_map(refused).collect()
}

fn refused(delta: &Delta<'_>) -> Option<Danger> {
    let (old, new) = delta.pair.both().filter(|_| delta.pair.renamed().is_none())?;
    let paths = fixed_paths(delta);
    if paths.is_empty()
        || (new.unit.release().is_some() && helm::is_hook(new.object))
        || flux::is_ignored(new.object)
        || flux::has_switch(new.object, "ssa", "IfNotPresent")
    {
        return None;
    }
    let name = &delta.pair.name;
    // Flux reads the mark from the live object too. Helm knows neither.
    let is_marked = [old, new].iter().any(|applied| flux::has_switch(applied.object, "force", "enabled"));
    let is_forced = new.unit.is_kustomization() && (is_marked || new.unit.definition.is_true(&["spec", "force"]));
    let message = match is_forced {
        true => format!(
            "changes an immutable field, so Flux deletes it{} and makes it anew",
            deletions::loss(name, new.object)
        ),
        false => format!("changes an immutable field: the server refuses that, and its {} stops", new.unit.key.kind),
    };
    Some(Danger::new(DangerKind::Immutable, name, message).with(paths))
}

fn at<'a>(object: &'a Json, path: &str) -> &'a Json {
    path.split('.').fold(object, |value, key| &value[key])
}

fn fixed_paths(delta: &Delta<'_>) -> Vec<String> {
    let (name, old, new) = (&delta.pair.name, &delta.old, &delta.new);
    let listed = FIXED.iter().find(|(group, kind, _)| name.is(group, kind));
    let mut paths: Vec<&str> = listed.iter().flat_map(|row| row.2).copied().collect();
    if listed.is_some() || name.group.is_empty() {
        let rows = FIXED_VALUES.iter().filter(|(kind, ..)| *kind == name.kind);
        paths
            .extend(rows.filter(|(_, path, default)| differs(at(old, path), at(new, path), *default)).map(|row| row.1));
    }
    let storage = "spec.resources.requests.storage";
    match (name.group.as_str(), name.kind.as_str()) {
        ("", "ConfigMap" | "Secret") if old["immutable"] == true => paths.extend(["data", "binaryData", "immutable"]),
        ("", "PersistentVolumeClaim") if amount(at(new, storage)) < amount(at(old, storage)) => paths.push(storage),
        ("batch", "Job") if at(new, "spec.completionMode") != "Indexed" => paths.push("spec.completions"),
        _ => {}
    }
    paths.retain(|path| delta.touches(path));
    let is_fixed_in_pod = |path: &str| {
        name.is("", "Pod")
            && is_below(path, "spec")
            && !path.ends_with("].image")
            && !POD_FIELDS.iter().any(|free| is_below(path, free))
    };
    let fields = delta
        .fields
        .iter()
        .filter(|field| field.is_fixed || (field.edit != Edit::Unverified && is_fixed_in_pod(&field.path)));
    paths.into_iter().chain(fields.map(|field| field.path.as_str())).map(str::to_owned).collect()
}

fn differs(old: &Json, new: &Json, default: Option<&str>) -> bool {
    let text = |value: &Json| match value {
        Json::Null => default.map(str::to_owned),
        Json::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    match (text(old), text(new)) {
        (Some(old), Some(new)) => old != new,
        // A Service that got an address cannot become headless.
        (old, new) => old.is_none() && new.as_deref() == Some("None"),
    }
}
