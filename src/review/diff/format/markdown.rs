//! A report as a comment on a pull request. Text from the repository appears only in code spans and fenced blocks.

use std::collections::BTreeMap;

use super::{
    Heading, alike_changes, alike_versions, count, counted, lines, summary, untouched, version_cells, visible,
};
use crate::base::diag::{Cause, Gap};
use crate::review::diff::Report;
use crate::review::diff::report::{Action, Change, Danger, DangerKind, Shared, Version};

/// GitHub takes 65,536 characters. Bytes are never fewer, and the rest is room for the note on what was cut.
const BUDGET: usize = 64_500;
/// The workflow finds its comment by this line.
const MARKER: &str = "<!-- gen diff -->";
/// When not all fits, an object's lines and their characters are cut to the first of these that does.
const CUTS: [(usize, usize); 5] = [(usize::MAX, usize::MAX), (400, 2000), (100, 400), (30, 200), (10, 200)];
/// A danger's items are folded from this many on.
const FOLDED_ITEMS: usize = 6;
/// So many of the objects that share a change are named, and the others counted.
const MOST_ALIKE: usize = 100;

/// The comment as it grows, and what was left out of it.
struct Page<'a> {
    report: &'a Report,
    text: String,
    cut: Vec<String>,
}

pub(crate) fn markdown(report: &Report, heading: &Heading) -> String {
    let mut page = Page { report, text: format!("{MARKER}\n### {}\n", summary(report, heading)), cut: Vec::new() };
    // Dangers have the first call on the room, although the table of clusters stands above them.
    let start = page.text.len();
    page.dangers();
    let dangers_end = page.text.len();
    page.gaps();
    let gaps_end = page.text.len();
    page.clusters(heading.actions());
    let table = page.text.split_off(gaps_end);
    page.text.insert_str(if report.has_dangers() { dangers_end } else { start }, &table);
    page.versions();
    page.objects();
    if !page.cut.is_empty() {
        let cut = page.cut.join("; ");
        page.text += &format!("\n> **Cut to fit this comment:** {cut}. Run `gen diff` to see everything.\n");
    }
    page.text
}

/// A fence or a span's delimiter that the text cannot close.
fn ticks(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

fn code(text: &str) -> String {
    let (text, ticks) = (visible(text), ticks(text, 1));
    let pad = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// In a table a bar ends the cell even inside a code span, and backslashes before it would undo its escape.
pub(crate) fn cell(text: &str) -> String {
    code(&text.replace('|', "\\u{7c}"))
}

fn fenced(language: &str, body: &str) -> String {
    let fence = ticks(body, 3);
    format!("{fence}{language}\n{body}\n{fence}\n")
}

/// Markdown is not read in a `<summary>`, so there it takes HTML.
fn html_code(text: &str) -> String {
    let escape = |c: char| {
        if c.is_alphanumeric() || " /.-:".contains(c) { c.to_string() } else { format!("&#{};", u32::from(c)) }
    };
    format!("<code>{}</code>", visible(text).chars().map(escape).collect::<String>())
}

/// A list that stays short enough to be shown at all.
fn listed(names: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = (names.len() > MOST_ALIKE).then(|| format!("{} more", names.len() - MOST_ALIKE));
    names.take(MOST_ALIKE).chain(more).collect()
}

impl<'a> Page<'a> {
    fn fits(&self, bytes: usize) -> bool {
        self.text.len() + bytes <= BUDGET
    }

    /// Adds as many parts as fit within `share` bytes, and notes how many did not.
    fn section(&mut self, start: &str, parts: &[String], noun: &str, share: usize) {
        let mut body = start.to_owned();
        let mut left_out = 0;
        for part in parts {
            match body.len() + part.len() <= share && self.fits(body.len() + part.len()) {
                true => body += part,
                false => left_out += 1,
            }
        }
        if left_out < parts.len() {
            self.text += &body;
        }
        self.cut.extend((left_out > 0).then(|| counted(left_out, noun)));
    }

    fn names(&self, clusters: &[String], wrap: fn(&str) -> String) -> String {
        clusters.iter().map(|name| wrap(name)).collect::<Vec<_>>().join(", ")
    }

    /// The end of a line that says where it applies. A lone cluster goes without saying.
    fn place(&self, clusters: &[String], wrap: fn(&str) -> String) -> String {
        match clusters.len() {
            _ if self.report.clusters.len() < 2 => String::new(),
            0 => String::new(),
            many if many > 10 && many == self.report.clusters.len() => " (every cluster)".to_owned(),
            _ => format!(" ({})", self.names(clusters, wrap)),
        }
    }

    fn dangers(&mut self) {
        let dangers = &self.report.dangers;
        if dangers.is_empty() {
            return;
        }
        self.text += "\n#### Dangers\n\n";
        let full: String = dangers.iter().map(|danger| self.danger(danger)).collect();
        if self.fits(full.len()) {
            return self.text += &full;
        }
        let groups = self.grouped_dangers();
        let with_items = |group: &Group<'_>| group.list(usize::MAX, true);
        if self.fits(groups.iter().map(|group| with_items(group).len()).sum()) {
            return self.text.extend(groups.iter().map(with_items));
        }
        let items: usize = dangers.iter().map(|danger| danger.item.items.len()).sum();
        self.cut.extend((items > 0).then(|| format!("{} under the dangers", counted(items, "item"))));
        // The longest lists give way first, so that a rare danger is named even among thousands of deletions.
        let limits = std::iter::successors(Some(dangers.len()), |limit| (*limit > 0).then(|| limit * 9 / 10));
        for limit in limits {
            let text: String = groups.iter().map(|group| group.list(limit, false)).collect();
            if self.fits(text.len()) {
                let unnamed: usize = groups.iter().map(|group| group.dangers.len().saturating_sub(limit)).sum();
                self.cut.extend(
                    (unnamed > 0).then(|| format!("the names of {}, which are counted", counted(unnamed, "danger"))),
                );
                return self.text += &text;
            }
        }
        self.count_dangers();
    }

    /// The last resort, which always fits.
    fn count_dangers(&mut self) {
        let mut by_kind = BTreeMap::new();
        self.report.dangers.iter().for_each(|danger| *by_kind.entry(danger.item.kind).or_default() += 1);
        self.text
            .extend(by_kind.iter().map(|(kind, count)| format!("- **{}**: {}\n", kind, counted(*count, "danger"))));
        self.cut.push("the names of the dangers, which are counted".to_owned());
    }

    fn danger(&self, Shared { item, clusters }: &Shared<Danger>) -> String {
        let (kind, place) = (item.kind, self.place(clusters, code));
        let items: String = item.items.iter().map(|item| format!("  - {}\n", code(item))).collect();
        let items = match item.items.len() {
            ..FOLDED_ITEMS => items,
            many => format!("  <details><summary>{many} items</summary>\n\n{items}  </details>\n"),
        };
        format!("- **{kind}**: {} {}{place}\n{items}", code(&item.subject), visible(&item.message))
    }

    fn grouped_dangers(&self) -> Vec<Group<'a>> {
        let mut groups: BTreeMap<_, Vec<&Danger>> = BTreeMap::new();
        for Shared { item, clusters } in &self.report.dangers {
            groups.entry((item.kind, &item.message, clusters)).or_default().push(item);
        }
        let group = |((kind, message, clusters), dangers): ((DangerKind, &String, &Vec<String>), _)| Group {
            start: format!("- **{}**: each of these {}{}", kind, visible(message), self.place(clusters, code)),
            dangers,
        };
        groups.into_iter().map(group).collect()
    }

    fn gaps(&mut self) {
        let part = |Shared { item, clusters }: &Shared<Gap>| {
            let reason: Vec<String> = item.reason.lines().map(visible).collect();
            format!("\n{}{}\n{}", code(&item.subject), self.place(clusters, code), fenced("text", &reason.join("\n")))
        };
        let parts: Vec<String> =
            self.report.gaps.iter().filter(|gap| gap.item.cause != Cause::Unbuilt).map(part).collect();
        self.section("\n#### Not compared\n", &parts, "reason for not comparing", BUDGET / 4);
        let lines: Vec<String> = untouched(self.report).iter().map(|line| format!("- {}\n", code(line))).collect();
        self.section("\n#### Built on neither side, and unchanged\n\n", &lines, "unchanged gap", BUDGET / 16);
    }

    fn clusters(&mut self, actions: &[(Action, &str)]) {
        let Report { clusters, changes, dangers, .. } = self.report;
        let row = |cluster: &String| {
            let dangers = dangers.iter().filter(|danger| danger.clusters.contains(cluster)).count();
            let counts: Vec<usize> = [dangers]
                .into_iter()
                .chain(actions.iter().map(|(action, _)| count(changes, *action, Some(cluster))))
                .collect();
            let cells: String = counts.iter().map(|count| format!(" {count} |")).collect();
            counts.iter().any(|count| *count > 0).then(|| format!("| {} |{cells}\n", cell(cluster)))
        };
        let rows: Vec<String> = clusters.iter().filter_map(row).collect();
        let titles: String =
            actions.iter().map(|(_, words)| format!(" {}{} |", words[..1].to_uppercase(), &words[1..])).collect();
        let start = format!("\n| Cluster | Dangers |{titles}\n|---|--:|{}\n", "--:|".repeat(actions.len()));
        self.section(&start, &rows, "cluster row", BUDGET / 8);
    }

    fn versions(&mut self) {
        let row = |alike: &Vec<&Shared<Version>>| {
            let [kind, name, from, to] = version_cells(&alike[0].item);
            let cells = [name, from, to].map(|text| cell(&text)).join(" | ");
            let object = |row: &&Shared<Version>| cell(&row.item.object) + &self.place(&row.clusters, cell);
            format!("| {kind} | {cells} | {} |\n", listed(alike.iter().map(object)).join("<br>"))
        };
        let rows: Vec<String> = alike_versions(self.report).iter().map(row).collect();
        self.section(
            "\n#### Versions\n\n| Type | Name | From | To | Object |\n|---|---|---|---|---|\n",
            &rows,
            "version row",
            BUDGET / 2,
        );
    }

    fn objects(&mut self) {
        let start = "\n#### Objects\n";
        // What changes or goes says more than what is new, so it is the last to be cut.
        let mut changes = alike_changes(self.report);
        changes.sort_by_key(|alike| alike[0].item.action == Action::Added);
        let lines: Vec<Vec<String>> = changes.iter().map(|alike| lines::lines(&alike[0].item.fields)).collect();
        let render = |cut| -> Vec<String> {
            changes.iter().zip(&lines).map(|(change, lines)| self.object(change, lines, cut)).collect()
        };
        let fits =
            |cut: &&(usize, usize)| self.fits(start.len() + render(**cut).iter().map(String::len).sum::<usize>());
        let (most_lines, width) = *CUTS.iter().find(fits).unwrap_or(&CUTS[CUTS.len() - 1]);
        let parts = render((most_lines, width));
        let is_shortened =
            |lines: &&Vec<String>| lines.len() > most_lines || lines.iter().any(|line| line.chars().count() > width);
        let shortened = lines.iter().filter(is_shortened).count();
        self.cut.extend((shortened > 0).then(|| format!("lines of {}", counted(shortened, "object"))));
        self.section(start, &parts, "whole object", BUDGET);
    }

    fn object(&self, alike: &[&Shared<Change>], lines: &[String], (most, width): (usize, usize)) -> String {
        let Shared { item, clusters } = alike[0];
        let action = <&str>::from(item.action);
        let mut notes: Vec<String> = item.notes.iter().map(|note| visible(note)).collect();
        notes.extend(item.file.0.iter().map(|file| format!("in {}", code(file))));
        let title = if alike.len() == 1 {
            format!("{} {action}{}", html_code(&item.object.to_string()), self.place(clusters, html_code))
        } else {
            let place = |one: &&Shared<Change>| code(&one.item.object.namespace) + &self.place(&one.clusters, code);
            notes.push(format!("in {}", listed(alike.iter().map(place)).join(", ")));
            let name = html_code(&format!("{} {}", item.object.kind, item.object.name));
            format!("{name} {action} in {} namespaces", alike.len())
        };
        let notes: String = notes.iter().map(|note| format!("- {note}\n")).collect();
        let shorten = |line: &String| {
            line.char_indices().nth(width).map_or(line.clone(), |(end, _)| format!("{} [cut]", &line[..end]))
        };
        let more = (lines.len() > most).then(|| format!("  [{} cut]", counted(lines.len() - most, "line")));
        let body: Vec<String> = lines.iter().take(most).map(shorten).chain(more).collect();
        let body = if body.is_empty() { String::new() } else { fenced("diff", &body.join("\n")) };
        let gap = if notes.is_empty() || body.is_empty() { "" } else { "\n" };
        format!("\n<details><summary>{title}</summary>\n\n{notes}{gap}{body}\n</details>\n")
    }
}

/// Dangers that differ only in their subjects.
struct Group<'a> {
    start: String,
    dangers: Vec<&'a Danger>,
}

impl Group<'_> {
    fn list(&self, limit: usize, with_items: bool) -> String {
        let name = |danger: &&Danger| match &danger.items[..] {
            items if with_items && !items.is_empty() => code(&format!("{} ({})", danger.subject, items.join("; "))),
            _ => code(&danger.subject),
        };
        let more = (self.dangers.len() > limit).then(|| format!("**{} more**", self.dangers.len() - limit));
        let names: Vec<String> = self.dangers.iter().take(limit).map(name).chain(more).collect();
        format!("{}: {}\n", self.start, names.join(" "))
    }
}
