//! A cluster that the scheduled drift job leaves out.

use super::{Check, Rule};
use crate::analysis::DriftJob;
use crate::base::diag::{Error, Severity};
use crate::review::check::{Findings, RepositoryContext};

pub(crate) const RULE: Rule = Rule {
    id: "unwatched-cluster",
    severity: Severity::Warning,
    page: include_str!("unwatched_cluster.md"),
    checks: &[Check::Repository(check)],
};

fn check(repository: &RepositoryContext<'_>, found: &mut Findings<'_>) {
    let jobs = if repository.selected.is_empty() { Vec::new() } else { DriftJob::all(repository.tree) };
    let Some(first) = jobs.first() else { return };
    let names = repository.selected.iter().map(|cluster| cluster.name.as_str());
    let left_out: Vec<&str> = names.filter(|name| !jobs.iter().any(|job| job.has(name))).collect();
    if !left_out.is_empty() {
        let error = Error::at(first.span(), format!("the drift job does not look at {}", left_out.join(", ")));
        found
            .report(error.hint(
                "add each to this list, and store its kubeconfig as KUBECONFIG in the CI environment drift-NAME",
            ));
    }
}
