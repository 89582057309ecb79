//! Files of gen's that were changed by hand.

use super::{Check, Rule};
use crate::base::diag::Severity;
use crate::review::check::Problem;

pub(crate) const RULE: Rule = Rule {
    id: "edited-file",
    severity: Severity::Error,
    page: include_str!("edited_file.md"),
    checks: &[Check::Render(Problem::Edited)],
};
