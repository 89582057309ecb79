//! `gen manual`: the help of every command, as man pages or as one page of Markdown.

use std::path::PathBuf;

use clap::{Arg, Command, CommandFactory};

use super::{Cli, Outcome, terminal};
use crate::base::diag::{Error, Result};

/// A flag that so many commands share is described once.
const COMMON_FROM: usize = 4;

/// Print the reference of all commands as Markdown, or write man pages
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gen manual --man ~/.local/share/man/man1")]
pub(super) struct Args {
    /// Write man pages into this folder
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let mut command = Cli::command().disable_help_subcommand(true);
    match &args.man {
        Some(dir) => {
            let written = std::fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(command, dir));
            written.map_err(|cause| Error::io("write to", dir, &cause))?;
        }
        None => {
            command.build();
            terminal::data(markdown(&leaves(&command)))?;
        }
    }
    Ok(Outcome::Success)
}

fn leaves(command: &Command) -> Vec<&Command> {
    if command.has_subcommands() { command.get_subcommands().flat_map(leaves).collect() } else { vec![command] }
}

/// A row of a table.
fn describe(arg: &Arg) -> String {
    let choices: Vec<String> =
        arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
    let mut meaning = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values() {
        meaning.extend(
            (!choices.is_empty() && !arg.is_hide_possible_values_set()).then(|| format!(": {}", choices.join(", "))),
        );
        meaning.extend(arg.get_default_values().first().map(|value| format!(" [default: {}]", value.display())));
    }
    format!("| `{}` | {} |\n", arg.to_string().replace('|', "\\|"), meaning.replace('|', "\\|"))
}

fn markdown(commands: &[&Command]) -> String {
    const TABLE: &str = "| Argument | Meaning |\n|---|---|\n";
    fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
        command.get_arguments().filter(|arg| arg.get_id() != "help")
    }
    let all: Vec<String> = commands
        .iter()
        .flat_map(|command| arguments(command))
        .filter(|arg| !arg.is_positional())
        .map(describe)
        .collect();
    let mut common: Vec<&String> =
        all.iter().filter(|row| all.iter().filter(|other| other == row).count() >= COMMON_FROM).collect();
    common.sort();
    common.dedup();
    let mut page = "# Commands\n\n`gen manual` writes this page. Every command takes `--repo` and `--cluster`.\n\n## Common flags\n\n".to_owned();
    page.extend([TABLE].into_iter().chain(common.iter().map(|row| row.as_str())));
    for command in commands {
        let about = command.get_long_about().or(command.get_about()).map(ToString::to_string).unwrap_or_default();
        page += &format!("\n## {}\n\n{about}\n", command.get_bin_name().unwrap_or_default());
        let (shared, own): (Vec<&Arg>, Vec<&Arg>) =
            arguments(command).filter(|arg| !arg.is_global_set()).partition(|arg| common.contains(&&describe(arg)));
        if !own.is_empty() {
            page += &format!("\n{TABLE}{}", own.into_iter().map(describe).collect::<String>());
        }
        if !shared.is_empty() {
            let names: Vec<String> = shared.iter().filter_map(|arg| Some(format!("`--{}`", arg.get_long()?))).collect();
            page += &format!("\nCommon flags: {}.\n", names.join(", "));
        }
    }
    page
}
