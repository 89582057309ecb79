//! Units whose build fails.

use super::{Check, Rule};
use crate::analysis::State;
use crate::base::diag::{Error, Severity};
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "build-failed",
    severity: Severity::Error,
    page: include_str!("build_failed.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    cluster.graph.source_faults.iter().for_each(|fault| found.report(fault.clone()));
    for unit in &cluster.graph.units {
        let error = match &unit.state {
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
