//! Objects, keys, ports, labels and variables that go while something still names them.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::ClusterDiff;
use crate::analysis::selection::{self, Candidate, Candidates};
use crate::analysis::{Applied, Graph};
use crate::engine::flux::Remark;
use crate::k8s::object::{Id, ObjectKey};
use crate::k8s::references::{Part, PartKind};
use crate::review::diff::quoted;
use crate::review::diff::report::{Danger, DangerKind};

pub(super) fn find(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    let Some((old, new)) = diff.old.graph.zip(diff.new.graph).filter(|_| !diff.deltas.is_empty()) else {
        return Vec::new();
    };
    [named(diff, old, new), selected(diff, old, new), variables(old, new)].into_iter().flatten().collect()
}

fn named(diff: &ClusterDiff<'_>, old: &Graph, new: &Graph) -> Vec<Danger> {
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

fn selected(diff: &ClusterDiff<'_>, old: &Graph, new: &Graph) -> Vec<Danger> {
    let (candidates, earlier, mut dangers) = (Candidates::of(new), OnceCell::new(), Vec::new());
    for selection in selection::all(new) {
        let now = candidates.selected_by(&selection);
        let lacks =
            |all: &[Candidate<'_>], port: &str| selection.ports_of(all).is_some_and(|names| !names.contains(&port));
        let mut lost: Vec<&str> =
            selection.ports.iter().map(|port| port.text()).filter(|port| lacks(&now, port)).collect();
        if !now.is_empty() && lost.is_empty() {
            continue;
        }
        let mut before = earlier.get_or_init(|| Candidates::of(old)).selected_by(&selection);
        before.retain(|one| diff.old.is_compared(&old.units[one.holder.unit], diff.new));
        lost.retain(|port| !lacks(&before, port));
        let message = match lost.first() {
            _ if now.is_empty() => "leaves the build or loses its labels, and is still selected".to_owned(),
            Some(port) => format!("loses its port {}, which is still in use", quoted(port)),
            None => continue,
        };
        let danger = |one: &Candidate<'_>| Danger::new(DangerKind::InUse, Id::of(one.holder.object), &message);
        dangers.extend(before.first().map(|one| danger(one).with([Id::of(selection.user.object).to_string()])));
    }
    dangers
}

/// Those that a Kustomization took from a ConfigMap or a Secret, and now has no value for.
fn variables(old: &Graph, new: &Graph) -> Vec<Danger> {
    let mut users: BTreeMap<(ObjectKey, &str), BTreeSet<String>> = BTreeMap::new();
    for unit in new.kustomizations() {
        for name in unit
            .remarks
            .iter()
            .filter_map(|remark| if let Remark::Unset { name, .. } = remark { Some(name.as_str()) } else { None })
        {
            let had_it =
                |key: &ObjectKey| old.parts(&old.presence(key), PartKind::Key).is_some_and(|keys| keys.contains(&name));
            let source = unit.variable_sources().map(|source| source.key).find(had_it);
            if let Some(key) = source {
                users.entry((key, name)).or_default().insert(unit.key.to_string());
            }
        }
    }
    let message = |name: &str| format!("loses its variable {}, which is still in use", quoted(name));
    users
        .into_iter()
        .map(|((key, name), users)| Danger::new(DangerKind::InUse, key, message(name)).with(users))
        .collect()
}
