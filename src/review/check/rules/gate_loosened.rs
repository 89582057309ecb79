//! Changes that keep findings from being reported.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::review::check::Findings;
use crate::review::check::loosened::Loosening;

pub(crate) const RULE: Rule = Rule {
    id: "gate-loosened",
    severity: Severity::Warning,
    page: include_str!("gate_loosened.md"),
    checks: &[Check::Base(check)],
};

fn check(loosenings: &[Loosening], found: &mut Findings<'_>) {
    for Loosening { place, what, hides } in loosenings {
        let error = Error::at(place, format!("this is new, and {what}"));
        let error = hides.iter().fold(error, |error, hidden| error.note(format!("it hides {hidden}")));
        found.report(error.hint("have a reviewer agree to it; once it is merged, it is no longer reported"));
    }
}
