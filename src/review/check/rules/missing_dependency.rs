//! A `dependsOn` whose target is absent.

use std::collections::BTreeSet;

use super::{Check, Rule};
use crate::analysis::{Graph, Unit};
use crate::base::diag::{Error, Severity, nearest};
use crate::k8s::object::{ObjectKey, Reference};
use crate::review::check::absent::unbuilt;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "missing-dependency",
    severity: Severity::Error,
    page: include_str!("missing_dependency.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let graph = cluster.graph;
    let targets = graph.kustomizations().chain(graph.releases()).flat_map(Unit::depends_on);
    for target in targets.filter(|target| target.known && graph.unit(&target.key).is_none()) {
        match graph.is_partial() {
            true => found.gap(unbuilt(format!("whether the {} exists", target.key), &target)),
            false => found.report(missing(&target, graph)),
        }
    }
}

fn missing(target: &Reference, graph: &Graph) -> Error {
    let keys: BTreeSet<&ObjectKey> =
        graph.units.iter().map(|unit| &unit.key).filter(|key| key.kind == target.key.kind).collect();
    let hint = match (
        keys.iter().find(|key| key.name == target.key.name),
        nearest(&target.key.name, keys.iter().map(|key| key.name.as_str())),
    ) {
        (Some(elsewhere), _) => {
            format!("there is one in another namespace: write `namespace: {}`", elsewhere.namespace)
        }
        (None, Some(name)) => format!("did you mean `{name}`?"),
        (None, None) => "add it, or remove the dependency".to_owned(),
    };
    Error::at(
        &target.span,
        format!("this waits for ever for the {} {}, which the cluster does not have", target.key.kind, target.key.name),
    )
    .hint(hint)
}
