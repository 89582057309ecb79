//! `gen secret copy`.

use super::target::{self, NamespaceArgs};
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::change::plan::secrets::SecretName;
use crate::change::secrets::Folder;
use crate::cli::change::ChangeArgs;
use crate::cli::location::Location;

/// Give other clusters a copy of one cluster's Secret, and say who gains access by it
///
/// This takes a key that opens the Secret, and of the other clusters public keys only. Each copy is a file of its own,
/// with its own data key. One from bootstrap/ goes to bootstrap/.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gen secret copy apps/registry --from staging --to prod --dry-run")]
pub(super) struct Args {
    /// The Secret
    #[arg(value_name = "NS/NAME")]
    secret: String,
    /// The cluster that has it
    #[arg(long, value_name = "CLUSTER")]
    from: String,
    /// A cluster that gets it; may be repeated
    #[arg(long, value_name = "CLUSTER", required = true)]
    to: Vec<String>,
    /// Overwrite the Secret in a cluster that has one of this name already
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    namespace: NamespaceArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    if !location.clusters.is_empty() {
        return Err(Error::new("`--cluster` has no meaning here").hint("name the clusters with `--from` and `--to`"));
    }
    if args.to.contains(&args.from) {
        return Err(Error::new("`--from` and `--to` name the same cluster").hint("name another one with `--to`"));
    }
    let secret = SecretName::parse(&args.secret)?;
    let folder = Folder::managed(location.repository(env)?, &args.to)?;
    target::writer(folder, &args.change, &args.namespace, location, env).copy(&secret, &args.from, args.replace)
}
