//! Values that a HelmRelease takes from an object that lacks them, or that nothing provides.

use super::{Check, Rule};
use crate::analysis::{Graph, Unit};
use crate::base::diag::{Error, Severity};
use crate::k8s::object;
use crate::k8s::object::HelmRelease;
use crate::k8s::references::PartKind;
use crate::review::check::absent::Mention;
use crate::review::check::{ClusterContext, Findings, absent, lacking};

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
            None if cluster.graph.has(&values.key) => {
                let presence = cluster.graph.presence(&values.key);
                if let Some(keys) = cluster.graph.parts(&presence, PartKind::Key).filter(|keys| !keys.contains(&wanted))
                {
                    found.report(lacking::error(&values.span, &values.key, &presence, (PartKind::Key, wanted), &keys));
                }
            }
            None if values.key.kind == "Secret" => secrets.extend(Mention::of(user, from.object)),
            None => maps.extend(Mention::of(user, from.object)),
        }
    }
    // Secrets are often created by hand, so the absence of one proves less.
    absent::report(cluster, secrets, Severity::Warning, &absent::not_in_build, found);
    absent::report(cluster, maps, Severity::Error, &absent::not_in_build, found);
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
