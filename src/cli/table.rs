//! Lists for the terminal.

use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

/// Rows in aligned columns.
pub(super) fn table<Row: AsRef<[String]>>(rows: &[Row]) -> String {
    let width = |column: usize| rows.iter().map(|row| row.as_ref()[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, |row| row.as_ref().len())).map(width).collect();
    let line = |row: &Row| {
        let cells: Vec<String> =
            row.as_ref().iter().zip(widths.iter().copied()).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().replace(char::is_control, "\u{fffd}") + "\n"
    };
    rows.iter().map(line).collect()
}
