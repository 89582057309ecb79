//! What the rules about the whole repository need to know of each cluster, once its graph is gone.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::analysis::{Graph, State, Unit};
use crate::base::diag::Span;
use crate::engine::flux;
use crate::engine::kustomize::{Attempt, AttemptKind};
use crate::format::yaml::Node;
use crate::k8s::object::{GroupKind, ObjectKey};

/// The group of Flux's image automation.
pub(super) const IMAGE_GROUP: &str = "image.toolkit.fluxcd.io";

#[derive(Default)]
pub(super) struct Gathered {
    /// The sources that the clusters have or refer to.
    pub(super) sources: BTreeSet<ObjectKey>,
    /// By line and column. One has matched if it has in any build.
    pub(super) attempts: HashMap<(Span, Option<u32>), Attempt>,
    /// The places of the entries that Flux's own objects hold, which another cluster may give other objects.
    pub(super) entries_of_units: foldhash::HashSet<Span>,
    pub(super) has_failure: bool,
    /// Of each cluster.
    pub(super) image_automations: Vec<ImageAutomation>,
    /// The files that may have a marker for it.
    pub(super) marked_files: Vec<String>,
}

pub(super) struct ImageAutomation {
    pub(super) policies: Vec<Node>,
    pub(super) updaters: Vec<Node>,
    /// A part that was not built could hold more.
    pub(super) is_partial: bool,
}

impl Gathered {
    pub(super) fn of(graph: &Graph) -> Self {
        let all = |kind| graph.of_kind(GroupKind { group: IMAGE_GROUP, kind }).cloned().collect();
        let (policies, updaters) = (all("ImagePolicy"), all("ImageUpdateAutomation"));
        let mut gathered = Self {
            sources: graph.sources().collect(),
            has_failure: graph.units.iter().any(|unit| matches!(unit.state, State::Failed(_))),
            image_automations: vec![ImageAutomation { policies, updaters, is_partial: graph.is_partial() }],
            ..Self::default()
        };
        for unit in &graph.units {
            unit.attempts.iter().for_each(|attempt| gathered.add(attempt.clone()));
            let is_open = match unit.release() {
                Some(_) => !unit.is_built() || unit.spec("postRenderers").is_some_and(Node::has_unknown),
                None => !unit.has_objects() || flux::has_unknown_inputs(&unit.definition),
            };
            for (kind, entry) in own_entries(unit) {
                gathered.entries_of_units.insert(entry.span.clone());
                if is_open {
                    gathered.add(Attempt {
                        place: entry.span.clone(),
                        kind,
                        has_matched: true,
                        is_in_component: false,
                    });
                }
            }
        }
        gathered
    }

    fn add(&mut self, attempt: Attempt) {
        let has_matched = attempt.has_matched;
        self.attempts.entry((attempt.place.clone(), attempt.place.column())).or_insert(attempt).has_matched |=
            has_matched;
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.sources.extend(other.sources);
        other.attempts.into_values().for_each(|attempt| self.add(attempt));
        self.entries_of_units.extend(other.entries_of_units);
        self.has_failure |= other.has_failure;
        self.image_automations.extend(other.image_automations);
        self.marked_files.extend(other.marked_files);
    }
}

/// The targets and images that a unit's definition holds.
fn own_entries(unit: &Unit) -> impl Iterator<Item = (AttemptKind, &Node)> {
    let renderers = unit.definition.list_at(&["spec", "postRenderers"]).iter().filter_map(|one| one.get("kustomize"));
    renderers.chain(unit.definition.get("spec")).flat_map(|holder| {
        let targets = holder.list_at(&["patches"]).iter().filter_map(|patch| patch.get("target"));
        let images = holder.list_at(&["images"]).iter().map(|image| (AttemptKind::Image, image));
        targets.map(|target| (AttemptKind::Patch, target)).chain(images)
    })
}
