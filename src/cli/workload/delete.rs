//! `gen workload delete`.

use super::live::{self, Target};
use super::site::{self, MACHINE_TIMEOUT};
use crate::cli::connect::ConnectArgs;
use crate::cli::location::{self, Location};
use crate::cli::{amend, input, terminal};
use crate::cluster::workloads::Managed;
use crate::config::{CONFIG_FILE, Config, Via};
use crate::diag::{Error, Result};
use crate::git::{Repo, WorkTree};
use crate::process::Environment;
use crate::tree::{self, Tree};
use crate::workload::{self, Declared};

/// Destroy a workload's cluster, with its machines and their disks
///
/// With `via: flux` it must have left git first, by `gen workload remove`. This asks before it deletes, and then waits
/// for an hour, or for `--timeout`.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen workload delete edge\n  gen workload delete edge --yes --timeout 30m")]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// With `via: cse`, let CSE go on past what it cannot delete, which may leave machines behind
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    connect: ConnectArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let (root, name) = (location.root(env)?, &args.target.name);
    let (tree, repo) = (WorkTree::open(&root)?, amend::open_repo(&root)?);
    let config = location::require_config(&tree, &root)?;
    let earlier = repo.as_ref().map(earlier_configs).transpose()?.unwrap_or_default();
    let is_listed = super::lookup(&config, location, name)?.is_some();
    let declared = last_declared([&config].into_iter().chain(&earlier), location, name)?
        .map_or_else(|| super::find(&config, location, name), Ok)?;
    match declared.workload.via {
        Via::Cse => on_site(args, declared, &tree, env)?,
        Via::Flux if args.force || args.target.id.is_some() => {
            return Err(
                Error::new("`--force` and `--id` are only for a workload with `via: cse`").hint("leave them out")
            );
        }
        Via::Flux => {
            require_gone(declared, &tree, repo.as_ref(), is_listed, config.branch())?;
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

/// Every committed gen.yaml, the latest first.
fn earlier_configs(repo: &Repo) -> Result<Vec<Config>> {
    Ok(repo
        .versions(CONFIG_FILE)?
        .iter()
        .filter_map(|bytes| Config::parse_of_any_flux(&tree::comparable(bytes)).ok())
        .collect())
}

/// The latest description of a workload, which tells where its cluster is. It may have left gen.yaml by now.
fn last_declared<'a>(
    configs: impl Iterator<Item = &'a Config>,
    location: &Location,
    name: &str,
) -> Result<Option<Declared<'a>>> {
    let all = configs.flat_map(|config| super::all(config, location).unwrap_or_default());
    let named: Vec<Declared<'a>> = all.filter(|declared| declared.workload.name == name).collect();
    super::require_one_cluster(&named).map(|()| named.first().copied())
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
    let entity = site::require(&site, name, id.as_deref())?;
    confirm(args, declared, &format!("with the ID {}", entity.id()))?;
    site.delete(&entity, args.force, &terminal::progress)?;
    terminal::report(&format!("Deleted the cluster {name}.\n"))
}

/// Flux would make the cluster again while the followed branch has it.
fn require_gone(
    declared: Declared<'_>,
    tree: &dyn Tree,
    repo: Option<&Repo>,
    is_listed: bool,
    branch: &str,
) -> Result<()> {
    let (name, file) = (&declared.workload.name, workload::rendered_file(&declared.dir()));
    if is_listed || tree.exists(&file)? {
        return Err(Error::new(format!("the workload {name} is still in git, so Flux would make it again"))
            .hint(format!("run `gen workload remove {name}`, and merge that into {branch}")));
    }
    let Some(repo) = repo else { return Ok(()) };
    let followed: &dyn Tree = &repo.files_at(repo.followed(branch)?)?;
    match followed.exists(&file)? {
        true => Err(Error::new(format!("the workload {name} is still on the branch {branch}, which Flux follows"))
            .hint("push or merge its removal, and run `git fetch`")),
        false => Ok(()),
    }
}

fn in_manager(args: &Args, declared: Declared<'_>, location: &Location, env: &Environment) -> Result<()> {
    let (client, name) = (live::manager(&args.connect, &declared.cluster.name, location, env)?, &args.target.name);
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
