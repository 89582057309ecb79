//! `gen completions`.

use clap::CommandFactory;

use super::{Cli, Outcome, terminal};
use crate::base::diag::Result;

/// Print a script that completes gen's commands in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gen completions bash > ~/.local/share/bash-completion/completions/gen")]
pub(super) struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "gen", &mut script);
    terminal::data(script).map(|()| Outcome::Success)
}
