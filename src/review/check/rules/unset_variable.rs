//! Variables that are substituted without a value.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::engine::flux::{ESCAPE_HINT, Remark};
use crate::k8s::apis::Behaviour;
use crate::review::check::{ClusterContext, Findings, absent};

pub(crate) const RULE: Rule = Rule {
    id: "unset-variable",
    severity: Severity::Error,
    page: include_str!("unset_variable.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let (graph, is_strict) = (cluster.graph, cluster.graph.flux.has(Behaviour::StrictSubstitution));
    for (validated, remark) in cluster
        .validated
        .iter()
        .flat_map(|validated| validated.unit.remarks.iter().map(move |remark| (validated, remark)))
    {
        match remark {
            Remark::Unset { name, span, is_in_description, .. } if is_strict || !is_in_description => {
                let (severity, outcome) = match is_strict {
                    true => (Severity::Error, "so Flux fails"),
                    false if validated.unset.get(span) == Some(&true) => {
                        (Severity::Error, "and the server refuses what is left")
                    }
                    false => (Severity::Warning, "so Flux puts nothing in its place; from 2.9 on, it fails"),
                };
                let error = Error::at(span, format!("the variable `{name}` is not set, {outcome}"));
                let error = error.note(format!("the {} substitutes here", validated.unit.key));
                found.report_as(
                    severity,
                    error.hint(format!("set it in `postBuild`; or {}", ESCAPE_HINT.replace("...", name))),
                );
            }
            Remark::Unknown { source } => match graph.external(&source.key) {
                Some(_) => {}
                None => {
                    found.gap(absent::gap(format!("the variables of the {}", source.key), &source.key, &source.span))
                }
            },
            _ => {}
        }
    }
}
