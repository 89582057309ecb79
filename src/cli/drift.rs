//! `gen drift`.

use rayon::prelude::*;

use super::Outcome;
use super::connect::{self, ConnectArgs};
use super::diff::ReportArgs;
use super::fleet::FleetArgs;
use super::location::Location;
use crate::bundle;
use crate::cluster::drift::{self, Builds};
use crate::cluster::{self, Bootstrap};
use crate::config::{Config, Lock};
use crate::diag::Result;
use crate::diff::{self, Heading};
use crate::flux::{Settings, Walker};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::tree::{Cached, Tree};

/// How many of the latest commits are searched for a live value, besides those that Flux has applied.
const RECENT_COMMITS: usize = 10;

/// Compare a live cluster with git: what is changed, missing, or to be pruned
///
/// It asks the server for a dry run of each object, and changes nothing. bootstrap/ is compared too. Secrets are named,
/// never shown; without a key their values are not compared. A live value is shown only if it is known to be no secret.
/// The exit status is 0 for no drift, 1 for drift, and 2 if it could not tell.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen drift --context prod\n  gen drift --cluster prod --format markdown")]
pub(super) struct Args {
    /// Use no key, even if there is one
    #[arg(long)]
    no_decrypt: bool,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    connect: ConnectArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let fleet = args.fleet.open(location, env)?;
    let disk = fleet.work_tree()?;
    let tree: &dyn Tree = &Cached::new(&disk);
    let config = Config::load(tree)?;
    let client = &args.connect.connect(env)?;
    let entry = &connect::identify(client, &fleet, tree, config.as_ref())?;
    let own = Keyring::new(env);
    // The cluster's key opens all that Flux can, and spares a run of gpg for each file.
    let managed = config.as_ref().and_then(|config| config.clusters.get(&entry.name));
    let cluster_keys = managed
        .into_iter()
        .filter(|_| !args.no_decrypt)
        .flat_map(|cluster| bundle::keys::private_keys(tree, &Lock::load(tree).ok()?, cluster, &own).ok())
        .flatten();
    let keyring = if args.no_decrypt { own.only([]) } else { own.with(cluster_keys.collect::<Vec<_>>()) };
    let settings = |keyring, outside| Settings {
        names_secrets: true,
        keeps_sealed: true,
        outside,
        ..fleet.settings(config.as_ref(), keyring)
    };
    let build = |keyring, outside| Walker::new(tree, &settings(keyring, outside)).walk(entry);
    let first = build(None, &[]);
    let outside = drift::outside_variables(client, &first)?;
    let builds = Builds {
        masked: if outside.is_empty() { first } else { build(None, &outside) },
        clear: build(Some(&keyring), &outside),
        bootstrap: managed.map(|cluster| Bootstrap::read(tree, cluster, &keyring)).transpose()?.unwrap_or_default(),
    };
    // A commit that cannot be read only leaves more values hidden.
    let build_history = || {
        let Some(repo) = &fleet.repo else { return Vec::new() };
        let mut commits = cluster::applied_commits(client).unwrap_or_default();
        commits.extend(repo.latest_commits(RECENT_COMMITS).unwrap_or_default());
        let trees: Vec<_> = commits.iter().filter_map(|commit| repo.revision(commit).ok()).collect();
        let settings = settings(None, &outside);
        trees.par_iter().map(|tree| Walker::new(tree, &settings).walk(&entry.again_in(tree))).collect()
    };
    let report = diff::live::report(&builds.masked, drift::observe(client, &builds)?, &build_history);
    args.report.finish(&report, &Heading::Live)
}
