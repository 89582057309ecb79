//! Objects that two Kustomizations apply. Each takes the object from the other in turn, and either may prune it.

use foldhash::HashMap;

use super::{Check, Rule};
use crate::analysis::Unit;
use crate::base::diag::{Error, Severity};
use crate::engine::{flux, helm};
use crate::format::yaml::Node;
use crate::k8s::object::Id;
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
    let mut owners: HashMap<[&str; 4], (&Unit, &Node)> = HashMap::default();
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
            let severity =
                if is_safe(first) || is_safe(object) || is_of_chart { Severity::Warning } else { Severity::Error };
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
            .hint("apply it in one, and let the other depend on that");
            found.report_as(severity, error);
        }
    }
}
