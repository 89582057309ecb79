//! `gen explain`.

use clap::ValueEnum;
use serde_json::{Value as Json, json};

use super::table::table;
use super::{Outcome, terminal};
use crate::base::diag::Result;
use crate::review::check::explain;
use crate::review::check::rules::{self, Rule};

/// List the rules of `gen check`, or explain one: what it finds, why that matters, an example and its fix
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen explain\n  gen explain two-owners")]
pub(super) struct Args {
    /// The ID of a rule, such as two-owners in `error[two-owners]`
    rule: Option<String>,
    /// The form of the output
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let row = |rule: &Rule| [rule.id, rule.severity.name(), explain::summary(rule)].map(str::to_owned);
    terminal::data(match (args.rule.as_deref().map(rules::find).transpose()?, args.format) {
        (Some(rule), Format::Json) => format!("{:#}\n", explain::json(rule)),
        (Some(rule), Format::Text | Format::Markdown) => explain::page(rule),
        (None, Format::Json) => {
            format!("{:#}\n", json!({"rules": rules::ALL.iter().map(explain::json).collect::<Json>()}))
        }
        (None, Format::Markdown) => explain::manual(),
        (None, Format::Text) => table(&rules::ALL.iter().map(row).collect::<Vec<_>>()),
    })?;
    Ok(Outcome::Success)
}
