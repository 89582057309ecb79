//! `gen render`.

use super::change::{self, ChangeArgs, Scope, Wish};
use super::location::{self, Location};
use super::{Outcome, summary, terminal};
use crate::diag::Result;
use crate::keys::Keyring;
use crate::process::Environment;
use crate::tree::Tree;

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
    let root = location.root(env)?;
    let wish = |work: &dyn Tree| {
        location::require_config(work, &root)?;
        change::require_repository(&root, &args.change)?;
        Ok(Wish {
            credentials: args.change.credentials(None, env)?,
            only: location.cluster.clone(),
            ..Wish::new("Render gen.yaml", <_>::default())
        })
    };
    let change = change::make(&root, Scope::Render, &args.change, &Keyring::new(env), env, &wish)?;
    if !args.change.dry_run {
        terminal::report(&summary::identities(&change))?;
    }
    Ok(Outcome::Success)
}
