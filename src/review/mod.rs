//! Judges an analysis, or compares two, and writes the reports.

pub(crate) mod check;
pub(crate) mod diff;
pub(crate) mod drawing;
