//! The fields that the API server keeps as they were when their object was made.

use serde_json::Value as Json;

use self::Fixed::*;
use super::{at, defaults};
use crate::format::sops::ciphertext;
use crate::format::yaml::Node;
use crate::k8s::redact::fingerprint;
use crate::review::diff::field_schema::amount;
use crate::review::diff::objects::{Delta, is_below};
use crate::review::diff::report::{Edit, Field};

/// Spaces separate paths.
enum Fixed {
    Always(&'static str),
    /// With the value that the server takes if there is none.
    Defaulted(&'static str, &'static str),
    /// It may be added, since the server or a controller may have filled in the same.
    OnceSet(&'static str),
    /// The server allocates a value, and keeps it if the field is removed.
    Allocated(&'static str),
    /// Everything below the first path, except the others.
    Except(&'static str, &'static str),
    /// It may only grow.
    Growing(&'static str),
    /// The fields are fixed if the old and the new object pass the test.
    If(fn(&Json, &Json) -> bool, &'static [Fixed]),
}

fn is_both(old: &Json, new: &Json, test: impl Fn(&Json) -> bool) -> bool {
    test(old) && test(new)
}

fn fixed(group: &str, kind: &str) -> &'static [Fixed] {
    match (group.trim_end_matches(".k8s.io"), kind) {
        ("apps", "Deployment" | "DaemonSet" | "ReplicaSet") => &[Always("spec.selector")],
        ("apps", "StatefulSet") => &[
            Always("spec.selector spec.serviceName spec.volumeClaimTemplates"),
            Defaulted("spec.podManagementPolicy", "OrderedReady"),
        ],
        ("batch", "Job") => &[
            Always("spec.selector spec.podFailurePolicy spec.successPolicy spec.backoffLimitPerIndex spec.managedBy"),
            Defaulted("spec.completionMode", "NonIndexed"),
            Defaulted("spec.manualSelector", "false"),
            If(|old, _| at(old, "spec.suspend") != true, &[Always("spec.template")]),
            // Before it starts, a Job may still be sent to other nodes.
            If(
                |old, _| at(old, "spec.suspend") == true,
                &[Except(
                    "spec.template",
                    "metadata.labels metadata.annotations spec.nodeSelector spec.tolerations spec.schedulingGates \
                 spec.affinity.nodeAffinity",
                )],
            ),
            If(changes_completions, &[Always("spec.completions")]),
        ],
        ("", "Pod") => &[
            Except("spec", "activeDeadlineSeconds tolerations schedulingGates"),
            If(loses_toleration, &[Always("spec.tolerations")]),
            If(|old, new| loses_item(new, old, "spec.schedulingGates", "name"), &[Always("spec.schedulingGates")]),
            If(extends_deadline, &[Always("spec.activeDeadlineSeconds")]),
        ],
        ("", "Service") => &[
            If(
                |old, new| is_both(old, new, |it| at(it, "spec.type") != "ExternalName"),
                &[
                    Allocated("spec.clusterIP"),
                    If(
                        |old, new| at(old, "spec.clusterIP").is_null() && at(new, "spec.clusterIP") == "None",
                        &[Always("spec.clusterIP")],
                    ),
                    If(changes_family, &[Always("spec.ipFamilies")]),
                ],
            ),
            If(
                |old, new| is_both(old, new, |it| at(it, "spec.type") == "LoadBalancer"),
                &[Always("spec.loadBalancerClass"), Allocated("spec.healthCheckNodePort")],
            ),
        ],
        ("", "ConfigMap") => &[If(|old, _| old["immutable"] == true, &[Always("data binaryData immutable")])],
        ("", "Secret") => &[
            Defaulted("type", "Opaque"),
            If(|old, _| old["immutable"] == true, &[Always("data stringData immutable")]),
        ],
        ("", "PersistentVolumeClaim") => &[
            Always("spec.accessModes spec.selector"),
            If(
                |old, new| has_data_source(old) || has_data_source(new),
                &[Always("spec.dataSource spec.dataSourceRef")],
            ),
            Except("spec.resources", "requests.storage"),
            Growing("spec.resources.requests.storage"),
            OnceSet("spec.storageClassName spec.volumeName"),
            Defaulted("spec.volumeMode", "Filesystem"),
        ],
        ("", "PersistentVolume") => &[
            Except(
                "spec",
                "accessModes capacity claimRef mountOptions nodeAffinity persistentVolumeReclaimPolicy storageClassName \
                 volumeAttributesClassName volumeMode csi.controllerExpandSecretRef",
            ),
            OnceSet("spec.nodeAffinity spec.csi.controllerExpandSecretRef"),
            Defaulted("spec.volumeMode", "Filesystem"),
            If(
                |_, new| at(new, "spec.volumeAttributesClassName").is_null(),
                &[OnceSet("spec.volumeAttributesClassName")],
            ),
        ],
        // The stored `podCIDR` silently overrides a change to `podCIDRs`.
        ("", "Node") => &[Allocated("spec.podCIDR"), OnceSet("spec.providerID"), Always("spec.externalID")],
        ("", "ResourceQuota") => &[If(
            |old, new| loses_item(old, new, "spec.scopes", "") || loses_item(new, old, "spec.scopes", ""),
            &[Always("spec.scopes")],
        )],
        ("rbac.authorization", "RoleBinding" | "ClusterRoleBinding") => &[Always("roleRef.kind roleRef.name")],
        ("storage", "StorageClass") => &[
            Always("provisioner parameters"),
            Defaulted("reclaimPolicy", "Delete"),
            Defaulted("volumeBindingMode", "Immediate"),
        ],
        ("storage", "CSIDriver") => {
            &[Defaulted("spec.attachRequired", "true"), Defaulted("spec.volumeLifecycleModes", r#"["Persistent"]"#)]
        }
        ("storage", "VolumeAttributesClass") => &[Always("driverName parameters")],
        ("storage", "CSIStorageCapacity") => &[Always("nodeTopology storageClassName")],
        ("scheduling", "PriorityClass") => {
            &[Defaulted("value", "0"), Defaulted("preemptionPolicy", "PreemptLowerPriority")]
        }
        ("networking", "IngressClass") => &[Always("spec.controller")],
        ("networking", "IPAddress") | ("resource", "ResourceClaim" | "ResourceClaimTemplate") => &[Always("spec")],
        ("networking", "ServiceCIDR") => {
            &[If(|old, new| loses_item(old, new, "spec.cidrs", ""), &[Always("spec.cidrs")])]
        }
        ("node", "RuntimeClass") => &[Always("handler")],
        ("discovery", "EndpointSlice") => &[Always("addressType")],
        ("apiextensions", "CustomResourceDefinition") => &[Always("spec.scope spec.names.kind")],
        _ => &[],
    }
}

/// The paths of the fixed fields that change.
pub(super) fn changed(delta: &Delta<'_>, kubernetes: Option<u32>) -> Vec<String> {
    let is_real = |field: &&Field| field.edit != Edit::Unverified && !defaults::is_same(field, delta, kubernetes);
    let edited: Vec<&str> = delta.fields.iter().filter(is_real).map(|field| field.path.as_str()).collect();
    let mut paths = Vec::new();
    collect(fixed(&delta.pair.name.group, &delta.pair.name.kind), delta, &edited, &mut paths);
    paths.retain(|path| edited.iter().any(|edited| is_below(edited, path) || is_below(path, edited)));
    let of_crd = delta.fields.iter().filter(|field| field.is_fixed).map(|field| field.path.as_str());
    paths.into_iter().chain(of_crd).map(str::to_owned).collect()
}

/// `edited` holds the paths of the edits that change what the server stores.
fn collect<'a>(rules: &[Fixed], delta: &Delta<'_>, edited: &[&'a str], found: &mut Vec<&'a str>) {
    let (old, new) = (&delta.old, &delta.new);
    for rule in rules {
        match *rule {
            // A mapping above a field may come or go without it.
            Always(paths) => {
                found.extend(paths.split(' ').filter(|path| !is_both(old, new, |it| at(it, path).is_null())))
            }
            Defaulted(path, default) => {
                let text = |object| match at(object, path) {
                    Json::Null => default.to_owned(),
                    Json::String(text) if text.is_empty() => default.to_owned(),
                    Json::String(text) => text.clone(),
                    other => other.to_string(),
                };
                let (old, new) = (text(old), text(new));
                // A hidden value may be the same as one that is shown.
                let is_comparable = fingerprint::is_plain(&old) == fingerprint::is_plain(&new);
                let differs = if is_comparable { old != new } else { differs_in_clear(delta, path, default) };
                found.extend(differs.then_some(path));
            }
            OnceSet(paths) => found.extend(paths.split(' ').filter(|path| !at(old, path).is_null())),
            Allocated(path) => {
                let is_chosen =
                    |object: &Json| !at(object, path).is_null() && at(object, path) != "" && at(object, path) != 0;
                found.extend(is_both(old, new, is_chosen).then_some(path));
            }
            Except(root, free) => {
                let is_free = |path: &str| {
                    let is_image = delta.pair.name.is("", "Pod") && path.ends_with("].image");
                    is_image || free.split(' ').any(|free| is_below(path, &format!("{root}.{free}")))
                };
                found.extend(edited.iter().filter(|path| is_below(path, root) && !is_free(path)));
            }
            Growing(path) => {
                let amounts = amount(at(old, path)).zip(amount(at(new, path)));
                found.extend(amounts.is_some_and(|(old, new)| new < old).then_some(path));
            }
            If(test, rules) if test(old, new) => collect(rules, delta, edited, found),
            If(..) => {}
        }
    }
}

/// Compares the objects themselves, where neither value is unknown or encrypted.
fn differs_in_clear(delta: &Delta<'_>, path: &str, default: &str) -> bool {
    let keys: Vec<&str> = path.split('.').collect();
    let clear = |object: &Node| match object.dig(&keys) {
        Some(value) if value.has_unknown() || ciphertext::is_value(value.text()) => None,
        _ => Some(object.given(&keys).unwrap_or(default).to_owned()),
    };
    delta.pair.both().and_then(|(old, new)| clear(old.object).zip(clear(new.object))).is_some_and(|(a, b)| a != b)
}

/// Whether an item of the first list is not in the second. Items are known by `key`, or else by their value.
fn loses_item(first: &Json, second: &Json, path: &str, key: &str) -> bool {
    let [first, second] =
        [first, second].map(|object| at(object, path).as_array().map(Vec::as_slice).unwrap_or_default());
    first
        .iter()
        .any(|item| !second.iter().any(|other| if key.is_empty() { item == other } else { item[key] == other[key] }))
}

/// Only the seconds of a toleration may change.
fn loses_toleration(old: &Json, new: &Json) -> bool {
    let [old, new] = [old, new].map(|pod| {
        let all = at(pod, "spec.tolerations").as_array().into_iter().flatten();
        Vec::from_iter(all.map(|one| ["key", "operator", "value", "effect"].map(|key| one[key].as_str().unwrap_or(""))))
    });
    old.iter().any(|one| !new.contains(one))
}

/// An indexed Job may change them together with its parallelism. A Job with neither has one completion.
fn changes_completions(old: &Json, new: &Json) -> bool {
    let is_elastic =
        at(new, "spec.completionMode") == "Indexed" && at(new, "spec.completions") == at(new, "spec.parallelism");
    let count = |job| at(job, "spec.completions").as_i64().or(at(job, "spec.parallelism").is_null().then_some(1));
    !is_elastic && count(old) != count(new)
}

fn extends_deadline(old: &Json, new: &Json) -> bool {
    let [old, new] = [old, new].map(|pod| at(pod, "spec.activeDeadlineSeconds").as_i64());
    old.is_some_and(|old| new.is_none_or(|new| new > old))
}

fn changes_family(old: &Json, new: &Json) -> bool {
    let [before, after] = [old, new].map(|service| at(service, "spec.ipFamilies")[0].as_str());
    before.zip(after).is_some_and(|(before, after)| before != after) && at(new, "spec.clusterIP") != "None"
}

/// The server drops a `dataSource` of another kind, and by default a reference to another namespace.
fn has_data_source(claim: &Json) -> bool {
    let reference = at(claim, "spec.dataSourceRef");
    let source = ["apiGroup", "kind"].map(|key| at(claim, "spec.dataSource")[key].as_str().unwrap_or(""));
    matches!(source, ["", "PersistentVolumeClaim"] | ["snapshot.storage.k8s.io", "VolumeSnapshot"])
        || (reference.is_object() && reference["namespace"].as_str().is_none_or(str::is_empty))
}
