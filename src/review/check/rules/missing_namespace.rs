//! Objects of a namespaced kind without a namespace.

use super::{Check, Rule};
use crate::base::diag::Severity;
use crate::k8s::validate::FaultKind;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "missing-namespace",
    severity: Severity::Error,
    page: include_str!("missing_namespace.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    cluster.faults(FaultKind::NoNamespace).for_each(|error| found.report(error));
}
