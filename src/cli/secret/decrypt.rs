//! `gen secret decrypt`.

use super::input::KeyArgs;
use super::target::TargetArgs;
use crate::base::diag::{Result, Span};
use crate::base::process::Environment;
use crate::base::tree;
use crate::cli::location::Location;
use crate::cli::terminal;
use crate::format::sops::{Format, SopsFile};

const EXAMPLES: &str = "\
Examples:
  gen secret decrypt apps/database
  gen secret decrypt bootstrap/prod/sops-gpg.sops.yaml | kubectl apply --server-side -f -";

/// Decrypt a Secret or any SOPS file to standard output, after checking that nobody has tampered with it
///
/// It may be YAML, JSON, dotenv, INI or binary. Keys are found as sops finds them: age identities in its variables and
/// its keys.txt, and PGP keys in GnuPG's keyring. For a file that only a cloud key opens, gen runs your sops.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    keys: KeyArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let (bytes, name) = match args.target.file(location, env)? {
        Some((file, name)) => (tree::read_file(&file)?, name),
        None => {
            let (folder, target) = args.target.resolve(location, env)?;
            let path = folder.find_to_read(&target, args.target.bootstrap)?;
            (folder.work_tree().read(&path)?.unwrap_or_default(), path)
        }
    };
    let span = Span::file(&name);
    let text = tree::decode(&bytes, &span)?;
    let encrypted = SopsFile::parse(&text, Format::stored(&name, &text), &span)?;
    terminal::data(encrypted.clear_bytes(&args.keys.keyring(env)?)?)
}
