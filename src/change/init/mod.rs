//! What `gen init` does: it writes a first gen.yaml for a repository that Flux already runs, and nothing else.

mod clusters;
mod settings;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use self::clusters::ClusterFacts;
use self::settings::Choice;
use super::{deliver, plan};
use crate::analysis::config::CONFIG_FILE;
use crate::analysis::{Analysis, Options, Repository, Secrets};
use crate::base::diag::{Error, Result, Severity, visible};
use crate::base::tree::{Cached, Overlay, Tree};
use crate::review::check::{Checker, Report};

pub(crate) struct Init {
    /// That of the new gen.yaml; `None` if the repository has one.
    pub(crate) text: Option<String>,
    pub(crate) clusters: Vec<ClusterFacts>,
    /// What `gen check` says with that file.
    pub(crate) report: Report,
}

/// The work tree, to be checked with one gen.yaml after another.
struct Trials {
    tree: Arc<dyn Tree>,
    /// With gen.yaml among them.
    files: Vec<String>,
    options: Options,
}

impl Trials {
    fn analysis<'t>(&self, text: &'t str) -> Result<Analysis<'t>> {
        let tree = Overlay::new(self.tree.clone(), [(CONFIG_FILE.to_owned(), Some(text.as_bytes()))]);
        Ok(Analysis::open(tree, self.options.clone())?.carrying(self.files.clone()))
    }
}

/// What one gen.yaml gives, and what could be added to it.
struct Trial {
    report: Report,
    guesses: Vec<Choice>,
    externals: BTreeSet<Choice>,
}

fn check(analysis: &Analysis<'_>) -> Result<Report> {
    Checker { render: plan::differences, ignore: &[] }.check(analysis)
}

fn count_errors(report: &Report) -> usize {
    report.findings.iter().filter(|finding| finding.severity == Severity::Error).count()
}

/// Works out the file, and does not write it. With a `path` among the options, that is the only cluster.
pub(crate) fn propose(repository: &Repository, options: &Options) -> Result<Init> {
    let found = repository.carried_analysis(options)?;
    if found.config().is_some() {
        return Ok(Init { text: None, clusters: clusters::find(&found)?, report: check(&found)? });
    }
    let mut clusters = clusters::find(&found)?;
    if let ([only], Some(name)) = (&mut clusters[..], &options.cluster) {
        name.clone_into(&mut only.name);
    }
    let start = clusters::describe(&clusters, !options.is_whole());
    let mut files = found.files()?.to_vec();
    files.push(CONFIG_FILE.to_owned());
    files.sort();
    files.dedup();
    let options = repository.complete(&Options { path: None, cluster: None, ..options.clone() });
    drop(found);
    let trials = Trials { tree: Arc::new(Cached::new(repository.work_tree()?)), files, options };
    let (text, report) = close_gaps(&trials, &start)?;
    let in_new_file = |error: &&Error| error.span().name() == Some(CONFIG_FILE);
    let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error);
    if let Some(cause) = errors.map(|finding| &finding.detail).find(in_new_file) {
        return Err(Error::new("Flux would read gen.yaml as a manifest and fail, since it builds the folder `.`")
            .caused_by(cause)
            .hint("add the line `/gen.yaml` to `.sourceignore`, and run this again"));
    }
    Ok(Init { text: Some(text), clusters, report })
}

pub(crate) fn write(repository: &Repository, text: &str) -> Result<()> {
    deliver::write_outside_git(&repository.root().join(CONFIG_FILE), Some(text))
}

/// Adds the settings for which the repository gives evidence. That a folder holds a source is a guess, which stands only if
/// more is built with it, and nothing more fails. What is then built may call for more settings.
fn close_gaps(trials: &Trials, start: &str) -> Result<(String, Report)> {
    let run = |choices: &BTreeSet<Choice>| {
        let text = file_text(start, choices);
        let analysis = trials.analysis(&text)?;
        let (report, graphs) = (check(&analysis)?, analysis.graphs(Secrets::Redacted)?);
        let (guesses, externals) = (settings::folders(&analysis, &graphs)?, settings::externals(&graphs, &report));
        Ok::<_, Error>(Trial { report, guesses, externals })
    };
    let (mut chosen, mut tried) = (BTreeSet::new(), BTreeSet::new());
    let mut best = run(&chosen)?;
    while let Some(guess) = best.guesses.iter().find(|guess| !tried.contains(&guess.setting)).cloned() {
        tried.insert(guess.setting.clone());
        chosen.insert(guess.clone());
        let trial = run(&chosen)?;
        if trial.report.built() > best.report.built() && count_errors(&trial.report) <= count_errors(&best.report) {
            best = trial;
        } else {
            chosen.remove(&guess);
        }
    }
    if !best.externals.is_empty() {
        chosen.append(&mut best.externals);
        best = run(&chosen)?;
    }
    Ok((file_text(start, &chosen), best.report))
}

/// Each setting stands under a comment with its reason.
fn file_text(start: &str, choices: &BTreeSet<Choice>) -> String {
    let (mut text, mut last) = (start.to_owned(), None);
    for Choice { setting, reason } in choices {
        if last.is_none_or(|(key, _)| key != setting.key()) {
            text += &format!("\n{}:\n", setting.key());
        }
        if last.replace((setting.key(), reason)) != Some((setting.key(), reason)) {
            text += &format!("  # {}\n", visible(reason));
        }
        text += &format!("  {}\n", setting.entry());
    }
    text
}
