//! Ignores that match no finding.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::review::check::exemptions::Kind;
use crate::review::check::{ExemptionContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "unused-ignore",
    severity: Severity::Warning,
    page: include_str!("unused_ignore.md"),
    checks: &[Check::Exemptions(check)],
};

fn check(context: &ExemptionContext<'_>, found: &mut Findings<'_>) {
    for exemption in context.exemptions.iter().filter(|exemption| exemption.hides.is_empty()) {
        let rule = match exemption.kind.rule().map(super::find) {
            None => continue,
            Some(Ok(rule)) => rule,
            Some(Err(unknown)) => {
                found.report(unknown.or_at(&exemption.place));
                continue;
            }
        };
        // What was not built may have the finding.
        let needs_build = rule.checks.iter().any(|check| matches!(check, Check::Cluster(_) | Check::Repository(_)));
        let was_built = match &exemption.kind {
            Kind::Comment { file, code, .. } => {
                (context.is_complete || context.files_read.contains(file))
                    && !(context.has_charts_left && code.contains("helm.toolkit"))
            }
            _ => context.is_complete && (!context.has_charts_left || super::is_about_leaks(rule.id)),
        };
        if context.is_whole && (was_built || !needs_build) {
            let error = Error::at(
                &exemption.place,
                format!("this {}, where there is no such finding", exemption.kind.describe()),
            );
            found.report(error.hint(match exemption.kind {
                Kind::Comment { .. } => "remove it, or move it to the line that the finding names",
                _ => "remove it, or correct its `rule` or `path`",
            }));
        }
    }
}
