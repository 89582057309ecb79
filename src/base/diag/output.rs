//! Where a long piece of work tells the user how it is going. The command line passes in its terminal.

use anstyle::Style;

use super::Result;

/// For the headings of a report. Whoever prints it takes the styles out, unless that is to a terminal.
pub(crate) const BOLD: Style = Style::new().bold();

pub(crate) trait Output {
    /// A remark beside the result.
    fn note(&self, text: &str);

    /// A part of the result.
    fn report(&self, text: &str) -> Result<()>;
}
