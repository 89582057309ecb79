//! Files that a render would change.

use super::{Check, Rule};
use crate::base::diag::Severity;
use crate::review::check::Problem;

pub(crate) const RULE: Rule = Rule {
    id: "stale-file",
    severity: Severity::Error,
    page: include_str!("stale_file.md"),
    checks: &[Check::Render(Problem::Stale)],
};
