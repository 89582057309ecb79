//! `gen secret set`.

use std::ffi::OsString;
use std::path::PathBuf;

use super::input::{self, LengthArgs};
use super::target::{self, NamespaceArgs, TargetArgs};
use crate::base::diag::{Error, Result, Span};
use crate::base::process::Environment;
use crate::change::plan::secrets::{SecretName, manifest};
use crate::change::secrets::{Destination, Target};
use crate::cli::change::ChangeArgs;
use crate::cli::location::Location;

const EXAMPLES: &str = "\
Examples:
  gen secret set apps/database password
  gen secret set apps/web tls.key --from-file key.pem --type kubernetes.io/tls
  gen secret set apps/database password --generate --cluster staging --cluster prod
  gen secret set apps/base/web/token.sops.yaml token --name apps/web
  printenv HCLOUD_TOKEN | gen secret set kube-system/hcloud token --bootstrap";

/// Set one value of a Secret, and commit it encrypted
///
/// The value comes from standard input, from a file or from a hidden prompt, and never from an argument. A Secret or
/// FILE that does not exist is created, which needs no private key. Changing one needs a key that decrypts it. Repeat
/// `--cluster` to give several clusters the same value.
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
    /// Treat the value as text: convert UTF-16 to UTF-8, and drop a byte-order mark and a single line's line break
    #[arg(long)]
    text: bool,
    /// Generate a random value, without printing it
    #[arg(long, conflicts_with_all = ["from_file", "text"])]
    generate: bool,
    #[command(flatten)]
    length: LengthArgs,
    /// Which Secret in FILE to change or create [default for a new file: named after it, without a namespace]
    #[arg(long, value_name = "NS/NAME")]
    name: Option<String>,
    /// The type of a new Secret, such as kubernetes.io/tls
    #[arg(long = "type", value_name = "TYPE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    kind: Option<String>,
    #[command(flatten)]
    namespace: NamespaceArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let key = &args.key;
    if !args.value.is_empty() || key.contains('=') {
        return Err(
            input::never_an_argument().hint("leave it out to be asked for it, pipe it in, or pass `--from-file`")
        );
    }
    manifest::require_key(key).map_err(|error| error.or_at(&Span::file("KEY")))?;
    let (folder, target) = args.target.resolve(location, env)?;
    let name = args.name.as_deref().map(SecretName::parse).transpose()?;
    if name.is_some() && matches!(target, Target::Secret(_)) {
        return Err(Error::new("`--name` chooses a Secret in a FILE, but the first argument is a Secret")
            .hint("leave out `--name`"));
    }
    let value =
        if args.generate { args.length.generate()? } else { input::value(key, args.from_file.as_deref(), args.text)? };
    let to = Destination { target: &target, name: name.as_ref(), bootstrap: args.target.bootstrap };
    target::writer(folder, &args.change, &args.namespace, location, env).set(to, key, &value, args.kind.as_deref())
}
