//! Files that gen.yaml or gen.lock calls for, and that are absent.

use super::{Check, Rule};
use crate::base::diag::Severity;
use crate::review::check::Problem;

pub(crate) const RULE: Rule = Rule {
    id: "missing-file",
    severity: Severity::Error,
    page: include_str!("missing_file.md"),
    checks: &[Check::Render(Problem::Missing)],
};
