//! `gen cluster`.

use serde_json::{Value as Json, json};

use super::change::ChangeArgs;
use super::location::Location;
use super::table::{Format, table};
use super::{Outcome, input, terminal};
use crate::analysis::{Options, config};
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::change::clusters;
use crate::live::cluster::Context;

/// List the clusters, give them kube contexts, and retire them; `gen bootstrap` adds one
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gen cluster list\n  gen cluster context prod prod-admin\n  gen cluster remove staging"
)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print each cluster's folder and kube context
    #[command(after_help = "Example:\n  gen cluster list --format json")]
    List {
        /// The form of the list
        #[arg(long, default_value = "text")]
        format: Format,
    },
    /// Set the kube context through which gen reaches a cluster
    ///
    /// It goes into gen.yaml, for everyone. Any branch can change that, so secrets go through such a context only to a
    /// server that syncs the cluster and has its key already. One that is set with `--mine` comes first, and has no
    /// such limit.
    #[command(
        after_help = "Examples:\n  gen cluster context prod prod-admin --push\n  gen cluster context prod teleport-prod --mine"
    )]
    Context {
        /// The cluster
        name: String,
        /// The name of a context in the kubeconfig
        #[arg(required_unless_present = "unset")]
        context: Option<String>,
        /// Take the context away
        #[arg(long, conflicts_with = "context")]
        unset: bool,
        /// Set it for yourself, in this clone's git settings, and commit nothing
        #[arg(long, conflicts_with_all = ["no_commit", "branch", "push", "pr", "sync_branch", "message"])]
        mine: bool,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Retire a cluster: delete its folders and keys, and take its keys off the files that it shared
    ///
    /// No server is contacted, and the cluster keeps running. This asks first. It takes your key only if a file that
    /// stays is encrypted to the cluster.
    #[command(after_help = "Example:\n  gen cluster remove staging --branch retire-staging --pr")]
    Remove {
        /// The cluster
        name: String,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
        /// Leave this file or folder as it is, and so open to the cluster's keys; the path starts at the top of the
        /// repository
        #[arg(long, value_name = "PATH")]
        skip: Vec<String>,
        #[command(flatten)]
        change: ChangeArgs,
    },
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    if let Command::Context { name, .. } | Command::Remove { name, .. } = &args.command
        && location.cluster.as_ref().is_some_and(|other| other != name)
    {
        return Err(Error::new("`--cluster` names another cluster than the argument").hint("leave `--cluster` out"));
    }
    match &args.command {
        Command::List { format } => list(*format, location, env),
        Command::Context { name, context, mine, change, .. } => {
            context.iter().try_for_each(|context| config::require_context(context))?;
            match mine {
                true => set_own_context(name, context.as_deref(), change.options().dry_run, location, env),
                false => clusters::set_context(&change.changer(location, env)?, name, context.as_deref()),
            }
        }
        Command::Remove { name, yes, skip, change } => {
            let asks = !yes && !change.options().dry_run;
            let confirm = |question: &str| if asks { input::confirm(question) } else { Ok(()) };
            clusters::remove(&change.changer(location, env)?, name, skip, &confirm)
        }
    }
    .map(|()| Outcome::Success)
}

fn list(format: Format, location: &Location, env: &Environment) -> Result<()> {
    let repository = location.repository(env)?;
    let analysis = repository.analysis(&Options { cluster: location.cluster.clone(), ..Options::default() })?;
    let (mut rows, mut entries) = (vec![["CLUSTER", "PATH", "CONTEXT", "NAMED BY"].map(str::to_owned)], Vec::new());
    for entry in analysis.clusters()? {
        let context = Context::of(&repository, analysis.config(), &entry.name);
        let name = context.as_ref().map(|context| context.name.as_str());
        let named_by = context.as_ref().map(|context| if context.is_own { "you" } else { config::CONFIG_FILE });
        rows.push([&entry.name, &entry.path(), name.unwrap_or("-"), named_by.unwrap_or("-")].map(str::to_owned));
        entries.push(json!({"name": entry.name, "path": entry.path(), "context": name, "namedBy": named_by}));
    }
    match format {
        Format::Text => terminal::report(&table(&rows)),
        Format::Json => terminal::data(format!("{:#}\n", json!({"clusters": Json::from(entries)}))),
    }
}

fn set_own_context(
    name: &str,
    context: Option<&str>,
    dry_run: bool,
    location: &Location,
    env: &Environment,
) -> Result<()> {
    let repository = location.repository(env)?;
    let repo = repository.git()?.ok_or_else(|| {
        Error::new("your own contexts are kept in the git directory, and there is none").hint("run it in a clone")
    })?;
    // The context of a cluster that is gone can still be taken away.
    if context.is_some() || repo.own_context(name).is_none() {
        repository.analysis(&Options { cluster: Some(name.to_owned()), ..Options::default() })?.clusters()?;
    }
    if !dry_run {
        repo.set_own_context(name, context)?;
    }
    let (name, verb) = (terminal::plain(name), if dry_run { "would have" } else { "have" });
    terminal::report(&match context {
        Some(context) => format!("In this clone, you {verb} the context {context} for the cluster {name}.\n"),
        None => format!("In this clone, you {verb} no context of your own for the cluster {name}.\n"),
    })
}
