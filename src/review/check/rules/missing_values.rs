//! Values that a HelmRelease takes from an object that lacks them, or that nothing provides.

use super::{Check, Rule};
use crate::analysis::{Graph, Unit};
use crate::base::diag::{Error, Severity};
use crate::k8s::object;
use crate::k8s::object::{HelmRelease, ObjectKey};
use crate::review::check::{ClusterContext, Findings, absent};

pub(crate) const RULE: Rule = Rule {
    id: "missing-values",
    severity: Severity::Error,
    page: include_str!("missing_values.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let all = cluster
        .graph
        .releases()
        .flat_map(|unit| HelmRelease(&unit.definition).values_from().map(|from| (&unit.key, from)));
    let (mut secrets, mut maps) = (Vec::new(), Vec::new());
    for (user, from) in all.filter(|(_, from)| from.object.known && !from.object.optional) {
        let (values, wanted) = (&from.object, from.values_key());
        match cluster.graph.find(&values.key) {
            Some(source) if object::has_unknown_data(source) => {}
            Some(source) if !object::data_values(source).any(|(_, key, _)| key == wanted) => {
                let error = Error::at(&values.span, format!("the {} has no key `{wanted}`", values.key.kind));
                found.report(
                    error.note(format!("it is defined at {}", source.span)).hint("set `valuesKey` to one of its keys"),
                );
            }
            Some(_) => {}
            None if is_made_in_cluster(cluster, &values.key) => {}
            None if values.key.kind == "Secret" => secrets.push((user, from.object)),
            None => maps.push((user, from.object)),
        }
    }
    let describe = |key: &ObjectKey| format!("nothing in the cluster's build is the {key}");
    // Secrets are often created by hand, so the absence of one proves less.
    absent::report(cluster.graph, secrets, Severity::Warning, &describe, found);
    absent::report(cluster.graph, maps, Severity::Error, &describe, found);
}

/// Whether something else than Flux is there to make the object.
fn is_made_in_cluster(cluster: &ClusterContext<'_>, key: &ObjectKey) -> bool {
    let in_bootstrap = |dir: String| {
        cluster.tree.exists(&format!("{dir}/secrets/{}/{}.sops.yaml", key.namespace, key.name)).unwrap_or(false)
    };
    cluster.graph.has_producer_for(key)
        || cluster.settings.is_some_and(|settings| in_bootstrap(settings.bootstrap_dir()))
}

/// Whether this rule reports the cause of a release's failure.
pub(super) fn explains(graph: &Graph, unit: &Unit, failure: &Error) -> bool {
    HelmRelease(&unit.definition).values_from().any(|from| {
        let lacks_key = |source| !object::data_values(source).any(|(_, key, _)| key == from.values_key());
        from.field.span == *failure.span()
            && from.object.known
            && !from.object.optional
            && graph.find(&from.object.key).is_some_and(lacks_key)
    })
}
