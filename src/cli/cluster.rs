//! `gen cluster`.

use serde_json::{Value as Json, json};

use super::change::ChangeArgs;
use super::location::Location;
use super::table::{Format, table};
use super::{Outcome, input, terminal};
use crate::analysis::{Options, config};
use crate::base::diag::{Error, Result, shell_word};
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
    /// Without `--mine`, it is committed to gen.yaml for everyone. Any branch can change that file, so gen sends secrets
    /// through such a context only if its server already syncs the cluster and has the cluster's key. A context that is
    /// set with `--mine` takes precedence, and has no such limit.
    #[command(
        after_help = "Examples:\n  gen cluster context prod prod-admin --push\n  gen cluster context prod teleport-prod --mine"
    )]
    Context {
        /// The cluster
        name: String,
        /// The name of a context in the kubeconfig
        #[arg(required_unless_present = "unset")]
        context: Option<String>,
        /// Remove the context
        #[arg(long, conflicts_with = "context")]
        unset: bool,
        /// Set it for yourself, in this clone's git settings, and commit nothing
        #[arg(long, conflicts_with_all = ["no_commit", "branch", "push", "pr", "sync_branch", "message"])]
        mine: bool,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Retire a cluster: delete its folders and keys, and remove it as a recipient of the files that it shared
    ///
    /// No server is contacted, and the cluster keeps running. This asks first. It needs your key only if a file that
    /// stays is encrypted to the cluster.
    #[command(after_help = "Example:\n  gen cluster remove staging --branch retire-staging --pr")]
    Remove {
        /// The cluster
        name: String,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
        /// Do not re-encrypt this file or folder, so the cluster's keys still open it; the path starts at the top of the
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
                false => clusters::set_context(&change.changer(location, env)?, name, context.as_deref())
                    .map_err(|error| require_listed(name, context.as_deref(), location, env).err().unwrap_or(error)),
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

/// Fails if gen.yaml has no entry for the cluster, and so no place for its context.
fn require_listed(name: &str, context: Option<&str>, location: &Location, env: &Environment) -> Result<()> {
    let repository = location.repository(env)?;
    let analysis = repository.analysis(&Options { cluster: Some(name.to_owned()), ..Options::default() })?;
    let lists = |config: &config::Config| config.clusters.contains_key(name) || config.entry_points.contains_key(name);
    if analysis.config().is_some_and(lists) {
        return Ok(());
    }
    analysis.clusters()?;
    let arguments = format!("{} {}", shell_word(name), shell_word(context.unwrap_or("--unset")));
    Err(Error::new(format!("the cluster {name} has no entry in gen.yaml, so its context cannot be stored there")).hint(format!(
        "run `gen cluster context {arguments} --mine`, which is for this clone only; to share a context, first list all \
         clusters under `entryPoints` in gen.yaml"
    )))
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
        Error::new("your own contexts are kept in the git directory, and there is none")
            .hint("run the command in a git clone of the repository")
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
