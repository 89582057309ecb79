//! Units whose build fails.

use super::{Check, Rule, missing_values};
use crate::analysis::{Graph, State, Unit};
use crate::base::diag::{Error, Severity};
use crate::engine::helm;
use crate::format::yaml::Node;
use crate::k8s::apis::Apis;
use crate::k8s::object::{Id, ObjectKey, kinds};
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "build-failed",
    severity: Severity::Error,
    page: include_str!("build_failed.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    cluster.graph.source_faults.iter().for_each(|fault| found.report(fault.clone()));
    cluster
        .graph
        .releases()
        .filter_map(|unit| needs_own_crd(cluster.graph, unit))
        .for_each(|error| found.report(error));
    for unit in &cluster.graph.units {
        let error = match &unit.state {
            State::Failed(error) if missing_values::explains(cluster.graph, unit, error) => None,
            State::Failed(error) if unit.release().is_some() => Some(error.clone().about(&unit.key)),
            _ => unit.failure(),
        };
        let Some(error) = error else { continue };
        let missed = error.lacking().and_then(cluster.missed_outside_git);
        let why =
            missed.map(|file| format!("{file} is here, but git ignores it or it is empty, so Flux never gets it"));
        found.report(why.into_iter().fold(error, Error::note));
    }
}

/// Helm looks up the kinds of all objects before it applies the first, and installs only `crds/` before that.
fn needs_own_crd(graph: &Graph, unit: &Unit) -> Option<Error> {
    let applied = || unit.objects.iter().filter(|object| !helm::is_hook(object));
    let is_only_one = |crd: &&Node| graph.of_kind(kinds::CRD).filter(|other| other.name() == crd.name()).count() == 1;
    let crds = applied().filter(|object| unit.is_built() && object.is(kinds::CRD) && !unit.is_from_crds(object));
    let own = Apis::new(crds.filter(is_only_one).filter(|crd| graph.external(&ObjectKey::of(crd)).is_none()));
    let object = applied().find(|object| own.crd(Id::of(object).gvk.group_kind()).is_some())?;
    let message = format!("{}: the chart's templates hold the {} and the CRD of its kind", unit.key, Id::of(object));
    let error =
        Error::at(&unit.definition.span, message).note("so Helm cannot install it where that CRD is not there yet");
    Some(error.hint("move the CRD to the chart's `crds/`, or the object to a release that depends on this one"))
}
