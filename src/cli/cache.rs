//! `gen cache`.

use super::{Outcome, terminal};
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::fetch::source::Cache;

const EXAMPLES: &str = "Examples:\n  gen cache dir\n  gen cache clean";

/// Locate or empty the cache of `--fetch`
///
/// It is in GEN_CACHE_DIR, or else in the folder `gen` of XDG_CACHE_HOME or ~/.cache.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print its folder
    #[command(after_help = EXAMPLES)]
    Dir,
    /// Remove every download
    #[command(after_help = EXAMPLES)]
    Clean,
}

pub(super) fn run(args: &Args, env: &Environment) -> Result<Outcome> {
    let cache = Cache::find(env)?;
    match args.command {
        Command::Dir => terminal::data([cache.dir().as_os_str().as_encoded_bytes(), b"\n"].concat())?,
        Command::Clean => {
            cache.clean().and_then(|()| terminal::report(&format!("Emptied {}.\n", cache.dir().display())))?
        }
    }
    Ok(Outcome::Success)
}
