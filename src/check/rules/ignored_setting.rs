//! Settings under `flux` that have no effect.

use super::{Check, Rule};
use crate::check::Problem;
use crate::diag::Severity;

pub(crate) const RULE: Rule = Rule {
    id: "ignored-setting",
    severity: Severity::Warning,
    page: include_str!("ignored_setting.md"),
    checks: &[Check::Render(Problem::IgnoredSetting)],
};
