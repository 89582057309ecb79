//! `gen check`.

use std::path::PathBuf;

use clap::ValueEnum;

use super::graph::{self, GraphArgs};
use super::location::Location;
use super::{Memory, Outcome, terminal};
use crate::analysis::{Analysis, Options};
use crate::check::{self, Report};
use crate::diag::{Error, Finding, Result, Severity, counted};
use crate::process::Environment;
use crate::tree::{Cached, Tree};

/// How many of the things that were not checked a text report lists.
const MAX_NOTES: usize = 10;

/// Find what would go wrong in Flux: leaks, stale files, broken builds, invalid objects and faults in the graph
///
/// It works on any Flux repository, needs no key, and uses the network only with `--fetch`. The exit status is 1 if there are
/// errors.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gen check --strict\n  gen check --helm --fetch\n  gen check --base origin/main --format github\n  gen check --path kubernetes/flux --schemas crds"
)]
pub(super) struct Args {
    /// Let warnings fail too
    #[arg(long)]
    strict: bool,
    /// The form of the report
    #[arg(long, default_value = "text")]
    format: Format,
    /// Leave out a rule
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Report only what this revision does not have too
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// A folder of CRDs, or a catalog laid out as GROUP/KIND_VERSION.json
    #[arg(long, value_name = "DIR")]
    schemas: Vec<PathBuf>,
    /// Render each HelmRelease with your helm
    #[arg(long)]
    helm: bool,
    #[command(flatten)]
    graph: GraphArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Github,
    Sarif,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment, memory: &mut Memory) -> Result<Outcome> {
    let (repository, options) = args.graph.open(args.helm, location, env)?;
    let schemas = args.schemas.iter().map(|dir| graph::open_folder(dir, env)).collect::<Result<_>>()?;
    let options = Options { schemas, ..options };
    let no_git = || Error::in_file("--base", "this is no git repository that gen can read").hint("run it in a clone");
    let base =
        args.base.as_ref().map(|name| repository.readable_git().ok_or_else(no_git)?.revision(name)).transpose()?;
    let analysis = repository.carried_analysis(&options)?;
    let mut report = check::check(&analysis, &analysis.clusters()?, &args.ignore)?;
    if let Some(base) = base {
        let base = Analysis::open(Cached::new(base), repository.complete(&options));
        let base = base.and_then(|base| base.files().map(|files| base.carrying(files.to_vec())));
        match base.and_then(|base| check::check(&base, &base.clusters()?, &args.ignore)) {
            Ok(old) => report.subtract(&old),
            Err(error) => terminal::note(format!(
                "the base cannot be checked, so every finding counts as new: {}",
                error.message()
            )),
        }
    }
    match args.format {
        Format::Text => terminal::report(&(text(&report, analysis.tree()) + &last_line(&report, args.helm)))?,
        Format::Github => terminal::data(check::github(&report) + &last_line(&report, args.helm))?,
        Format::Json => terminal::data(check::json(&report))?,
        Format::Sarif => terminal::data(check::sarif(&report))?,
    }
    memory.push(analysis.into_memory());
    let fails = report.findings.iter().any(|finding| args.strict || finding.severity == Severity::Error);
    Ok(if fails { Outcome::Findings } else { Outcome::Success })
}

fn text(report: &Report, tree: &dyn Tree) -> String {
    let describe = |finding: &Finding| {
        let (style, detail) = (terminal::colour(finding.severity), finding.detail.to_string());
        let (first, rest) = detail
            .split_once('\n')
            .map_or((detail.as_str(), String::new()), |(first, rest)| (first, format!("{rest}\n")));
        let source = check::source_line(tree, finding).map(|line| format!("  | {line}\n")).unwrap_or_default();
        let clusters = if report.counts.clusters > 1 && !finding.clusters.is_empty() {
            format!("  clusters: {}\n", finding.clusters.join(", "))
        } else {
            String::new()
        };
        format!("{style}{}[{}]:{style:#} {first}\n{source}{rest}{clusters}\n", finding.severity.name(), finding.rule)
    };
    let notes = report
        .not_checked
        .iter()
        .take(MAX_NOTES)
        .map(|note| format!("not checked: {}\n", note.to_string().lines().next().unwrap_or("")));
    let more = (report.not_checked.len() > MAX_NOTES)
        .then(|| format!("not checked: {} more, which `--format json` lists\n", report.not_checked.len() - MAX_NOTES));
    report.findings.iter().map(describe).chain(notes).chain(more).collect()
}

/// How much was checked, and how much was not.
fn last_line(report: &Report, is_helm_on: bool) -> String {
    let counts = &report.counts;
    let found = |severity: Severity| {
        counted(report.findings.iter().filter(|finding| finding.severity == severity).count(), severity.name())
    };
    let left_out =
        [(counts.ignored, "ignored"), (counts.old, "in the base too")].into_iter().filter(|(count, _)| *count > 0);
    let left_out: String = left_out.map(|(count, why)| format!(", {count} {why}")).collect();
    let rendered = if is_helm_on { format!(", {}", counted(counts.rendered, "Helm release")) } else { String::new() };
    let gaps = [
        (counts.not_built, "Kustomization", ""),
        (counts.without_schema, "object", " without a schema"),
        (counts.charts, "Helm release", if is_helm_on { " not rendered" } else { " not rendered without `--helm`" }),
        (report.not_checked.len(), "note", " in all"),
    ];
    let gaps: Vec<String> = gaps
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, why)| counted(count, noun) + why)
        .collect();
    format!(
        "{}, {}{left_out}. Checked {}, {}, {} and {}; not checked: {}.\n",
        found(Severity::Error),
        found(Severity::Warning),
        counted(counts.clusters, "cluster"),
        counted(counts.kustomizations, "Kustomization") + &rendered,
        counted(counts.objects, "object"),
        counted(counts.files, "file"),
        if gaps.is_empty() { "nothing".to_owned() } else { gaps.join(", ") },
    )
}
