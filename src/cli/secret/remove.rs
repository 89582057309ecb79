//! `gen secret remove`.

use super::site::{NamespaceArgs, Target, TargetArgs};
use crate::bundle::secrets::{SecretFile, key_command, manifest};
use crate::cli::change::{ChangeArgs, Wish};
use crate::cli::location::Location;
use crate::diag::{Error, Result, Span};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::sops::{Format, SopsFile};
use crate::tree::Tree;

const HISTORY: &str =
    "git's history keeps the values for everyone who could open them; revoke them where they were issued";

/// Remove a Secret, or some of its values
///
/// Removing a whole Secret takes no key. Flux then deletes it from the cluster.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen secret remove apps/database\n  gen secret remove apps/database old-password")]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Remove only these values
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let (site, target) = args.target.resolve(location, env)?;
    let keyring = Keyring::new(env);
    site.change(&args.change, &NamespaceArgs::default(), &[], &keyring, &|work: &dyn Tree| {
        let path = site.find(work, &target, args.target.bootstrap)?;
        let mut notes = vec![HISTORY.to_owned()];
        if !args.keys.is_empty() {
            let mut secret_file = SecretFile::open(work, &path, &keyring, true)?;
            args.keys.iter().try_for_each(|key| manifest::remove(secret_file.secret()?, key))?;
            let message = format!("Remove {} from {target}", args.keys.join(", "));
            return Ok(Wish { notes, ..site.wish_for(work, message, &[&secret_file])? });
        }
        if let Some(command) = key_command(&path) {
            return Err(Error::in_file(&path, "the file holds a key that gen.lock lists")
                .hint(format!("to replace the key, run `{command} rotate`")));
        }
        if matches!(target, Target::File(_)) {
            // A mistyped path must not delete a file of another kind.
            let text = work.text(&path)?.unwrap_or_default();
            SopsFile::parse(&text, Format::stored(&path, &text), &Span::file(&path))?;
        }
        if path.starts_with("bootstrap/") {
            notes
                .push("Flux does not manage this Secret, so the cluster keeps it until you delete it there".to_owned());
        }
        Ok(Wish { notes, ..site.wish(work, format!("Remove {target}"), [(path, None)].into())? })
    })
}
