//! What a change does to its own gate: each new way in which findings go unreported, with those that it hides.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::exemptions::{self, Kind};
use super::{Checker, Report, check_cluster};
use crate::analysis::config::{CONFIG_FILE, Lock};
use crate::analysis::{Analysis, EntryPoint, Reverted};
use crate::base::diag::{Finding, Result, Span, abridged};
use crate::base::sides::Sides;

pub(crate) struct Loosening {
    pub(crate) place: Span,
    /// Completes "this ...".
    pub(crate) what: String,
    /// A line for each finding or change that is no longer reported.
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

/// The findings of a cluster in `before` that `after` lacks, or has only in a milder form.
fn lost(before: &Report, after: &Report) -> Vec<Finding> {
    fn by_place(report: &Report) -> HashMap<(&str, &str, &Span), Vec<&Finding>> {
        let mut all: HashMap<_, Vec<_>> = HashMap::default();
        for finding in &report.findings {
            for place in finding.also.iter().chain([finding.detail.span()]) {
                for cluster in &finding.clusters {
                    all.entry((cluster.as_str(), finding.rule, place)).or_default().push(finding);
                }
            }
        }
        all
    }
    let (kept, mut lost) = (by_place(after), Vec::new());
    for (key, earlier) in by_place(before) {
        let kept = kept.get(&key).map_or(&[][..], Vec::as_slice);
        for &finding in &earlier {
            let is_as_grave = |other: &&&Finding| other.severity <= finding.severity;
            let is_kept =
                kept.iter().filter(is_as_grave).any(|other| other.detail.message() == finding.detail.message());
            // Another version may word the same finding differently.
            if !is_kept && kept.iter().filter(is_as_grave).count() < earlier.iter().filter(is_as_grave).count() {
                lost.push(Finding {
                    detail: finding.detail.clone(),
                    also: Vec::new(),
                    clusters: Vec::new(),
                    ..*finding
                });
            }
        }
    }
    lost
}

/// The new exemptions, and the entry points that were dropped. `report` is that of the head.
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
        let hidden = check_cluster(head, &entry.again_in(head.tree()), &Lock::load(head.tree())?, None)?.findings;
        let what = format!("no longer checks the cluster {}, although `{}` is still there", entry.name, entry.path());
        found.push(Loosening { place: place("entryPoints"), what, hides: lines(&hidden) });
    }
    Ok(found)
}

impl Checker<'_> {
    /// What a change of settings hides, if anything. `report` is that of the head's `entries`, and `changes` are those that
    /// a diff no longer shows.
    pub(super) fn by_settings(
        &self,
        reverted: &Reverted<'_>,
        entries: &[EntryPoint],
        report: &Report,
        changes: Vec<String>,
    ) -> Result<Option<Loosening>> {
        let entries: Vec<EntryPoint> = entries.iter().map(|entry| reverted.entry(entry)).collect();
        let before = self.check_clusters(&reverted.analysis, &entries)?;
        let unbuilt = before.built().saturating_sub(report.built());
        let mut hides = lines(&lost(&before, report));
        hides.extend(abridged(changes.into_iter()));
        hides.extend(
            (unbuilt > 0).then(|| format!("{unbuilt} of the Kustomizations and charts, which gen no longer builds")),
        );
        let keys: Vec<String> = reverted.keys.iter().map(|key| format!("`{key}`")).collect();
        let what = format!("changes {}", keys.join(" and "));
        Ok((!hides.is_empty()).then(|| Loosening { place: reverted.place.clone(), what, hides }))
    }

    /// The head is checked only if the `changed` files could loosen anything. `settings` are the base's where the head has
    /// others, with the changes that only they show.
    pub(crate) fn loosenings<'c>(
        &self,
        sides: Sides<&Analysis<'_>>,
        mut changed: impl Iterator<Item = &'c String>,
        settings: Option<(&Reverted<'_>, Vec<String>)>,
    ) -> Result<Vec<Loosening>> {
        let (tree, configured) = (sides.head.tree(), sides.map(|side| exemptions::configured(side.config())));
        let has_comment = |file: &String| {
            let bytes = tree.read(file).ok().flatten().filter(|bytes| exemptions::may_have_comment(file, bytes));
            bytes.is_some_and(|bytes| !exemptions::comments(&Span::file(file), &bytes).is_empty())
        };
        let has_new = configured.head.iter().any(|new| configured.base.iter().all(|old| old.kind != new.kind));
        let (entries, report) = match has_new || settings.is_some() || changed.any(has_comment) {
            true => {
                let entries = sides.head.all_clusters()?;
                self.check_clusters(sides.head, &entries).map(|report| (entries, report))?
            }
            false => <_>::default(),
        };
        let mut found = find(sides.base, sides.head, &report)?;
        if let Some((reverted, changes)) = settings {
            found.extend(self.by_settings(reverted, &entries, &report, changes)?);
        }
        Ok(found)
    }
}
