//! `gen app list`.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use crate::analysis::apps::{self, App, Version, VersionKind};
use crate::analysis::{Graph, Secrets};
use crate::base::diag::{Error, Result, counted};
use crate::base::process::Environment;
use crate::cli::graph::GraphArgs;
use crate::cli::location::Location;
use crate::cli::table::{Format, table};
use crate::cli::terminal;

/// How many digits of a digest the table shows.
const DIGEST_DIGITS: usize = 8;

/// Show a table of apps and clusters, with the versions of their charts and images
///
/// It works on any Flux repository, and shows the versions in git, not those in the live cluster. An app is a
/// HelmRelease, a workload such as a Deployment, or a Flux Kustomization that `gen app add` wrote.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen app list\n  gen app list web --format json")]
pub(super) struct Args {
    /// Only these apps, each as NAME or NAMESPACE/NAME
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The output format
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    graph: GraphArgs,
}

/// The apps of one cluster.
type Apps<'g> = Vec<(App<'g>, Vec<Version>)>;

/// An app, and one of its charts or images if it has any.
type RowName<'v> = (String, Option<(VersionKind, &'v str)>);

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let (repository, options) = args.graph.open(None, location, env)?;
    let analysis = repository.analysis(&options)?;
    let graphs: Vec<Graph> =
        analysis.clusters()?.par_iter().map(|entry| analysis.graph_without_charts(entry, Secrets::Redacted)).collect();
    let is_named = |app: &App<'_>, name: &String| *name == app.name || *name == app.full_name();
    let clusters: Vec<Apps<'_>> = graphs
        .par_iter()
        .map(|graph| {
            let mut all = apps::all(graph);
            all.retain(|app| args.names.is_empty() || args.names.iter().any(|name| is_named(app, name)));
            all.into_iter().map(|app| (app.versions(), app)).map(|(versions, app)| (app, versions)).collect()
        })
        .collect();
    if let Some(name) = args.names.iter().find(|name| !clusters.iter().flatten().any(|(app, _)| is_named(app, name))) {
        return Err(Error::new(format!("found no app `{}`", name.escape_debug()))
            .hint("`gen app list`, without a name, shows every app"));
    }
    match args.format {
        Format::Json => terminal::data(format!("{:#}\n", as_json(&graphs, &clusters)))?,
        Format::Text if clusters.iter().all(Vec::is_empty) => terminal::note("found no app; `gen app add` makes one"),
        Format::Text => terminal::report(&text(&graphs, &clusters))?,
    }
    let unlisted: Vec<&Graph> = graphs.iter().filter(|graph| left_out(graph).next().is_some()).collect();
    if !unlisted.is_empty() {
        let count = counted(unlisted.iter().flat_map(|graph| left_out(graph)).count(), "Kustomization");
        let names: Vec<&str> = unlisted.iter().map(|graph| graph.name.as_str()).collect();
        terminal::note(terminal::plain(&format!(
            "apps may be missing from {count} of {}: not built in full, or for another cluster; see `gen tree`",
            names.join(", ")
        )));
    }
    let mut failures: Vec<Error> = graphs.iter().flat_map(Graph::failures).collect();
    let last = failures.pop();
    failures.iter().for_each(terminal::error);
    last.map_or(Ok(()), Err)
}

/// The units whose apps are not all listed.
fn left_out(graph: &Graph) -> impl Iterator<Item = String> {
    let units = graph.units.iter().filter(|unit| unit.release().is_none() && (!unit.is_built() || unit.is_remote()));
    units.map(|unit| unit.key.to_string())
}

fn as_json(graphs: &[Graph], clusters: &[Apps<'_>]) -> Json {
    let of_version = |version: &Version| {
        json!({
            "type": version.kind.word(), "name": version.name, "object": version.member.to_string(),
            "version": Some(&version.version).filter(|text| version.is_known() && !text.is_empty()),
            "file": version.span().name(), "line": version.span().line(),
        })
    };
    let of_app = |(app, versions): &(App<'_>, Vec<Version>)| {
        let versions: Vec<Json> = versions.iter().map(of_version).collect();
        json!({"name": app.name, "namespace": app.namespace, "appliedBy": app.unit.key.to_string(), "versions": versions})
    };
    let of_cluster = |(graph, apps): (&Graph, &Apps<'_>)| {
        let apps: Vec<Json> = apps.iter().map(of_app).collect();
        json!({"name": graph.name, "apps": apps, "notListed": left_out(graph).collect::<Vec<_>>()})
    };
    json!({"clusters": graphs.iter().zip(clusters).map(of_cluster).collect::<Vec<_>>()})
}

fn text(graphs: &[Graph], clusters: &[Apps<'_>]) -> String {
    let pairs = clusters.iter().flat_map(|apps| apps.windows(2));
    let ambiguous: BTreeSet<&str> =
        pairs.filter(|pair| pair[0].0.name == pair[1].0.name).map(|pair| pair[0].0.name).collect();
    // For each app and each of its charts and images, the versions in each cluster.
    let mut rows: BTreeMap<RowName<'_>, Vec<BTreeSet<String>>> = BTreeMap::new();
    for (column, apps) in clusters.iter().enumerate() {
        for (app, versions) in apps {
            let name = if ambiguous.contains(app.name) { app.full_name() } else { app.name.to_owned() };
            let cells =
                versions.iter().map(|version| (Some((version.kind, version.name.as_str())), short(version.shown())));
            for (what, cell) in cells.chain(versions.is_empty().then(|| (None, "(no version)".to_owned()))) {
                rows.entry((name.clone(), what)).or_insert_with(|| vec![BTreeSet::new(); graphs.len()])[column]
                    .insert(cell);
            }
        }
    }
    let heading = ["APP", "RUNS"].into_iter().chain(graphs.iter().map(|graph| graph.name.as_str())).map(str::to_owned);
    let lines = rows.into_iter().map(|((name, what), cells)| {
        let what = what.map_or("-".to_owned(), |(kind, name)| format!("{} {name}", kind.word()));
        let cells =
            cells.into_iter().map(|all| if all.is_empty() { "-".to_owned() } else { Vec::from_iter(all).join(", ") });
        [name, what].into_iter().chain(cells).collect()
    });
    table(&[heading.collect()].into_iter().chain(lines).collect::<Vec<Vec<String>>>())
}

fn short(version: String) -> String {
    match version.split_once("@sha256:") {
        Some((tag, digits)) => format!("{tag}@{}", digits.chars().take(DIGEST_DIGITS).collect::<String>()),
        None => version,
    }
}
