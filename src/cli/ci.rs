//! `gen ci`.

use clap::{Subcommand, ValueEnum};

use super::Outcome;
use super::change::ChangeArgs;
use super::location::Location;
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::change::ci;

const EXAMPLES: &str = "\
Examples:
  gen ci init github --branch add-ci --pr
  gen ci init gitlab --fail-on danger
  gen ci init github --install-from https://git.example.com/acme/gen.git --rev v0.1.0";

/// Set up continuous integration
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(InitArgs),
}

/// Write and commit a workflow that runs `gen check`, and keeps one comment with `gen diff` on each pull request
///
/// On a pull request, only new findings fail it. It needs no key, and is yours to edit.
/// It works on any Flux repository.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
struct InitArgs {
    /// Where the workflow runs
    service: Service,
    /// Let a dangerous change fail the workflow
    #[arg(long, value_name = "WHAT", value_parser = ["danger"])]
    fail_on: Option<String>,
    /// Add a scheduled `gen drift` of each cluster, and the role that it needs
    #[arg(long)]
    drift: bool,
    /// The git repository to get gen from [default: that of this release; required if you compiled gen]
    #[arg(long, value_name = "URL", requires = "rev")]
    install_from: Option<String>,
    /// The version of gen to install. A release's tag is downloaded; any other tag or a commit is compiled
    #[arg(long, value_name = "REV", requires = "install_from")]
    rev: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Service {
    Github,
    Gitlab,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let Command::Init(args) = &args.command;
    let setup = ci::Setup {
        is_gitlab: matches!(args.service, Service::Gitlab),
        source: args.install_from.as_deref().zip(args.rev.as_deref()),
        fail_on_danger: args.fail_on.is_some(),
        drift: args.drift,
    };
    ci::init(&args.change.changer(location, env)?, &setup).map(|()| Outcome::Success)
}
