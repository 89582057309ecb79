//! `gen workload delete`.

use super::live::{self, Target};
use crate::analysis::config::Via;
use crate::analysis::workload::{Declared, history, lookup};
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::base::tree::Tree;
use crate::cli::connect::ConnectArgs;
use crate::cli::location::Location;
use crate::cli::{input, terminal};
use crate::live::cluster::workloads::Managed;
use crate::live::vcd::connect::{self as site, MACHINE_TIMEOUT};

/// Destroy a workload's cluster, with its machines and their disks
///
/// With `via: flux`, first take it out of git with `gen workload remove`, and merge that. This asks before it deletes,
/// and then waits for up to an hour, or for `--timeout`.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen workload delete edge\n  gen workload delete edge --yes --timeout 30m")]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// With `via: cse`, make CSE skip what it cannot delete; this may leave machines behind
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    connect: ConnectArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let (repository, name) = (location.repository(env)?, &args.target.name);
    let ((tree, config), repo) = (repository.managed()?, repository.git()?);
    let earlier = repo.map(history::earlier_configs).transpose()?.unwrap_or_default();
    let is_listed = lookup::named(&config, location.cluster.as_deref(), name)?.is_some();
    let declared = lookup::last_declared([&config].into_iter().chain(&earlier), location.cluster.as_deref(), name)?
        .map_or_else(|| lookup::find(&config, location.cluster.as_deref(), name), Ok)?;
    match declared.workload.via {
        Via::Cse => on_site(args, declared, &tree, env)?,
        Via::Flux if args.force || args.target.id.is_some() => {
            return Err(
                Error::new("`--force` and `--id` are only for a workload with `via: cse`").hint("leave them out")
            );
        }
        Via::Flux => {
            history::require_gone(declared, &tree, repo, is_listed, config.branch())?;
            in_manager(args, declared, location, env)?;
        }
    }
    if is_listed {
        terminal::note(format!(
            "gen.yaml still lists it; `gen workload remove {name} --cluster {}` takes it out",
            declared.cluster.name
        ));
    }
    Ok(())
}

fn confirm(args: &Args, declared: Declared<'_>, place: &str) -> Result<()> {
    let (name, cluster, vcd) = (&args.target.name, &declared.cluster.name, &declared.workload.vcd);
    let whereabouts = format!("in the data center {} of {} on {}, {place}", vcd.vdc, vcd.org, vcd.site());
    match args.yes {
        true => Ok(()),
        false => input::confirm(&format!(
            "The workload {name} of {cluster} is {whereabouts}.\nDestroy it, with its machines and their disks?"
        )),
    }
}

fn on_site(args: &Args, declared: Declared<'_>, tree: &dyn Tree, env: &Environment) -> Result<()> {
    let (Target { name, id }, timeout) = (&args.target, args.connect.timeout.unwrap_or(MACHINE_TIMEOUT));
    let site = site::open(declared, tree, Some(timeout), env)?;
    let entity = site.find(name, id.as_deref())?.ok_or_else(|| {
        site::not_shown(name)
            .hint("if it is deleted already, there is nothing to do; otherwise check the rights of the token's user")
    })?;
    confirm(args, declared, &format!("with the ID {}", entity.id()))?;
    site.delete(&entity, args.force, &terminal::progress)?;
    terminal::report(&format!("Deleted the cluster {name}.\n"))
}

fn in_manager(args: &Args, declared: Declared<'_>, location: &Location, env: &Environment) -> Result<()> {
    let connect = |location: &Location| args.connect.connect_as_chosen(location, env);
    let (client, name) = (live::manager(connect, &declared.cluster.name, location, env)?, &args.target.name);
    let Some(managed) = Managed::find(&client, name)? else {
        return terminal::report(&format!("The cluster at {} has no Cluster object for {name}.\n", client.server()));
    };
    managed.require_released(&client, &declared.cluster.flux.namespace)?;
    managed.require_same(&client, &declared.workload.vcd)?;
    confirm(args, declared, &format!("managed by {}", client.server()))?;
    managed.delete(&client.allowing(args.connect.timeout.unwrap_or(MACHINE_TIMEOUT)), &terminal::progress)?;
    let namespace = managed.address().namespace;
    terminal::note(format!(
        "the namespace {namespace} stays, with any token, autoscaler and Kustomization in it; delete it once git has no Secret there"
    ));
    terminal::report(&format!("Deleted the cluster {name}.\n"))
}
