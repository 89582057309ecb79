//! A `dependsOn` whose target is absent.

use super::{Check, Rule};
use crate::base::diag::Severity;
use crate::k8s::object::{ObjectKey, Reference};
use crate::review::check::absent::Mention;
use crate::review::check::{ClusterContext, Findings, absent};

pub(crate) const RULE: Rule = Rule {
    id: "missing-dependency",
    severity: Severity::Error,
    page: include_str!("missing_dependency.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let graph = cluster.graph;
    let units = graph.kustomizations().chain(graph.releases());
    let targets = units.flat_map(|unit| unit.depends_on().map(|target| (&unit.key, target)));
    // A set may wait for any object, and a cluster comes with many.
    let is_unit = |target: &Reference| matches!(&*target.key.kind, "Kustomization" | "HelmRelease" | "ResourceSet");
    let of_sets =
        graph.resource_sets().flat_map(|unit| unit.depends_on().filter(is_unit).map(|target| (&unit.key, target)));
    let targets = targets.chain(of_sets);
    let describe = |key: &ObjectKey| {
        format!("this waits for ever for the {} {}, which the cluster does not have", key.kind, key.name)
    };
    let absent = targets.filter(|(_, target)| graph.unit(&target.key).is_none());
    absent::report(
        cluster,
        absent.filter_map(|(user, target)| Mention::of(user, target)),
        Severity::Error,
        &describe,
        found,
    );
}
