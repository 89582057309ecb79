//! `gen app`.

mod add;
mod list;

use super::Outcome;
use super::change::ChangeArgs;
use super::graph::GraphArgs;
use super::location::Location;
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::change;
use crate::change::plan::apps::{self, AppChange, Fleet, Wanted};
use crate::change::plan::secrets::NamespaceChoice;

const EXAMPLES: &str = "\
Examples:
  gen app add web --namespace shop --cluster staging --image ghcr.io/acme/web:1.4.2 --port 8080
  gen app list
  gen app promote web --from staging --to prod --branch promote-web --pr";

/// Add apps, see which versions each cluster runs, and promote them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Add(add::Args),
    List(list::Args),
    Set(SetArgs),
    Promote(PromoteArgs),
    Remove(RemoveArgs),
}

/// An app in the clusters that are to change.
#[derive(clap::Args)]
struct TargetArgs {
    /// The app, as NAME or NAMESPACE/NAME
    name: String,
    /// Change this cluster too; needed when it shares the app's files
    #[arg(long, value_name = "CLUSTER")]
    also: Vec<String>,
}

#[derive(clap::Args)]
struct NamespaceArgs {
    /// Create the app's Namespace, even though a chart or source that gen cannot build might create it too
    #[arg(long, conflicts_with = "namespace_exists")]
    create_namespace: bool,
    /// Do not create the app's Namespace, because something that gen cannot see creates it
    #[arg(long)]
    namespace_exists: bool,
}

/// Give an app another image, or another version of its chart, in one cluster
///
/// gen edits the line that the version comes from. If other clusters read that line too, it overrides it in this
/// cluster's overlay. It builds every cluster again, and refuses if anything else would change.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen app set web --cluster staging --image ghcr.io/acme/web:1.5.0\n  \
                        gen app set podinfo --cluster staging --version 6.9.2 --push")]
#[command(group = clap::ArgGroup::new("new").required(true).multiple(true))]
struct SetArgs {
    #[command(flatten)]
    target: TargetArgs,
    /// The image, with its tag or digest. If the app has several, it replaces the one of the same name
    #[arg(long, value_name = "REF", group = "new")]
    image: Vec<String>,
    /// The version of the chart, or a range
    #[arg(long, value_name = "VERSION", group = "new")]
    version: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

/// Copy an app's versions from one cluster to another, and add the app there if it is missing
///
/// Secrets are not copied; gen lists those that the other cluster lacks.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen app promote web --from staging --to prod --dry-run\n  \
                        gen app promote web --from staging --to prod-eu --to prod-us --branch promote-web --pr")]
struct PromoteArgs {
    /// The app, as NAME or NAMESPACE/NAME
    name: String,
    /// The cluster that has the versions
    #[arg(long, value_name = "CLUSTER")]
    from: String,
    /// A cluster that gets them; may be repeated
    #[arg(long, value_name = "CLUSTER", required = true)]
    to: Vec<String>,
    #[command(flatten)]
    namespace: NamespaceArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

/// Take an app out of a cluster, and show what Flux will delete
///
/// The files that no cluster reads any more are deleted with it.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen app remove web --cluster staging --dry-run\n  \
                        gen app remove web --cluster prod --branch remove-web --pr")]
struct RemoveArgs {
    #[command(flatten)]
    target: TargetArgs,
    /// Download the app's chart, to list the objects that go with it
    #[arg(long)]
    fetch: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

impl NamespaceArgs {
    fn choice(&self) -> Option<NamespaceChoice> {
        let create = self.create_namespace.then_some(NamespaceChoice::Create);
        create.or(self.namespace_exists.then_some(NamespaceChoice::Exists))
    }
}

impl TargetArgs {
    fn clusters(&self, fleet: &Fleet<'_>, location: &Location) -> Result<Vec<usize>> {
        let also = self.also.iter().map(|name| Some(name.as_str()));
        clusters(fleet, [location.cluster.as_deref()].into_iter().chain(also))
    }
}

fn clusters<'n>(fleet: &Fleet<'_>, names: impl Iterator<Item = Option<&'n str>>) -> Result<Vec<usize>> {
    let mut clusters: Vec<usize> = names.map(|name| fleet.cluster(name)).collect::<Result<_>>()?;
    clusters.sort_unstable();
    clusters.dedup();
    Ok(clusters)
}

fn commit(
    flags: &ChangeArgs,
    fetch: bool,
    location: &Location,
    env: &Environment,
    plan: &dyn Fn(Fleet<'_>) -> Result<AppChange>,
) -> Result<()> {
    let (_, options) = GraphArgs::at(None, fetch).open(None, location, env)?;
    change::apps::change(&flags.changer(location, env)?, &options, plan)
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    match &args.command {
        Command::Add(args) => add::run(args, location, env),
        Command::List(args) => list::run(args, location, env),
        Command::Set(args) => commit(&args.change, false, location, env, &|fleet| {
            let clusters = args.target.clusters(&fleet, location)?;
            let wanted = Wanted { images: &args.image, version: args.version.as_deref() };
            apps::set(fleet, &args.target.name, &clusters, &wanted)
        }),
        Command::Promote(_) if location.cluster.is_some() => {
            Err(Error::new("`gen app promote` takes no `--cluster`").hint("name the clusters with `--from` and `--to`"))
        }
        Command::Promote(args) => commit(&args.change, false, location, env, &|fleet| {
            let from = fleet.cluster(Some(&args.from))?;
            let targets = clusters(&fleet, args.to.iter().map(|name| Some(name.as_str())))?;
            apps::promote(fleet, &args.name, from, &targets, args.namespace.choice())
        }),
        Command::Remove(args) => commit(&args.change, args.fetch, location, env, &|fleet| {
            let clusters = args.target.clusters(&fleet, location)?;
            apps::remove(fleet, &args.target.name, &clusters)
        }),
    }
    .map(|()| Outcome::Success)
}
