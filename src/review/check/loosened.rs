//! What a change does to its own gate: each new way in which findings go unreported, with those that it hides.

use std::collections::BTreeMap;

use super::exemptions::{self, Kind};
use super::{Checker, Report, check_cluster};
use crate::analysis::config::{CONFIG_FILE, Config, Lock};
use crate::analysis::{Analysis, EntryPoint};
use crate::base::diag::{Finding, Result, Span, abridged};
use crate::base::sides::Sides;

pub(crate) struct Loosening {
    pub(crate) place: Span,
    /// Completes "this ...".
    pub(crate) what: String,
    /// A line for each finding that is no longer reported.
    pub(crate) hides: Vec<String>,
}

fn lines(findings: &[Finding]) -> Vec<String> {
    let line = |finding: &Finding| {
        format!("{}[{}] {}: {}", finding.severity.name(), finding.rule, finding.detail.span(), finding.detail.message())
    };
    let mut lines: Vec<String> = findings.iter().map(line).collect();
    lines.sort();
    lines.dedup();
    abridged(lines.into_iter()).collect()
}

/// The entry points of the base whose folders are still there, and that the head does not check.
fn dropped_entries(base: &Analysis<'_>, head: &Analysis<'_>) -> Result<Vec<EntryPoint>> {
    let (mut dropped, kept) = (base.all_clusters().unwrap_or_default(), head.all_clusters()?);
    dropped.retain(|entry| {
        kept.iter().all(|other| other.path() != entry.path()) && head.tree().exists(&entry.path()).unwrap_or(false)
    });
    Ok(dropped)
}

/// `report` is that of the head.
pub(super) fn find(base: &Analysis<'_>, head: &Analysis<'_>, report: &Report) -> Result<Vec<Loosening>> {
    let mut earlier: BTreeMap<&str, Vec<Kind>> = BTreeMap::new();
    let mut found = Vec::new();
    for exemption in &report.exemptions {
        let file = if let Kind::Comment { file, .. } = &exemption.kind { file } else { "" };
        let before = earlier.entry(file).or_insert_with(|| {
            let bytes = base.tree().read(file).ok().flatten().unwrap_or_default();
            let comments = exemptions::comments(&Span::file(file), &bytes).into_iter().map(|(comment, _)| comment);
            comments.chain(exemptions::configured(base.config())).map(|exemption| exemption.kind).collect()
        });
        match before.iter().position(|old| *old == exemption.kind) {
            Some(position) => drop(before.swap_remove(position)),
            None => found.push(Loosening {
                place: exemption.place.clone(),
                what: exemption.kind.describe(),
                hides: lines(&exemption.hides),
            }),
        }
    }
    let place = |key: &str| head.config().map_or(Span::file(CONFIG_FILE), |config| config.locate(&[key]));
    for entry in dropped_entries(base, head)? {
        let hidden = check_cluster(head, &entry.again_in(head.tree()), &Lock::load(head.tree())?)?.findings;
        let what = format!("no longer checks the cluster {}, although `{}` is still there", entry.name, entry.path());
        found.push(Loosening { place: place("entryPoints"), what, hides: lines(&hidden) });
    }
    let is_off = |config: Option<&Config>| config.is_some_and(|config| config.helm == Some(false));
    if is_off(head.config()) && !is_off(base.config()) {
        found.push(Loosening {
            place: place("helm"),
            what: "switches the rendering of charts off".to_owned(),
            hides: Vec::new(),
        });
    }
    Ok(found)
}

impl Checker<'_> {
    /// The head is checked only if the `changed` files could loosen anything.
    pub(crate) fn loosenings<'c>(
        &self,
        sides: Sides<&Analysis<'_>>,
        mut changed: impl Iterator<Item = &'c String>,
    ) -> Result<Vec<Loosening>> {
        let (tree, configured) = (sides.head.tree(), sides.map(|side| exemptions::configured(side.config())));
        let has_comment = |file: &String| {
            let bytes = tree.read(file).ok().flatten().filter(|bytes| exemptions::may_have_comment(file, bytes));
            bytes.is_some_and(|bytes| !exemptions::comments(&Span::file(file), &bytes).is_empty())
        };
        let has_new = configured.head.iter().any(|new| configured.base.iter().all(|old| old.kind != new.kind));
        let report = match has_new || changed.any(has_comment) {
            true => self.check_clusters(sides.head, &sides.head.all_clusters()?)?,
            false => Report::default(),
        };
        find(sides.base, sides.head, &report)
    }
}
