//! Objects, keys and ports that go while something still names them.

use std::collections::{BTreeMap, BTreeSet};

use super::ClusterDiff;
use crate::analysis::{Applied, Graph};
use crate::k8s::object::{Id, ObjectKey};
use crate::k8s::references::Part;
use crate::review::diff::quoted;
use crate::review::diff::report::{Danger, DangerKind};

pub(super) fn find(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    let Some((old, new)) = diff.old.graph.zip(diff.new.graph).filter(|_| !diff.deltas.is_empty()) else {
        return Vec::new();
    };
    // What leaves with a part that the head does not build may still be there.
    let is_compared = |origin: Applied<'_>| diff.old.is_compared(&old.units[origin.unit], diff.new);
    let mut users: BTreeMap<(&ObjectKey, String), BTreeSet<String>> = BTreeMap::new();
    let uses = new.uses();
    for one in &uses {
        let target = &one.link.target;
        let mut add =
            |message: String| users.entry((target, message)).or_default().insert(Id::of(one.user.object).to_string());
        if new.has(target) {
            for part in one
                .link
                .parts
                .iter()
                .filter(|part| has(new, target, part) == Some(false) && has(old, target, part) == Some(true))
            {
                add(format!("loses its {} {}, which is still in use", part.kind.noun(), quoted(part.name)));
            }
        } else if new.external(target).is_none() && old.presence(target).origins().any(is_compared) {
            add("leaves the build, and is still in use".to_owned());
        }
    }
    users
        .into_iter()
        .map(|((target, message), users)| Danger::new(DangerKind::InUse, target, message).with(users))
        .collect()
}

fn has(graph: &Graph, target: &ObjectKey, part: &Part<'_>) -> Option<bool> {
    graph.parts(&graph.presence(target), part.kind).map(|names| names.contains(&part.name))
}
