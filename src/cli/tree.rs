//! `gen tree`.

use clap::ValueEnum;

use super::graph::{self, GraphArgs};
use super::location::Location;
use super::{Outcome, terminal};
use crate::analysis::Secrets;
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::review::drawing;

/// Draw each cluster's Kustomizations: which applies which, and what they depend on
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen tree --cluster prod\n  gen tree --format mermaid > graph.mmd")]
pub(super) struct Args {
    /// The form of the drawing
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    graph: GraphArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Mermaid,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let (repository, options) = args.graph.open(Some(false), location, env)?;
    let graphs = repository.analysis(&options)?.graphs(Secrets::Redacted)?;
    match args.format {
        Format::Text => terminal::report(&drawing::text(&graphs))?,
        Format::Json => terminal::data(drawing::json(&graphs))?,
        Format::Mermaid => terminal::data(drawing::mermaid(&graphs))?,
    }
    graph::report_gaps(&graphs).map(|()| Outcome::Success)
}
