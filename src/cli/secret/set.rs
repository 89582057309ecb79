//! `gen secret set`.

use std::ffi::OsString;
use std::path::PathBuf;

use super::input;
use super::site::{NamespaceArgs, Target, TargetArgs};
use crate::bundle::secrets::{SecretFile, manifest};
use crate::cli::change::{ChangeArgs, Wish};
use crate::cli::location::Location;
use crate::diag::{Error, Result, Span};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::tree::Tree;

const EXAMPLES: &str = "\
Examples:
  gen secret set apps/database password
  gen secret set apps/web tls.key --from-file key.pem --type kubernetes.io/tls
  printenv HCLOUD_TOKEN | gen secret set kube-system/hcloud token --bootstrap";

/// Set one value of a Secret, and commit it encrypted
///
/// The value comes from standard input, from a file or from a hidden prompt, and never from an argument. A new Secret
/// takes public keys only. Changing one takes a key that opens it.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// The name of the value in the Secret
    key: String,
    /// Taken only so that the refusal does not repeat a value that was given here.
    #[arg(hide = true)]
    value: Vec<OsString>,
    /// Take the value from this file, byte for byte; `-` is standard input
    #[arg(long, value_name = "FILE")]
    from_file: Option<PathBuf>,
    /// Read the value as a saved text: without a byte-order mark or the end of a single line, and UTF-16 as UTF-8
    #[arg(long)]
    text: bool,
    /// The type of a new Secret, such as kubernetes.io/tls
    #[arg(long = "type", value_name = "TYPE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    kind: Option<String>,
    #[command(flatten)]
    namespace: NamespaceArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let (key, bootstrap) = (&args.key, args.target.bootstrap);
    if !args.value.is_empty() || key.contains('=') {
        return Err(Error::new(
            "a value is never taken from an argument, which other users and your shell's history see",
        )
        .hint("leave it out to be asked for it, pipe it in, or pass `--from-file`"));
    }
    manifest::require_key(key).map_err(|error| error.or_at(&Span::file("KEY")))?;
    let (site, target) = args.target.resolve(location, env)?;
    let value = input::value(key, args.from_file.as_deref(), args.text)?;
    if value.len() > manifest::MAX_BYTES {
        return Err(manifest::too_large());
    }
    let keyring = Keyring::new(env);
    site.change(&args.change, &args.namespace, &[], &keyring, &|work: &dyn Tree| {
        let mut secret_file = match &target {
            Target::File(path) => SecretFile::open(work, path, &keyring, true)?,
            Target::Secret(secret) => site.in_store(work, bootstrap, |store| store.open(secret, &keyring))?,
        };
        let is_new = secret_file.stored.is_none();
        let secret = secret_file.secret()?;
        args.kind.iter().try_for_each(|kind| manifest::set_type(secret, kind, is_new))?;
        manifest::set(secret, key, &value);
        let started = if is_new { manifest::start_required_keys(secret) } else { Vec::new() };
        let notes = started
            .iter()
            .map(|key| format!("a Secret of this type must have `{key}`, which is empty until you set it"));
        Ok(Wish { notes: notes.collect(), ..site.wish_for(work, format!("Set {key} in {target}"), &[&secret_file])? })
    })
}
