//! Objects that two Kustomizations apply. Each takes the object from the other in turn, and either may prune it.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Check, Rule};
use crate::analysis::Unit;
use crate::base::diag::{Error, Severity};
use crate::engine::{flux, helm};
use crate::format::yaml::Node;
use crate::k8s::object::{Id, ObjectKey};
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "two-owners",
    severity: Severity::Error,
    page: include_str!("two_owners.md"),
    checks: &[Check::Cluster(check)],
};

/// The author has told Flux to share the object, or to leave it alone.
fn is_shared(object: &Node) -> bool {
    ["IfNotPresent", "Ignore", "Merge"].iter().any(|mode| flux::has_switch(object, "ssa", mode))
        || flux::has_switch(object, "reconcile", "disabled")
}

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let shadowed = cluster.graph.resource_sets().filter_map(Unit::resource_set).flat_map(|set| &set.shadowed);
    shadowed.for_each(|error| found.warn(error.clone()));
    let mut owners: HashMap<[&str; 4], (&Unit, &Node)> = HashMap::default();
    let mut by_pair: BTreeMap<(&ObjectKey, &ObjectKey, Severity), Vec<Error>> = BTreeMap::new();
    for unit in cluster.graph.units.iter().filter(|unit| !unit.is_remote()) {
        // Helm deletes a hook before it makes it, and leaves a CRD of `crds/` alone if it is there.
        for object in unit
            .objects
            .iter()
            .filter(|object| unit.release().is_none() || !(helm::is_hook(object) || unit.is_from_crds(object)))
        {
            let id = Id::of(object);
            let is_global = cluster.apis.is_namespaced(object) == Some(false);
            let (first_unit, first) = *owners
                .entry([id.gvk.group, id.gvk.kind, if is_global { "" } else { id.namespace }, id.name])
                .or_insert((unit, object));
            if std::ptr::eq(first_unit, unit)
                || is_shared(first)
                || is_shared(object)
                || object.unknown_name().is_some()
            {
                continue;
            }
            let is_safe = |object: &Node| flux::has_switch(object, "prune", "disabled");
            let is_of_chart = unit.release().or(first_unit.release()).is_some();
            let severity = if is_safe(first) || is_safe(object) || is_of_chart || is_same(first, object) {
                Severity::Warning
            } else {
                Severity::Error
            };
            let error = Error::at(
                &object.span,
                format!(
                    "the {} {} is applied by more than one Kustomization{}",
                    id.gvk.kind,
                    id.name,
                    if is_of_chart { " or release" } else { "" }
                ),
            )
            .note(format!("by {} from here, and by {} from {}", unit.key.name, first_unit.key.name, first.span))
            .hint("keep it in only one; if it holds data, read `gen explain two-owners` first, since the other may delete it");
            by_pair.entry((&first_unit.key, &unit.key, severity)).or_default().push(error);
        }
    }
    for ((.., severity), errors) in by_pair {
        found.report_all(severity, errors[0].clone(), errors.iter().map(|error| error.span().clone()));
    }
}

/// The two then take only the owner labels from each other.
fn is_same(a: &Node, b: &Node) -> bool {
    let holds = |a: &Node, b: &Node| {
        a.entries().iter().all(|entry| {
            entry.key.text == "metadata" || b.get(&entry.key.text).is_some_and(|other| other.same_data(&entry.value))
        })
    };
    holds(a, b) && holds(b, a)
}
