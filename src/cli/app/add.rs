//! `gen app add`.

use std::path::PathBuf;

use super::NamespaceArgs;
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::base::tree;
use crate::change::plan::apps::{self, Content, NewApp};
use crate::cli::change::ChangeArgs;
use crate::cli::graph;
use crate::cli::location::Location;

const EXAMPLES: &str = "\
Examples:
  gen app add web --namespace shop --cluster staging --image ghcr.io/acme/web:1.4.2 --port 8080
  gen app add podinfo --namespace demo --chart oci://ghcr.io/stefanprodan/charts/podinfo --version 6.9.2
  gen app add shop --namespace shop --from ../shop/deploy --depends-on database";

/// Add an app to a cluster, from an image, a chart or a folder of manifests
///
/// It writes a base, the cluster's overlay and a Flux Kustomization, and the Namespace and the chart's source if they
/// are missing. You may edit these files: `gen render` does not touch them.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("content").required(true))]
pub(super) struct Args {
    /// The name of the app, and of its objects
    name: String,
    /// The namespace that it runs in
    #[arg(short, long, value_name = "NAME")]
    namespace: String,
    /// Run this image, with its tag or digest, in a Deployment
    #[arg(long, value_name = "REF", group = "content")]
    image: Option<String>,
    /// The port that the image listens on, for a Service
    #[arg(long, value_name = "N", conflicts_with_all = ["chart", "from"], value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Install a chart: the `https://` URL of its repository, or its own `oci://` URL
    #[arg(long, value_name = "URL", group = "content", requires = "version")]
    chart: Option<String>,
    /// The chart's name in that repository [default: the app's]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["image", "from"], value_parser = clap::builder::NonEmptyStringValueParser::new())]
    chart_name: Option<String>,
    /// The version of the chart, or a range
    #[arg(long, value_name = "VERSION", conflicts_with_all = ["image", "from"])]
    version: Option<String>,
    /// A file of values for the chart
    #[arg(long, value_name = "FILE", conflicts_with_all = ["image", "from"])]
    values: Option<PathBuf>,
    /// Copy the manifests of this folder
    #[arg(long, value_name = "DIR", group = "content")]
    from: Option<PathBuf>,
    /// An app or a Flux Kustomization that must be ready first
    #[arg(long, value_name = "NAME")]
    depends_on: Vec<String>,
    /// The repository's folder for bases and overlays [default: `apps`, beside `clusters`]
    #[arg(long, value_name = "DIR")]
    dir: Option<String>,
    #[command(flatten)]
    choice: NamespaceArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let folder = args.from.as_deref().map(|dir| graph::open_folder(dir, env)).transpose()?;
    let values =
        args.values.as_deref().map(|file| tree::read_text(file).map(|text| (file.display().to_string(), text)));
    let content = match (&folder, &args.chart) {
        (Some(folder), _) => Content::Folder(&**folder),
        (None, Some(url)) => Content::Chart {
            url,
            name: args.chart_name.as_deref(),
            version: args.version.as_deref().unwrap_or_default(),
            values: values.transpose()?,
        },
        (None, None) => Content::Image { reference: args.image.as_deref().unwrap_or_default(), port: args.port },
    };
    let app = NewApp {
        name: &args.name,
        namespace: &args.namespace,
        content,
        depends_on: &args.depends_on,
        dir: args.dir.as_deref(),
        choice: args.choice.choice(),
    };
    super::commit(&args.change, false, location, env, &|fleet| {
        let cluster = fleet.cluster(location.cluster.as_deref())?;
        apps::add(fleet, cluster, &app)
    })
}
