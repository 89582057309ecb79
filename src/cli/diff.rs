//! `gen diff`.

use clap::ValueEnum;

use super::fleet::{Answer, Fleet, Verdict};
use super::graph::{GraphArgs, HelmArgs};
use super::location::Location;
use super::{Memory, Outcome, terminal};
use crate::analysis::Comparison;
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::change::plan;
use crate::format::keys::Keyring;
use crate::review::diff::{self, Heading, Report};

const EXAMPLES: &str = "\
Examples:
  gen diff --fetch
  gen diff --base HEAD~1 --head HEAD --cluster prod
  gen diff --base origin/main... --format markdown --fail-on danger";

/// Show what a merge would do to each cluster: dangerous changes, new versions, and the objects that change
///
/// It works on any Flux repository, needs no key, and uses the network only with `--fetch`. The values of Secrets are never shown. The
/// exit status is 0 for no difference, 1 for differences, and 2 if something could not be built.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The git revision before the change; `REV...` is the merge base of REV and the head [default: the merge base with the branch that Flux
    /// follows]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The git revision after the change [default: the work tree, with its untracked files]
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// Do not decrypt SOPS files to see which values differ, even if you have a key
    #[arg(long)]
    no_decrypt: bool,
    /// Do not exit with status 2 for a build that fails in the base too, and that the change does not reach
    #[arg(long)]
    allow_old_failures: bool,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    helm: HelmArgs,
    #[command(flatten)]
    graph: GraphArgs,
}

/// How a comparison is shown, and how it ends.
#[derive(clap::Args)]
pub(super) struct ReportArgs {
    /// The form of the report
    #[arg(long, default_value = "text")]
    format: Format,
    /// Exit with status 1 for any change, or only for a dangerous one
    #[arg(long, value_name = "WHAT", default_value = "change")]
    fail_on: FailOn,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(Clone, Copy, ValueEnum)]
enum FailOn {
    Change,
    Danger,
}

impl ReportArgs {
    /// `is_incomplete` says whether a failed build decides the exit status.
    pub(super) fn finish(&self, report: &Report, heading: &Heading, is_incomplete: bool) -> Result<Outcome> {
        match self.format {
            Format::Text => terminal::report(&diff::text(report, heading))?,
            Format::Json => terminal::data(diff::json(report, heading))?,
            Format::Markdown => terminal::data(diff::markdown(report, heading))?,
        }
        if is_incomplete {
            return Err(Error::new("the report is incomplete, since not everything could be compared")
                .hint("fix what the report lists as not compared, and run the command again"));
        }
        Ok(if self.fails(report) { Outcome::Findings } else { Outcome::Success })
    }

    fn fails(&self, report: &Report) -> bool {
        match self.fail_on {
            FailOn::Change => report.has_differences(),
            FailOn::Danger => report.has_dangers(),
        }
    }

    /// One cluster's part in the report on a fleet.
    pub(super) fn answer(&self, report: &Report, heading: &Heading) -> Answer {
        let verdict = match self.fails(report) {
            _ if report.failures() > 0 => Verdict::Failed,
            true => Verdict::Findings,
            false => Verdict::Fine,
        };
        let answer = Answer::new(verdict, diff::findings(report, heading));
        match self.format {
            Format::Json => {
                Answer { report: serde_json::from_str(&diff::json(report, heading)).unwrap_or_default(), ..answer }
            }
            _ if report.is_empty() => answer,
            Format::Text => Answer { detail: diff::text(report, heading), ..answer },
            Format::Markdown => Answer { detail: diff::markdown(report, heading), ..answer },
        }
    }

    pub(super) fn finish_fleet(&self, fleet: &Fleet) -> Result<Outcome> {
        match self.format {
            Format::Text => fleet.text(),
            Format::Json => fleet.json(),
            Format::Markdown => fleet.markdown(),
        }
    }
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment, memory: &mut Memory) -> Result<Outcome> {
    let (repository, options) = args.graph.open(args.helm.choice(), location, env)?;
    let comparison = Comparison::open(&repository, args.base.as_deref(), args.head.as_deref(), &options)?;
    if comparison.has_diverged {
        terminal::note(
            "the base has commits that the head lacks, which show as undone; to leave them out, end the base with three \
             dots, as in `--base origin/main...`",
        );
    }
    let report = diff::compare(&comparison, (!args.no_decrypt).then(|| Keyring::new(env)).as_ref(), &plan::CHECKER)?;
    let heading = Heading::of(&comparison);
    memory.push(comparison.into_memory());
    let is_incomplete = if args.allow_old_failures { report.has_new_failure } else { report.failures() > 0 };
    args.report.finish(&report, &heading, is_incomplete)
}
