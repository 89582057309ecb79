//! Places in files, errors with hints, and the findings of a check.

mod error;
mod finding;
mod gap;
mod output;
mod setting;
mod span;
mod words;

pub(crate) use error::{Error, Result, is_misspelling, nearest};
pub(crate) use finding::{Finding, Severity};
pub(crate) use gap::{Cause, Gap, Reach};
pub(crate) use output::{BOLD, Output};
pub(crate) use setting::Setting;
pub(crate) use span::Span;
pub(crate) use words::{abridged, counted, git_path, how_to_restore, is_hidden, shell_word, visible};
