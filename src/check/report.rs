//! What a check found and what it left out, with each fault listed once.

use foldhash::{HashMap, HashSet};
use globset::Glob;

use super::rules;
use crate::config::Config;
use crate::diag::{Error, Finding, Gap, Result, Severity, nearest};

#[derive(Default)]
pub(crate) struct Report {
    pub(crate) findings: Vec<Finding>,
    pub(crate) not_checked: Vec<Gap>,
    pub(crate) counts: Counts,
}

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) files: usize,
    pub(crate) clusters: usize,
    pub(crate) kustomizations: usize,
    pub(crate) not_built: usize,
    pub(crate) objects: usize,
    pub(crate) without_schema: usize,
    /// HelmReleases that were not rendered.
    pub(crate) charts: usize,
    pub(crate) rendered: usize,
    pub(crate) ignored: usize,
    /// Findings that the base revision has too.
    pub(crate) old: usize,
}

impl Report {
    pub(super) fn add(&mut self, rule: &'static str, severity: Severity, detail: Error) {
        self.findings.push(Finding { rule, severity, detail, clusters: Vec::new() });
    }

    pub(super) fn error(&mut self, rule: &'static str, detail: Error) {
        self.add(rule, Severity::Error, detail);
    }

    pub(super) fn warning(&mut self, rule: &'static str, detail: Error) {
        self.add(rule, Severity::Warning, detail);
    }

    pub(super) fn merged(mut self, other: Self) -> Self {
        self.findings.extend(other.findings);
        self.not_checked.extend(other.not_checked);
        let (own, more) = (&mut self.counts, other.counts);
        own.files += more.files;
        own.clusters += more.clusters;
        own.kustomizations += more.kustomizations;
        own.not_built += more.not_built;
        own.objects += more.objects;
        own.without_schema += more.without_schema;
        own.charts += more.charts;
        own.rendered += more.rendered;
        self
    }

    /// Sorts by place, and makes one finding of a fault that several clusters or Kustomizations reach.
    pub(super) fn settle(&mut self) {
        let place = |detail: &Error| (detail.span().name(), detail.span().line());
        self.findings.sort_by_cached_key(|finding| {
            (place(&finding.detail), finding.rule, finding.detail.message().to_owned(), finding.severity)
        });
        self.findings.dedup_by(|later, first| {
            let same = (later.rule, later.detail.span(), later.detail.message())
                == (first.rule, first.detail.span(), first.detail.message());
            if same {
                first.clusters.append(&mut later.clusters);
            }
            same
        });
        for finding in &mut self.findings {
            finding.clusters.sort();
            finding.clusters.dedup();
        }
        let mut seen = HashSet::default();
        self.not_checked.sort_by_cached_key(|gap| (gap.headline(), gap.place.name(), gap.place.line()));
        self.not_checked.retain(|gap| seen.insert(gap.headline()));
    }

    /// Leaves out a rule's findings, everywhere or in the files that a glob matches.
    pub(super) fn ignore(&mut self, rule: &str, path: Option<&str>) -> Result<()> {
        if !rules::ALL.contains(&rule) {
            let hint = nearest(rule, rules::ALL.iter().copied())
                .map_or("docs/rules.md lists them".to_owned(), |near| format!("did you mean `{near}`?"));
            return Err(Error::new(format!("there is no rule `{rule}`")).hint(hint));
        }
        let glob = path.and_then(|path| Glob::new(path).ok()).map(|glob| glob.compile_matcher());
        let covers = |finding: &Finding| {
            glob.as_ref().is_none_or(|glob| finding.detail.span().name().is_some_and(|file| glob.is_match(&*file)))
        };
        self.counts.ignored += self.findings.extract_if(.., |finding| finding.rule == rule && covers(finding)).count();
        Ok(())
    }

    /// Leaves out what gen.yaml says to.
    pub(super) fn ignore_as_configured(&mut self, config: Option<&Config>) -> Result<()> {
        let Some(config) = config else { return Ok(()) };
        let ignored =
            config.check.ignore.iter().try_for_each(|ignore| self.ignore(&ignore.rule, ignore.path.as_deref()));
        ignored.map_err(|error| error.or_at(config.locate(&["check", "ignore"])))
    }

    /// Leaves out what `base` found too. Lines do not count, since edits elsewhere move them.
    pub(crate) fn subtract(&mut self, base: &Self) {
        let identity =
            |finding: &Finding| (finding.rule, finding.detail.span().name(), finding.detail.message().to_owned());
        let mut old: HashMap<_, Vec<&Finding>> = HashMap::default();
        base.findings.iter().for_each(|finding| old.entry(identity(finding)).or_default().push(finding));
        // A fault that now reaches another cluster is new there.
        let mut is_old = |finding: &mut Finding| {
            let before = old.get_mut(&identity(finding)).and_then(Vec::pop);
            before.is_some_and(|before| finding.clusters.iter().all(|cluster| before.clusters.contains(cluster)))
        };
        self.counts.old += self.findings.extract_if(.., &mut is_old).count();
    }
}
