//! The changes that a reviewer must not miss: one file for each kind.

mod ciphertext;
pub(super) mod deletions;
pub(super) mod gate;
pub(super) mod identities;
mod immutable;
mod in_use;
mod namespaces;
mod rbac;
mod releases;
mod suspension;
pub(super) mod workloads;

use super::objects::Delta;
use super::pairs::Pair;
use super::report::Danger;
use super::side::Side;

/// One cluster on both sides.
pub(super) struct ClusterDiff<'a> {
    pub(super) old: &'a Side<'a>,
    pub(super) new: &'a Side<'a>,
    pub(super) pairs: &'a [Pair<'a>],
    pub(super) deltas: &'a [Delta<'a>],
}

pub(super) fn find(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    // A new cluster has nothing to lose, and no permissions to widen.
    if diff.old.graph.is_none() {
        return Vec::new();
    }
    let rules = [
        deletions::find,
        namespaces::find,
        ciphertext::find,
        releases::find,
        immutable::find,
        in_use::find,
        identities::node_keys,
        rbac::find,
        suspension::find,
    ];
    rules.iter().flat_map(|rule| rule(diff)).collect()
}
