//! `gen schema`.

use super::change::ChangeArgs;
use super::connect::ConnectArgs;
use super::location::Location;
use super::{Outcome, terminal};
use crate::analysis::Options;
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::review::check::explain;

/// Print the JSON Schema of gen.yaml, for editors; or pull a cluster's CRDs
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen schema > gen.schema.json\n  gen schema pull --context prod")]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Save a live cluster's CRDs and versions in the repository, so that `gen check` needs no network
    ///
    /// They go to .gen/schemas/CLUSTER, in place of what an earlier pull has saved. CRDs that the cluster applies from git
    /// are left out. It changes nothing in the cluster.
    #[command(
        after_help = "Examples:\n  gen schema pull --context prod\n  gen schema pull --cluster staging --branch schemas --pr"
    )]
    Pull {
        #[command(flatten)]
        change: ChangeArgs,
        #[command(flatten)]
        connect: ConnectArgs,
    },
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let Some(Command::Pull { change, connect }) = &args.command else {
        return terminal::data(format!("{:#}\n", explain::config_schema())).map(|()| Outcome::Success);
    };
    let (changer, repository) = (change.changer(location, env)?, location.repository(env)?);
    let options = Options { cluster: location.cluster.clone(), ..Options::default() };
    let pulled = crate::live::cluster::schemas::pull(&connect.connect(location, env)?, &repository, &options)?;
    crate::change::schemas::save(&changer, &pulled).map(|()| Outcome::Success)
}
