//! `gen workload`.

mod delete;
mod edit;
mod list;
mod live;
mod site;
mod token;

use std::collections::BTreeSet;

use super::Outcome;
use super::location::Location;
use crate::config::Config;
use crate::diag::{Error, Result, nearest};
use crate::process::Environment;
use crate::workload::Declared;

const EXAMPLES: &str = "\
Examples:
  gen workload list
  gen workload scale edge general --replicas 5 --branch scale-edge --pr
  gen workload apply edge";

/// Look after the workload clusters in gen.yaml, from creation to deletion
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    List(list::ListArgs),
    Upgrades(list::UpgradesArgs),
    #[command(flatten)]
    Edit(edit::Command),
    Apply(live::ApplyArgs),
    Status(live::StatusArgs),
    Kubeconfig(live::KubeconfigArgs),
    Delete(delete::Args),
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    match &args.command {
        Command::List(args) => list::list(args, location, env),
        Command::Upgrades(args) => list::upgrades(args, location, env),
        Command::Edit(command) => edit::run(command, location, env),
        Command::Apply(args) => live::apply(args, location, env),
        Command::Status(args) => return live::status(args, location, env),
        Command::Kubeconfig(args) => live::kubeconfig(args, location, env),
        Command::Delete(args) => delete::run(args, location, env),
    }
    .map(|()| Outcome::Success)
}

/// The workloads of the selected clusters.
fn all<'a>(config: &'a Config, location: &Location) -> Result<Vec<Declared<'a>>> {
    Ok(config
        .select(location.cluster.as_deref())?
        .into_iter()
        .flat_map(|cluster| Declared::all(config, cluster))
        .collect())
}

/// The workload of a name, if gen.yaml has one.
fn lookup<'a>(config: &'a Config, location: &Location, name: &str) -> Result<Option<Declared<'a>>> {
    let named: Vec<Declared<'a>> =
        all(config, location)?.into_iter().filter(|declared| declared.workload.name == name).collect();
    require_one_cluster(&named).map(|()| named.first().copied())
}

fn require_one_cluster(named: &[Declared<'_>]) -> Result<()> {
    let clusters: BTreeSet<&str> = named.iter().map(|declared| declared.cluster.name.as_str()).collect();
    match named.first().filter(|_| clusters.len() > 1) {
        Some(first) => Err(Error::new(format!("several clusters have, or had, a workload {}", first.workload.name))
            .hint(format!("pass `--cluster` with one of: {}", Vec::from_iter(clusters).join(", ")))),
        None => Ok(()),
    }
}

fn find<'a>(config: &'a Config, location: &Location, name: &str) -> Result<Declared<'a>> {
    let known = all(config, location)?;
    lookup(config, location, name)?.ok_or_else(|| {
        let hint = nearest(name, known.iter().map(|declared| declared.workload.name.as_str()))
            .map_or("add it under a cluster's `workloads`; `gen workload list` names those there".to_owned(), |near| {
                format!("did you mean `{near}`?")
            });
        Error::at(&config.locate(&["clusters"]), format!("there is no workload `{}`", name.escape_debug())).hint(hint)
    })
}
