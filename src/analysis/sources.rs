//! Finds the files behind a `sourceRef`, and keeps one builder for each set of them.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use serde_json::json;

use super::{Analysis, EntryPoint, Graph, Secrets, remote};
use crate::base::diag::{Error, Result};
use crate::base::tree::Tree;
use crate::engine::flux::{self, Artifact, Copies, decrypt};
use crate::engine::kustomize::{Builder, Downloads};
use crate::fetch::git::GitUrl;
use crate::format::yaml::{self, Node};
use crate::k8s::object::{ObjectKey, Reference, Source, kinds};

/// By the [description](Found::description) of their files.
pub(super) type Builders<'a> = Mutex<HashMap<String, Arc<Builder<'a>>>>;

/// The sources of one walk.
pub(super) struct Sources<'w, 'a> {
    analysis: &'w Analysis<'a>,
    entry: &'w EntryPoint,
    secrets: Secrets<'w>,
    /// These keep what they have decrypted, so they end with the walk.
    decrypting_builders: Builders<'a>,
}

pub(super) struct Found<'a> {
    pub(super) builder: Arc<Builder<'a>>,
    /// Where the files are from, in a form that is equal only for the same files.
    pub(super) description: String,
}

impl<'w, 'a> Sources<'w, 'a> {
    pub(super) fn new(analysis: &'w Analysis<'a>, entry: &'w EntryPoint, secrets: Secrets<'w>) -> Self {
        Self { analysis, entry, secrets, decrypting_builders: Builders::default() }
    }

    /// The checkout that the user has given for a source, with the name that they gave.
    fn given(&self, ObjectKey { namespace, name, .. }: &ObjectKey) -> Option<&'w (String, Arc<dyn Tree>)> {
        self.analysis.options.sources.iter().find(|(given, _)| given == name || *given == format!("{namespace}/{name}"))
    }

    pub(super) fn is_given(&self, reference: &Reference) -> bool {
        self.given(&reference.key).is_some()
    }

    /// Whether a source is this repository.
    pub(super) fn is_own(&self, key: &ObjectKey, graph: &Graph) -> bool {
        let url_of = |key: &ObjectKey| graph.find(key).map_or("", |source| Source(source).url());
        let root = graph.root().source().key;
        let own = self.analysis.options.urls.iter().map(String::as_str).chain([self.entry.url.as_str(), url_of(&root)]);
        key.name == "flux-system"
            || *key == root
            || (key.kind == "GitRepository" && own.into_iter().any(|own| GitUrl::same_repository(own, url_of(key))))
    }

    /// What a source is at. It ends in the ID of a commit or in a digest.
    pub(super) fn revision(&self, source: Option<&Node>, graph: &Graph) -> Option<String> {
        match source.map(|source| (source, ObjectKey::of(source))) {
            Some((_, key)) if self.given(&key).is_some() => None,
            Some((source, key)) if !self.is_own(&key, graph) => {
                Some(remote::fetch(source, self.analysis.options.store.as_ref()?)?.ok()?.revision.clone())
            }
            _ => self.analysis.options.revision.clone(),
        }
    }

    /// `None` if the graph does not hold the source, or does not yet.
    pub(super) fn find(&self, reference: &Reference, graph: &Graph, decrypts: bool) -> Result<Option<Found<'a>>> {
        let (key, analysis) = (&reference.key, self.analysis);
        let object = graph.find(key);
        let ignore = object.map_or("", |source| Source(source).ignore());
        let plain = |tree: Arc<dyn Tree + 'a>, origin: [&str; 2]| {
            self.builder(json!([origin, ignore]).to_string(), decrypts, || Ok(Artifact::new(tree, ignore))).map(Some)
        };
        let fetched = || remote::fetch(object?, analysis.options.store.as_ref()?);
        match self.given(key) {
            Some((name, tree)) => plain(tree.clone(), ["given", name]),
            None if key.kind == "ExternalArtifact" => self.composed(reference, graph, decrypts),
            None if self.is_own(key, graph) => {
                plain(analysis.carried.clone().map_or(analysis.tree.clone(), |carried| carried as _), ["own", ""])
            }
            None if object.is_none() => Ok(None),
            None => {
                let flag = if key.kind == "Bucket" { "" } else { "`--fetch`, or " };
                let foreign = Error::not_built(&reference.span, format_args!("the {key} is not this repository"));
                let files =
                    fetched().unwrap_or(Err(foreign.hint(format!("pass {flag}`--source {}=DIR`", key.name))))?;
                plain(files.clone(), ["fetched", &files.request])
            }
        }
    }

    fn composed(&self, reference: &Reference, graph: &Graph, decrypts: bool) -> Result<Option<Found<'a>>> {
        let generators = graph
            .of_kind(kinds::ARTIFACT_GENERATOR)
            .filter(|generator| generator.namespace() == reference.key.namespace);
        let mut artifacts = generators.flat_map(|generator| {
            generator.list_at(&["spec", "artifacts"]).iter().map(move |artifact| (generator, artifact))
        });
        let Some((generator, artifact)) =
            artifacts.find(|(_, artifact)| artifact.text_at(&["name"]) == reference.key.name)
        else {
            let foreign =
                |_| Error::not_built(&reference.span, format_args!("another controller fills the {}", reference.key));
            return graph.find(&reference.key).map(foreign).map_or(Ok(None), Err);
        };
        let mut description = yaml::to_json(artifact).to_string();
        let mut operations = Vec::new();
        for operation in artifact.list_at(&["copy"]) {
            let (alias, pattern) =
                operation.text_at(&["from"]).trim_start_matches('@').split_once('/').unwrap_or_default();
            let is_it = |source: &&Node| source.text_at(&["alias"]) == alias;
            let source = generator
                .list_at(&["spec", "sources"])
                .iter()
                .find(is_it)
                .map(|source| Reference::new(source, "", &reference.key.namespace));
            let source = source.ok_or_else(|| {
                Error::at(&operation.span, format!("no source has the alias `{alias}`"))
                    .hint("add it to `spec.sources`")
            })?;
            if source.key.kind == "ExternalArtifact" || operation.has_unknown() {
                return Err(Error::not_built(
                    &operation.span,
                    "a copy from another generated artifact, or of an unknown path",
                ));
            }
            let Some(found) = self.find(&source, graph, false)? else { return Ok(None) };
            description += &found.description;
            operations.push((operation, found.builder.shared_tree(), pattern));
        }
        let compose = || {
            let mut copies = Copies::default();
            operations
                .iter()
                .try_for_each(|(operation, tree, pattern)| copies.add(operation, tree, pattern))
                .map(|()| copies)
        };
        self.builder(description, decrypts, compose).map(Some)
    }

    fn builder<T: Tree + 'a>(
        &self,
        description: String,
        decrypts: bool,
        tree: impl FnOnce() -> Result<T>,
    ) -> Result<Found<'a>> {
        let keyring = self.secrets.revealing_keyring().filter(|_| decrypts);
        let builders = if keyring.is_some() { &self.decrypting_builders } else { &self.analysis.builders };
        let mut builders = builders.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(builder) = builders.get(&description) {
            return Ok(Found { builder: builder.clone(), description });
        }
        let opener = keyring.map(|keyring| decrypt::opener(keyring.clone(), self.secrets.keeps_ciphertext()));
        let downloads = self.analysis.options.store.clone().map(|store| store as Arc<dyn Downloads>);
        let builder = Arc::new(flux::builder(tree()?, opener).with_downloads(downloads, false));
        builders.insert(description.clone(), builder.clone());
        Ok(Found { builder, description })
    }
}
