//! `gen diff`.

use std::collections::BTreeSet;
use std::path::Path;

use clap::ValueEnum;

use super::fleet::{self, Fleet, FleetArgs};
use super::location::Location;
use super::{Outcome, terminal};
use crate::cluster::apply;
use crate::config::Config;
use crate::diag::{Error, Result};
use crate::diff::{self, Heading, Report, Subject};
use crate::flux::{self, Entry};
use crate::git::{self, Repo};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::tree::{Cached, Overlay, Tree, path};
use crate::workload::Shape;

const EXAMPLES: &str = "\
Examples:
  gen diff --helm --fetch
  gen diff --base HEAD~1 --head HEAD --cluster prod
  gen diff --base origin/main... --format markdown --fail-on danger";

/// Show what a merge would do to each cluster: dangers, new versions, and the objects that change
///
/// It works on any Flux repository, needs no key, and uses the network only with `--fetch`. Secrets are named, never shown. The
/// exit status is 0 for no difference, 1 for differences, and 2 if something could not be built.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The old side; `REV...` is the merge base of REV and the head [default: the merge base with the branch that Flux
    /// follows]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The new side [default: the work tree, with its untracked files]
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// Use no key, even if there is one
    #[arg(long)]
    no_decrypt: bool,
    #[command(flatten)]
    report: ReportArgs,
    /// Render each HelmRelease with your helm
    #[arg(long)]
    helm: bool,
    #[command(flatten)]
    fleet: FleetArgs,
}

/// How a comparison is shown, and how it ends.
#[derive(clap::Args)]
pub(super) struct ReportArgs {
    /// The form of the report
    #[arg(long, default_value = "text")]
    format: Format,
    /// What gives the exit status 1
    #[arg(long, value_name = "WHAT", default_value = "change")]
    fail_on: FailOn,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(Clone, Copy, ValueEnum)]
enum FailOn {
    Change,
    Danger,
}

impl ReportArgs {
    pub(super) fn finish(&self, report: &Report, heading: &Heading) -> Result<Outcome> {
        match self.format {
            Format::Text => terminal::report(&diff::text(report, heading))?,
            Format::Json => terminal::data(diff::json(report, heading))?,
            Format::Markdown => terminal::data(diff::markdown(report, heading))?,
        }
        if report.failures() > 0 {
            return Err(Error::new("the report is incomplete, since not everything could be compared")
                .hint("mend what it lists as not compared"));
        }
        let fails = match self.fail_on {
            FailOn::Change => report.has_differences(),
            FailOn::Danger => report.has_dangers(),
        };
        Ok(if fails { Outcome::Findings } else { Outcome::Success })
    }
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let fleet = args.fleet.open_for(args.helm, location, env)?;
    let keyring = Keyring::new(env);
    let keyring = Some(&keyring).filter(|_| !args.no_decrypt);
    let (report, heading) = compare(&fleet, args.base.as_deref(), args.head.as_deref(), keyring)?;
    fleet::note_unrendered(if args.helm { 0 } else { report.releases });
    args.report.finish(&report, &heading)
}

/// The body of a pull request that merges the commit `head` into `base`.
pub(super) fn markdown(root: &Path, base: &str, head: &str, env: &Environment) -> Result<String> {
    let fleet = FleetArgs::default().open(&Location { repo: Some(root.to_owned()), cluster: None }, env)?;
    let (report, heading) = compare(&fleet, Some(&format!("{base}...")), Some(head), Some(&Keyring::new(env)))?;
    Ok(diff::markdown(&report, &heading))
}

fn compare(
    fleet: &Fleet,
    base: Option<&str>,
    head: Option<&str>,
    keyring: Option<&Keyring<'_>>,
) -> Result<(Report, Heading)> {
    if git::find_root(&fleet.root) != Some(&fleet.root) {
        return Err(Error::new(format!("{} is not the top of a git repository", fleet.root.display()))
            .hint("run it in a clone, or pass `--repo`"));
    }
    let repo = &Repo::open(&fleet.root)?;
    let head = head.map(|name| repo.commit_named(name)).transpose()?;
    let disk = repo.work_tree()?;
    let revision = head.map(|commit| repo.files_at(commit)).transpose()?;
    let newer: &dyn Tree = revision.as_ref().map_or(&disk, |revision| revision);
    let tip = head.map_or_else(|| repo.head_commit(), Ok)?;
    let base = match base.map(|name| (name, name.strip_suffix("..."))) {
        None => repo.merge_base(repo.followed(&followed_branch(repo, newer)?)?, tip)?,
        Some((_, Some(name))) => repo.merge_base(repo.commit_named(name)?, tip)?,
        Some((name, None)) => repo.commit_named(name)?,
    };
    if repo.merge_base(base, tip).is_ok_and(|common| common != base && common != tip) {
        terminal::note(
            "the base has commits that the head lacks, which show as undone; `--base REV...` leaves them out",
        );
    }
    // The head is the base with its changes on top, so that each unchanged file is read once, and as git stores it.
    let stored = repo.files_at(base)?;
    let old: &dyn Tree = &Cached::new(&stored);
    let old_config = Config::load(old).map_err(|error| error.note("this is in the base, so nothing was compared"))?;
    let mut old_entries = Ok(Vec::new());
    let changed = &rayon::in_place_scope(|scope| {
        scope.spawn(|_| old_entries = entries(old, old_config.as_ref()));
        repo.changes(base, head)
    })?;
    let new: &dyn Tree = &Overlay::taking(old, newer, changed);
    let configs = [old_config, Config::load(new)?];
    let configs = configs.each_ref().map(Option::as_ref);
    let settings = configs.map(|config| flux::Settings { names_secrets: true, ..fleet.settings(config, None) });
    let clusters = &clusters(fleet, [old, new], configs, [old_entries?, entries(new, configs[1])?])?;
    let report =
        diff::compare(&Subject { trees: [old, new], settings: settings.each_ref(), changed, clusters, keyring })?;
    Ok((report, Heading::Commits { base: base.full(), head: head.and_then(|head| head.full()) }))
}

pub(super) fn followed_branch(repo: &Repo, files: &dyn Tree) -> Result<String> {
    let named = match Config::load(files)? {
        Some(config) => Some(config.branch().to_owned()),
        None => flux::followed_branch(files, &repo.tracked_named(flux::SYNC_FILE)?),
    };
    Ok(named.or_else(|| repo.main_branch()).unwrap_or_default())
}

fn entries(tree: &dyn Tree, config: Option<&Config>) -> Result<Vec<Entry>> {
    let files = if config.is_some() { Vec::new() } else { tree.files("")? };
    Config::entry_points(config, tree, &files)
}

/// The clusters that the flags select, each with its entry on the sides that have it.
fn clusters(
    fleet: &Fleet,
    trees: [&dyn Tree; 2],
    configs: [Option<&Config>; 2],
    [old, new]: [Vec<Entry>; 2],
) -> Result<Vec<diff::Cluster>> {
    // A cluster is known by its folder; or by its name, if it has moved to a folder of its own.
    let is_on_both =
        |entry: &Entry| [&old, &new].iter().all(|all| all.iter().any(|other| other.path() == entry.path()));
    let is_same = |a: &Entry, b: &Entry| a.path() == b.path() || (a.name == b.name && !is_on_both(a) && !is_on_both(b));
    let gone = old.iter().filter(|entry| !new.iter().any(|other| is_same(entry, other)));
    let selected =
        fleet.select(trees[1], new.iter().chain(gone).cloned().collect(), configs.iter().any(Option::is_some))?;
    let mut clusters = Vec::new();
    for entry in selected {
        let on_side = |side: usize, known: &[Entry]| match known.iter().find(|other| is_same(&entry, other)) {
            Some(own) => Ok(Some(own.clone())),
            // Flux goes on applying a folder for as long as it is there, whatever gen.yaml says.
            None => Ok::<_, Error>(trees[side].exists(&entry.path())?.then(|| entry.again_in(trees[side]))),
        };
        let managed = configs.iter().flatten().find_map(|config| config.clusters.get(&entry.name));
        let sent = |side: usize| managed.map_or(Ok(Vec::new()), |cluster| apply::bootstrap_files(trees[side], cluster));
        clusters.push(diff::Cluster {
            entries: [on_side(0, &old)?, on_side(1, &new)?],
            bootstrap: [sent(0)?, sent(1)?],
            cse_workloads: managed
                .map_or(Ok(BTreeSet::new()), |cluster| cse_workloads(trees, &cluster.workloads_dir()))?,
            name: entry.name,
        });
    }
    Ok(clusters)
}

fn cse_workloads(trees: [&dyn Tree; 2], parent: &str) -> Result<BTreeSet<String>> {
    let mut dirs = BTreeSet::new();
    for tree in trees {
        for dir in tree.list(parent)?.iter().map(|(name, _)| path::child(parent, name)) {
            dirs.extend(Shape::rendered(tree, &dir)?.filter(Shape::is_for_cse).map(|_| dir));
        }
    }
    Ok(dirs)
}
