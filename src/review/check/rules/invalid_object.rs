//! Objects that the API server would refuse.

use super::{Check, Rule};
use crate::base::diag::Severity;
use crate::k8s::validate::FaultKind;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "invalid-object",
    severity: Severity::Error,
    page: include_str!("invalid_object.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    cluster.faults(FaultKind::Type).chain(cluster.faults(FaultKind::Other)).for_each(|error| found.report(error));
    for error in cluster.faults(FaultKind::MaybeNewer) {
        found.warn(error.note("it may be newer than the schemas that gen has"));
    }
    cluster.faults(FaultKind::Doubtful).for_each(|error| found.warn(error));
    cluster.validated.iter().flat_map(|validated| &validated.gaps).for_each(|gap| found.gap(gap.clone()));
}
