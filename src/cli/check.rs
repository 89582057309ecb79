//! `gen check`.

use std::path::PathBuf;

use clap::ValueEnum;

use super::graph::{self, GraphArgs, HelmArgs};
use super::location::Location;
use super::{Memory, Outcome, terminal};
use crate::analysis::{Analysis, Options, config};
use crate::base::diag::{Result, Span};
use crate::base::process::Environment;
use crate::change::plan;
use crate::k8s::apis::FluxVersion;
use crate::review::check::{Checker, format};

/// Find what would go wrong in Flux: failing builds, invalid objects, broken references and leaked secrets
///
/// It works on any Flux repository, needs no key, and uses the network only with `--fetch`. The exit status is 1 if there are
/// errors. `gen explain` lists the rules.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gen check --strict\n  gen check --fetch\n  gen check --base origin/main --format github\n  gen check --path kubernetes/flux --schemas crds"
)]
pub(super) struct Args {
    /// Exit with status 1 for warnings too
    #[arg(long)]
    strict: bool,
    /// Exit with status 1 for gaps too: the things that gen lists as not checked
    #[arg(long)]
    complete: bool,
    /// The form of the report
    #[arg(long, default_value = "text")]
    format: Format,
    /// Do not report the findings of this rule; repeat it, or separate rules with commas
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Report only new findings: those that this git revision, such as origin/main, does not have; `REV...` is the
    /// merge base of REV and HEAD
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Also validate against the schemas in this folder: CRDs, or JSON schemas named GROUP/KIND_VERSION.json
    #[arg(long, value_name = "DIR")]
    schemas: Vec<PathBuf>,
    /// Check as if every cluster ran this version of Kubernetes, such as 1.37
    #[arg(long, value_name = "VERSION")]
    kubernetes: Option<String>,
    /// Check as if every cluster ran this version of Flux, such as 2.10
    #[arg(long, value_name = "VERSION")]
    flux: Option<String>,
    #[command(flatten)]
    helm: HelmArgs,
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
    let (repository, options) = args.graph.open(args.helm.choice(), location, env)?;
    let schemas = args.schemas.iter().map(|dir| graph::open_folder(dir, env)).collect::<Result<_>>()?;
    config::require_versions(&args.kubernetes, &None).map_err(|error| error.or_at(&Span::file("--kubernetes")))?;
    config::require_versions(&None, &args.flux).map_err(|error| error.or_at(&Span::file("--flux")))?;
    let (kubernetes, flux) = (args.kubernetes.clone(), args.flux.as_deref().and_then(FluxVersion::parse));
    let options = Options { schemas, kubernetes, flux, ..options };
    let base = args
        .base
        .as_deref()
        .map(|name| repository.revision(name).map_err(|error| error.or_at(&Span::file("--base"))))
        .transpose()?;
    let (analysis, checker) =
        (repository.carried_analysis(&options)?, Checker { render: plan::differences, ignore: &args.ignore });
    let (report, fault_of_base) = match base {
        Some(base) => checker.since(Analysis::of_commit(base, repository.complete(&options)), &analysis)?,
        None => (checker.check(&analysis)?, None),
    };
    if let Some(error) = fault_of_base {
        terminal::note(format!("the base cannot be checked, so every finding counts as new: {}", error.message()));
    }
    match args.format {
        Format::Text => terminal::report(&format::text(&report, analysis.tree()))?,
        Format::Github => terminal::data(format::github(&report))?,
        Format::Json => terminal::data(format::json(&report))?,
        Format::Sarif => terminal::data(format::sarif(&report))?,
    }
    memory.push(analysis.into_memory());
    Ok(if report.fails(args.strict) || (args.complete && report.has_gaps()) {
        Outcome::Findings
    } else {
        Outcome::Success
    })
}
