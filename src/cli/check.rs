//! `gen check`.

use clap::ValueEnum;

use super::location::{self, Location};
use super::{Outcome, terminal};
use crate::check::{self, Report};
use crate::diag::{Finding, Result, Severity};
use crate::process::Environment;
use crate::tree::Disk;

/// Find generated files that are stale, edited by hand, or missing
///
/// It needs no key and no network, and writes nothing. The exit status is 1 if there are errors.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen check --strict\n  gen check --repo fleet --cluster prod --format json")]
pub(super) struct Args {
    /// Let warnings fail too
    #[arg(long)]
    strict: bool,
    /// The form of the report
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let root = location.root(env)?;
    let tree = Disk::new(&root);
    let report = check::check(&tree, &location::require_config(&tree, &root)?, location.cluster.as_deref())?;
    match args.format {
        Format::Text => terminal::report(&text(&report))?,
        Format::Json => terminal::data(check::json(&report))?,
    }
    let fails = report.findings.iter().any(|finding| args.strict || finding.severity == Severity::Error);
    Ok(if fails { Outcome::Findings } else { Outcome::Success })
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn text(report: &Report) -> String {
    let describe = |Finding { rule, severity, detail }: &Finding| {
        let style = terminal::colour(*severity);
        format!("{style}{}[{rule}]:{style:#} {detail}\n\n", severity.name())
    };
    let count = |severity: Severity| {
        counted(report.findings.iter().filter(|finding| finding.severity == severity).count(), severity.name())
    };
    let ignored = if report.ignored > 0 { format!(", {} ignored", report.ignored) } else { String::new() };
    let findings: String = report.findings.iter().map(describe).collect();
    let clusters = counted(report.clusters, "cluster");
    format!(
        "{findings}Checked the generated files of {clusters}: {}, {}{ignored}.\n",
        count(Severity::Error),
        count(Severity::Warning)
    )
}
