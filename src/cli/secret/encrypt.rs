//! `gen secret encrypt`.

use std::path::PathBuf;

use super::target::{self, NamespaceArgs};
use crate::base::diag::{Error, Result, Span};
use crate::base::pattern::go_regex;
use crate::base::process::Environment;
use crate::cli::change::ChangeArgs;
use crate::cli::location::Location;
use crate::format::sops::Format;

const EXAMPLES: &str = "\
Examples:
  gen secret encrypt apps/prod/database.sops.yaml apps/prod/values.sops.yaml
  gen secret encrypt apps/prod/release.yaml --encrypted-regex '^password$'";

/// Encrypt files in place, and commit them
///
/// The file's rule in .sops.yaml decides the recipients, and which values are encrypted. In a cluster's folders, gen
/// encrypts `data` and `stringData` of Kubernetes objects, and every value of other files, such as Helm values. You
/// need no private key.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// YAML, JSON, dotenv (.env) or INI, by its extension; any other file is encrypted as a whole
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Encrypt the values of the keys that match, instead of those that the rule selects
    #[arg(long, value_name = "REGEX", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    encrypted_regex: Option<String>,
    /// The format of the files, if their extensions do not show it
    #[arg(long, value_name = "FORMAT", value_parser = Format::ALL.map(Format::name))]
    input_type: Option<String>,
    #[command(flatten)]
    namespace: NamespaceArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<()> {
    if let Some(pattern) = &args.encrypted_regex {
        go_regex(pattern).map_err(|error| error.or_at(&Span::file("--encrypted-regex")))?;
    }
    let (folder, first) = target::locate(&args.files[0], location, env)?;
    let mut paths = vec![first];
    for file in &args.files[1..] {
        let (other, path) = target::locate(file, location, env)?;
        if other.root() != folder.root() {
            let problem = format!("the file is not in {}, as the first one is", folder.root().display());
            return Err(Error::in_file(&path, problem).hint("encrypt it by itself"));
        }
        paths.push(path);
    }
    let format = Format::ALL.into_iter().find(|format| args.input_type.as_deref() == Some(format.name()));
    let writer = target::writer(folder, &args.change, &args.namespace, location, env);
    writer.encrypt(&paths, format, args.encrypted_regex.as_deref())
}
