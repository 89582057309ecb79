//! A report for a terminal. The caller strips the colours where they are not wanted.

use anstyle::{AnsiColor, Style};

use super::{Heading, alike_changes, alike_versions, lines, sign, summary, untouched, version_cells, visible};
use crate::base::diag::{BOLD, Cause, Gap};
use crate::review::diff::Report;
use crate::review::diff::report::{Action, Change, Danger, Shared};

const FAINT: Style = Style::new().dimmed();
const ALARM: Style = AnsiColor::Red.on_default().bold();

pub(crate) fn text(report: &Report, heading: &Heading) -> String {
    let gaps = report.gaps.iter().filter(|gap| gap.item.cause != Cause::Unbuilt);
    let sections: [(&str, String); 5] = [
        ("Dangers", report.dangers.iter().map(|danger| of_danger(danger, report)).collect()),
        ("Not compared", gaps.map(|gap| of_gap(gap, report)).collect()),
        ("Versions", versions(report)),
        ("Objects", alike_changes(report).iter().map(|alike| of_changes(alike, report)).collect::<Vec<_>>().join("\n")),
        ("Built on neither side, and unchanged", untouched(report).iter().map(|line| format!("  {line}\n")).collect()),
    ];
    let sections = sections.iter().filter(|(_, body)| !body.is_empty());
    let sections: String = sections.map(|(title, body)| format!("{BOLD}{title}{BOLD:#}\n{body}\n")).collect();
    format!("{sections}{}\n", summary(report, heading))
}

/// Only the dangers, ignored or not, and what could not be compared.
pub(crate) fn danger_lines(report: &Report) -> String {
    let dangers = report.dangers.iter().chain(&report.ignored).map(|danger| of_danger(danger, report));
    let gaps = report.gaps.iter().filter(|gap| gap.item.cause != Cause::Unbuilt);
    let gaps: String = gaps.map(|gap| of_gap(gap, report)).collect();
    let heading = if gaps.is_empty() { String::new() } else { format!("\n{BOLD}Not known in full:{BOLD:#}\n") };
    dangers.chain([heading, gaps]).collect()
}

/// The end of a line that says where it applies. A lone cluster goes without saying.
fn place(clusters: &[String], report: &Report) -> String {
    match clusters.is_empty() || report.clusters.len() < 2 {
        true => String::new(),
        false => format!("  {FAINT}[{}]{FAINT:#}", visible(&clusters.join(", "))),
    }
}

fn of_danger(Shared { item, clusters }: &Shared<Danger>, report: &Report) -> String {
    let (kind, subject, message) = (item.kind, visible(&item.subject), visible(&item.message));
    let items: String = item.items.iter().map(|item| format!("      {}\n", visible(item))).collect();
    format!("  {ALARM}{kind}:{ALARM:#} {BOLD}{subject}{BOLD:#} {message}{}\n{items}", place(clusters, report))
}

fn of_gap(Shared { item, clusters }: &Shared<Gap>, report: &Report) -> String {
    let reason: String = item.reason.lines().map(|line| format!("      {}\n", visible(line))).collect();
    format!("  {BOLD}{}{BOLD:#}{}\n{reason}", visible(&item.subject), place(clusters, report))
}

fn versions(report: &Report) -> String {
    let groups = alike_versions(report);
    let rows: Vec<[String; 4]> =
        groups.iter().map(|alike| version_cells(&alike[0].item).map(|cell| visible(&cell))).collect();
    let [kinds, names, olds, news] = [0, 1, 2, 3]
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(usize::from(u8::MAX)));
    let mut text = String::new();
    for ([kind, name, from, to], alike) in rows.iter().zip(groups) {
        let mut step = format!("{kind:kinds$}  {name:names$}  {from:olds$} -> {to:news$}");
        for Shared { item, clusters } in alike {
            text += &format!("  {step}  {}{}\n", visible(&item.object), place(clusters, report));
            step = " ".repeat(step.chars().count());
        }
    }
    text
}

fn painted(line: &str) -> String {
    let style = match line.chars().next() {
        Some('+') => AnsiColor::Green.on_default(),
        Some('-') => AnsiColor::Red.on_default(),
        Some('!' | '~') => AnsiColor::Yellow.on_default(),
        _ => Style::new(),
    };
    format!("{style}{line}{style:#}")
}

fn of_changes(alike: &[&Shared<Change>], report: &Report) -> String {
    let titles = alike.iter().map(|change| title(change, report));
    let fields = lines::lines(&alike[0].item.fields).into_iter().map(|line| format!("      {}\n", painted(&line)));
    titles.chain(fields).collect()
}

fn title(Shared { item, clusters }: &Shared<Change>, report: &Report) -> String {
    let title = painted(&format!("{} {}", sign(item.action), visible(&item.object.to_string())));
    let missing = (item.action == Action::Missing).then(|| "missing".to_owned());
    let notes: String = missing.iter().chain(&item.notes).map(|note| format!(" ({})", visible(note))).collect();
    let file = item.file.0.as_ref().map(|file| format!("  {FAINT}{}{FAINT:#}", visible(file))).unwrap_or_default();
    format!("  {BOLD}{title}{BOLD:#}{notes}{}{file}\n", place(clusters, report))
}
