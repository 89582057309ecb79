//! `gen workload`.

mod delete;
mod edit;
mod list;
mod live;

use super::Outcome;
use super::location::Location;
use crate::base::diag::Result;
use crate::base::process::Environment;

const EXAMPLES: &str = "\
Examples:
  gen workload list
  gen workload scale edge general --replicas 5 --branch scale-edge --pr
  gen workload apply edge";

/// Create, change and delete workload clusters on VMware Cloud Director
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    List(list::ListArgs),
    Upgrades(list::UpgradesArgs),
    #[command(flatten)]
    Edit(edit::Command),
    Apply(live::ApplyArgs),
    Status(live::StatusArgs),
    Kubeconfig(live::KubeconfigArgs),
    Delete(delete::Args),
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    match &args.command {
        Command::List(args) => list::list(args, location, env),
        Command::Upgrades(args) => list::upgrades(args, location, env),
        Command::Edit(command) => edit::run(command, location, env),
        Command::Apply(args) => live::apply(args, location, env),
        Command::Status(args) => return live::status(args, location, env),
        Command::Kubeconfig(args) => live::kubeconfig(args, location, env),
        Command::Delete(args) => delete::run(args, location, env),
    }
    .map(|()| Outcome::Success)
}
