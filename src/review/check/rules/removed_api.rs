//! Objects in a version that the cluster does not serve.

use std::collections::BTreeMap;

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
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
    let mut by_api: BTreeMap<String, Vec<Error>> = BTreeMap::new();
    cluster
        .faults(FaultKind::MaybeRemovedApi)
        .for_each(|error| by_api.entry(error.message().to_owned()).or_default().push(error));
    for errors in by_api.into_values() {
        found.report_all(Severity::Warning, errors[0].clone(), errors.iter().map(|error| error.span().clone()));
    }
}
