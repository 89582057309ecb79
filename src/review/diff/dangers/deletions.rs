//! What becomes of the objects that leave git, or leave their Kustomization.

use std::collections::BTreeMap;

use super::{ClusterDiff, workloads};
use crate::analysis::Unit;
use crate::engine::flux::{self};
use crate::engine::{helm, resource_set};
use crate::format::yaml::Node;
use crate::k8s::object::{ObjectKey, kinds};
use crate::review::diff::report::{Danger, DangerKind, Name};
use crate::review::diff::side::AppliedObject;
use crate::review::diff::{PruneOutcome, quoted};

/// What Flux does with an object of the old side once `unit` no longer applies it.
pub(in crate::review::diff) fn outcome(object: &Node, unit: &Unit, diff: &ClusterDiff<'_>) -> PruneOutcome {
    // The server deletes an object along with its Namespace or its CRD, whatever Flux is told.
    let is_deleted = |holder: &Node| {
        let key = ObjectKey::of(holder);
        let held =
            diff.old.graph.and_then(|graph| graph.find_with_unit(&key)).filter(|_| diff.new.find(&key).is_none());
        held.is_some_and(|(holder, unit)| {
            diff.old.is_compared(unit, diff.new) && own_outcome(holder, unit, diff) == PruneOutcome::Pruned
        })
    };
    let mut holders =
        diff.old.find(&ObjectKey::new("Namespace", "", object.namespace())).into_iter().chain(diff.old.crd_of(object));
    match own_outcome(object, unit, diff) {
        PruneOutcome::Orphaned(_) if !unit.is_remote() && holders.any(is_deleted) => PruneOutcome::Pruned,
        outcome => outcome,
    }
}

fn own_outcome(object: &Node, unit: &Unit, diff: &ClusterDiff<'_>) -> PruneOutcome {
    if let Some(parent) = unit.release().and(unit.parent) {
        let is_kept = object.annotation("helm.sh/resource-policy").trim().eq_ignore_ascii_case("keep");
        return match diff.new.counterpart(unit) {
            _ if is_kept || helm::is_hook(object) || unit.is_from_crds(object) => {
                PruneOutcome::Orphaned("Helm does not delete it")
            }
            Some(_) => PruneOutcome::Pruned,
            None if unit.is_suspended() => PruneOutcome::Orphaned("a suspended HelmRelease is not uninstalled"),
            None => own_outcome(&unit.definition, &diff.old.units()[parent], diff),
        };
    }
    if let Some(parent) = unit.resource_set().and(unit.parent) {
        return match diff.new.counterpart(unit) {
            _ if resource_set::is_kept(object) => PruneOutcome::KEPT,
            Some(_) => PruneOutcome::Pruned,
            None if unit.is_suspended() => PruneOutcome::Orphaned("a suspended ResourceSet deletes nothing"),
            None => own_outcome(&unit.definition, &diff.old.units()[parent], diff),
        };
    }
    match (diff.new.counterpart(unit), unit.parent) {
        // Flux reads the mark from the live object, so it is too late to set it in the commit that removes it.
        _ if flux::is_kept(object) => PruneOutcome::KEPT,
        _ if object.label("kustomize.toolkit.fluxcd.io/name") != unit.key.name => {
            PruneOutcome::Orphaned("its labels name another Kustomization as its owner")
        }
        (Some(counterpart), _) => PruneOutcome::by_prune(&counterpart.definition),
        (None, Some(parent)) => {
            PruneOutcome::of_contents(&unit.definition, own_outcome(&unit.definition, &diff.old.units()[parent], diff))
        }
        (None, None) => PruneOutcome::Orphaned("Flux prunes nothing when its path is gone"),
    }
}

/// What goes with a deleted object that is not in git.
pub(in crate::review::diff) fn loss(name: &Name, object: &Node) -> &'static str {
    match (name.group.as_str(), name.kind.as_str()) {
        ("", "Namespace") => ", with everything in it",
        ("", "PersistentVolumeClaim" | "PersistentVolume") => ", and its data may go with it",
        ("apiextensions.k8s.io", "CustomResourceDefinition") => ", with every object of its kind",
        ("cluster.x-k8s.io", "Cluster") => ", and the workload cluster is destroyed",
        ("cluster.x-k8s.io", "MachineDeployment") => ", with its machines",
        ("cosmos.strange.love", "CosmosFullNode") => ", with its pods and the node keys that it owns",
        (kinds::HELM_GROUP, "HelmRelease") if object.is_suspended() => "; it is suspended, so its release stays",
        (kinds::HELM_GROUP, "HelmRelease") => UNINSTALLED,
        _ => "",
    }
}

const UNINSTALLED: &str = ", and its release is uninstalled";

/// The danger of an object that its Kustomization no longer applies.
pub(in crate::review::diff) fn removal(name: &Name, object: &Node, outcome: PruneOutcome) -> Danger {
    match (outcome, loss(name, object)) {
        (PruneOutcome::Pruned, UNINSTALLED) => {
            Danger::new(DangerKind::Uninstall, name, format!("is deleted{UNINSTALLED}"))
        }
        (PruneOutcome::Pruned, loss) => Danger::new(DangerKind::Deletion, name, format!("is deleted{loss}")),
        (PruneOutcome::Orphaned(reason), _) => {
            Danger::new(DangerKind::Orphan, name, format!("is orphaned, and stays in the cluster: {reason}"))
        }
    }
}

pub(super) fn find(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    if diff.new.graph.is_none() {
        let message = "leaves the repository; a running Flux fails on the missing path, and its objects are orphaned";
        return diff
            .old
            .graph
            .map(|graph| Danger::new(DangerKind::Orphan, format!("cluster {}", graph.name), message))
            .into_iter()
            .collect();
    }
    let mut dangers = Vec::new();
    let mut followers: BTreeMap<&ObjectKey, Vec<String>> = BTreeMap::new();
    let mut removed = Vec::new();
    for pair in diff.deltas.iter().map(|delta| delta.pair) {
        let Some(old) = pair.old.filter(|old| pair.new.is_none_or(|new| has_moved(*old, new, diff))) else { continue };
        let (name, outcome) = (&pair.name, outcome(old.object, old.unit, diff));
        let is_grave = outcome == PruneOutcome::Pruned && !loss(name, old.object).is_empty();
        let leader = removed_above(old.unit, diff);
        if let Some(leader) = leader {
            let outcome = match (pair.new, outcome) {
                (Some(new), PruneOutcome::Pruned) => format!("deleted, unless the {} applies it first", new.unit.key),
                (Some(new), _) => format!("taken over by the {}", new.unit.key),
                (None, PruneOutcome::Pruned) => "deleted".to_owned(),
                (None, _) => "orphaned".to_owned(),
            };
            followers.entry(&leader.key).or_default().push(format!("{name}: {outcome}"));
        }
        match pair.new {
            _ if leader.is_some() && !is_grave => {}
            _ if outcome != PruneOutcome::Pruned && (workloads::is_template(name) || helm::is_hook(old.object)) => {}
            None => removed.push((old, removal(name, old.object, outcome))),
            Some(new) if outcome == PruneOutcome::Pruned => {
                let (from, to, loss) = (quoted(&old.unit.key), quoted(&new.unit.key), loss(name, old.object));
                let message = format!("moves to the {to}; unless that applies it first, the {from} prunes it{loss}");
                dangers.push(Danger::new(DangerKind::Move, name, message));
            }
            Some(_) => {}
        }
    }
    for (old, mut danger) in removed {
        let key = ObjectKey::of(old.object);
        if let Some(unit) = diff.old.unit(&key).filter(|unit| unit.release().is_none()) {
            danger.items = followers.remove(&key).unwrap_or_default();
            danger.message += &with_unit(unit, &danger, diff);
        } else if old.object.is(kinds::HELM_RELEASE) {
            danger.items = followers.remove(&key).unwrap_or_default();
        } else if danger.kind == DangerKind::Deletion && key.kind == "Namespace" {
            danger.items = survivors(&key.name, diff);
        }
        danger.items.sort();
        dangers.push(danger);
    }
    // The definition of such a unit is still in git, where something that was not built may apply it.
    for (key, mut items) in followers {
        items.sort();
        dangers.push(Danger::new(DangerKind::Deletion, key, "is no longer applied").with(items));
    }
    dangers
}

fn has_moved(old: AppliedObject<'_>, new: AppliedObject<'_>, diff: &ClusterDiff<'_>) -> bool {
    diff.new.counterpart(old.unit).is_none_or(|counterpart| counterpart.key != new.unit.key)
        && diff.old.is_compared(old.unit, diff.new)
}

/// The topmost of the removed Kustomizations that lead to `unit`, if that is itself removed.
fn removed_above<'a>(unit: &'a Unit, diff: &ClusterDiff<'a>) -> Option<&'a Unit> {
    let upwards = std::iter::successors(Some(unit), |unit| Some(&diff.old.units()[unit.parent?]));
    upwards.take_while(|unit| diff.new.counterpart(unit).is_none()).last()
}

/// The end of the sentence about a removed Kustomization.
fn with_unit(unit: &Unit, danger: &Danger, diff: &ClusterDiff<'_>) -> String {
    let is_successor = |other: &&Unit| {
        unit.is_kustomization()
            && diff.old.counterpart(other).is_none()
            && other.path() == unit.path()
            && other.source().key == unit.source().key
    };
    let renamed = diff.new.units().iter().filter(|other| other.is_kustomization()).find(is_successor);
    let renamed =
        renamed.map(|other| format!("; it is renamed to the {}, which Flux takes for a new one", quoted(&other.key)));
    let rest = match danger.items.len() {
        _ if danger.kind == DangerKind::Orphan => "",
        _ if unit.gap().is_some() || !diff.old.is_compared(unit, diff.new) => {
            "; what it applies was not built, and may be deleted with it"
        }
        _ if unit.parent.is_none() => "; it is the root, so all that it applies may go with it",
        _ if danger.items.iter().any(|item| item.contains(": deleted")) => ", with what it applies",
        _ => "",
    };
    rest.to_owned() + &renamed.unwrap_or_default()
}

/// The objects that stay in git, in a namespace that does not.
fn survivors(namespace: &str, diff: &ClusterDiff<'_>) -> Vec<String> {
    let inside = diff.pairs.iter().filter(|pair| pair.name.namespace == namespace && pair.both().is_some());
    inside.map(|pair| format!("{}: still in git", pair.name)).collect()
}
