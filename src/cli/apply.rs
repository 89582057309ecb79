//! `gen apply`.

use super::connect::ConnectArgs;
use super::location::Location;
use super::{Outcome, terminal};
use crate::analysis::config::Lock;
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::cli::terminal::Terminal;
use crate::format::keys::Keyring;
use crate::live::cluster::apply::{self, Event, Job, Prepared};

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
    let repository = location.repository(env)?;
    let ((tree, config), repo, keyring) = (&repository.managed()?, repository.git()?, &Keyring::new(env));
    let cluster = config.one(location.cluster.as_deref())?;
    apply::require_rendered(config, cluster, &Lock::load(tree)?, tree)?;
    let fetches = !args.no_fetch && !args.allow_rollback;
    let upstream = &repo.map(|repo| apply::upstream(repo, config, fetches, env, &Terminal)).unwrap_or_default();
    let Args { keys_only, retarget, allow_rollback, .. } = *args;
    let job = Job { tree, repo, upstream, config, cluster, keyring, keys_only, retarget, allow_rollback };
    let package = Prepared::open(&job)?;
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
    let checked = package.check(&client, &tell)?;
    if !args.keys_only {
        repo.iter().filter_map(|repo| apply::out_of_step(repo, config, cluster)).for_each(terminal::note);
    }
    let (due, unchanged) = checked.counts();
    if args.dry_run {
        checked.preview(&tell);
    } else {
        checked.send(&tell)?;
    }
    terminal::report(&match (due, args.dry_run) {
        (0, _) => format!("Nothing to change: all {unchanged} objects are as git has them.\n"),
        (_, true) => format!("Would send {due} of {} objects, but this is a dry run.\n", due + unchanged),
        (_, false) => format!("Sent {due} of {} objects.\n", due + unchanged),
    })?;
    if !args.dry_run && !args.no_wait && checked.await_flux(&tell)? {
        terminal::report("Flux is ready.\n")?;
    }
    Ok(Outcome::Success)
}
