//! Changes that keep findings or dangers from being reported.

use crate::analysis::Comparison;
use crate::base::diag::{Result, abridged};
use crate::review::check::Checker;
use crate::review::diff::quoted;
use crate::review::diff::report::{Danger, DangerKind};

/// `found` are the change's other dangers.
pub(in crate::review::diff) fn find(
    comparison: &Comparison<'_>,
    checker: &Checker<'_>,
    found: &[&Danger],
) -> Result<Vec<Danger>> {
    let analyses = comparison.analyses.as_ref();
    let loosenings = checker.loosenings(analyses, comparison.changed.keys())?.into_iter();
    let hiding = |place: &dyn std::fmt::Display, what: &str, hidden: Vec<String>| {
        Danger::new(DangerKind::Gate, place, format!("is new, and {what}"))
            .with(hidden.into_iter().map(|line| format!("it hides {line}")))
    };
    let mut dangers: Vec<Danger> =
        loosenings.map(|loosening| hiding(&loosening.place, &loosening.what, loosening.hides)).collect();
    let Some(config) = analyses.head.config() else { return Ok(dangers) };
    let before = analyses.base.config().map_or(&[][..], |config| &config.diff.ignore);
    for (index, ignore) in config.diff.ignore.iter().enumerate() {
        if before.iter().all(|old| (old.danger, &old.subject) != (ignore.danger, &ignore.subject)) {
            let subject = ignore.subject.as_ref().map(|subject| format!(" of {}", quoted(subject))).unwrap_or_default();
            let covered: Vec<&&Danger> = found.iter().filter(|danger| danger.is_covered_by(ignore)).collect();
            let hidden =
                abridged(covered.iter().map(|danger| format!("{}: {}", danger.kind, danger.subject))).collect();
            let what = format!("once merged, ignores the danger `{}`{subject}", ignore.danger);
            dangers.push(hiding(&config.locate_item(&["diff", "ignore"], index), &what, hidden));
        }
    }
    Ok(dangers)
}
