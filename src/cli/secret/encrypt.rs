//! `gen secret encrypt`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::rules::{self, Choice};
use super::site::{NamespaceArgs, Site};
use crate::bundle::secrets::SecretFile;
use crate::cli::change::{ChangeArgs, Wish};
use crate::cli::location::Location;
use crate::diag::{Error, Result, Span};
use crate::git::Repo;
use crate::keys::Keyring;
use crate::object::{self, go_regex};
use crate::process::Environment;
use crate::sops::{Format, Policy, SopsFile};
use crate::tree::{self, Tree};
use crate::yaml::Node;

const EXAMPLES: &str = "\
Examples:
  gen secret encrypt apps/prod/database.sops.yaml apps/prod/values.sops.yaml
  gen secret encrypt apps/prod/release.yaml --encrypted-regex '^password$'";

/// Encrypt files where they are, and commit them
///
/// The rule in .sops.yaml says to whom, and which values. In a cluster's folders those are the data of Kubernetes
/// objects, and all of any other file, such as Helm values. This takes public keys only.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// YAML, JSON, dotenv (.env) or INI, as its name says; anything else is encrypted as one value
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Encrypt what lies below the keys that match, whatever the rule selects
    #[arg(long, value_name = "REGEX", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    encrypted_regex: Option<String>,
    /// The format of the files, where their names do not tell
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
    let places = args.files.iter().map(|file| Site::of_file(file, location, env)).collect::<Result<Vec<_>>>()?;
    let site = &places[0].0;
    if let Some((_, path)) = places.iter().find(|(other, _)| other.root != site.root) {
        return Err(Error::in_file(path, format!("the file is not in {}, as the first one is", site.root.display()))
            .hint("encrypt it by itself"));
    }
    let message = match &places[..] {
        [(_, only)] => format!("Encrypt {only}"),
        _ => format!("Encrypt {} files", places.len()),
    };
    let keyring = Keyring::new(env);
    let named: Vec<String> = places.iter().map(|(_, path)| path.clone()).collect();
    site.change(&args.change, &args.namespace, &named, &keyring, &|work: &dyn Tree| {
        let (mut files, mut notes) = (BTreeMap::new(), Vec::new());
        for (_, path) in &places {
            let bytes =
                work.read(path)?.ok_or_else(|| Error::in_file(path, "there is no such file").hint("check the path"))?;
            if let Some(text) = encrypted_already(path, &bytes)? {
                notes.push(format!("{path} is encrypted already"));
                files.insert(path.clone(), Some(text));
                continue;
            }
            let named = Format::ALL.into_iter().find(|format| args.input_type.as_deref() == Some(format.name()));
            let format = named.unwrap_or(Format::of(path));
            let documents = format.read(&bytes, &Span::file(path))?;
            let choice = rules::choose(site, work, path, format, &keyring, env)?;
            let policy = policy_for(choice, &documents, args.encrypted_regex.as_deref())?;
            let secret_file = SecretFile::create(path, documents, format, &policy, &keyring)?;
            files.insert(path.clone(), Some(secret_file.text()?));
            notes.extend(secret_file.substitution_remark().into_iter().chain(history_remark(site, path)?));
        }
        Ok(Wish { notes, ..site.wish(work, message.clone(), files)? })
    })
}

/// The text of a file that is a SOPS file, and has nothing in clear that its own rule selects.
fn encrypted_already(path: &str, bytes: &[u8]) -> Result<Option<String>> {
    let file = Span::file(path);
    let Ok(text) = tree::decode(bytes, &file) else { return Ok(None) };
    let Ok(sealed) = SopsFile::parse(&text, Format::stored(path, &text), &file) else { return Ok(None) };
    match sealed.wrongly_clear()?.first() {
        Some(clear) => Err(Error::at(&clear.span, "this value was added in clear to a file that is encrypted already")
            .hint("take it out, and add it with `gen secret edit`")),
        None => Ok(Some(text.into_owned())),
    }
}

/// The rule for manifests would leave other YAML, such as Helm values, in clear. So that is encrypted as a whole.
pub(super) fn policy_for(choice: Choice, documents: &[Node], keys: Option<&str>) -> Result<Policy> {
    let Choice { mut policy, is_gens } = choice;
    let is_object = |document: &Node| {
        object::is_secret(document) || ["apiVersion", "kind"].iter().all(|field| document.get(field).is_some())
    };
    let other = documents.iter().find(|document| !is_object(document)).filter(|_| policy.is_for_manifests());
    match other {
        _ if keys.is_some() => policy.select(keys),
        None => {}
        // The user's own rule is followed to the letter wherever it selects anything.
        Some(_) if !is_gens && documents.iter().any(has_data) => {}
        Some(other) if documents.iter().any(is_object) => {
            return Err(Error::at(&other.span, "this document is no Kubernetes object, but others in the file are")
                .note("one rule cannot encrypt all of this one and only the data of those")
                .hint("give it `apiVersion` and `kind`, or move it to a file of its own"));
        }
        Some(_) => policy.select(None),
    }
    Ok(policy)
}

fn has_data(node: &Node) -> bool {
    node.get("data").or(node.get("stringData")).is_some() || node.children().any(has_data)
}

fn history_remark(site: &Site<'_>, path: &str) -> Result<Option<String>> {
    if !site.is_repository() {
        return Ok(None);
    }
    let repo = Repo::open(&site.root)?;
    let head: &dyn Tree = &repo.head()?;
    let was_clear = head.read(path)?.is_some_and(|bytes| Format::detect(&bytes).is_none());
    Ok(was_clear.then(|| format!("{path} was committed in clear, and stays so in git's history; replace its secrets")))
}
