//! `gen flux`.

use std::path::PathBuf;

use super::Outcome;
use super::change::ChangeArgs;
use super::input::read_input;
use super::location::Location;
use crate::base::diag::{Result, Span};
use crate::base::process::Environment;
use crate::base::tree;
use crate::change::ChangeRequest;
use crate::change::plan::upgrade::{self, Upgrade};

const EXAMPLES: &str = "\
Examples:
  gen flux upgrade --cluster staging --branch upgrade-flux --pr
  flux install --export > flux.yaml && gen flux upgrade --from flux.yaml";

/// Upgrade Flux's own manifests
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Upgrade a cluster to the Flux version built into gen, or to the output of `flux install --export`
    ///
    /// It refuses a downgrade, and names the objects that use an API which the new version has removed. It also refuses
    /// to drop an option, an edit by hand, or a CRD that has objects.
    #[command(after_help = EXAMPLES)]
    Upgrade {
        /// What `flux install --export` wrote, or `-` for standard input [default: the built-in manifests]
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
        /// Go on although objects use removed APIs
        #[arg(long)]
        allow_removed_apis: bool,
        #[command(flatten)]
        change: ChangeArgs,
    },
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let Command::Upgrade { from, allow_removed_apis, change } = &args.command;
    let input = from.as_deref().map(read_input).transpose()?;
    let text = input
        .as_ref()
        .map(|(name, bytes)| tree::decode(bytes, &Span::file(name)).map(|text| (name, text)))
        .transpose()?;
    let changer = change.changer(location, env)?;
    let wanted = Upgrade {
        cluster: location.cluster.as_deref(),
        exported: text.as_ref().map(|(name, text)| (name.as_str(), &**text)),
        allow_removed_apis: *allow_removed_apis,
        drop_edits: changer.options.force,
    };
    changer.amend(&|work, _| {
        let (edits, version) = upgrade::plan(work, &wanted)?;
        Ok(ChangeRequest::of_edits(format!("Upgrade Flux to {version}"), edits))
    })?;
    Ok(Outcome::Success)
}
