//! The plans of `gen app`. Each guesses an edit of the user's files, builds every cluster again, and keeps the edit
//! only if it did what was wanted and nothing else.

mod add;
mod attempts;
mod copy;
mod files;
mod fleet;
mod goal;
mod layout;
mod manifests;
mod namespace;
mod no_secrets;
mod promote;
mod remove;
mod set;

pub(crate) use self::add::{NewApp, add};
pub(crate) use self::fleet::Fleet;
pub(crate) use self::manifests::Content;
pub(crate) use self::promote::promote;
pub(crate) use self::remove::remove;
pub(crate) use self::set::{Wanted, set};
use super::Edits;
use crate::base::diag::{BOLD, visible};

pub(crate) struct AppChange {
    pub(crate) message: String,
    pub(crate) edits: Edits,
    /// Text for below the list of files.
    pub(crate) report: String,
}

/// What a plan has to tell.
#[derive(Default)]
struct Log {
    notes: Vec<String>,
    /// A line for each version that changes.
    versions: Vec<String>,
}

impl Log {
    fn note(&mut self, text: String) {
        let text = visible(&text);
        if !self.notes.contains(&text) {
            self.notes.push(text);
        }
    }

    fn finish(self, message: String, fleet: Fleet<'_>) -> AppChange {
        let report = section("Versions:", &self.versions);
        AppChange { message, edits: Edits { files: fleet.files.changes, notes: self.notes }, report }
    }
}

fn section(heading: &str, lines: &[String]) -> String {
    let body: String = lines.iter().map(|line| format!("  {}\n", visible(line))).collect();
    if body.is_empty() { body } else { format!("\n{BOLD}{heading}{BOLD:#}\n{body}") }
}
