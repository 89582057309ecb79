//! The errors of `gen check` that one state of a repository has, and an earlier one lacks.

use std::collections::BTreeSet;

use crate::analysis::{Analysis, EntryPoint, Options};
use crate::base::diag::{Error, Finding, Result, Severity, abridged};
use crate::base::tree::{Cached, Tree};
use crate::change::plan;
use crate::review::check::{Checker, Report, rules};

/// The files of a commit, made or planned.
pub(super) struct State<'a> {
    pub(super) tree: &'a dyn Tree,
    pub(super) files: Vec<String>,
}

/// A state with its errors.
pub(super) struct Checked {
    entries: Vec<EntryPoint>,
    origin: Option<String>,
    errors: Result<Vec<Finding>>,
}

impl Checked {
    /// `origin` is the URL of the repository's remote.
    pub(super) fn new(state: &State<'_>, origin: Option<String>) -> Self {
        let mut entries = Vec::new();
        let errors = errors(state, &origin, |_, found| {
            entries.clone_from(&found);
            Ok(found)
        });
        Self { entries, origin, errors }
    }

    /// The errors that `earlier` lacks. If that cannot be checked, only those in the `changed` files count.
    pub(super) fn new_since(&self, earlier: &State<'_>, changed: &dyn Fn(&str) -> bool) -> Result<Vec<Finding>> {
        if self.errors.as_ref().is_ok_and(Vec::is_empty) {
            return Ok(Vec::new());
        }
        // A folder that gen only now starts at had its faults before, and a cluster may have got another name.
        let same_entries = |tree: &dyn Tree, own: Vec<EntryPoint>| {
            let mut entries = Vec::new();
            for entry in &self.entries {
                let known = own.iter().find(|known| known.path() == entry.path()).cloned();
                let found = known.or(tree.exists(&entry.path())?.then(|| entry.again_in(tree)));
                entries.extend(found.map(|found| found.named(&entry.name)));
            }
            Ok(entries)
        };
        match (self.errors.clone(), errors(earlier, &self.origin, same_entries)) {
            (Ok(findings), Ok(old)) => {
                let mut report = Report::of(findings);
                report.subtract(&Report::of(old));
                Ok(report.findings)
            }
            (Ok(mut findings), Err(_)) => {
                findings.retain(|finding| finding.detail.span().name().is_some_and(changed));
                Ok(findings)
            }
            (Err(error), Ok(_)) => Err(error.note("`gen check` would fail on this, so nothing was written")),
            (Err(_), Err(_)) => Ok(Vec::new()),
        }
    }
}

pub(super) fn is_error(finding: &Finding) -> bool {
    finding.severity == Severity::Error
}

/// The warning about unused node keys is among them, since it tells of an edit that belongs in the same commit.
///
/// `choose` is given the entry points that the state has, and returns those to check.
fn errors(
    State { tree, files }: &State<'_>,
    origin: &Option<String>,
    choose: impl FnOnce(&dyn Tree, Vec<EntryPoint>) -> Result<Vec<EntryPoint>>,
) -> Result<Vec<Finding>> {
    let options = Options { urls: origin.iter().cloned().collect(), ..Options::default() };
    let analysis = Analysis::open(Cached::new(*tree), options)?.carrying(files.clone());
    let entries = choose(analysis.tree(), analysis.all_clusters()?)?;
    let mut findings = Checker { render: plan::differences, ignore: &[rules::nothing_built::RULE.id.to_owned()] }
        .check_clusters(&analysis, &entries)?
        .findings;
    findings.retain(|finding| is_error(finding) || finding.rule == rules::node_key_replicas::RULE.id);
    Ok(findings)
}

/// An error with the first finding in full, and the others by their first lines.
pub(super) fn refusal(message: String, findings: &[Finding]) -> Error {
    let describe = |(position, finding): (usize, &Finding)| {
        let text = format!("[{}] {}", finding.rule, finding.detail);
        text.lines().take(if position == 0 { usize::MAX } else { 1 }).collect::<Vec<_>>().join("\n")
    };
    abridged(findings.iter().enumerate().map(describe)).fold(Error::new(message), Error::quoting)
}

/// The files that findings point at.
pub(super) fn files_of(findings: &[Finding]) -> BTreeSet<String> {
    findings.iter().filter_map(|finding| Some(finding.detail.span().name()?.to_string())).collect()
}
