//! `gen apply`.

use super::connect::ConnectArgs;
use super::location::{self, Location};
use super::{Outcome, amend, terminal};
use crate::cluster::apply::{Event, Job, Package};
use crate::config::{Cluster, Config, Lock, Manifests};
use crate::diag::{Error, Result};
use crate::git::{CommitId, Repo, WorkTree};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::tree::path;

const EXAMPLES: &str = "\
Examples:
  gen apply --cluster prod --context prod-admin
  gen apply --ssh root@node1.example.com --no-wait
  gen apply --kind boot
  gen apply --keys-only --dry-run";

/// Give a cluster its keys and Flux, and wait until Flux has taken over
///
/// It first checks everything and changes nothing, and then sends only what differs. It needs an operator's key, but no
/// nodes and no pushed commit. It refuses to roll the cluster back, as a clone that is behind its remote would. A run
/// that was cut off can be run again.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Check, and show what would be sent
    #[arg(long)]
    dry_run: bool,
    /// Do not wait for Flux to be ready
    #[arg(long)]
    no_wait: bool,
    /// Send only the secrets of bootstrap/, as a key rotation needs
    #[arg(long)]
    keys_only: bool,
    /// Point a cluster that syncs another path or URL at this one; Flux then prunes what this one lacks
    #[arg(long, conflicts_with = "keys_only")]
    retarget: bool,
    /// Send what is here, although the remote or the cluster has something later
    #[arg(long)]
    allow_rollback: bool,
    /// Do not ask the git remote for later commits
    #[arg(long)]
    no_fetch: bool,
    #[command(flatten)]
    connect: ConnectArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let root = location.root(env)?;
    let (tree, repo, keyring) = (&WorkTree::open(&root)?, amend::open_repo(&root)?, &Keyring::new(env));
    let config = &location::require_config(tree, &root)?;
    let cluster = config.one(location.cluster.as_deref())?;
    require_rendered(config, cluster, &Lock::load(tree)?, tree)?;
    let fetches = !args.no_fetch && !args.allow_rollback;
    let upstream = &repo.as_ref().map(|repo| upstream(repo, config, fetches, env)).unwrap_or_default();
    let Args { keys_only, retarget, allow_rollback, .. } = *args;
    let job =
        Job { tree, repo: repo.as_ref(), upstream, config, cluster, keyring, keys_only, retarget, allow_rollback };
    let package = Package::open(&job)?;
    let client = args.connect.connect(env)?;
    let tell = |event: Event<'_>| match event {
        Event::Note(text) => terminal::note(text),
        Event::Progress(text) => terminal::progress(text),
        Event::Sent(object, is_new) => {
            // With stdout gone the cluster must still get the rest.
            let _ = terminal::report(&format!(
                "  {}  {}\n",
                if is_new { "create" } else { "update" },
                terminal::plain(object)
            ));
        }
    };
    terminal::progress(&format!("checking {} for the cluster {}", client.server(), cluster.name));
    let shipment = package.check(&client, &tell)?;
    if !args.keys_only {
        repo.iter().filter_map(|repo| out_of_step(repo, config, cluster)).for_each(terminal::note);
    }
    let (due, settled) = shipment.counts();
    if args.dry_run {
        shipment.preview(&tell);
    } else {
        shipment.send(&tell)?;
    }
    terminal::report(&match (due, args.dry_run) {
        (0, _) => format!("Nothing to change: all {settled} objects are as git has them.\n"),
        (_, true) => format!("Would send {due} of {} objects, but this is a dry run.\n", due + settled),
        (_, false) => format!("Sent {due} of {} objects.\n", due + settled),
    })?;
    if !args.dry_run && !args.no_wait && shipment.await_flux(&tell)? {
        terminal::report("Flux is ready.\n")?;
    }
    Ok(Outcome::Success)
}

/// Fails unless the repository has all that the cluster needs.
fn require_rendered(config: &Config, cluster: &Cluster, lock: &Lock, tree: &dyn crate::tree::Tree) -> Result<()> {
    if config.url().is_none() && cluster.flux.manifests != Manifests::External && !cluster.is_adopted() {
        return Err(Error::at(&config.locate(&["git"]), "there is no git URL, so Flux would have nothing to pull")
            .hint("run `gen bootstrap --url URL`"));
    }
    let Some(entry) = lock.clusters.get(&cluster.name) else {
        return Err(Error::new(format!("the cluster {} has not been rendered", cluster.name)).hint("run `gen render`"));
    };
    for (is_listed, name) in
        [(entry.key_id().is_some(), cluster.sops.key_type.usual_name()), (entry.git.is_some(), "git-auth")]
    {
        let file = format!("{}/{name}.sops.yaml", cluster.bootstrap_dir());
        if is_listed && !tree.exists(&file)? {
            return Err(Error::in_file(&file, "the file is missing, but gen.lock lists its key")
                .hint("restore it with `git restore`"));
        }
    }
    Ok(())
}

/// The remote's version of the branch that Flux follows, and of the one that is checked out. A remote that cannot be
/// reached must not stand in the way of restoring a cluster.
fn upstream(repo: &Repo, config: &Config, mut fetches: bool, env: &Environment) -> Vec<(String, CommitId)> {
    let Some(remote) = repo.remote() else { return Vec::new() };
    let checked_out = repo.branch().filter(|branch| branch != config.branch());
    let mut tips = Vec::new();
    for branch in [config.branch()].into_iter().chain(checked_out.as_deref()) {
        match fetches.then(|| repo.fetch(&remote, branch, env)) {
            Some(Ok(false)) => continue,
            Some(Err(error)) => {
                fetches = false;
                terminal::note(
                    error.note("so gen goes by the last fetch and by the cluster to tell whether this clone is behind"),
                );
            }
            _ => {}
        }
        let tip = repo.commit_named(&remote.tracking_ref(branch)).ok();
        tips.extend(tip.map(|tip| (format!("{}/{branch}", remote.name), tip)));
    }
    tips
}

/// A note if the cluster's files differ from those on the branch that Flux follows, as far as git here knows.
fn out_of_step(repo: &Repo, config: &Config, cluster: &Cluster) -> Option<String> {
    let branch = config.branch();
    let pushed = repo.remote().and_then(|remote| repo.commit_named(&remote.tracking_ref(branch)).ok());
    let is_own = |file: &String| [&cluster.path, &cluster.bundles_dir()].iter().any(|dir| path::is_within(file, dir));
    let differs =
        pushed.and_then(|pushed| repo.changes(pushed, None).ok()).is_none_or(|changes| changes.keys().any(is_own));
    let base = pushed.and_then(|pushed| repo.merge_base(repo.head_commit().ok()?, pushed).ok());
    differs.then(|| match base.is_some() && base != pushed {
        true => format!("the branch {branch} has later commits, and Flux applies what it finds there; pull them"),
        false => {
            format!("what is here is not pushed to the branch {branch}; Flux applies what it finds there, so push it")
        }
    })
}
