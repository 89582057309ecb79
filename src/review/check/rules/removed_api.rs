//! Objects in a version that the cluster does not serve.

use super::{Check, Rule};
use crate::base::diag::Severity;
use crate::k8s::validate::FaultKind;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "removed-api",
    severity: Severity::Error,
    page: include_str!("removed_api.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    cluster.faults(FaultKind::RemovedApi).for_each(|error| found.report(error));
    cluster.faults(FaultKind::MaybeRemovedApi).for_each(|error| found.warn(error));
}
