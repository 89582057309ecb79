//! `gen apply`.

use std::cell::RefCell;

use super::connect::ConnectArgs;
use super::fleet::{self, Answer, Fleet, FleetArgs, Member, Verdict};
use super::location::Location;
use super::{Outcome, terminal};
use crate::analysis::Options;
use crate::analysis::config::Lock;
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::change::plan::keys;
use crate::cli::terminal::Terminal;
use crate::fetch::git::CommitId;
use crate::format::keys::Keyring;
use crate::live::cluster::apply::{self, Event, Job, Prepared};

const EXAMPLES: &str = "\
Examples:
  gen apply --cluster prod --context prod-admin
  gen apply --ssh root@node1.example.com --no-wait
  gen apply --kind boot
  gen apply --keys-only --all --dry-run";

/// Install Flux and its keys in a cluster, and wait until Flux is ready
///
/// It first checks everything and changes nothing, and then sends only what differs. It needs the private key of one of
/// the cluster's operators. The cluster need not have nodes yet, and the commit need not be pushed. It refuses to send
/// older keys or an older Flux, for example from a clone that is behind its remote. An interrupted run can be repeated.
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
    /// Switch a cluster that syncs another path or URL to this one; Flux then deletes the objects that are not here
    #[arg(long, conflicts_with = "keys_only")]
    retarget: bool,
    /// Apply this checkout, even though the git remote or the cluster has a newer commit
    #[arg(long)]
    allow_rollback: bool,
    /// Do not ask the git remote for later commits
    #[arg(long)]
    no_fetch: bool,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    connect: ConnectArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let repository = location.repository(env)?;
    let ((tree, config), repo, keyring) = (&repository.managed()?, repository.git()?, &Keyring::new(env));
    let find_upstream = || {
        let fetches = !args.no_fetch && !args.allow_rollback;
        repo.map(|repo| apply::upstream(repo, config, fetches, env, &Terminal)).unwrap_or_default()
    };
    if args.fleet.all {
        if !args.keys_only {
            return Err(Error::new("`--all` works only with `--keys-only`").hint(
                "add `--keys-only`; or, to install or upgrade Flux, name one cluster at a time with `--cluster`",
            ));
        }
        let mut names = fleet::names(&repository, &Options::default(), location)?;
        names.retain(|name| config.clusters.contains_key(name));
        let upstream = &find_upstream();
        return Fleet::run(&names, &repository, &args.connect, env, |member| {
            send_keys(args, member, upstream, keyring)
        })?
        .text();
    }
    let cluster = config.one(location.cluster.as_deref())?;
    apply::require_rendered(config, cluster, &Lock::load(tree)?, tree)?;
    let (upstream, context) =
        (&find_upstream(), args.connect.context(&location.with_clusters(std::slice::from_ref(&cluster.name)), env)?);
    let (&Args { keys_only, retarget, allow_rollback, .. }, context) = (args, context.as_ref());
    let job = Job { tree, repo, upstream, config, cluster, keyring, context, keys_only, retarget, allow_rollback };
    let package = Prepared::open(&job)?;
    let client = args.connect.connect_through(context, env)?;
    let tell = |event: Event<'_>| match event {
        Event::Note(text) => terminal::note(text),
        Event::Progress(text) => terminal::progress(text),
        Event::Sent(object, is_new) => {
            // With stdout gone the cluster must still get the rest.
            let _ = terminal::report(&sent_line(object, is_new));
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
    terminal::report(&(summary(due, unchanged, args.dry_run) + "\n"))?;
    if !args.dry_run && !args.no_wait && checked.await_flux(&tell)? {
        terminal::report("Flux is ready.\n")?;
    }
    Ok(Outcome::Success)
}

/// The job of `--all` for one cluster.
fn send_keys(args: &Args, member: &Member<'_>, upstream: &[(String, CommitId)], keyring: &Keyring) -> Result<Answer> {
    let repository = member.repository();
    let ((tree, config), repo) = (&repository.managed()?, repository.git()?);
    let cluster = config.one(Some(member.name))?;
    if !keys::is_operator(tree, config, cluster, keyring) {
        return Ok(Answer::new(Verdict::Skipped, "You do not have the key of any of its operators."));
    }
    apply::require_rendered(config, cluster, &Lock::load(tree)?, tree)?;
    let (context, allow_rollback) = (member.context.as_ref(), args.allow_rollback);
    let job = Job {
        tree,
        repo,
        upstream,
        config,
        cluster,
        keyring,
        context,
        keys_only: true,
        retarget: false,
        allow_rollback,
    };
    let (package, client, sent) = (Prepared::open(&job)?, member.connect()?, RefCell::new(String::new()));
    let tell = |event: Event<'_>| match event {
        Event::Note(text) => terminal::note(format!("{}: {text}", member.name)),
        Event::Progress(text) => member.progress(text),
        Event::Sent(object, is_new) => *sent.borrow_mut() += &sent_line(object, is_new),
    };
    let checked = package.check(&client, &tell)?;
    if args.dry_run {
        checked.preview(&tell);
    } else {
        checked.send(&tell).map_err(|error| error.quoting(&*sent.borrow()))?;
    }
    let (due, unchanged) = checked.counts();
    Ok(Answer { detail: sent.take(), ..Answer::new(Verdict::Fine, summary(due, unchanged, args.dry_run)) })
}

fn sent_line(object: &str, is_new: bool) -> String {
    format!("  {}  {}\n", if is_new { "create" } else { "update" }, terminal::plain(object))
}

fn summary(due: usize, unchanged: usize, dry_run: bool) -> String {
    match (due, dry_run) {
        (0, _) => format!("Nothing to change: all {unchanged} objects are as git has them."),
        (_, true) => format!("Would send {due} of {} objects, but this is a dry run.", due + unchanged),
        (_, false) => format!("Sent {due} of {} objects.", due + unchanged),
    }
}
