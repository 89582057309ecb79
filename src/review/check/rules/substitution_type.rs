//! Strings that substitution turns into something else.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity, Span};
use crate::base::tree;
use crate::base::tree::Tree;
use crate::engine::flux::Remark;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "substitution-type",
    severity: Severity::Error,
    page: include_str!("substitution_type.md"),
    checks: &[Check::Cluster(check)],
};

const HINT: &str = "Flux drops the quotes around `${...}`; put quotes into the variable's value instead";

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    for validated in cluster.validated {
        for error in &validated.retyped {
            found.report(error.clone().note("it is so after substitution").hint(HINT));
        }
        for remark in &validated.unit.remarks {
            if let Remark::Retyped { span, became, quoted } = remark
                && !validated.judged.contains(span)
                && !validated.is_unset(span)
                && (*quoted || is_quoted_in_file(cluster.tree, span))
            {
                found.warn(
                    Error::at(span, format!("this quoted value becomes {became} when Flux substitutes it")).hint(HINT),
                );
            }
        }
    }
}

/// A JSON patch drops the quotes of the whole object before Flux sees them.
fn is_quoted_in_file(tree: &dyn Tree, span: &Span) -> bool {
    let text = span
        .name()
        .and_then(|file| tree.read(file).ok().flatten())
        .map(|bytes| tree::comparable(&bytes))
        .unwrap_or_default();
    span.line()
        .and_then(|line| text.lines().nth(line as usize - 1))
        .is_some_and(|line| line.contains("\"${") || line.contains("'${"))
}
