//! Workload clusters that cannot be made, or changed, as gen.yaml says.

use super::{Check, Rule};
use crate::base::diag::Severity;
use crate::review::check::Problem;

pub(crate) const RULE: Rule = Rule {
    id: "workload-rule",
    severity: Severity::Error,
    page: include_str!("workload_rule.md"),
    checks: &[Check::Render(Problem::Workload)],
};
