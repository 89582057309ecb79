//! Keys that a Secret or a ConfigMap lacks.

use super::{Check, Rule};
use crate::base::diag::Severity;
use crate::k8s::references::PartKind;
use crate::review::check::{ClusterContext, Findings, lacking};

pub(crate) const RULE: Rule = Rule {
    id: "missing-key",
    severity: Severity::Error,
    page: include_str!("missing_key.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    lacking::report(cluster, PartKind::Key, found);
}
