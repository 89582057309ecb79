//! What Flux does with an object that is no longer applied.

use crate::format::yaml::Node;
use crate::k8s::object::Kustomization;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PruneOutcome {
    Pruned,
    /// With the reason.
    Orphaned(&'static str),
}

impl PruneOutcome {
    pub(crate) const KEPT: Self = Self::Orphaned("it is marked not to be pruned");

    /// The outcome of what leaves a Kustomization that stays.
    pub(crate) fn by_prune(kustomization: &Node) -> Self {
        if Kustomization(kustomization).prunes() {
            Self::Pruned
        } else {
            Self::Orphaned("its Kustomization does not prune")
        }
    }

    /// The outcome of the objects of a Kustomization that itself leaves git, with the outcome `own`.
    pub(crate) fn of_contents(kustomization: &Node, own: Self) -> Self {
        match Kustomization(kustomization).deletion_policy() {
            _ if own != Self::Pruned => Self::Orphaned("its Kustomization stays in the cluster"),
            _ if kustomization.is_suspended() => Self::Orphaned("a suspended Kustomization deletes nothing"),
            "Orphan" => Self::Orphaned("its Kustomization has `deletionPolicy: Orphan`"),
            "Delete" | "WaitForTermination" => Self::Pruned,
            _ => Self::by_prune(kustomization),
        }
    }

    pub(super) fn note(self) -> String {
        match self {
            Self::Pruned => "pruned".to_owned(),
            Self::Orphaned(reason) => format!("orphaned: {reason}"),
        }
    }
}
