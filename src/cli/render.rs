//! `gen render`.

use super::change::ChangeArgs;
use super::location::Location;
use super::{Outcome, terminal};
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::change::summary;

/// Make the files match gen.yaml, and commit them with it
///
/// Existing keys stay as they are, and new ones need only public keys, so this works without a private key.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gen render --dry-run\n  gen render --repo fleet --message 'Scale the hub to five nodes'\n  gen render --branch scale-hub --pr"
)]
pub(super) struct Args {
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let changer = args.change.changer(location, env)?;
    let change = changer.render()?;
    if !changer.options.dry_run {
        terminal::report(&summary::identities(&change))?;
    }
    Ok(Outcome::Success)
}
