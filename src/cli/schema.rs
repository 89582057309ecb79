//! `gen schema`.

use super::{Outcome, terminal};
use crate::base::diag::Result;
use crate::review::check::explain;

/// Print the JSON Schema of gen.yaml, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gen schema > gen.schema.json")]
pub(super) struct Args {}

pub(super) fn run() -> Result<Outcome> {
    terminal::data(format!("{:#}\n", explain::config_schema())).map(|()| Outcome::Success)
}
