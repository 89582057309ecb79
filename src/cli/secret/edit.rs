//! `gen secret edit`.

use super::input;
use super::target::{self, NamespaceArgs, TargetArgs};
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::cli::change::ChangeArgs;
use crate::cli::location::Location;

/// Change a Secret or any SOPS file in your editor, and commit it encrypted
///
/// The editor is the one in SOPS_EDITOR or EDITOR. It gets a private file outside the repository, which is removed
/// afterwards. Values that you leave alone keep their ciphertext. A Secret or file that does not exist is created.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gen secret edit apps/database\n  EDITOR='code --wait' gen secret edit apps/prod/web.env"
)]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Accept a file whose checksum (MAC) is wrong, as after a merge or an edit by hand, and write a new one
    #[arg(long)]
    ignore_mac: bool,
    #[command(flatten)]
    namespace: NamespaceArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let (folder, target) = args.target.resolve(location, env)?;
    let writer = target::writer(folder, &args.change, &args.namespace, location, env);
    writer.edit(&target, args.target.bootstrap, args.ignore_mac, input::wants_retry)
}
