//! Objects that Flux stops reconciling.

use super::ClusterDiff;
use crate::engine::flux;
use crate::format::yaml::Node;
use crate::review::diff::objects::Delta;
use crate::review::diff::report::{Danger, DangerKind};

pub(super) fn find(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    diff.deltas.iter().filter_map(stopped).collect()
}

fn stopped(delta: &Delta<'_>) -> Option<Danger> {
    let (old, new) = delta.pair.both()?;
    let name = &delta.pair.name;
    let is_suspended = |object: &Node| {
        (name.group.ends_with(".toolkit.fluxcd.io") && object.is_suspended())
            || object.annotation("fluxcd.controlplane.io/reconcile") == "disabled"
    };
    let message = if is_suspended(new.object) && !is_suspended(old.object) {
        "is suspended: Flux stops reconciling it, and later changes wait"
    } else if flux::is_ignored(new.object) && !flux::is_ignored(old.object) {
        "is no longer reconciled: Flux is told to ignore it"
    } else {
        return None;
    };
    Some(Danger::new(DangerKind::Suspend, name, message))
}
