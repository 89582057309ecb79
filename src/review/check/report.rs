//! What a check found and what it left out, with each fault listed once.

use foldhash::{HashMap, HashSet};

use super::exemptions::{self, Comment, Exemption, Kind};
use super::gathered::Gathered;
use super::rules::{self, Check, Rule};
use super::validated::Validated;
use crate::analysis::config::{Config, External};
use crate::analysis::{Graph, Unit};
use crate::base::diag::{Error, Finding, Gap, Result, Severity, Span};

#[derive(Default)]
pub(crate) struct Report {
    pub(crate) findings: Vec<Finding>,
    pub(super) gaps: Vec<Gap>,
    /// The headline and the subject of each gap that the base revision has.
    pub(super) gaps_of_base: HashSet<(String, String)>,
    pub(super) counts: Counts,
    /// The places of leaks, reported or not, whose lines are never shown.
    pub(super) secret_places: HashSet<Span>,
    /// The comments that ignore findings, until they are applied.
    pub(super) comments: Vec<Comment>,
    /// What would be found if these objects were not declared to exist outside git.
    pub(super) declared: Vec<(External, Finding)>,
    pub(super) exemptions: Vec<Exemption>,
    pub(super) gathered: Gathered,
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
        let built = |unit: &&Unit| unit.has_objects();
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
        self.report_all(severity, detail, []);
    }

    /// One finding for a cause that `also` have too.
    pub(super) fn report_all(&mut self, severity: Severity, detail: Error, also: impl IntoIterator<Item = Span>) {
        let mut seen = HashSet::from_iter([detail.span().clone()]);
        let also = also.into_iter().filter(|place| seen.insert(place.clone())).collect();
        self.report.findings.push(Finding { rule: self.rule.id, severity, detail, also, clusters: Vec::new() });
    }

    /// A finding that is none, since gen.yaml says that an object exists outside git.
    pub(super) fn declared(&mut self, external: &External, severity: Severity, detail: Error) {
        let finding = Finding { rule: self.rule.id, severity, detail, also: Vec::new(), clusters: Vec::new() };
        self.report.declared.push((external.clone(), finding));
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

    /// How many Kustomizations were built, and charts rendered.
    pub(crate) fn built(&self) -> usize {
        self.counts.kustomizations + self.counts.rendered
    }

    pub(crate) fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    pub(crate) fn has_gaps(&self) -> bool {
        !self.gaps.is_empty()
    }

    pub(super) fn is_in_base(&self, gap: &Gap) -> bool {
        self.gaps_of_base.contains(&(gap.headline(), gap.subject.clone()))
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
        self.comments.extend(other.comments);
        self.declared.extend(other.declared);
        self.gathered.merge(other.gathered);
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
                first.also.append(&mut later.also);
            }
            same
        });
        for finding in &mut self.findings {
            finding.clusters.sort();
            finding.clusters.dedup();
            finding.also.sort_by(|a, b| (a.name(), a.line()).cmp(&(b.name(), b.line())));
            finding.also.dedup();
        }
        let leaks = self.findings.iter().filter(|finding| rules::is_about_leaks(finding.rule));
        self.secret_places.extend(leaks.flat_map(|leak| leak.also.iter().chain([leak.detail.span()])).cloned());
        // One line with a secret is one fault. A private key is the gravest.
        let is_key = |finding: &Finding| finding.rule == rules::private_key::RULE.id;
        let keys: HashSet<Span> =
            self.findings.iter().filter(|finding| is_key(finding)).map(|key| key.detail.span().clone()).collect();
        self.findings.retain(|finding| {
            is_key(finding) || !rules::is_about_leaks(finding.rule) || !keys.contains(finding.detail.span())
        });
        let mut seen = HashSet::default();
        self.gaps.sort_by_cached_key(|gap| {
            (gap.reach, gap.headline(), gap.place.name().map(str::to_owned), gap.place.line())
        });
        self.gaps.retain(|gap| seen.insert((gap.headline(), gap.subject.clone())));
    }

    /// Leaves out the findings of some rules.
    pub(super) fn ignore(&mut self, ids: &[String]) -> Result<()> {
        ids.iter()
            .try_for_each(|id| rules::find(id).map(drop))
            .map_err(|error| error.or_at(&Span::file("--ignore")))?;
        self.counts.ignored += self.findings.extract_if(.., |finding| ids.iter().any(|id| id == finding.rule)).count();
        Ok(())
    }

    /// Leaves out what the comments and gen.yaml say to. Each exemption keeps all that it covers.
    pub(super) fn exempt(&mut self, config: Option<&Config>) -> Result<()> {
        let (mut all, mut by_file) = (Vec::new(), HashMap::<(&str, Option<u32>), Vec<usize>>::default());
        for (position, finding) in self.findings.iter().enumerate() {
            let place = finding.detail.span();
            by_file.entry((place.name().unwrap_or_default(), place.line())).or_default().push(position);
        }
        let mut hidden = vec![false; self.findings.len()];
        let mut hide = |mut exemption: Exemption, positions: &mut dyn Iterator<Item = usize>| {
            for position in positions.filter(|&position| Some(self.findings[position].rule) == exemption.kind.rule()) {
                hidden[position] = true;
                exemption.hides.push(self.findings[position].clone());
            }
            all.push(exemption);
        };
        for (comment, line) in std::mem::take(&mut self.comments) {
            let file = comment.place.name().unwrap_or_default().to_owned();
            let places =
                [Some(line), None].map(|line| by_file.get(&(file.as_str(), line)).cloned().unwrap_or_default());
            hide(comment, &mut places.into_iter().flatten());
        }
        for mut exemption in exemptions::configured(config) {
            exemption
                .kind
                .rule()
                .iter()
                .try_for_each(|id| rules::find(id).map(drop))
                .map_err(|error| error.or_at(&exemption.place))?;
            let declared = self
                .declared
                .iter()
                .filter(|(external, _)| matches!(&exemption.kind, Kind::External(own) if own == external));
            exemption.hides.extend(declared.map(|(_, finding)| finding.clone()));
            let covered: Vec<usize> = by_file
                .iter()
                .filter(|((file, _), _)| exemption.kind.is_for_file(file))
                .flat_map(|(_, all)| all)
                .copied()
                .collect();
            hide(exemption, &mut covered.into_iter());
        }
        let mut hidden = hidden.into_iter();
        self.counts.ignored += self.findings.extract_if(.., |_| hidden.next() == Some(true)).count();
        self.exemptions = all;
        Ok(())
    }

    /// Leaves out what `base` found too, and remembers its gaps. Lines do not count, since edits elsewhere move them.
    pub(crate) fn subtract(&mut self, base: &Self) {
        let identity = |finding: &Finding| {
            (finding.rule, finding.detail.span().name().map(str::to_owned), finding.detail.message().to_owned())
        };
        let mut old: HashMap<_, Vec<&Finding>> = HashMap::default();
        base.findings.iter().for_each(|finding| old.entry(identity(finding)).or_default().push(finding));
        // A fault that now reaches another cluster, or more places, is new there.
        let mut is_old = |finding: &mut Finding| {
            let before = old.get_mut(&identity(finding)).and_then(Vec::pop);
            before.is_some_and(|before| {
                finding.also.len() <= before.also.len()
                    && finding.clusters.iter().all(|cluster| before.clusters.contains(cluster))
            })
        };
        self.counts.old += self.findings.extract_if(.., &mut is_old).count();
        self.gaps_of_base = base.gaps.iter().map(|gap| (gap.headline(), gap.subject.clone())).collect();
    }
}
