//! `gen render`.

use super::change::ChangeArgs;
use super::location::Location;
use super::{Outcome, input, terminal};
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::change::plan::conflicts::Side;
use crate::change::{Resolved, summary};

/// Generate the repository's files from gen.yaml, and commit them together with it
///
/// Existing keys stay as they are, and new ones need only public keys, so this works without a private key.
///
/// In a merge or a rebase, it resolves the conflicts in gen.lock and in generated files, and leaves the commit to git.
/// Where both sides have changed one key, it asks which stays.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gen render --dry-run\n  gen render --repo fleet --message 'Scale the hub to five nodes'\n  gen render --branch scale-hub --pr"
)]
pub(super) struct Args {
    /// In a conflict, keep the keys of this side without asking; as in git, `ours` is HEAD
    #[arg(long, value_name = "SIDE", value_parser = ["ours", "theirs"])]
    keep: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let changer = args.change.changer(location, env)?;
    let ask = |question: &str| {
        let answer = match &args.keep {
            Some(side) => side.clone(),
            None if changer.options.dry_run => String::new(),
            None => input::ask(&format!("{question} [ours/theirs]"))?,
        };
        Ok([Side::Ours, Side::Theirs].into_iter().find(|side| side.name() == answer))
    };
    let change = match changer.resolve_conflicts(&ask)? {
        Resolved::NoConflict => changer.render()?,
        Resolved::Previewed => return Ok(Outcome::Success),
        Resolved::Rendered(change) => *change,
    };
    if !changer.options.dry_run {
        terminal::report(&summary::identities(&change))?;
    }
    Ok(Outcome::Success)
}
