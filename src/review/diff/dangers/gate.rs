//! Changes that keep findings, dangers or other changes from being reported.

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;

use crate::analysis::{Comparison, Reverted};
use crate::base::diag::{Result, abridged};
use crate::review::check::Checker;
use crate::review::diff::quoted;
use crate::review::diff::report::{Action, Danger, DangerKind, Differences, Field};

/// A line for each part of `reverted`, the differences under the settings of the base, that `shown` lacks.
pub(in crate::review::diff) fn hidden_changes(reverted: &Differences, shown: &Differences) -> Vec<String> {
    let objects: HashSet<_> = shown.changes.iter().map(|change| (&change.object, change.action)).collect();
    let fields: HashMap<_, _> = (shown.changes.iter())
        .flat_map(|change| change.fields.iter().map(move |field| ((&change.object, &field.path), &field.new)))
        .collect();
    let mut lines = Vec::new();
    for change in &reverted.changes {
        let is_shown = |field: &&Field| {
            // To give a value to a variable that was unknown hides nothing.
            let has_variable = field.new.as_ref().map(Json::to_string).is_some_and(|text| text.contains("${"));
            fields.get(&(&change.object, &field.path)).is_some_and(|new| has_variable || **new == field.new)
        };
        let paths: Vec<String> =
            change.fields.iter().filter(|field| !is_shown(field)).map(|field| quoted(&field.path)).collect();
        if change.action == Action::Changed && !paths.is_empty() {
            lines.push(format!("a change of the {}: {}", quoted(&change.object), paths.join(", ")));
        } else if !objects.contains(&(&change.object, change.action)) {
            lines.push(format!("that the {} is {}", quoted(&change.object), <&str>::from(change.action)));
        }
    }
    // What the new settings let gen build is compared, and so is no longer a danger.
    let dangers: HashSet<_> = shown.dangers.iter().map(|danger| (danger.kind, &danger.subject)).collect();
    let lost = reverted
        .dangers
        .iter()
        .filter(|danger| danger.kind != DangerKind::NotCompared && !dangers.contains(&(danger.kind, &danger.subject)));
    lines.extend(lost.map(|danger| format!("the danger {}: {}", danger.kind, quoted(&danger.subject))));
    lines
}

/// `found` are the change's other dangers. `settings` are the base's where the head has others, with the changes that only
/// they show.
pub(in crate::review::diff) fn find(
    comparison: &Comparison<'_>,
    checker: &Checker<'_>,
    found: &[&Danger],
    settings: Option<(&Reverted<'_>, Vec<String>)>,
) -> Result<Vec<Danger>> {
    let analyses = comparison.analyses.as_ref();
    let loosenings = checker.loosenings(analyses, comparison.changed.keys(), settings)?.into_iter();
    let hiding = |place: &dyn std::fmt::Display, what: &str, hidden: Vec<String>| {
        Danger::new(DangerKind::Gate, place, format!("is new, and {what}"))
            .with(hidden.into_iter().map(|line| format!("it hides {line}")))
    };
    let mut dangers: Vec<Danger> =
        loosenings.map(|loosening| hiding(&loosening.place, &loosening.what, loosening.hides)).collect();
    let Some(config) = analyses.head.config() else { return Ok(dangers) };
    let before = analyses.base.config().map_or(&[][..], |config| &config.diff.ignore);
    for (index, ignore) in config.diff.ignore.iter().enumerate() {
        if before.iter().all(|old| (old.danger, &old.subject) != (ignore.danger, &ignore.subject)) {
            let subject = ignore.subject.as_ref().map(|subject| format!(" of {}", quoted(subject))).unwrap_or_default();
            let covered: Vec<&&Danger> = found.iter().filter(|danger| danger.is_covered_by(ignore)).collect();
            let hidden =
                abridged(covered.iter().map(|danger| format!("{}: {}", danger.kind, danger.subject))).collect();
            let what = format!("once merged, ignores the danger `{}`{subject}", ignore.danger);
            dangers.push(hiding(&config.locate_item(&["diff", "ignore"], index), &what, hidden));
        }
    }
    Ok(dangers)
}
