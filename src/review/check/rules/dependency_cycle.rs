//! Kustomizations and HelmReleases that wait for each other.

use std::collections::BTreeMap;

use super::{Check, Rule};
use crate::analysis::Unit;
use crate::base::diag::{Error, Severity, Span};
use crate::k8s::object::ObjectKey;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "dependency-cycle",
    severity: Severity::Error,
    page: include_str!("dependency_cycle.md"),
    checks: &[Check::Cluster(check)],
};

/// For each object, what it waits for, and where that is written.
type Waits = BTreeMap<ObjectKey, Vec<(ObjectKey, Span)>>;

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let graph = cluster.graph;
    let targets = |unit: &Unit| {
        let present = unit.depends_on().filter(|target| target.known && graph.unit(&target.key).is_some());
        present.map(|target| (target.key, target.span)).collect()
    };
    let mut waits: Waits = graph.units.iter().map(|unit| (unit.key.clone(), targets(unit))).collect();
    // With `wait`, a Kustomization is ready only once those that it applies are.
    for unit in graph.kustomizations() {
        if let Some((parent, wait)) =
            graph.parent(unit).and_then(|parent| Some((parent, parent.kustomization().wait()?)))
        {
            waits.entry(parent.key.clone()).or_default().push((unit.key.clone(), wait.span.clone()));
        }
    }
    report_cycles(&waits, found);
}

/// Reports each cycle that a depth-first search closes.
fn report_cycles(waits: &Waits, found: &mut Findings<'_>) {
    let mut visited = foldhash::HashSet::default();
    for start in waits.keys() {
        let mut trail: Vec<(&ObjectKey, usize)> = visited.insert(start).then_some((start, 0)).into_iter().collect();
        let mut on_trail: foldhash::HashSet<&ObjectKey> = trail.iter().map(|(key, _)| *key).collect();
        while let Some((key, next)) = trail.last_mut() {
            let Some((target, span)) = waits[*key].get(*next) else {
                on_trail.remove(*key);
                trail.pop();
                continue;
            };
            *next += 1;
            if on_trail.contains(target) {
                let names: Vec<&str> = trail
                    .iter()
                    .skip_while(|(key, _)| *key != target)
                    .map(|(key, _)| key.name.as_str())
                    .chain([target.name.as_str()])
                    .collect();
                let error = Error::at(
                    span,
                    format!("these {}s wait for each other for ever: {}", target.kind, names.join(" -> ")),
                );
                found.report(
                    error.hint("remove one `dependsOn`, or the `wait` of a Kustomization that applies the next one"),
                );
            } else if visited.insert(target) {
                on_trail.insert(target);
                trail.push((target, 0));
            }
        }
    }
}
