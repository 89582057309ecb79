//! What a workload cluster may become.

use super::topology::Settings;
use super::{Declared, Topology};
use crate::base::diag::Error;

/// Every rule that the step from `old` to `new` breaks. Without `old`, the cluster is created.
pub(crate) fn check_change(declared: Declared<'_>, old: Option<&Topology>, new: &Topology) -> Vec<Error> {
    let name = &declared.workload.name;
    let mut breaches = Vec::new();
    for (setting, group) in &new.groups {
        if group.replicas == Some(0) && old.is_none_or(|old| !old.groups.contains_key(setting)) {
            let error = declared.error(
                &format!("{setting}.replicas"),
                format!("`{setting}` of the workload {name} is new, and has no machine"),
            );
            breaches
                .push(error.hint(
                    "set `replicas` to 1 or more, autoscale it with `min: 0` and a `max`, or leave the pool out",
                ));
        }
    }
    let Some(old) = old else { return breaches };
    let mut keep = |group: &str, old: &Settings, new: &Settings, hint: &str| {
        for (setting, was) in old.iter().filter(|(setting, was)| new.get(*setting) != Some(was)) {
            let setting = format!("{group}{setting}");
            let was = match was.as_str() {
                "" => "not set".to_owned(),
                text if text.len() > 100 => "another".to_owned(),
                text => format!("`{text}`"),
            };
            let error =
                declared.error(&setting, format!("`{setting}` of the workload {name} is fixed, and cannot change"));
            breaches.push(error.note(format!("so far it is {was}")).hint(hint));
        }
    };
    let arguments = declared.arguments();
    let anew = format!(
        "undo the edit; if the cluster was never created, you can then run `gen workload remove {arguments}`, and add the \
         workload again with the new value"
    );
    keep("", &old.fixed, &new.fixed, &anew);
    // CSE replaces machines only for an upgrade.
    if old.is_for_cse() && new.is_for_cse() {
        keep("", &old.nodes, &new.nodes, &anew);
        for (setting, was) in &old.groups {
            let hint = if setting == "controlPlane" {
                &anew
            } else {
                "undo the edit; add a pool with the new value, and scale this one to 0"
            };
            new.groups
                .get(setting)
                .into_iter()
                .for_each(|group| keep(&format!("{setting}."), &was.machines, &group.machines, hint));
        }
    }
    // Neither Flux nor CSE deletes what leaves the manifests, so the machines must be gone by then.
    for (setting, _) in
        old.groups.iter().filter(|(setting, was)| !new.groups.contains_key(*setting) && was.replicas != Some(0))
    {
        let problem = format!("`{setting}` of the workload {name} is gone, but a pool with machines cannot be removed");
        breaches.push(
            declared.error("pools", problem).hint("put it back with `replicas: 0`, and remove it once that is applied"),
        );
    }
    let (from, to) = (old.release(), new.release());
    let has_new_image = old.groups["controlPlane"].ova != new.groups["controlPlane"].ova;
    let moves = (from.kubernetes, from.tkg) != (to.kubernetes, to.tkg) || (has_new_image && new.is_for_cse());
    if let Some(reason) = from.why_no_upgrade(to).filter(|_| moves) {
        let message = format!("the workload {name} cannot go from {} to {}: {reason}", from.kubernetes, to.kubernetes);
        let hint = format!(
            "put the template back, and go one minor version at a time; see `gen workload upgrades {arguments}`"
        );
        breaches.push(declared.error("template", message).hint(hint));
    }
    breaches
}
