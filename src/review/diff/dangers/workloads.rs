//! Changes that replace or remove the machines of a workload cluster.

use super::ClusterDiff;
use crate::analysis::workload::{self, GROUP, MAX_SIZE, VIA};
use crate::review::diff::objects::Delta;
use crate::review::diff::quoted;
use crate::review::diff::report::{Danger, DangerKind, Name};

pub(in crate::review::diff) fn find(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    let of_cluster_api = diff.deltas.iter().filter(|delta| delta.pair.name.group.ends_with(GROUP));
    of_cluster_api.flat_map(|delta| [left(delta), rolled(delta), shrunk(delta)]).flatten().collect()
}

/// A machine template holds nothing. An old one must outlast the roll, and goes with its cluster.
pub(super) fn is_template(name: &Name) -> bool {
    name.group.ends_with(GROUP) && name.kind.ends_with("MachineTemplate")
}

fn left(delta: &Delta<'_>) -> Option<Danger> {
    let name = &delta.pair.name;
    let old = delta.pair.old.filter(|_| delta.pair.new.is_none() && name.is(GROUP, "Cluster"))?;
    old.object.dig(&["metadata", "annotations", VIA])?;
    Some(Danger::new(
        DangerKind::Orphan,
        name,
        "leaves git, and the workload cluster keeps running; `gen workload delete NAME` ends it",
    ))
}

/// Where the version is, and the fields whose change replaces every machine.
fn makeup(name: &Name) -> Option<(&'static str, [&'static str; 3])> {
    match name.kind.as_str() {
        "KubeadmControlPlane" => Some((
            "/spec/version",
            ["spec.version", "spec.machineTemplate.infrastructureRef", "spec.kubeadmConfigSpec"],
        )),
        "MachineDeployment" => Some((
            "/spec/template/spec/version",
            ["spec.template.spec.version", "spec.template.spec.infrastructureRef", "spec.template.spec.bootstrap"],
        )),
        _ => None,
    }
}

fn rolled(delta: &Delta<'_>) -> Option<Danger> {
    let (version, fields) = delta.pair.both().and(makeup(&delta.pair.name))?;
    fields.iter().find(|field| delta.touches(field))?;
    let [from, to] =
        [&delta.old, &delta.new].map(|object| object.pointer(version).and_then(|text| text.as_str()).unwrap_or(""));
    let mut message = "replaces every one of its machines".to_owned();
    if from != to {
        message += &format!(", going from {} to {}", quoted(from), quoted(to));
        // Several commits may each take one step, and reach the cluster at once.
        message.extend(workload::why_no_step(from, to).map(|reason| format!("; {reason}")));
    }
    Some(Danger::new(DangerKind::Roll, &delta.pair.name, message))
}

fn shrunk(delta: &Delta<'_>) -> Option<Danger> {
    delta.pair.both().and(makeup(&delta.pair.name))?;
    let [from, to] = [&delta.old, &delta.new].map(|object| {
        object["spec"]["replicas"]
            .as_u64()
            .or_else(|| object["metadata"]["annotations"][MAX_SIZE].as_str()?.parse().ok())
    });
    let (from, to) = from.zip(to).filter(|(from, to)| to < from)?;
    let message = format!("shrinks from {from} to {to}, and any machines above that are deleted");
    Some(Danger::new(DangerKind::Deletion, &delta.pair.name, message))
}
