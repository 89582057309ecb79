//! `gen build DIR`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use rayon::prelude::*;

use super::graph::{self, GraphArgs};
use super::location::Location;
use super::{Memory, Outcome, terminal};
use crate::analysis;
use crate::analysis::{Graph, Secrets, Unit};
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::engine::kustomize::{self, Options};
use crate::format::keys::Keyring;
use crate::format::yaml::Node;

const EXAMPLES: &str = "\
Examples:
  gen build apps/web/overlays/prod
  gen build --cluster prod --helm --fetch
  gen build --path clusters/prod --var DOMAIN=example.com --decrypt";

/// Print what `kustomize build` prints for a folder, or all that Flux would apply to a cluster
///
/// For a folder, the output equals that of kustomize 5.8.1, so Secrets are not masked, and what cannot be built is an
/// error. With `--cluster` or `--path`, child Kustomizations are followed, Secrets are masked, and what cannot be built
/// is a note.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The folder that holds the kustomization [default: .]
    dir: Option<PathBuf>,
    /// Print the objects of each HelmRelease too
    #[arg(long)]
    helm: bool,
    #[command(flatten)]
    graph: GraphArgs,
    /// Decrypt and show a cluster's secrets
    #[arg(long)]
    decrypt: bool,
    /// Whether files may lie outside their kustomization's folder, and anything outside the git repository
    #[arg(long, value_name = "RULE", default_value = "LoadRestrictionsRootOnly")]
    load_restrictor: Restrictor,
    /// Add the label app.kubernetes.io/managed-by
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    enable_managedby_label: Option<bool>,
    /// The order of the objects, unless the kustomization has sortOptions
    #[arg(long, value_name = "ORDER", default_value = "legacy")]
    reorder: Order,
    /// Write to this file; or, if it is a folder, one file an object
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Restrictor {
    #[value(name = "LoadRestrictionsRootOnly")]
    RootOnly,
    #[value(name = "LoadRestrictionsNone")]
    None,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Order {
    Legacy,
    None,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment, memory: &mut Memory) -> Result<Outcome> {
    let follows_flux = location.cluster.is_some() || args.graph.is_given() || args.decrypt || args.helm;
    match &args.dir {
        Some(_) if follows_flux => Err(Error::new("a folder is built as kustomize builds it, without Flux's flags")
            .hint("to build it as Flux would, name it with `--path`")),
        Some(dir) if location.repo.is_some() => build_folder(&location.start(env)?.join(dir), args, env, memory),
        None if follows_flux || location.repo.is_some() => build_clusters(args, location, env, memory),
        dir => build_folder(dir.as_deref().unwrap_or(Path::new(".")), args, env, memory),
    }
    .map(|()| Outcome::Success)
}

fn build_clusters(args: &Args, location: &Location, env: &Environment, memory: &mut Memory) -> Result<()> {
    if args.decrypt && args.output.is_some() {
        return Err(Error::new("gen writes no decrypted secret to a file")
            .hint("leave out `-o`, and pipe the output to where it is needed"));
    }
    let ((repository, options), keyring) = (args.graph.open(Some(args.helm), location, env)?, Keyring::new(env));
    let analysis = repository.analysis(&options)?;
    let mut graphs = analysis.graphs(if args.decrypt { Secrets::Revealed(&keyring) } else { Secrets::Redacted })?;
    memory.push(analysis.into_memory());
    let take =
        |unit: &mut Unit| if args.decrypt { std::mem::take(&mut unit.objects) } else { unit.take_redacted_objects() };
    write(graphs.par_iter_mut().flat_map(|graph| &mut graph.units).flat_map_iter(take).collect(), args)?;
    graph::note_unrendered(graphs.iter().filter(|_| !args.helm).flat_map(Graph::releases).count());
    graph::report_gaps(&graphs)
}

fn build_folder(named: &Path, args: &Args, env: &Environment, memory: &mut Memory) -> Result<()> {
    let options = Options {
        unrestricted: args.load_restrictor == Restrictor::None,
        managed_by_label: args.enable_managedby_label == Some(true)
            || env.var("KUSTOMIZE_ENABLE_MANAGEDBY_LABEL") == Some("on"),
        keep_order: args.reorder == Order::None,
        under_flux: false,
    };
    let (builder, dir) = analysis::open_folder(named, env.cwd(), options, args.graph.store(false, env)?)?;
    let objects = builder.build(&dir)?;
    memory.push(Box::new(builder));
    write(objects, args)
}

fn write(objects: Vec<Node>, args: &Args) -> Result<()> {
    let save = |path: &Path, text: String| fs::write(path, text).map_err(|cause| Error::io("write", path, &cause));
    match &args.output {
        None => terminal::data(kustomize::print_all(objects)?)?,
        Some(dir) if dir.is_dir() => {
            kustomize::print_files(objects)?.into_iter().try_for_each(|(name, text)| save(&dir.join(name), text))?
        }
        Some(file) => save(file, kustomize::print_all(objects)?)?,
    }
    Ok(())
}
