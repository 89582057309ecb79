//! `gen secret`.

use std::path::PathBuf;

use super::location::Location;
use super::{Outcome, terminal};
use crate::diag::{Error, Result, Span};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::sops::SopsFile;
use crate::tree::{self, path};
use crate::yaml::{self, Layout};

const EXAMPLE: &str =
    "Example:\n  gen secret decrypt bootstrap/prod/sops-gpg.sops.yaml | kubectl apply --server-side -f -";

/// Work with SOPS files
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a SOPS file in clear, after checking its MAC
    ///
    /// Keys are found as sops finds them: age identities in its variables and its keys.txt, and PGP keys through gpg.
    #[command(after_help = EXAMPLE)]
    Decrypt {
        /// A YAML file that gen or sops encrypted. With --repo, it is looked for there first
        file: PathBuf,
    },
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let Command::Decrypt { file } = &args.command;
    let name = file.to_string_lossy();
    let in_repo = Some(location.start(env)?.join(file)).filter(|path| location.repo.is_some() && path.exists());
    let text = tree::read_text(in_repo.as_ref().unwrap_or(file))?;
    if !path::is_yaml(&name) && !text.lines().any(|line| line.trim_end() == "sops:") {
        return Err(Error::in_file(&name, "gen decrypts only SOPS files in YAML")
            .hint("use `sops decrypt` for JSON, dotenv, INI and binary files"));
    }
    let documents = SopsFile::parse(&text, Span::file(&name))?.decrypt(&Keyring::new(env))?;
    terminal::data(yaml::emit(&documents, Layout::SOPS)).map(|()| Outcome::Success)
}
