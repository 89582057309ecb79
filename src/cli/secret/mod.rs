//! `gen secret`.

mod copy;
mod create;
mod decrypt;
mod edit;
mod encrypt;
mod get;
mod import;
pub(super) mod input;
mod list;
mod remove;
mod set;
mod target;

use super::Outcome;
use super::location::Location;
use crate::base::diag::Result;
use crate::base::process::Environment;

const EXAMPLES: &str = "\
Examples:
  gen secret set apps/database password
  gen secret create tls apps/web-tls --cert fullchain.pem --key privkey.pem
  gen secret edit apps/database
  gen secret import hcloud.sops.yaml kube-system/hcloud --bootstrap --age-key-file .kage";

/// Work with Secrets and other SOPS files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Create(create::Args),
    Set(set::Args),
    Get(get::Args),
    Copy(copy::Args),
    Edit(edit::Args),
    Encrypt(encrypt::Args),
    Decrypt(decrypt::Args),
    Import(import::Args),
    List(list::Args),
    Remove(remove::Args),
}

impl Args {
    pub(super) fn takes_several_clusters(&self) -> bool {
        matches!(self.command, Command::Create(_) | Command::Set(_) | Command::Import(_) | Command::Remove(_))
    }
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    match &args.command {
        Command::Set(args) => set::run(args, location, env),
        Command::Create(args) => create::run(args, location, env),
        Command::Get(args) => get::run(args, location, env),
        Command::Copy(args) => copy::run(args, location, env),
        Command::Edit(args) => edit::run(args, location, env),
        Command::Encrypt(args) => encrypt::run(args, location, env),
        Command::Decrypt(args) => decrypt::run(args, location, env),
        Command::Import(args) => import::run(args, location, env),
        Command::List(args) => list::run(args, location, env),
        Command::Remove(args) => remove::run(args, location, env),
    }
    .map(|()| Outcome::Success)
}
