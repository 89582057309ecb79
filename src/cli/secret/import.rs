//! `gen secret import`.

use std::path::PathBuf;

use super::input::KeyArgs;
use super::target::{self, NamespaceArgs};
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::base::tree::{self};
use crate::change::plan::secrets::{self, Naming, Quotes};
use crate::cli::change::ChangeArgs;
use crate::cli::input::read_input;
use crate::cli::location::Location;
use crate::format::sops::Format;

const EXAMPLES: &str = "\
Examples:
  kubectl get secret database --namespace apps --output yaml | gen secret import -
  gen secret import production.env apps/web
  gen secret import hcloud.sops.yaml kube-system/hcloud --bootstrap --age-key-file .kage";

/// Import Secrets from a manifest, an env file, or a YAML mapping, and commit them encrypted
///
/// The file may be encrypted with SOPS, and is not changed. A Secret that exists already gets the file's values,
/// and keeps its others.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Secret manifests, `KEY=value` lines, or a mapping of keys to values; `-` is standard input
    file: PathBuf,
    /// The Secret to make [default: the one that a manifest names, or the file's name up to its first dot]
    #[arg(value_name = "NS/NAME")]
    name: Option<String>,
    /// The namespace, where the manifest or the name has none [default with --bootstrap: kube-system]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// Put it in bootstrap/, for `gen apply` to apply before Flux runs. Flux's key does not decrypt it
    #[arg(long)]
    bootstrap: bool,
    /// In an env file, drop quotes, outer spaces and comments, as a shell or dotenv does
    #[arg(long, conflicts_with = "keep_quotes")]
    strip_quotes: bool,
    /// In an env file, store each value as it is written, as kubectl does
    #[arg(long)]
    keep_quotes: bool,
    #[command(flatten)]
    keys: KeyArgs,
    #[command(flatten)]
    new_namespace: NamespaceArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    let folder = target::managed(location, env)?;
    let keyring = args.keys.keyring(env)?;
    let naming = Naming {
        name: args.name.as_deref().map(|name| target::secret_name(name, args.namespace.as_deref())).transpose()?,
        namespace: args.namespace.clone().or(args.bootstrap.then(|| "kube-system".to_owned())),
    };
    let found = target::existing(&args.file, location, env)?;
    let (_, bytes) = read_input(found.as_ref().unwrap_or(&args.file))?;
    let file_name = if found.is_some() { args.file.to_string_lossy() } else { "standard input".into() };
    let quotes = args.strip_quotes.then_some(Quotes::Strip).or(args.keep_quotes.then_some(Quotes::Keep));
    let imported = secrets::secrets_in(&file_name, &bytes, &naming, quotes, &keyring)?;
    let is_clear =
        found.is_some_and(|file| file.is_file()) && Format::detect(tree::comparable(&bytes).as_bytes()).is_none();
    let note =
        is_clear.then(|| format!("{file_name} still holds the values in clear; delete it, and do not commit it"));
    let mut writer = target::writer(folder, &args.change, &args.new_namespace, location, env);
    writer.changer.keyring = keyring;
    writer.import(&imported, args.bootstrap, note.as_deref())
}
