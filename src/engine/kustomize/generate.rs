//! ConfigMap and Secret generators, and the hash that ends a generated name.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::builder::Input;
use super::edit;
use super::file::{Metadata, Pairs, Text};
use super::loader::Loader;
use super::resource::{Resource, effective_id};
use super::set::Resources;
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::path;
use crate::format::sops::ciphertext;
use crate::format::yaml::{self, Dialect, Entry, Located, Node, Scalar, Value};
use crate::k8s::object::Id;

/// Go's line scanner stops without a word at a line of this length.
const MAX_ENV_LINE: usize = 64 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct GeneratorArgs {
    name: String,
    namespace: String,
    behavior: String,
    literals: Vec<Text>,
    files: Vec<Text>,
    envs: Vec<Text>,
    env: Option<Text>,
    options: GeneratorOptions,
    #[serde(rename = "type")]
    secret_type: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct GeneratorOptions {
    labels: Pairs,
    annotations: Pairs,
    disable_name_suffix_hash: bool,
    immutable: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Behavior {
    Create,
    Merge,
    Replace,
}

/// A generated object, and what to do with one of the same name.
#[derive(Clone)]
pub(super) struct Generated {
    pub(super) resource: Resource,
    behavior: Behavior,
}

impl GeneratorArgs {
    /// The place of its first input that is a SOPS file. It fails for one that Flux would not decrypt.
    pub(super) fn encrypted_input(&self, loader: Loader<'_>) -> Result<Option<Span>> {
        let is_encrypted = |entry: &&Text| {
            let file = Text { value: entry.rsplit('=').next().unwrap_or(entry).to_owned(), ..(*entry).clone() };
            loader.bytes(&file).is_ok_and(|(bytes, _)| ciphertext::is_in(bytes))
        };
        match self.env.iter().find(is_encrypted) {
            Some(old) => Err(Error::at(
                &old.span,
                "Flux does not decrypt the file of `env`, so the Secret would hold ciphertext",
            )
            .hint("list it under `envs`")),
            None => Ok(self.envs.iter().chain(&self.files).find(is_encrypted).map(|entry| entry.span.clone())),
        }
    }

    /// The arguments of a generator plugin, which is named by its metadata and knows no `env`.
    pub(super) fn for_plugin(mut self, kind: &str, metadata: Metadata) -> Self {
        self.name = if self.name.is_empty() { metadata.name } else { self.name };
        self.namespace = if self.namespace.is_empty() { metadata.namespace.value } else { self.namespace };
        Self { env: None, secret_type: self.secret_type.filter(|_| kind == "Secret"), ..self }
    }
}

impl Generated {
    pub(super) fn plain(node: Node) -> Self {
        Self { resource: Resource::new(node), behavior: Behavior::Create }
    }

    /// `kind` is `ConfigMap` or `Secret`.
    pub(super) fn new(
        loader: Loader<'_>,
        kind: &str,
        args: &Located<GeneratorArgs>,
        shared: &GeneratorOptions,
    ) -> Result<Self> {
        if args.name.is_empty() {
            return Err(Error::at(&args.span, format!("the generated {kind} has no `name`")).hint("add one"));
        }
        let mut metadata = Node::map([("name", Node::string(&args.name))]);
        if !args.namespace.is_empty() {
            metadata.set("namespace", Node::string(&args.namespace));
        }
        for (field, shared, own) in [
            ("labels", &shared.labels, &args.options.labels),
            ("annotations", &shared.annotations, &args.options.annotations),
        ] {
            for (key, value) in shared.iter().chain(own) {
                metadata.get_or_insert(field, Node::null).set(key, Node::string(value).at(&value.span));
            }
        }
        let mut node =
            Node::map([("apiVersion", Node::string("v1")), ("kind", Node::string(kind)), ("metadata", metadata)]);
        let (mut data, mut binary) = (Vec::new(), Vec::new());
        for (key, (bytes, span)) in read_sources(loader, args, kind == "Secret")? {
            let entry = |text: &str| Entry { key: Scalar::string(&key), value: Node::string(text).at(&span) };
            match str::from_utf8(&bytes) {
                _ if kind == "Secret" => data.push(entry(&wrapped_base64(&bytes))),
                Ok(text) => data.push(entry(text)),
                Err(_) => binary.push(entry(&wrapped_base64(&bytes))),
            }
        }
        for (field, entries) in [("data", data), ("binaryData", binary)] {
            if !entries.is_empty() || (kind, field) == ("Secret", "data") {
                node.set(field, Node::new(Value::Map(entries), args.span.clone()));
            }
        }
        match &args.secret_type {
            Some(given) if kind != "Secret" => {
                return Err(Error::at(&given.span, "a ConfigMap has no `type`")
                    .hint("remove it, or move the entry to `secretGenerator`"));
            }
            Some(given) if !given.is_empty() => node.set("type", Node::string(given)),
            _ if kind == "Secret" => node.set("type", Node::string("Opaque")),
            _ => {}
        }
        if args.options.immutable || shared.immutable {
            node.set("immutable", Scalar::plain("true").into());
        }
        let mut resource = Resource::new(node.at(&args.span));
        resource.history.generated = true;
        resource.history.needs_hash = !(args.options.disable_name_suffix_hash || shared.disable_name_suffix_hash);
        let behavior = match args.behavior.as_str() {
            "merge" => Behavior::Merge,
            "replace" => Behavior::Replace,
            _ => Behavior::Create,
        };
        Ok(Self { resource, behavior })
    }

    /// Adds the object, or lets it take the place of the one that has or had its ID.
    pub(super) fn add_to(self, set: &mut Resources<'_>) -> Result<()> {
        let node = &self.resource.node;
        let found = set.find_id(effective_id(node, set.schemas));
        let refuse = |problem: &str, hint: &str| {
            let error = Error::at(&node.span, format!("{} {problem}", Id::of(node))).hint(hint);
            Err(found.iter().fold(error, |error, &other| error.note(format!("see {}", set.get(other).node.span))))
        };
        match (&found[..], self.behavior) {
            ([], Behavior::Create) => set.extend([self.resource]),
            ([], _) => refuse(
                "is not in any base, so there is nothing to merge or replace",
                "check its name and namespace, or remove `behavior`",
            )
            .map_err(Error::for_lack_of_object),
            ([_], Behavior::Create) => refuse("is in the build already", "set `behavior` to `merge` or `replace`"),
            (&[position], _) => set.update(position, |old| self.succeed(old)),
            _ => refuse("matches several objects", "use the name that one of them has now, with its prefix or suffix"),
        }
    }

    fn succeed(self, old: &mut Resource) -> Result<()> {
        let Resource { mut node, history, .. } = self.resource;
        for field in ["labels", "annotations"] {
            if let Some(metadata) = node.get_mut("metadata") {
                inherit(metadata, field, old.node.dig(&["metadata", field]), Node::spelling);
            }
        }
        if self.behavior == Behavior::Merge {
            for field in ["data", "binaryData"] {
                inherit(&mut node, field, old.node.get(field), Node::text);
            }
        }
        for field in ["name", "namespace"] {
            edit::set_metadata(&mut node, field, old.node.text_at(&["metadata", field]))?;
        }
        old.node = node;
        old.history.needs_hash &= history.needs_hash;
        if self.behavior == Behavior::Replace || old.history.origin.is_none() {
            old.history.origin = history.origin;
        }
        Ok(())
    }
}

/// Adds to a mapping of strings the entries of `older` that it lacks, and drops it if it stays empty.
fn inherit(parent: &mut Node, field: &str, older: Option<&Node>, text: fn(&Node) -> &str) {
    let own = parent.remove(field);
    let entries = older.into_iter().chain(&own).flat_map(Node::entries);
    let merged: BTreeMap<&str, Node> =
        entries.map(|entry| (&*entry.key.text, Node::string(text(&entry.value)).at(&entry.value.span))).collect();
    if !merged.is_empty() {
        parent.set(field, Node::map(merged).at(&parent.span));
    }
}

fn read_sources(loader: Loader<'_>, args: &GeneratorArgs, secret: bool) -> Result<BTreeMap<String, (Vec<u8>, Span)>> {
    let mut values = BTreeMap::new();
    let mut add = |key: &str, bytes: Vec<u8>, span: Span| match values.insert(key.to_owned(), (bytes, span.clone())) {
        Some((_, first)) => Err(Error::at(&span, format!("the key `{key}` is generated twice"))
            .note(format!("it is first set at {first}"))
            .hint("remove one, or name a file's key as in `key=path`")),
        None => Ok(()),
    };
    for entry in args.envs.iter().chain(args.env.iter().filter(|env| !env.is_empty())) {
        let (bytes, file) = loader.input(entry, secret.then_some(Input::Env(entry)))?;
        let text = str::from_utf8(&bytes).map_err(|_| {
            Error::at(&file, "kustomize reads env files only in UTF-8, and this one is not").hint("save it as UTF-8")
        })?;
        yaml::require_few_pairs(text, &file)?;
        for (index, line) in text.strip_prefix('\u{feff}').unwrap_or(text).split('\n').enumerate() {
            if line.len() >= MAX_ENV_LINE {
                return Err(Error::at(
                    &file.below(index + 1),
                    "kustomize silently drops this line of over 64 KiB, and all after it",
                )
                .hint("put the value in a file of its own, under `files`"));
            }
            let line = line.strip_suffix('\r').unwrap_or(line).trim_start();
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            if !key.is_empty() && !key.starts_with('#') {
                add(key, value.into(), file.below(index + 1))?;
            }
        }
    }
    for literal in &args.literals {
        let Some((key, value)) = literal.split_once('=').filter(|(key, _)| !key.is_empty()) else {
            return Err(Error::at(&literal.span, "the literal has no key").hint("write it as `key=value`"));
        };
        let unquoted = ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
        add(key, unquoted.unwrap_or(value).into(), literal.span.clone())?;
    }
    for entry in &args.files {
        let (key, file) = entry.split_once('=').unwrap_or((path::file_name(entry), entry));
        if key.is_empty() || file.is_empty() || file.contains('=') {
            return Err(Error::at(&entry.span, "the entry is neither `path` nor `key=path`")
                .hint("use `=` at most once, with text on both sides"));
        }
        add(
            key,
            loader.input(&Text { value: file.to_owned(), ..entry.clone() }, secret.then_some(Input::File(key)))?.0,
            entry.span.clone(),
        )?;
    }
    Ok(values)
}

/// Base64 that fills a line of 70 characters is wrapped, and then ends with a line break.
fn wrapped_base64(bytes: &[u8]) -> String {
    let encoded = BASE64_STANDARD.encode(bytes);
    if encoded.len() < 70 {
        return encoded;
    }
    (0..encoded.len()).step_by(70).flat_map(|start| [&encoded[start..encoded.len().min(start + 70)], "\n"]).collect()
}

/// Ends the name of each object that asked for it with a hash of its content.
pub(super) fn add_hashes(set: &mut Resources<'_>) -> Result<()> {
    let schemas = set.schemas;
    for resource in set.iter_mut().filter(|resource| resource.history.needs_hash) {
        let name = format!("{}-{}", Id::of(&resource.node).name, hash(&resource.node)?);
        resource.remember_id(schemas);
        edit::set_metadata(&mut resource.node, "name", &name)?;
    }
    Ok(())
}

fn hash(object: &Node) -> Result<String> {
    let field = |key: &str| -> Result<Json> {
        let Some(mut value) = object.get(key).filter(|value| value.scalar().is_none()).cloned() else {
            return Ok(object.get(key).map_or("", Node::spelling).into());
        };
        yaml::normalize(&mut value, Dialect::Modern)?;
        Ok(yaml::to_json(&value))
    };
    let kind = object.kind();
    // kustomize means to hash the name too, but looks it up in a way that never finds it.
    let mut content = json!({"kind": kind, "name": "", "data": field("data")?});
    let optional = match kind {
        "ConfigMap" => "binaryData",
        "Secret" => {
            content["type"] = field("type")?;
            "stringData"
        }
        _ => {
            return Err(Error::at(
                &object.span,
                format!("a patch changes the kind of this generated object to {kind}, which cannot get a hash"),
            )
            .hint("set `disableNameSuffixHash: true` in the generator's options"));
        }
    };
    if object.get(optional).is_some_and(Node::is_map) {
        content[optional] = field(optional)?;
    }
    // Hex digits without vowels or their look-alikes, so that no word is spelled by chance.
    let digit = |nibble: u8| char::from(b"gh2k456789mbcdtf"[usize::from(nibble)]);
    Ok(Sha256::digest(yaml::go_json(content, false))[..5]
        .iter()
        .flat_map(|byte| [digit(byte >> 4), digit(byte & 15)])
        .collect())
}
