//! The Namespaces that an ArtifactGenerator prunes once no artifact goes there. No unit applies them.

use std::collections::BTreeSet;

use super::{ClusterDiff, deletions};
use crate::format::yaml::Node;
use crate::k8s::object::ObjectKey;
use crate::review::diff::report::{Danger, DangerKind};
use crate::review::diff::{PruneOutcome, quoted};

fn prunes(generator: &Node) -> bool {
    generator.is_true(&["spec", "managedNamespaces", "prune"])
}

pub(super) fn find(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    let Some((old, new)) = diff.old.graph.zip(diff.new.graph) else { return Vec::new() };
    let is_pruning = |key: &ObjectKey| match (new.find(key), old.find_with_unit(key)) {
        (Some(generator), _) => prunes(generator),
        (None, Some((generator, unit))) => {
            prunes(generator)
                && diff.old.is_compared(unit, diff.new)
                && deletions::outcome(generator, unit, diff) == PruneOutcome::Pruned
        }
        (None, None) => false,
    };
    let gone: BTreeSet<_> = (old.managed_namespaces.iter())
        .filter(|managed| !managed.name.contains('{') && !new.manages_namespace(&managed.name))
        .map(|managed| (&managed.name, &managed.generator))
        .collect();
    let danger = |(name, generator): (&String, &ObjectKey)| {
        let message = format!("is deleted, with everything in it: the {} prunes it", quoted(generator));
        Danger::new(DangerKind::Deletion, format!("Namespace {name}"), message)
    };
    gone.into_iter().filter(|(_, generator)| is_pruning(generator)).map(danger).collect()
}
