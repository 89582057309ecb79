//! Strings that substitution turns into something else.

use foldhash::HashMap;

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

const HINT: &str =
    "Flux drops the quotes around `${...}`; put quotes into the variable's value instead, as in `PORT: '\"80\"'`";

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let mut quoted_lines = HashMap::default();
    for validated in cluster.validated {
        for error in &validated.retyped {
            found.report(error.clone().note("it is so after substitution").hint(HINT));
        }
        for remark in &validated.unit.remarks {
            if let Remark::Retyped { span, became, quoted } = remark
                && !validated.judged.contains(span)
                && !validated.unset.contains_key(span)
                && (*quoted || is_quoted_in_file(cluster.tree, span, &mut quoted_lines))
            {
                found.warn(
                    Error::at(span, format!("this quoted value becomes {became} when Flux substitutes it")).hint(HINT),
                );
            }
        }
    }
}

/// A JSON patch drops the quotes of the whole object before Flux sees them.
fn is_quoted_in_file<'s>(tree: &dyn Tree, span: &'s Span, by_file: &mut HashMap<&'s str, Vec<bool>>) -> bool {
    let Some((file, line)) = span.name().zip(span.line()) else { return false };
    let lines = by_file.entry(file).or_insert_with(|| {
        let text = tree::comparable(&tree.read(file).ok().flatten().unwrap_or_default());
        text.lines().map(|line| line.contains("\"${") || line.contains("'${")).collect()
    });
    lines.get(line as usize - 1) == Some(&true)
}
