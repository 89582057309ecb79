//! Finds what is wrong with a repository, without a key and without the network.

mod builds;
mod decryption;
mod dependencies;
mod format;
mod generated;
mod leaks;
mod objects;
mod owners;
mod references;
mod report;
mod rules;
mod sops_files;
mod surprises;
mod unlisted;

use rayon::prelude::*;

pub(crate) use self::format::{github, json, sarif, source_line};
pub(crate) use self::report::Report;
use crate::analysis::{Analysis, Entry, Graph, Secrets};
use crate::apis::Apis;
use crate::config::{Cluster, Config, Lock};
use crate::diag::{Finding, Gap, Reach, Result, Span};
use crate::tree::Tree;

/// One cluster, with what gen.yaml and gen.lock say of it.
struct Site<'a> {
    graph: &'a Graph,
    apis: &'a Apis<'a>,
    compiled: &'a crate::validate::Compiled,
    cluster: Option<&'a Cluster>,
    lock: &'a Lock,
    tree: &'a dyn Tree,
}

pub(crate) fn check(analysis: &Analysis<'_>, entries: &[Entry], ignore: &[String]) -> Result<Report> {
    let (tree, files, config) = (analysis.tree(), &analysis.files()?, analysis.config());
    let lock = Lock::load(tree)?;
    let check_cluster = |entry: &Entry| {
        let graph = &analysis.graph(entry, Secrets::Redacted)?;
        let (cluster, apis) = (analysis.settings_of(entry), &analysis.apis(entry, graph)?);
        Ok((
            check_site(&Site { graph, apis, compiled: analysis.compiled(), cluster, lock: &lock, tree }),
            graph.is_partial(),
        ))
    };
    let (sites, (in_files, drift)): (Result<Vec<(Report, bool)>>, _) = rayon::join(
        || entries.par_iter().map(check_cluster).collect(),
        || (check_files(tree, files), config.map(|config| generated::check(analysis, entries, config))),
    );
    let sites = sites?;
    let complete = analysis.options().is_whole() && !sites.is_empty() && !sites.iter().any(|(_, partial)| *partial);
    let mut report =
        sites.into_iter().map(|(report, _)| report).chain([in_files]).fold(Report::default(), Report::merged);
    builds::explain_ignored(analysis, &mut report);
    unlisted::check(analysis, files, complete, &mut report);
    if let Some(drift) = drift.transpose()? {
        // gen knows its own files' recipients better than `.sops.yaml` does.
        let is_said = |file| {
            drift.findings.iter().any(|own| own.rule == rules::WRONG_RECIPIENTS && own.detail.span().name() == file)
        };
        report
            .findings
            .retain(|finding| finding.rule != rules::WRONG_RECIPIENTS || !is_said(finding.detail.span().name()));
        report = report.merged(drift);
    }
    report.settle();
    ignore
        .iter()
        .try_for_each(|rule| report.ignore(rule, None))
        .map_err(|error| error.or_at(Span::file("--ignore")))?;
    report.ignore_as_configured(config)?;
    Ok(report)
}

/// The secrets in clear in some files of a tree, whether anything builds them or not.
pub(crate) fn leaks_in(tree: &dyn Tree, files: &[String], config: Option<&Config>) -> Result<Report> {
    let mut report = check_files(tree, files);
    report.findings.retain(is_leak);
    report.settle();
    report.ignore_as_configured(config).map(|()| report)
}

pub(crate) fn is_leak(finding: &Finding) -> bool {
    rules::LEAKS.contains(&finding.rule)
}

/// Whether a finding says that a file is encrypted to other keys than it should be.
pub(crate) fn is_about_recipients(finding: &Finding) -> bool {
    [rules::WRONG_RECIPIENTS, rules::UNDECRYPTABLE].contains(&finding.rule)
}

fn check_site(site: &Site<'_>) -> Report {
    let mut report =
        site.graph.units.par_iter().map(|unit| objects::check(site, unit)).reduce(Report::default, Report::merged);
    for rule in [
        builds::check,
        decryption::check,
        leaks::check_built,
        dependencies::check,
        owners::check,
        references::check,
        surprises::check,
        generated::check_replicas,
    ] {
        rule(site, &mut report);
    }
    report.findings.iter_mut().for_each(|finding| finding.clusters.push(site.graph.name.clone()));
    report.counts.clusters = 1;
    report
}

/// The rules that look at every file, built or not.
fn check_files(tree: &dyn Tree, files: &[String]) -> Report {
    let rules = sops_files::Rules::load(tree, files);
    let check_file = |mut report: Report, file: &String| {
        match tree.bytes(file) {
            Ok(bytes) => {
                report.counts.files += 1;
                leaks::check_file(tree, file, &bytes, &mut report);
                sops_files::check(tree, file, &bytes, &rules, &mut report);
            }
            Err(error) => {
                report.not_checked.push(Gap::new(file, error.message()).at(Span::file(file)).reaching(Reach::File))
            }
        }
        report
    };
    files.par_iter().fold(Report::default, check_file).reduce(Report::default, Report::merged).merged(rules.report)
}
