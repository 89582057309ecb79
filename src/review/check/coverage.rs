//! How a report ends: what was found, and how much was checked.

use super::Report;
use crate::base::diag::{Reach, Severity, counted};

/// The number of findings and gaps in a line, and the coverage as a table.
pub(crate) fn summary(report: &Report) -> String {
    format!("{}\n\n{}", totals(report), table(report))
}

fn totals(report: &Report) -> String {
    let found = |severity: Severity| {
        counted(report.findings.iter().filter(|finding| finding.severity == severity).count(), severity.name())
    };
    let left_out = [(report.counts.ignored, "ignored"), (report.counts.old, "in the base too")];
    let left_out: String =
        left_out.into_iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!(", {count} {why}")).collect();
    format!(
        "{}, {}{left_out}, {}.",
        found(Severity::Error),
        found(Severity::Warning),
        counted(report.gaps.len(), "gap")
    )
}

fn table(report: &Report) -> String {
    let counts = &report.counts;
    let unread = report.gaps.iter().filter(|gap| gap.reach == Reach::File).count();
    let rows = [
        ("Kustomizations", counts.kustomizations, counts.not_built, "not built"),
        ("Helm releases", counts.rendered, counts.charts, "not rendered"),
        ("Objects", counts.objects.saturating_sub(counts.without_schema), counts.without_schema, "without a schema"),
        ("Files", counts.files, unread, "not searched"),
    ];
    let row = |(name, checked, unchecked, why): (&str, usize, usize, &str)| match unchecked {
        0 => format!("{name:16} {checked:7}  -\n"),
        _ => format!("{name:16} {checked:7}  {unchecked} {why}\n"),
    };
    let heading = format!("{:16} Checked  Not checked\n", format!("In {}", counted(counts.clusters, "cluster")));
    heading
        + &rows.into_iter().filter(|(_, checked, unchecked, _)| checked + unchecked > 0).map(row).collect::<String>()
}
