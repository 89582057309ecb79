//! `gen secret list`.

use serde_json::json;

use crate::analysis::config::Config;
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::base::tree::Tree;
use crate::change::plan::secrets::{self, Listed};
use crate::cli::location::Location;
use crate::cli::table::{Format, table};
use crate::cli::terminal;

/// The table cuts longer cells short. The JSON has them in full.
const MAX_CELL: usize = 400;

/// List the repository's Secrets and other SOPS files, with the names of their values
///
/// You need no key, and no value is shown. Node keys are listed by `gen node-keys list`.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen secret list --cluster prod\n  gen secret list --format json")]
pub(super) struct Args {
    /// List only the Secrets in bootstrap/, which `gen apply` applies before Flux runs
    #[arg(long)]
    bootstrap: bool,
    /// The output format
    #[arg(long, default_value = "text")]
    format: Format,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let repository = location.repository(env)?;
    let work: &dyn Tree = &repository.work_tree()?;
    let config = Config::load(work)?;
    if let Some(name) = &location.cluster {
        repository.require_config(work)?.select(Some(name))?;
    }
    let files = repository.files(work)?;
    let (mut rows, mut unreadable) = secrets::list(work, config.as_ref(), &files);
    rows.retain(|row| row.bootstrap || !args.bootstrap);
    rows.retain(|row| location.cluster.as_ref().is_none_or(|name| row.clusters.contains(name)));
    match args.format {
        Format::Json => terminal::data(format!("{:#}\n", json!({"secrets": rows})))?,
        Format::Text if rows.is_empty() => terminal::note("there are no secrets; `gen secret set` makes one"),
        Format::Text => terminal::report(&text(&rows))?,
    }
    let last = unreadable.pop();
    unreadable.iter().for_each(terminal::error);
    last.map_or(Ok(()), Err)
}

fn text(rows: &[Listed]) -> String {
    let cells = |row: &Listed| {
        let name = [&row.namespace, &row.name].into_iter().flatten().cloned().collect::<Vec<_>>().join("/");
        let cells = [row.clusters.join(","), name, row.file.clone(), row.keys.join(",")];
        cells.map(|cell| match cell.char_indices().nth(MAX_CELL) {
            Some((end, _)) => format!("{}...", &cell[..end]),
            None if cell.is_empty() => "-".to_owned(),
            None => cell,
        })
    };
    let heading = ["CLUSTER", "SECRET", "FILE", "KEYS"].map(str::to_owned);
    table(&[heading].into_iter().chain(rows.iter().map(cells)).collect::<Vec<_>>())
}
