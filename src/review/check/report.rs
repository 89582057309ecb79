//! What a check found and what it left out, with each fault listed once.

use foldhash::{HashMap, HashSet};
use globset::Glob;

use super::rules::{self, Check, Rule};
use super::validated::Validated;
use crate::analysis::config::Config;
use crate::analysis::{Graph, Unit};
use crate::base::diag::{Error, Finding, Gap, Result, Severity};

#[derive(Default)]
pub(crate) struct Report {
    pub(crate) findings: Vec<Finding>,
    pub(super) gaps: Vec<Gap>,
    pub(super) counts: Counts,
}

#[derive(Default)]
pub(super) struct Counts {
    pub(super) files: usize,
    pub(super) clusters: usize,
    /// Clusters whose build is partial.
    pub(super) partial: usize,
    pub(super) kustomizations: usize,
    pub(super) not_built: usize,
    pub(super) objects: usize,
    pub(super) without_schema: usize,
    /// HelmReleases that were not rendered.
    pub(super) charts: usize,
    pub(super) rendered: usize,
    pub(super) ignored: usize,
    /// Findings that the base revision has too.
    pub(super) old: usize,
}

impl Counts {
    pub(super) fn of(graph: &Graph, validated: &[Validated<'_>]) -> Self {
        let built = |unit: &&Unit| unit.is_built();
        let (kustomizations, rendered) =
            (graph.kustomizations().filter(built).count(), graph.releases().filter(built).count());
        Self {
            clusters: 1,
            partial: usize::from(graph.is_partial()),
            kustomizations,
            not_built: graph.kustomizations().count() - kustomizations,
            objects: graph.units.iter().map(|unit| unit.objects.len()).sum(),
            without_schema: validated.iter().map(|validated| validated.without_schema).sum(),
            charts: graph.releases().count() - rendered,
            rendered,
            ..Self::default()
        }
    }
}

/// Where one rule puts what it finds.
pub(super) struct Findings<'a> {
    rule: &'a Rule,
    report: &'a mut Report,
}

impl Findings<'_> {
    /// A finding of the rule's own severity.
    pub(super) fn report(&mut self, detail: Error) {
        self.report_as(self.rule.severity, detail);
    }

    pub(super) fn warn(&mut self, detail: Error) {
        self.report_as(Severity::Warning, detail);
    }

    pub(super) fn report_as(&mut self, severity: Severity, detail: Error) {
        self.report.findings.push(Finding { rule: self.rule.id, severity, detail, clusters: Vec::new() });
    }

    /// Something that the rule cannot judge.
    pub(super) fn gap(&mut self, gap: Gap) {
        self.report.gaps.push(gap);
    }
}

impl Report {
    pub(crate) fn of(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }

    /// Whether it has an error; or, if `is_strict`, any finding.
    pub(crate) fn fails(&self, is_strict: bool) -> bool {
        self.findings.iter().any(|finding| is_strict || finding.severity == Severity::Error)
    }

    /// Offers every check of every rule to `run`.
    pub(super) fn run(&mut self, run: impl Fn(&Check, &mut Findings<'_>)) {
        for rule in rules::ALL {
            rule.checks.iter().for_each(|check| run(check, &mut Findings { rule, report: self }));
        }
    }

    pub(super) fn merged(mut self, other: Self) -> Self {
        self.findings.extend(other.findings);
        self.gaps.extend(other.gaps);
        let (own, more) = (&mut self.counts, other.counts);
        own.files += more.files;
        own.clusters += more.clusters;
        own.partial += more.partial;
        own.kustomizations += more.kustomizations;
        own.not_built += more.not_built;
        own.objects += more.objects;
        own.without_schema += more.without_schema;
        own.charts += more.charts;
        own.rendered += more.rendered;
        self
    }

    /// Sorts by place, and makes one finding of a fault that several clusters or Kustomizations reach.
    pub(super) fn sort_and_dedup(&mut self) {
        fn order(finding: &Finding) -> impl Ord {
            let place = finding.detail.span();
            (place.name(), place.line(), finding.rule, finding.detail.message(), finding.severity)
        }
        self.findings.sort_by(|one, other| order(one).cmp(&order(other)));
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
        self.gaps.sort_by_cached_key(|gap| (gap.headline(), gap.place.name().map(str::to_owned), gap.place.line()));
        self.gaps.retain(|gap| seen.insert(gap.headline()));
    }

    /// Leaves out a rule's findings, everywhere or in the files that a glob matches.
    pub(super) fn ignore(&mut self, rule: &str, path: Option<&str>) -> Result<()> {
        rules::find(rule)?;
        let glob = path.and_then(|path| Glob::new(path).ok()).map(|glob| glob.compile_matcher());
        let covers = |finding: &Finding| {
            glob.as_ref().is_none_or(|glob| finding.detail.span().name().is_some_and(|file| glob.is_match(file)))
        };
        self.counts.ignored += self.findings.extract_if(.., |finding| finding.rule == rule && covers(finding)).count();
        Ok(())
    }

    /// Leaves out what gen.yaml says to.
    pub(super) fn ignore_as_configured(&mut self, config: Option<&Config>) -> Result<()> {
        let Some(config) = config else { return Ok(()) };
        let ignored =
            config.check.ignore.iter().try_for_each(|ignore| self.ignore(&ignore.rule, ignore.path.as_deref()));
        ignored.map_err(|error| error.or_at(&config.locate(&["check", "ignore"])))
    }

    /// Leaves out what `base` found too. Lines do not count, since edits elsewhere move them.
    pub(crate) fn subtract(&mut self, base: &Self) {
        let identity = |finding: &Finding| {
            (finding.rule, finding.detail.span().name().map(str::to_owned), finding.detail.message().to_owned())
        };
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
