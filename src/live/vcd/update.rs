//! Brings the record of a cluster in line with gen.yaml. Only the fields that CSE can act on are touched.

use serde_json::Value as Json;

use super::entity::{self, Entity};
use crate::analysis::workload::{self, AUTO_REPAIR, Declared, MAX_SIZE, MIN_SIZE, Release};
use crate::base::diag::{Error, Result};
use crate::change::plan::workloads;
use crate::engine::kustomize;
use crate::format::yaml::{self, Node};

/// The fields that follow gen.yaml, by kind.
const FOLLOWED: [(&str, &[&str]); 15] = [
    ("Cluster", &["metadata", "labels", "tanzuKubernetesRelease"]),
    ("Cluster", &["metadata", "annotations", "TKGVERSION"]),
    ("VCDMachineTemplate", &["spec", "template", "spec", "catalog"]),
    ("VCDMachineTemplate", &["spec", "template", "spec", "template"]),
    ("KubeadmControlPlane", &["spec", "replicas"]),
    ("KubeadmControlPlane", &["spec", "version"]),
    ("KubeadmControlPlane", &["spec", "kubeadmConfigSpec", "clusterConfiguration", "dns", "imageTag"]),
    ("KubeadmControlPlane", &["spec", "kubeadmConfigSpec", "clusterConfiguration", "etcd", "local", "imageTag"]),
    ("MachineDeployment", &["metadata", "annotations", MIN_SIZE]),
    ("MachineDeployment", &["metadata", "annotations", MAX_SIZE]),
    ("MachineDeployment", &["spec", "replicas"]),
    ("MachineDeployment", &["spec", "template", "spec", "version"]),
    ("MachineHealthCheck", &["spec", "maxUnhealthy"]),
    ("MachineHealthCheck", &["spec", "nodeStartupTimeout"]),
    ("MachineHealthCheck", &["spec", "unhealthyConditions"]),
];
const AUTOSCALER: (&str, &str) = ("Deployment", "cluster-autoscaler");
const AUTOSCALER_IMAGE: &str = "/spec/template/spec/containers/0/image";

/// The record as it should be. It equals `live` if there is nothing to change.
pub(super) fn updated(live: &Entity, declared: Declared<'_>, wanted: &[Node]) -> Result<Entity> {
    // The site's own defaults may have changed since, and a cluster made by another tool has none of gen's annotations.
    let old = live.topology()?.without(&["via", "storageClass", "registry", "certificateAuthorities"]);
    let new = workloads::topology(wanted);
    let on_site = |error: Error| error.note(format!("gen.yaml is compared with the cluster {} on the site", live.id()));
    // `gen render` would refuse an edit that brings gen.yaml in line, since it compares with the last render.
    let undo = &format!(
        "`git revert` the commit that made the change, and apply such changes one at a time; if gen.yaml never matched the \
         site, run `gen workload remove {}`, which leaves the cluster running, and add the workload again with the site's \
         values",
        declared.arguments()
    );
    workload::check_change(declared, Some(&old), &new)
        .into_iter()
        .next()
        .map_or(Ok(()), |breach| Err(on_site(breach).hint(undo)))?;
    require_storage_class(live, declared).map_err(|breach| on_site(breach).hint(undo))?;
    if old.release().kubernetes != new.release().kubernetes {
        require_idle(live, new.release(), declared).map_err(on_site)?;
    }
    let (before, mut entity) = (live.manifests()?, live.clone());
    let mut after = merged(before.clone(), wanted.iter().map(yaml::to_json).collect(), &declared.workload.name);
    if let Some(wanted) = auto_repair(live, &before, declared)? {
        entity.set("/entity/spec/vcdKe", "autoRepairOnErrors", wanted.into())?;
        let clusters = after.iter_mut().filter(|object| object["kind"] == "Cluster");
        clusters
            .for_each(|cluster| put(cluster, &["metadata", "annotations", AUTO_REPAIR], &wanted.to_string().into()));
    }
    if after != before {
        entity.set(
            "/entity/spec",
            "capiYaml",
            kustomize::print_all(after.iter().map(yaml::from_json).collect())?.into(),
        )?;
    }
    Ok(entity)
}

fn identity(object: &Json) -> (&str, &str) {
    (object["kind"].as_str().unwrap_or(""), object["metadata"]["name"].as_str().unwrap_or(""))
}

fn merged(mut objects: Vec<Json>, wanted: Vec<Json>, name: &str) -> Vec<Json> {
    let is_wanted = |id: (&str, &str)| wanted.iter().any(|object| identity(object) == id);
    objects.retain(|object| identity(object) != ("MachineHealthCheck", name) || is_wanted(identity(object)));
    // CSE deletes nothing that leaves the manifests, so an autoscaler that is not needed stays without a pod.
    for autoscaler in objects.iter_mut().filter(|object| identity(object) == AUTOSCALER) {
        put(autoscaler, &["spec", "replicas"], &u8::from(is_wanted(AUTOSCALER)).into());
    }
    for object in wanted {
        let Some(counterpart) = objects.iter_mut().find(|live| identity(live) == identity(&object)) else {
            objects.push(object);
            continue;
        };
        for (_, path) in FOLLOWED.iter().filter(|(kind, _)| object["kind"] == *kind) {
            put(counterpart, path, path.iter().fold(&object, |value, key| &value[key]));
        }
        if let Some((image, wanted)) = counterpart.pointer_mut(AUTOSCALER_IMAGE).zip(object.pointer(AUTOSCALER_IMAGE)) {
            image.clone_from(wanted);
        }
    }
    objects
}

/// Sets the value at a path. Null removes it.
fn put(object: &mut Json, path: &[&str], value: &Json) {
    match (path, object.as_object_mut()) {
        ([last], Some(entries)) if value.is_null() => drop(entries.shift_remove(*last)),
        ([], _) => object.clone_from(value),
        ([first, ..], entries)
            if value.is_null() && entries.as_ref().is_none_or(|entries| !entries.contains_key(*first)) => {}
        ([first, rest @ ..], Some(entries)) => put(entries.entry(*first).or_insert(Json::Null), rest, value),
        (_, None) => {
            *object = Json::Object(<_>::default());
            put(object, path, value);
        }
    }
}

fn require_storage_class(live: &Entity, declared: Declared<'_>) -> Result<()> {
    let options = live.setting("defaultStorageClassOptions");
    let is_same = match entity::storage_options(declared.workload) {
        // A field that is false may be left out.
        Some(wanted) => wanted
            .as_object()
            .into_iter()
            .flatten()
            .all(|(key, value)| options[key] == *value || (options[key].is_null() && *value == false)),
        None => options["k8sStorageClassName"].as_str().is_none_or(str::is_empty),
    };
    let message = format!("`storageClass` of the workload {} is fixed, and cannot change", declared.workload.name);
    if is_same {
        return Ok(());
    }
    let was = match options["k8sStorageClassName"].as_str().is_none_or(str::is_empty) {
        true => "not set".to_owned(),
        false => format!(
            "`{{name: {}, storageProfile: {}, filesystem: {}, reclaimPolicy: {}}}`",
            options["k8sStorageClassName"],
            options["vcdStorageProfileName"],
            options["filesystem"],
            if options["useDeleteReclaimPolicy"] == true { "delete" } else { "retain" }
        ),
    };
    Err(declared.error("storageClass", message).note(format!("so far it is {was}")))
}

/// The machines may still be on their way to the version in the manifests.
fn require_idle(live: &Entity, to: Release<'_>, declared: Declared<'_>) -> Result<()> {
    let Some((from, reason)) = live.running().and_then(|from| Some((from, from.why_no_upgrade(to)?))) else {
        return Ok(());
    };
    let message = format!(
        "the workload {} runs {}, and cannot go to {}: {reason}",
        declared.workload.name, from.kubernetes, to.kubernetes
    );
    Err(declared
        .error("template", message)
        .hint("wait until the last upgrade has ended; the site may take ten minutes to show that"))
}

/// The new value, if it is to change.
fn auto_repair(live: &Entity, manifests: &[Json], declared: Declared<'_>) -> Result<Option<bool>> {
    let (wanted, is_on) = (declared.workload.auto_repair, live.setting("autoRepairOnErrors") == true);
    if wanted == is_on || live.cse_version().is_some_and(|version| version < (4, 1, 1)) {
        return Ok(Some(wanted).filter(|_| wanted != is_on));
    }
    // Later versions switch it off once the cluster is provisioned, which is no change of ours.
    if wanted && manifests.iter().any(|object| object["metadata"]["annotations"][AUTO_REPAIR] == "true") {
        return Ok(None);
    }
    let name = &declared.workload.name;
    Err(declared
        .error("autoRepair", format!("`autoRepair` of the workload {name} cannot change from CSE 4.1.1 on"))
        .hint(format!(
            "run `gen workload set {} --auto-repair {}`",
            declared.arguments(),
            if is_on { "on" } else { "off" }
        )))
}
