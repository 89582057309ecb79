//! `gen secret remove`.

use super::target::{self, NamespaceArgs, TargetArgs};
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::cli::change::ChangeArgs;
use crate::cli::location::Location;

/// Remove a Secret, or some of its values
///
/// Flux then deletes it from the cluster. You need a private key only to remove single values.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen secret remove apps/database\n  gen secret remove apps/database old-password")]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Remove only these values
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let (folder, target) = args.target.resolve(location, env)?;
    let writer = target::writer(folder, &args.change, &NamespaceArgs::default(), location, env);
    writer.remove(&target, args.target.bootstrap, &args.keys)
}
