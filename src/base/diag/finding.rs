//! What a check found: an error with a rule and a severity.

use anstyle::{AnsiColor, Style};

use super::{Error, Span};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Severity {
    Error,
    Warning,
}

impl Severity {
    pub(crate) fn style(self) -> Style {
        match self {
            Self::Error => AnsiColor::Red.on_default().bold(),
            Self::Warning => AnsiColor::Yellow.on_default().bold(),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    /// The rule's stable ID.
    pub(crate) rule: &'static str,
    pub(crate) severity: Severity,
    pub(crate) detail: Error,
    /// The other places that have the same cause.
    pub(crate) also: Vec<Span>,
    /// The clusters that the fault reaches; none if it is in a file as such.
    pub(crate) clusters: Vec<String>,
}
