//! Variables that are substituted without a value.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::engine::flux::{ESCAPE_HINT, Remark};
use crate::review::check::absent::unbuilt;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "unset-variable",
    severity: Severity::Error,
    page: include_str!("unset_variable.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    for (unit, remark) in
        cluster.graph.kustomizations().flat_map(|unit| unit.remarks.iter().map(move |remark| (unit, remark)))
    {
        match remark {
            Remark::Unset { name, span } => {
                let message =
                    format!("the variable `{name}` is not set: Flux 2.8 puts nothing in its place, and Flux 2.9 fails");
                let error = Error::at(span, message).note(format!("the {} substitutes here", unit.key));
                found.report(error.hint(format!("set it in `postBuild`; or {}", ESCAPE_HINT.replace("...", name))));
            }
            Remark::Unknown { source } => found.gap(unbuilt(format!("the variables of the {}", source.key), source)),
            Remark::Retyped { .. } => {}
        }
    }
}
