//! `gen init`.

use std::path::PathBuf;

use super::graph::GraphArgs;
use super::location::Location;
use super::table::table;
use super::{Outcome, terminal};
use crate::base::diag::{Result, visible};
use crate::base::process::Environment;
use crate::change::ci;
use crate::change::init::{self, ClusterFacts, Init};
use crate::review::check::coverage;

/// Write a first gen.yaml for an existing Flux repository, and say what gen can check of it
///
/// It finds the clusters and their versions, and adds the settings that let gen check more. It makes no key and no commit, and changes
/// no other file. A gen.yaml that is there already stays as it is.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gen init\n  gen init --fetch --dry-run\n  gen init --path kubernetes/flux --cluster prod"
)]
pub(super) struct Args {
    /// Check only the cluster whose Flux starts at this folder; `--cluster` gives it a name
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
    /// Download charts, other sources and schemas, and keep them in the cache
    #[arg(long)]
    fetch: bool,
    /// Print the file, and do not write it
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let (repository, options) = GraphArgs::at(args.path.clone(), args.fetch).open(None, location, env)?;
    let init = init::propose(&repository, &options)?;
    let done = match &init.text {
        Some(text) if args.dry_run => return terminal::data(text).map(|()| Outcome::Success),
        Some(text) => init::write(&repository, text).map(|()| "Wrote gen.yaml.")?,
        None => "gen.yaml is there already, and stays as it is.",
    };
    let (clusters, summary) = (clusters(&init.clusters), coverage::summary(&init.report));
    terminal::report(&format!("{done}\n\n{clusters}\n{summary}\nNext:\n{}", next_steps(&init, args.fetch)))?;
    Ok(Outcome::Success)
}

fn clusters(clusters: &[ClusterFacts]) -> String {
    let row = |cluster: &ClusterFacts| {
        let flux = cluster.flux.map(|version| version.to_string().replace("Flux ", ""));
        let [flux, kubernetes] = [flux, cluster.kubernetes.clone()].map(|known| known.unwrap_or("unknown".to_owned()));
        [visible(&cluster.name), visible(&cluster.path), flux, kubernetes]
    };
    let heading = ["Cluster", "Starts at", "Flux", "Kubernetes"].map(str::to_owned);
    table(&[heading].into_iter().chain(clusters.iter().map(row)).collect::<Vec<_>>())
}

fn next_steps(Init { text, report, .. }: &Init, has_fetched: bool) -> String {
    let gate = match ci::is_release() {
        true => "Check each pull request in CI. For GitLab, write `gitlab`",
        false => {
            "Check each pull request in CI (or `gitlab`). Add `--install-from URL --rev REV`: gen's git repository, and a tag"
        }
    };
    let steps = [
        (report.fails(true), "gen check", "Read the findings. Old errors fail no pull request, but do fail a push"),
        (
            report.has_gaps() && !has_fetched,
            "gen check --fetch",
            "Download charts and schemas, and see how to close the other gaps",
        ),
        (report.has_gaps() && has_fetched, "gen check --fetch", "See how to close each gap"),
        (text.is_some(), "git add gen.yaml", "Read the file, and commit it"),
        (true, "gen ci init github", gate),
    ];
    let due = steps.into_iter().filter(|(is_due, ..)| *is_due);
    table(&due.map(|(_, command, why)| [format!("  {command}"), why.to_owned()]).collect::<Vec<_>>())
}
