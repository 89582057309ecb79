//! `gen workload apply`, `status` and `kubeconfig`.

use std::time::Duration;

use secrecy::ExposeSecret;
use serde_json::json;

use crate::analysis::config::Via;
use crate::analysis::workload::{Declared, lookup};
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::cli::connect::{self, ConnectArgs};
use crate::cli::location::Location;
use crate::cli::table::{Format, table};
use crate::cli::{Outcome, terminal};
use crate::live::cluster::Client;
use crate::live::cluster::workloads::Managed;
use crate::live::vcd::connect::Applied;
use crate::live::vcd::{ID_PREFIX, PROVISIONED, connect as site};

/// Create or update a workload with `via: cse` on its VMware Cloud Director site
///
/// It needs an API token, and the URL of the one site that may receive it. Set VCD_API_TOKEN and VCD_URL, or put `token`
/// and `site` into the SOPS file bootstrap/CLUSTER/vcd.sops.yaml.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen workload apply edge\n  gen workload apply edge --no-wait")]
pub(super) struct ApplyArgs {
    #[command(flatten)]
    target: Target,
    /// Check against the site, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not wait until the cluster is provisioned
    #[arg(long)]
    no_wait: bool,
    /// How long to wait in all, such as 90s or 10m [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = connect::duration)]
    timeout: Option<Duration>,
}

/// Show the state of a workload's cluster, and its events
///
/// With `via: cse`, you can give the cluster's ID in place of the name. The exit status is 1 unless it is provisioned.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gen workload status edge --format json")]
pub(super) struct StatusArgs {
    #[command(flatten)]
    target: Target,
    /// The form of the report
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Print the kubeconfig of a workload's cluster, which holds its administrator's key
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gen workload kubeconfig edge > edge.kubeconfig")]
pub(super) struct KubeconfigArgs {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    connect: ConnectArgs,
}

#[derive(clap::Args)]
pub(super) struct Target {
    /// The workload
    pub(super) name: String,
    /// The cluster's ID, if the site has several clusters of that name
    #[arg(long)]
    pub(super) id: Option<String>,
}

pub(super) fn apply(args: &ApplyArgs, location: &Location, env: &Environment) -> Result<()> {
    let repository = location.repository(env)?;
    let ((tree, config), name) = (repository.managed()?, &args.target.name);
    let declared = lookup::find(&config, location.cluster.as_deref(), name)?;
    let site = site::open_to_apply(declared, &tree, repository.git()?, args.timeout, env)?;
    let applied = site.apply(declared, args.target.id.as_deref(), args.dry_run)?;
    terminal::report(&terminal::plain(&match (&applied, args.dry_run) {
        (Applied::Unchanged(id), _) => format!("Nothing to change in the cluster {name}, {id}.\n"),
        (Applied::Changed(id), true) => format!("Would change the cluster {name}, {id}, but this is a dry run.\n"),
        (Applied::Changed(id), false) => {
            format!("Changed the cluster {name}, {id}. Its machines follow over the next minutes.\n")
        }
        (Applied::Created(id, _), _) => format!("Created the cluster {name}, {id}.\n"),
        (Applied::Absent, _) => format!("Would create the cluster {name}, but this is a dry run.\n"),
    }))?;
    match applied {
        _ if args.no_wait || args.dry_run => return Ok(()),
        Applied::Absent => return Ok(()),
        Applied::Unchanged(id) | Applied::Changed(id) => site.await_provisioned(&id, None, &terminal::progress)?,
        Applied::Created(id, task) => site.await_provisioned(&id, Some(task), &terminal::progress)?,
    }
    terminal::report(&format!("The cluster {name} is provisioned.\n"))
}

/// The way to the cluster that manages a workload, once it is clear that it leads to no other.
pub(super) fn manager(
    connect: impl FnOnce(&Location) -> Result<Client>,
    cluster: &str,
    location: &Location,
    env: &Environment,
) -> Result<Client> {
    let location = &location.with_clusters(&[cluster.to_owned()]);
    let client = connect(location)?;
    connect::managed(&client, location, env).map(|_| client)
}

fn managed(
    declared: Declared<'_>,
    connect: &ConnectArgs,
    location: &Location,
    env: &Environment,
) -> Result<(Client, Managed)> {
    let (client, name) = (
        manager(|location| connect.connect(location, env), &declared.cluster.name, location, env)?,
        &declared.workload.name,
    );
    match Managed::find(&client, name)? {
        Some(managed) => Ok((client, managed)),
        None => Err(Error::new(format!("the cluster at {} has no Cluster object for {name}", client.server()))
            .hint("check `--context`; `gen status` tells whether Flux has applied it")),
    }
}

pub(super) fn status(args: &StatusArgs, location: &Location, env: &Environment) -> Result<Outcome> {
    let ((tree, config), Target { name, id }) = (location.repository(env)?.managed()?, &args.target);
    let is_id = name.starts_with(ID_PREFIX);
    let declared = if is_id {
        lookup::any_on_site(&config, location.cluster.as_deref())?
    } else {
        lookup::find(&config, location.cluster.as_deref(), name)?
    };
    let (report, lines, is_ready) = match declared.workload.via {
        Via::Cse => {
            let site = site::open(declared, &tree, args.connect.timeout, env)?;
            let entity = if is_id { site.read(name)? } else { site::require(&site, name, id.as_deref())? };
            let (events, topology) = (site.events(&entity), entity.topology().ok());
            let report = json!({
                "name": entity.name(), "id": entity.id(), "state": entity.state(), "deleting": entity.is_being_deleted(),
                "kubernetes": topology.as_ref().map(|topology| topology.release().kubernetes),
                "running": entity.running().map(|release| release.kubernetes), "events": events,
            });
            (
                report,
                events.iter().map(ToString::to_string).collect(),
                entity.state() == PROVISIONED && !entity.is_being_deleted(),
            )
        }
        Via::Flux => {
            let (_, managed) = managed(declared, &args.connect, location, env)?;
            let report = json!({"name": name, "state": managed.phase(), "conditions": managed.troubles()});
            (report, managed.troubles(), managed.phase() == "Provisioned")
        }
    };
    match args.format {
        Format::Json => terminal::data(format!("{report:#}\n"))?,
        Format::Text => {
            let text =
                |value: &serde_json::Value| value.as_str().or((*value == true).then_some("yes")).map(str::to_owned);
            let fields = report
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(key, value)| Some([format!("{key}:"), text(value)?]));
            let lines: String =
                lines.iter().map(|line| format!("  {}\n", terminal::plain(line).replace('\n', " "))).collect();
            terminal::report(&(table(&fields.collect::<Vec<_>>()) + &lines))?;
        }
    }
    Ok(if is_ready { Outcome::Success } else { Outcome::Findings })
}

pub(super) fn kubeconfig(args: &KubeconfigArgs, location: &Location, env: &Environment) -> Result<()> {
    let ((tree, config), Target { name, id }) = (location.repository(env)?.managed()?, &args.target);
    let declared = lookup::find(&config, location.cluster.as_deref(), name)?;
    match declared.workload.via {
        Via::Cse => {
            let site = site::open(declared, &tree, args.connect.timeout, env)?;
            terminal::data(site.kubeconfig(&site::require(&site, name, id.as_deref())?)?.expose_secret())
        }
        Via::Flux => managed(declared, &args.connect, location, env)
            .and_then(|(client, managed)| terminal::data(managed.kubeconfig(&client, declared)?)),
    }
}
