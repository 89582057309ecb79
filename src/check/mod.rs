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
use self::objects::Schemas;
pub(crate) use self::report::Report;
use crate::config::{Cluster, Config, Lock};
use crate::diag::{Finding, Result, Span};
use crate::flux::{Entry, Graph, Rendering, Settings, Walker};
use crate::helm::{self, Masks};
use crate::tree::{Tree, Watched};

/// What to check.
pub(crate) struct Subject<'a> {
    pub(crate) tree: &'a dyn Tree,
    /// The files that git tracks or would track.
    pub(crate) files: &'a [String],
    pub(crate) config: Option<&'a Config>,
    pub(crate) entries: &'a [Entry],
    /// The entries are all that the repository has.
    pub(crate) whole: bool,
    pub(crate) settings: &'a Settings<'a>,
    /// Folders of CRDs, or catalogs of schemas.
    pub(crate) schemas: &'a [&'a dyn Tree],
    /// Rules to leave out.
    pub(crate) ignore: &'a [String],
}

/// One cluster, with what gen.yaml and gen.lock say of it.
struct Site<'a> {
    graph: &'a Graph,
    entry: &'a Entry,
    cluster: Option<&'a Cluster>,
    lock: &'a Lock,
    tree: &'a dyn Tree,
}

pub(crate) fn check(subject: &Subject<'_>) -> Result<Report> {
    let Subject { tree, files, config, .. } = *subject;
    let lock = Lock::load(tree)?;
    let watched = Watched::new(tree, files);
    let walker = Walker::new(&watched, subject.settings);
    let schemas = Schemas::new(tree, files, subject.schemas)?;
    let check_cluster = |entry: &Entry| {
        let mut graph = walker.walk(entry);
        let masks = Masks { chance: false, secrets: Some(helm::blank_out) };
        walker.render_releases(&mut graph, Rendering { masks, twin: None, only: None })?;
        let graph = &graph;
        let cluster = config.and_then(|config| config.clusters.values().find(|cluster| cluster.path == entry.path()));
        Ok((check_site(&Site { graph, entry, cluster, lock: &lock, tree }, &schemas), graph.is_partial()))
    };
    let (sites, (in_files, drift)): (Result<Vec<(Report, bool)>>, _) = rayon::join(
        || subject.entries.par_iter().map(check_cluster).collect(),
        || (check_files(tree, files), config.map(|config| generated::check(subject, config))),
    );
    let sites = sites?;
    let complete = subject.whole && !sites.is_empty() && !sites.iter().any(|(_, partial)| *partial);
    let mut report =
        sites.into_iter().map(|(report, _)| report).chain([in_files]).fold(Report::default(), Report::merged);
    let [read, missed] = watched.take_notes();
    builds::explain_ignored(&missed, &mut report);
    unlisted::check(subject, &read, complete, &mut report);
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
    subject
        .ignore
        .iter()
        .try_for_each(|rule| report.ignore(rule, None))
        .map_err(|error| error.or_at(Span::file("--ignore")))?;
    report.ignore_as_configured(config)?;
    // The process is about to end, which frees what was read faster than dropping it would.
    std::mem::forget(walker);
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

fn check_site(site: &Site<'_>, schemas: &Schemas<'_>) -> Report {
    let validate = |catalog| {
        site.graph
            .units
            .par_iter()
            .map(|unit| objects::check(site, unit, &catalog))
            .reduce(Report::default, Report::merged)
    };
    let mut report = validate(schemas.for_site(site));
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
            Err(error) => report.not_checked.push(crate::diag::Error::in_file(
                file,
                format!("{file} was not searched for secrets: {}", error.message()),
            )),
        }
        report
    };
    files.par_iter().fold(Report::default, check_file).reduce(Report::default, Report::merged).merged(rules.report)
}
