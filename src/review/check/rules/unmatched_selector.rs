//! Services, budgets and monitors that select nothing.

use std::cell::OnceCell;

use foldhash::HashSet;

use super::{Check, Rule};
use crate::analysis::Graph;
use crate::analysis::selection::{self, Candidates, Selection, Selects};
use crate::base::diag::{Error, Gap, Severity};
use crate::k8s::object::{GroupKind, Id, ObjectKey, kinds};
use crate::review::check::{ClusterContext, Findings, absent};

pub(crate) const RULE: Rule = Rule {
    id: "unmatched-selector",
    severity: Severity::Warning,
    page: include_str!("unmatched_selector.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let (graph, in_base) = (cluster.graph, OnceCell::new());
    for (selection, _) in cluster.selections.iter().filter(|(_, selected)| selected.is_empty()) {
        let (user, place) = (selection.user, &selection.field.span);
        let has_namespace = graph.has(&ObjectKey::in_group(kinds::NAMESPACE, "", user.object.namespace()));
        if cluster.is_of_chart(user.unit, place) && !graph.units[user.unit].is_built() {
            continue;
        }
        let (kind, what) = match selection.selects {
            Selects::Pods => ("Pod", "pod"),
            Selects::Services => ("Service", "Service"),
        };
        let namespaces = selection.namespaces.clone().unwrap_or(vec![user.object.namespace()]);
        let targets: Vec<ObjectKey> =
            namespaces.iter().map(|&own| ObjectKey::in_group(GroupKind::parse(kind), own, "*")).collect();
        let error = Error::at(place, format!("the {} selects no {what} of the cluster's build", Id::of(user.object)));
        if let Some(external) = targets.iter().find_map(|target| graph.external(target)) {
            found.declared(external, RULE.severity, error);
            continue;
        }
        let excuse = targets.iter().find_map(|target| excuse(cluster, selection, target));
        let excuse = excuse.or((!has_namespace).then(|| "its namespace is not in the build either".to_owned()));
        let once_did = || {
            let earlier =
                in_base.get_or_init(|| cluster.base().map(|base| matching(&base.graph, graph)).unwrap_or_default());
            earlier.contains(&ObjectKey::of(user.object)).then(|| {
                format!("it selects one in the base revision; make its selector and the {what}'s labels match again")
            })
        };
        let near = cluster.candidates.near_miss(selection).filter(|_| !cluster.is_of_chart(user.unit, place));
        match (near.or_else(|| excuse.as_ref().and_then(|_| once_did())), excuse) {
            (None, Some(excuse)) => {
                let gap =
                    Gap::new(format!("what the {} selects", Id::of(user.object)), "which is not in what was built");
                let remedy = "if that exists outside git, say so in gen.yaml:";
                found.gap(gap.at(place).note(excuse).remedy(remedy).setting(absent::declaration(&targets[0])));
            }
            (Some(hint), excuse) => found.report(excuse.into_iter().fold(error, Error::note).hint(hint)),
            (None, None) => {
                let hint = format!(
                    "make its selector match the labels of a {what}. If the {what} exists outside git, say so in gen.yaml:"
                );
                found.report(error.hint(hint).setting(absent::declaration(&targets[0])));
            }
        }
    }
}

/// Why the cluster could have what it selects all the same.
fn excuse(cluster: &ClusterContext<'_>, selection: &Selection<'_>, target: &ObjectKey) -> Option<String> {
    if selection.namespaces.is_none() {
        return Some("it selects in every namespace".to_owned());
    }
    let (graph, operators) = (cluster.graph, cluster.operators());
    let of_services = || operators.excuse(graph, target).filter(|_| selection.selects == Selects::Services);
    let hider = graph.could_hide(target, &|_| false).map(absent::could_hold);
    hider.or_else(|| operators.excuse_for_pods(graph, &target.namespace)).or_else(of_services)
}

/// The objects whose selector finds something in the base, in a unit that the head has not lost sight of.
fn matching(base: &Graph, head: &Graph) -> HashSet<ObjectKey> {
    let candidates = Candidates::of(base);
    let is_in_sight = |unit: usize| head.unit(&base.units[unit].key).is_none_or(|now| now.is_built());
    let finds =
        |selection: &Selection<'_>| candidates.selected_by(selection).iter().any(|one| is_in_sight(one.holder.unit));
    selection::all(base).filter(finds).map(|selection| ObjectKey::of(selection.user.object)).collect()
}
