//! Secrets from the files in which people keep them: manifests, env files and plain mappings, in clear or under SOPS.

use super::env_file::{self, Quotes};
use super::{SecretFile, SecretName, manifest};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{self, path};
use crate::format::keys::Keyring;
use crate::format::sops::{Format, SopsFile};
use crate::format::yaml::{self, Entry, Node, Scalar};
use crate::k8s::object::{self, Id, names};

/// Labels and annotations with these beginnings say who manages a live object, which is no longer so.
const MANAGERS: [&str; 4] =
    [manifest::LAST_APPLIED, "kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name", "meta.helm.sh/"];

/// The most values in one imported Secret.
const MAX_VALUES: usize = 5000;

/// What the user said of the name.
pub(crate) struct Naming {
    pub(crate) name: Option<SecretName>,
    /// For a Secret that has none of its own, and a file of values that is to give its name to the Secret.
    pub(crate) namespace: Option<String>,
}

pub(crate) struct Imported {
    pub(crate) name: SecretName,
    secret: Node,
}

pub(crate) fn secrets_in(
    file_name: &str,
    bytes: &[u8],
    naming: &Naming,
    quotes: Option<Quotes>,
    keyring: &Keyring,
) -> Result<Vec<Imported>> {
    let file = Span::file(file_name);
    let text = tree::decode(bytes, &file)?;
    let documents = match Format::detect(text.as_bytes()) {
        Some(found) => {
            let format = Some(Format::stored(file_name, &text)).filter(|named| *named != Format::Binary);
            let documents = SopsFile::parse(&text, format.unwrap_or(found), &file)?.decrypt(keyring)?;
            match format.unwrap_or(found) {
                Format::Dotenv => vec![env_file::reread(&documents[0], quotes)?],
                _ => documents,
            }
        }
        None if is_env(file_name, &text) => vec![env_file::parse(&text, &file, quotes)?],
        None => yaml::require_whole_values(&text, &file).and_then(|()| yaml::parse(&text, &file))?,
    };
    let mut secrets: Vec<Imported> = Vec::new();
    for document in documents.iter().filter(|document| !document.is_null()).flat_map(without_lists) {
        document.reject_duplicate_keys()?;
        let imported = read(document, file_name, naming).map_err(|error| error.or_at(&document.span))?;
        if secrets.iter().any(|earlier| earlier.name == imported.name) {
            return Err(Error::at(&document.span, format!("this is a second Secret for the name {}", imported.name))
                .hint("leave out NS/NAME to import each under its own name; if two have the same name, keep one"));
        }
        secrets.push(imported);
    }
    if secrets.is_empty() {
        return Err(no_values().or_at(&file));
    }
    Ok(secrets)
}

fn no_values() -> Error {
    Error::new("there are no values to import").hint(
        "give a Secret manifest, `KEY=value` lines or a YAML mapping; `gen secret set --from-file` takes any file",
    )
}

/// Where the name does not tell, the first line does: `KEY=...` is no YAML mapping.
fn is_env(file_name: &str, text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or("");
    match Format::of(file_name) {
        Format::Binary => first.split_once('=').is_some_and(|(key, _)| !key.contains([':', '{'])),
        format => format == Format::Dotenv,
    }
}

/// `kubectl get` puts several objects in a List.
fn without_lists(document: &Node) -> &[Node] {
    match document.kind() {
        "List" | "SecretList" if document.get("items").is_some() => document.list_at(&["items"]),
        _ => std::slice::from_ref(document),
    }
}

fn read(document: &Node, file_name: &str, naming: &Naming) -> Result<Imported> {
    let is_object =
        document.get("kind").is_some() && (document.get("apiVersion").is_some() || object::is_secret(document));
    if is_object && !object::is_secret(document) {
        return Err(Error::new(format!("this is a {}, not a Secret", document.kind()))
            .hint("remove it from the file, or move the file into the repository and run `gen secret encrypt`"));
    }
    let secret = if is_object { document.clone() } else { Node::map([("stringData", as_text(document)?)]) };
    manifest::validate_fields(&secret)?;
    if object::data_values(&secret).count() > MAX_VALUES {
        return Err(Error::new(format!("this has more values than the limit of {MAX_VALUES}"))
            .hint("split it into several Secrets"));
    }
    let own = Id::of(&secret);
    let stem = path::file_name(file_name).split('.').next().unwrap_or("");
    let name = match (&naming.name, naming.namespace.as_deref()) {
        (Some(given), _) => given.clone(),
        (None, _) if !own.namespace.is_empty() => SecretName::new(own.namespace, own.name)?,
        (None, _) if !is_object && !names::is_dns_subdomain(stem) => {
            return Err(Error::new("the file does not name a Secret").hint("put NAMESPACE/NAME after the file"));
        }
        (None, Some(namespace)) => SecretName::new(namespace, if is_object { own.name } else { stem })?,
        (None, None) => {
            let problem = if is_object { "the Secret has no namespace" } else { "the file does not name a Secret" };
            return Err(Error::new(problem).hint("put NAMESPACE/NAME after the file, or pass `--namespace`"));
        }
    };
    Ok(Imported { name, secret })
}

/// A mapping with each value as the text that it was written as.
fn as_text(mapping: &Node) -> Result<Node> {
    if mapping.entries().is_empty() {
        return Err(no_values());
    }
    let mut values = mapping.clone();
    for Entry { key, value } in values.entries_mut() {
        let Some(scalar) = value.scalar() else {
            return Err(Error::at(&value.span, format!("`{}` is {}, not a single value", key.text, value.describe()))
                .hint("to keep the whole file as one value, use `gen secret set --from-file`"));
        };
        if scalar.binary_bytes().is_none() && !value.is_null() {
            value.value = Node::string(value.text()).value;
        }
    }
    Ok(values)
}

impl Imported {
    pub(crate) fn new(name: SecretName, secret: Node) -> Self {
        Self { name, secret }
    }

    /// Adds the values, labels and annotations to the cluster's Secret. Those that it has besides stay.
    pub(crate) fn merge_into(&self, secret_file: &mut SecretFile) -> Result<()> {
        let is_new = secret_file.stored.is_none();
        let target = secret_file.secret()?;
        for field in ["labels", "annotations"] {
            let entries = self.secret.dig(&["metadata", field]).map(Node::entries).unwrap_or_default();
            for entry in entries.iter().filter(|entry| !MANAGERS.iter().any(|start| entry.key.text.starts_with(start)))
            {
                let values = target.get_or_insert("metadata", Node::null).get_or_insert(field, Node::null);
                values.get_or_insert(&entry.key.text, Node::null).value = Node::string(entry.value.text()).value;
            }
        }
        if let Some(kind) = self.secret.get("type").filter(|kind| !kind.text().is_empty()) {
            manifest::set_type(target, kind.text(), is_new)?;
        }
        if let Some(flag) = self.secret.get("immutable") {
            target.get_or_insert("immutable", Node::null).value = flag.value.clone();
        }
        for (_, key, value) in object::data_values(&self.secret) {
            let binary = value.scalar().and_then(Scalar::binary_bytes);
            manifest::set(target, key, &binary.or_else(|| manifest::get(&self.secret, key)).unwrap_or_default());
        }
        Ok(())
    }
}
