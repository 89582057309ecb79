//! Finds what is wrong with a repository, without a key: it runs every rule, and gathers a report.

mod absent;
mod context;
pub(crate) mod explain;
pub(crate) mod format;
mod placeholder;
mod report;
pub(crate) mod rules;
#[cfg(test)]
mod tests;
mod validated;

use rayon::prelude::*;

pub(crate) use self::context::Problem;
use self::context::{ClusterContext, FileContext, RepositoryContext, SopsRules};
pub(crate) use self::report::Report;
use self::report::{Counts, Findings};
use self::rules::Check;
use self::validated::Validated;
use crate::analysis::config::{Cluster, Config, Lock};
use crate::analysis::{Analysis, EntryPoint, Secrets};
use crate::base::diag::{Error, Gap, Reach, Result, Span};
use crate::base::tree::Tree;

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

    pub(crate) fn check_clusters(&self, analysis: &Analysis<'_>, entries: &[EntryPoint]) -> Result<Report> {
        let (tree, files, config) = (analysis.tree(), &analysis.files()?, analysis.config());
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
        let (of_clusters, of_files): (Result<Vec<_>>, _) =
            rayon::join(|| entries.par_iter().map(|entry| check_cluster(analysis, entry, lock)).collect(), check_files);
        let (of_clusters, (of_files, render)) = (of_clusters?, of_files?);
        let is_complete =
            is_whole && !entries.is_empty() && of_clusters.iter().all(|report| report.counts.partial == 0);
        let mut report = of_clusters.into_iter().chain([of_files]).fold(Report::default(), Report::merged);
        let context = RepositoryContext {
            tree,
            files,
            config,
            selected,
            sops_rules,
            files_read: &analysis.files_read(),
            is_complete,
        };
        report.run(|check, found| match check {
            Check::Repository(check) => check(&context, found),
            Check::Render(wanted) => render
                .iter()
                .filter(|(problem, _)| problem == wanted)
                .for_each(|(_, error)| found.report(error.clone())),
            Check::File(_) | Check::Cluster(_) => {}
        });
        report.sort_and_dedup();
        let ignored = self.ignore.iter().try_for_each(|rule| report.ignore(rule, None));
        ignored.map_err(|error| error.or_at(&Span::file("--ignore")))?;
        report.ignore_as_configured(config).map(|()| report)
    }
}

/// The secrets in clear that some files of a tree hold by themselves, without a build.
pub(crate) fn leaks_in(tree: &dyn Tree, files: &[String], config: Option<&Config>) -> Result<Report> {
    let mut report = check_files(tree, files, &SopsRules::load(tree, &[]), &[]);
    report.findings.retain(|finding| rules::is_about_leaks(finding.rule));
    report.sort_and_dedup();
    report.ignore_as_configured(config).map(|()| report)
}

fn check_cluster(analysis: &Analysis<'_>, entry: &EntryPoint, lock: &Lock) -> Result<Report> {
    let graph = &analysis.graph(entry, Secrets::Redacted)?;
    let apis = &analysis.apis(entry, graph)?;
    let validated: Vec<Validated<'_>> =
        graph.units.par_iter().map(|unit| Validated::new(unit, apis, analysis.compiled())).collect();
    let context = ClusterContext {
        tree: analysis.tree(),
        graph,
        apis,
        settings: analysis.settings_of(entry),
        lock,
        validated: &validated,
        missed_outside_git: &|path| analysis.missed_outside_git(path),
    };
    let mut report =
        Report { gaps: graph.gaps().collect(), counts: Counts::of(graph, &validated), ..Report::default() };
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
