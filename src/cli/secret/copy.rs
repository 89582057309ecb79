//! `gen secret copy`.

use super::target::{self, NamespaceArgs};
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::change::secrets::Folder;
use crate::cli::change::ChangeArgs;
use crate::cli::location::Location;

/// Copy a Secret from one cluster to others, and show who gains access
///
/// You need a private key that decrypts the original. Each copy is a separate file, so later changes to the original
/// do not reach it. A Secret in bootstrap/ is copied to the other cluster's bootstrap/.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gen secret copy apps/registry --from staging --to prod --dry-run")]
pub(super) struct Args {
    /// The Secret's namespace and name, such as apps/database
    #[arg(value_name = "NS/NAME")]
    secret: String,
    /// The Secret's namespace, if you give only its name
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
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
    new_namespace: NamespaceArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    if !location.clusters.is_empty() {
        return Err(
            Error::new("`gen secret copy` takes no `--cluster`").hint("name the clusters with `--from` and `--to`")
        );
    }
    if args.to.contains(&args.from) {
        return Err(Error::new("`--from` and `--to` name the same cluster").hint("name another one with `--to`"));
    }
    let secret = target::secret_name(&args.secret, args.namespace.as_deref())?;
    let folder = Folder::managed(location.repository(env)?, &args.to)?;
    target::writer(folder, &args.change, &args.new_namespace, location, env).copy(&secret, &args.from, args.replace)
}
