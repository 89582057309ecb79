//! A report as text, JSON and Markdown.

mod lines;
mod markdown;
mod text;

use std::hash::Hash;

use foldhash::HashMap;
use serde_json::json;

pub(crate) use self::markdown::{cell as markdown_cell, markdown};
pub(crate) use self::text::{danger_lines, text};
use super::Report;
use super::report::{Action, Change, Shared, Version};
use crate::analysis::Comparison;
use crate::base::diag::{Cause, Gap, counted, visible};
use crate::base::sides::Sides;

/// How many digits of a digest a table shows.
const DIGEST_DIGITS: usize = 12;

/// What was compared with what.
pub(crate) enum Heading {
    /// By their IDs. No base is an empty one, and no head is the work tree.
    Commits { base: Option<String>, head: Option<String> },
    /// A live cluster with the work tree.
    Live,
}

impl Heading {
    fn sentence(&self) -> String {
        let short = |id: &Option<String>, otherwise: &'static str| {
            id.as_ref().map_or(otherwise.to_owned(), |id| id[..7].to_owned())
        };
        match self {
            Self::Commits { base, head } => {
                format!("From {} to {}", short(base, "nothing"), short(head, "the work tree"))
            }
            Self::Live => "From what is live (-) to git (+)".to_owned(),
        }
    }

    /// What can happen to an object, each with the words for it.
    fn actions(&self) -> &'static [(Action, &'static str)] {
        match self {
            Self::Commits { .. } => {
                &[(Action::Added, "added"), (Action::Changed, "changed"), (Action::Removed, "removed")]
            }
            Self::Live => &[
                (Action::Missing, "missing"),
                (Action::Changed, "changed"),
                (Action::Pruned, "to be pruned"),
                (Action::Orphaned, "orphaned"),
            ],
        }
    }
}

pub(crate) fn json(report: &Report, heading: &Heading) -> String {
    let Report { clusters, dangers, versions, changes, gaps, ignored, has_new_failure: _ } = report;
    let (base, head) = match heading {
        Heading::Commits { base, head } => (base.as_deref(), head.as_deref()),
        Heading::Live => (None, None),
    };
    let document = json!({
        "base": base, "head": head, "clusters": clusters,
        "dangers": dangers, "versions": versions, "objects": changes, "notCompared": gaps, "ignoredDangers": ignored,
    });
    format!("{document:#}\n")
}

fn sign(action: Action) -> char {
    match action {
        Action::Added | Action::Missing => '+',
        Action::Changed => '~',
        Action::Removed | Action::Pruned | Action::Orphaned => '-',
    }
}

/// Items with one key side by side, in the order in which each key first comes.
fn alike<'a, T, K: Eq + Hash>(items: &'a [Shared<T>], key: impl Fn(&'a T) -> K) -> Vec<Vec<&'a Shared<T>>> {
    let (mut groups, mut positions) = (Vec::<Vec<_>>::new(), HashMap::default());
    for shared in items {
        let position = *positions.entry(key(&shared.item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(shared);
    }
    groups
}

/// Changes that differ only in their namespaces, as where each cluster has its own.
fn alike_changes(report: &Report) -> Vec<Vec<&Shared<Change>>> {
    alike(&report.changes, |Change { action, object, notes, fields, .. }| {
        (action, &object.group, &object.kind, &object.name, notes, fields)
    })
}

/// The objects that take the same step from one version to another.
fn alike_versions(report: &Report) -> Vec<Vec<&Shared<Version>>> {
    alike(&report.versions, |version| (version.kind, &version.name, &version.from, &version.to))
}

fn count(changes: &[Shared<Change>], action: Action, cluster: Option<&String>) -> usize {
    let is_there = |change: &&Shared<Change>| cluster.is_none_or(|cluster| change.clusters.contains(cluster));
    changes.iter().filter(is_there).filter(|change| change.item.action == action).count()
}

/// A line for each of the first gaps that the change does not reach.
fn untouched(report: &Report) -> Vec<String> {
    const MOST: usize = 10;
    let gaps: Vec<&Shared<Gap>> = report.gaps.iter().filter(|gap| gap.item.cause == Cause::Unbuilt).collect();
    let lines = gaps.iter().take(MOST).map(|gap| visible(&format!("{}: {}", gap.item.subject, gap.item.reason)));
    lines
        .chain((gaps.len() > MOST).then(|| format!("{} more, which `--format json` lists", gaps.len() - MOST)))
        .collect()
}

/// The report in one sentence or two.
fn summary(report: &Report, heading: &Heading) -> String {
    format!("{}, in {}: {}.", heading.sentence(), counted(report.clusters.len(), "cluster"), findings(report, heading))
}

/// What was found and what was left out, in numbers.
pub(crate) fn findings(report: &Report, heading: &Heading) -> String {
    let counts = heading.actions().iter().map(|(action, words)| (count(&report.changes, *action, None), words));
    let objects = counts.filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}"));
    let dangers = report.has_dangers().then(|| counted(report.dangers.len(), "danger"));
    let parts: Vec<String> = dangers.into_iter().chain(objects).collect();
    let gaps = |unbuilt: bool| report.gaps.iter().filter(|gap| (gap.item.cause == Cause::Unbuilt) == unbuilt).count();
    let found = match &parts[..] {
        [] if !report.gaps.is_empty() => "no changes in what was compared".to_owned(),
        [] => "no changes".to_owned(),
        parts => parts.join(", "),
    };
    let left_out =
        [(gaps(false), "not compared"), (gaps(true), "built on neither side"), (report.ignored.len(), "ignored")];
    let left_out: String =
        left_out.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!("; {count} {why}")).collect();
    found + &left_out
}

/// The cells of a row in the table of versions, up to its objects, with digests cut short.
fn version_cells(version: &Version) -> [String; 4] {
    let short = |text: &String| match text.split_once("sha256:") {
        Some((start, digits)) => format!("{start}sha256:{}", digits.chars().take(DIGEST_DIGITS).collect::<String>()),
        None => text.clone(),
    };
    [
        version.kind.to_owned(),
        version.name.clone(),
        short(&version.from),
        short(&version.to) + if version.downgrade { " (downgrade)" } else { "" },
    ]
}

impl Heading {
    pub(crate) fn of(comparison: &Comparison<'_>) -> Self {
        let Sides { base, head } = comparison.commits.clone();
        Self::Commits { base, head }
    }
}
