//! A file, a line and a column, cheap enough for every YAML node to carry one.

use std::fmt;
use std::hash::{Hash, Hasher};

use arcstr::ArcStr;

/// Where something was written. The default is nowhere; line 0 means the file as a whole, and column 0 the whole line.
///
/// Spans on one line are equal, whatever their columns: gen shows, hides and edits whole lines.
#[derive(Clone, Debug, Default)]
pub(crate) struct Span {
    file: Option<ArcStr>,
    line: u32,
    column: u32,
}

fn saturated(number: usize) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

impl Span {
    /// The whole of the file that users know by this name.
    pub(crate) fn file(name: &str) -> Self {
        Self { file: Some(name.into()), line: 0, column: 0 }
    }

    /// The line so many further down.
    pub(crate) fn below(&self, lines: usize) -> Self {
        Self { file: self.file.clone(), line: self.line.saturating_add(saturated(lines)), column: 0 }
    }

    pub(crate) fn above(&self) -> Self {
        Self { file: self.file.clone(), line: self.line.saturating_sub(1), column: 0 }
    }

    /// Columns count characters, from 1.
    pub(crate) fn in_column(self, column: usize) -> Self {
        Self { column: saturated(column), ..self }
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.file.as_deref()
    }

    pub(crate) fn line(&self) -> Option<u32> {
        (self.line > 0).then_some(self.line)
    }

    pub(crate) fn column(&self) -> Option<u32> {
        (self.column > 0).then_some(self.column)
    }

    pub(crate) fn is_nowhere(&self) -> bool {
        self.file.is_none() && self.line == 0
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.line == other.line && self.file == other.file
    }
}

impl Eq for Span {}

impl Hash for Span {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.line, &self.file).hash(state);
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.name(), self.line()) {
            (Some(name), Some(line)) => write!(out, "{name}:{line}"),
            (Some(name), None) => out.write_str(name),
            (None, _) => out.write_str("(built in)"),
        }
    }
}
