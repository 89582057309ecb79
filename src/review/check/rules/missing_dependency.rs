//! A `dependsOn` whose target is absent.

use super::{Check, Rule};
use crate::base::diag::Severity;
use crate::k8s::object::ObjectKey;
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
    let describe = |key: &ObjectKey| {
        format!("this waits for ever for the {} {}, which the cluster does not have", key.kind, key.name)
    };
    absent::report(
        graph,
        targets.filter(|(_, target)| graph.unit(&target.key).is_none()),
        Severity::Error,
        &describe,
        found,
    );
}
