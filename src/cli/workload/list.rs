//! `gen workload list` and `upgrades`.

use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::analysis::config::Machines;
use crate::analysis::workload::upgrades::{self, Candidate};
use crate::analysis::workload::{Declared, Release, lookup};
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::cli::location::Location;
use crate::cli::table::{Format, table};
use crate::cli::{connect, terminal};
use crate::live::vcd::connect as site;

/// List the workloads in gen.yaml
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gen workload list --format json")]
pub(super) struct ListArgs {
    /// The form of the list
    #[arg(long, default_value = "text")]
    format: Format,
}

/// List the templates that a workload may move to
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen workload upgrades edge\n  gen workload upgrades edge --live")]
pub(super) struct UpgradesArgs {
    /// The workload
    name: String,
    /// List every OVA of the site instead, and mark those that it may move to
    #[arg(long)]
    live: bool,
    /// The form of the list
    #[arg(long, default_value = "text")]
    format: Format,
    /// How long to wait for the site, such as 90s [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = connect::duration, requires = "live")]
    timeout: Option<Duration>,
}

pub(super) fn list(args: &ListArgs, location: &Location, env: &Environment) -> Result<()> {
    let (_, config) = location.repository(env)?.managed()?;
    let all = lookup::all(&config, location.cluster.as_deref())?;
    match args.format {
        Format::Json => {
            terminal::data(format!("{:#}\n", json!({"workloads": all.iter().map(as_json).collect::<Vec<_>>()})))
        }
        Format::Text if all.is_empty() => terminal::report("There are no workloads in gen.yaml.\n"),
        Format::Text => {
            let titles =
                ["CLUSTER", "WORKLOAD", "VIA", "TEMPLATE", "KUBERNETES", "CONTROL PLANE", "POOLS"].map(str::to_owned);
            terminal::report(&table(&[titles].into_iter().chain(all.iter().map(as_row)).collect::<Vec<_>>()))
        }
    }
}

fn as_json(declared: &Declared<'_>) -> Json {
    let workload = declared.workload;
    let size = |pool: &Machines| {
        pool.range().map_or(json!({"replicas": pool.least()}), |(min, max)| json!({"min": min, "max": max}))
    };
    json!({
        "cluster": declared.cluster.name, "name": workload.name, "via": workload.via.as_str(), "template": workload.template,
        "kubernetes": declared.template().kubernetes, "controlPlane": size(&workload.control_plane),
        "pools": workload.pools.iter().map(|(name, pool)| (name.clone(), size(pool))).collect::<Json>(),
    })
}

fn as_row(declared: &Declared<'_>) -> [String; 7] {
    let workload = declared.workload;
    let size = |pool: &Machines| pool.range().map_or(pool.least().to_string(), |(min, max)| format!("{min} to {max}"));
    let pools: Vec<String> = workload.pools.iter().map(|(name, pool)| format!("{name} {}", size(pool))).collect();
    let (cluster, kubernetes) = (&declared.cluster.name, &declared.template().kubernetes);
    [
        cluster,
        &workload.name,
        workload.via.as_str(),
        &workload.template,
        kubernetes,
        &size(&workload.control_plane),
        &pools.join(", "),
    ]
    .map(str::to_owned)
}

pub(super) fn upgrades(args: &UpgradesArgs, location: &Location, env: &Environment) -> Result<()> {
    let (tree, config) = location.repository(env)?.managed()?;
    let declared = lookup::find(&config, location.cluster.as_deref(), &args.name)?;
    let from = Release::of(declared.template());
    let candidates: Vec<Candidate<'_>> = match args.live {
        true => {
            let ovas = site::open(declared, &tree, args.timeout, env)?.ovas()?;
            upgrades::among(declared, ovas.into_iter().map(|ova| (ova.catalog, ova.name)))
        }
        false => upgrades::valid(declared),
    };
    let row = |candidate: &Candidate<'_>| {
        let [template, kubernetes] =
            [candidate.template, candidate.kubernetes].map(|text| text.unwrap_or("-").to_owned());
        let verdict = candidate.reason.as_ref().map_or("yes".to_owned(), |reason| format!("no: {reason}"));
        [template, kubernetes, candidate.catalog.clone(), candidate.ova.clone(), verdict]
    };
    match args.format {
        Format::Json => terminal::data(format!(
            "{:#}\n",
            json!({"workload": args.name, "kubernetes": from.kubernetes, "upgrades": candidates})
        )),
        Format::Text if candidates.is_empty() && args.live => terminal::report("The site shows no OVA.\n"),
        Format::Text if candidates.is_empty() => {
            terminal::report(&format!("No template in gen.yaml is an upgrade from {}.\n", from.kubernetes))
        }
        Format::Text => {
            let titles = ["TEMPLATE", "KUBERNETES", "CATALOG", "OVA", "UPGRADE"].map(str::to_owned);
            terminal::report(&table(&[titles].into_iter().chain(candidates.iter().map(row)).collect::<Vec<_>>()))
        }
    }
}
