//! `gen secret get`.

use super::input::KeyArgs;
use super::target::TargetArgs;
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::change::plan::secrets::SecretFile;
use crate::change::secrets::Target;
use crate::cli::location::Location;
use crate::cli::terminal;

const EXAMPLES: &str = "\
Examples:
  gen secret get apps/database password --cluster prod
  gen secret get apps/web tls.crt | openssl x509 -noout -enddate";

/// Print one value of a Secret in clear, byte for byte
///
/// It is the value that the cluster gets, so one under `data` is decoded. No line break is added. In a SOPS file that
/// holds no Secret, KEY is a top-level key.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// The name of the value in the Secret
    key: String,
    #[command(flatten)]
    keys: KeyArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let ((folder, target), keyring) = (args.target.resolve(location, env)?, args.keys.keyring(env)?);
    let (work, path) = (folder.work_tree(), folder.find_to_read(&target, args.target.bootstrap)?);
    let secret_file = match &target {
        Target::Secret(secret) => SecretFile::open_secret(work, &path, secret, &keyring)?,
        Target::File(_) => SecretFile::open(work, &path, &keyring, true)?,
    };
    terminal::data(secret_file.value(&args.key)?)
}
