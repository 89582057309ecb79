//! Settings under `flux` that have no effect.

use super::{Check, Rule};
use crate::base::diag::Severity;
use crate::review::check::Problem;

pub(crate) const RULE: Rule = Rule {
    id: "ignored-setting",
    severity: Severity::Warning,
    page: include_str!("ignored_setting.md"),
    checks: &[Check::Render(Problem::IgnoredSetting)],
};
