//! `gen workload list` and `upgrades`.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::site;
use crate::cli::location::{self, Location};
use crate::cli::table::{Format, table};
use crate::cli::{connect, terminal};
use crate::config::{Machines, Template};
use crate::diag::Result;
use crate::git::WorkTree;
use crate::process::Environment;
use crate::workload::{Declared, Release};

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
    let root = location.root(env)?;
    let config = location::require_config(&WorkTree::open(&root)?, &root)?;
    let all = super::all(&config, location)?;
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

/// An image, and whether a workload may move to it.
#[derive(serde::Serialize)]
struct Candidate<'a> {
    template: Option<&'a str>,
    kubernetes: Option<&'a str>,
    catalog: String,
    ova: String,
    valid: bool,
    /// Why it is no upgrade.
    reason: Option<String>,
}

impl<'a> Candidate<'a> {
    fn new(from: Release<'_>, (name, template): (&'a String, &'a Template)) -> Self {
        let reason = from.why_no_upgrade(Release::of(template)).map(str::to_owned);
        let (catalog, ova) = (template.catalog.clone(), template.ova.clone());
        Self {
            template: Some(name),
            kubernetes: Some(&template.kubernetes),
            catalog,
            ova,
            valid: reason.is_none(),
            reason,
        }
    }
}

pub(super) fn upgrades(args: &UpgradesArgs, location: &Location, env: &Environment) -> Result<()> {
    let root = location.root(env)?;
    let tree = WorkTree::open(&root)?;
    let config = location::require_config(&tree, &root)?;
    let declared = super::find(&config, location, &args.name)?;
    let from = Release::of(declared.template());
    let candidates: Vec<Candidate<'_>> = match args.live {
        true => on_site(declared, &site::open(declared, &tree, args.timeout, env)?)?,
        false => config
            .templates
            .iter()
            .map(|template| Candidate::new(from, template))
            .filter(|candidate| candidate.valid)
            .collect(),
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

fn on_site<'a>(declared: Declared<'a>, site: &crate::vcd::Site) -> Result<Vec<Candidate<'a>>> {
    let (from, mut candidates) = (Release::of(declared.template()), Vec::new());
    for ova in site.ovas()? {
        let mut named: Vec<_> =
            declared.config.templates.iter().filter(|(_, template)| template.ova == ova.name).collect();
        named.sort_by_key(|(_, template)| template.catalog != ova.catalog);
        let refused = |reason: String| Candidate {
            template: None,
            kubernetes: None,
            catalog: ova.catalog.clone(),
            ova: ova.name.clone(),
            valid: false,
            reason: Some(reason),
        };
        candidates.push(match named.first() {
            Some(&(name, template)) if template.catalog != ova.catalog => {
                refused(format!("the template {name} names another catalog"))
            }
            Some(&template) => Candidate::new(from, template),
            None => refused("no template in gen.yaml names it".to_owned()),
        });
    }
    Ok(candidates)
}
