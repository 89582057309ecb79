//! Finds what is wrong with a repository, without a key: it runs every rule, and gathers a report.

mod absent;
mod base;
mod context;
pub(crate) mod coverage;
mod excerpt;
mod exemptions;
pub(crate) mod explain;
pub(crate) mod format;
mod gathered;
mod lacking;
mod loosened;
mod order;
mod report;
pub(crate) mod rules;
#[cfg(test)]
mod tests;
mod validated;

use rayon::prelude::*;

pub(crate) use self::absent::declaration;
use self::base::Base;
pub(crate) use self::context::Problem;
use self::context::{ClusterContext, ExemptionContext, FileContext, RepositoryContext, SopsRules};
use self::gathered::Gathered;
pub(crate) use self::report::Report;
use self::report::{Counts, Findings};
use self::rules::Check;
use self::validated::Validated;
use crate::analysis::config::{Cluster, Config, Lock};
use crate::analysis::selection::{self, Candidates};
use crate::analysis::{Analysis, EntryPoint, Reverted, Secrets, State, Unit};
use crate::base::diag::{Error, Gap, Reach, Result, Severity, Span};
use crate::base::tree::{Overlay, Tree};

/// Tells how the files of a tree differ from a fresh render of its gen.yaml, for one cluster or for all.
pub(crate) type Render = fn(&dyn Tree, &Config, Option<&str>) -> Result<Vec<(Problem, Error)>>;

pub(crate) struct Checker<'a> {
    pub(crate) render: Render,
    /// The IDs of rules to leave out.
    pub(crate) ignore: &'a [String],
}

impl Checker<'_> {
    /// Checks the selected clusters, and every file.
    pub(crate) fn check(&self, analysis: &Analysis<'_>) -> Result<Report> {
        self.check_clusters(analysis, &analysis.clusters()?)
    }

    /// The same without what the base has too, and with what the head newly exempts. The error beside the report says why
    /// the base cannot be checked; all then counts as new.
    pub(crate) fn since(&self, base: Result<Analysis<'_>>, head: &Analysis<'_>) -> Result<(Report, Option<Error>)> {
        let mut report = self.check_beside(head, &head.clusters()?, base.as_ref().ok())?;
        let nothing = Analysis::without_config(Overlay::default(), <_>::default());
        let earlier = base.as_ref().unwrap_or(&nothing);
        let mut loosenings = loosened::find(earlier, head, &report)?;
        if let Some(reverted) = Reverted::new(earlier, head)? {
            loosenings.extend(self.by_settings(&reverted, &head.clusters()?, &report, Vec::new())?);
        }
        let old = base.and_then(|base| self.check(&base));
        old.iter().for_each(|old| report.subtract(old));
        report.run(|check, found| {
            if let Check::Base(check) = check {
                check(&loosenings, found);
            }
        });
        report.sort_and_dedup();
        report.ignore(self.ignore).map(|()| (report, old.err()))
    }

    pub(crate) fn check_clusters(&self, analysis: &Analysis<'_>, entries: &[EntryPoint]) -> Result<Report> {
        self.check_beside(analysis, entries, None)
    }

    fn check_beside(
        &self,
        analysis: &Analysis<'_>,
        entries: &[EntryPoint],
        base: Option<&Analysis<'_>>,
    ) -> Result<Report> {
        let (tree, files) = (analysis.tree(), &analysis.files()?);
        let config = analysis.config().filter(|_| Config::manages(tree));
        let (lock, sops_rules, is_whole) =
            (&Lock::load(tree)?, &SopsRules::load(tree, files), analysis.options().is_whole());
        let selected: &Vec<&Cluster> = &entries.iter().filter_map(|entry| analysis.settings_of(entry)).collect();
        let check_files = || {
            let render = match (config, selected.first()) {
                (Some(config), _) if is_whole => (self.render)(tree, config, None)?,
                (Some(config), Some(cluster)) => (self.render)(tree, config, Some(&cluster.name))?,
                _ => Vec::new(),
            };
            Ok::<_, Error>((check_files(tree, files, sops_rules, &render), render))
        };
        let (of_clusters, of_files): (Result<Vec<_>>, _) = rayon::join(
            || entries.par_iter().map(|entry| check_cluster(analysis, entry, lock, base)).collect(),
            check_files,
        );
        let (of_clusters, (of_files, render)) = (of_clusters?, of_files?);
        let is_complete =
            is_whole && !entries.is_empty() && of_clusters.iter().all(|report| report.counts.partial == 0);
        let mut report = of_clusters.into_iter().chain([of_files]).fold(Report::default(), Report::merged);
        report.gaps.extend(analysis.options().store.iter().flat_map(|store| store.gaps()));
        let (files_read, gathered) = (&analysis.files_read(), &std::mem::take(&mut report.gathered));
        let context = RepositoryContext {
            tree,
            files,
            config,
            settings: analysis.config(),
            gathered,
            is_whole,
            selected,
            sops_rules,
            files_read,
            is_complete,
            is_empty: report.counts.objects == 0 && report.counts.partial == 0,
        };
        report.run(|check, found| match check {
            Check::Repository(check) => check(&context, found),
            Check::Render(wanted) => render
                .iter()
                .filter(|(problem, _)| problem == wanted)
                .for_each(|(_, error)| found.report(error.clone())),
            _ => {}
        });
        report.sort_and_dedup();
        report.exempt(analysis.config())?;
        let exemptions = std::mem::take(&mut report.exemptions);
        let has_charts_left = report.counts.charts > 0;
        let context = ExemptionContext { exemptions: &exemptions, files_read, is_whole, is_complete, has_charts_left };
        report.run(|check, found| {
            if let Check::Exemptions(check) = check {
                check(&context, found);
            }
        });
        report.exemptions = exemptions;
        report.sort_and_dedup();
        report.ignore(self.ignore).map(|()| report)
    }
}

/// The secrets in clear that some files of a tree hold by themselves, without a build.
pub(crate) fn leaks_in(tree: &dyn Tree, files: &[String], config: Option<&Config>) -> Result<Report> {
    let mut report = check_files(tree, files, &SopsRules::load(tree, &[]), &[]);
    report.findings.retain(|finding| rules::is_about_leaks(finding.rule));
    report.sort_and_dedup();
    report.findings.retain(|finding| finding.severity == Severity::Error);
    report.exempt(config).map(|()| report)
}

fn check_cluster(
    analysis: &Analysis<'_>,
    entry: &EntryPoint,
    lock: &Lock,
    base: Option<&Analysis<'_>>,
) -> Result<Report> {
    let graph = &analysis.graph(entry, Secrets::Redacted);
    let apis = &analysis.apis(entry, graph)?;
    let validated: Vec<Validated<'_>> =
        graph.units.par_iter().map(|unit| Validated::new(unit, apis, analysis.compiled())).collect();
    let candidates = &Candidates::of(graph);
    let with_selected = |selection| {
        let selected = candidates.selected_by(&selection);
        (selection, selected)
    };
    let context = ClusterContext {
        tree: analysis.tree(),
        graph,
        apis,
        settings: analysis.settings_of(entry),
        uses: &graph.uses(),
        selections: selection::all(graph).map(with_selected).collect(),
        candidates,
        build_base: &|| Base::build(base?, entry),
        derived: <_>::default(),
        lock,
        validated: &validated,
        missed_outside_git: &|path| analysis.missed_outside_git(path),
    };
    let mut report =
        Report { gaps: graph.gaps().collect(), counts: Counts::of(graph, &validated), ..Report::default() };
    report.gaps.extend(graph.releases().filter_map(Unit::release).flat_map(|release| release.gaps.clone()));
    report.gathered = Gathered::of(graph);
    let unrendered = graph.releases().filter(|unit| matches!(unit.state, State::NotRendered));
    report.gaps.extend(unrendered.map(|unit| {
        Gap::new(&unit.key, "charts are switched off")
            .at(&unit.definition.span)
            .reaching(Reach::ChartObjects)
            .remedy("pass `--helm`")
    }));
    report.run(|check, found| {
        if let Check::Cluster(check) = check {
            check(&context, found);
        }
    });
    report.findings.iter_mut().for_each(|finding| finding.clusters.push(graph.name.clone()));
    Ok(report)
}

fn check_files(tree: &dyn Tree, files: &[String], sops_rules: &SopsRules, render: &[(Problem, Error)]) -> Report {
    let check_file = |mut report: Report, file: &String| {
        match tree.bytes(file) {
            Ok(bytes) => {
                let context = FileContext::new(tree, file, &bytes, sops_rules, render);
                report.counts.files += 1;
                report.gathered.marked_files.extend(rules::image_marker::may_be_in(file, &bytes).then(|| file.clone()));
                if exemptions::may_have_comment(file, &bytes) {
                    report.comments.extend(exemptions::comments(&tree.span(file), &bytes));
                }
                report.run(|check, found| {
                    if let Check::File(check) = check {
                        check(&context, found);
                    }
                });
            }
            Err(error) => report.gaps.push(Gap::new(file, error.message()).at(&Span::file(file)).reaching(Reach::File)),
        }
        report
    };
    files.par_iter().fold(Report::default, check_file).reduce(Report::default, Report::merged)
}
