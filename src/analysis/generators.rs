//! The ExternalArtifacts that ArtifactGenerators make, and their files.

use std::sync::Arc;

use super::namespaces::ManagedNamespace;
use super::sources::{Found, Search, Sources};
use super::{Graph, State, Unit};
use crate::base::diag::{Error, Result};
use crate::base::tree::path;
use crate::engine::flux::{Copies, path_pattern};
use crate::engine::resource_set::Artifact;
use crate::format::yaml::{self, Node};
use crate::k8s::object::{ObjectKey, Reference, kinds};

/// The source and the path in `@alias/path`.
fn aliased<'n>(generator: &Node, field: &'n Node) -> Result<(Reference, &'n str)> {
    let Some((alias, path)) = field.text().strip_prefix('@').and_then(|text| text.split_once('/')) else {
        return Err(Error::at(&field.span, "the path does not start with the alias of a source")
            .hint("write it like `@repo/apps/**`"));
    };
    let sources = generator.list_at(&["spec", "sources"]);
    match sources.iter().find(|source| source.text_at(&["alias"]) == alias) {
        Some(source) if source.has_unknown() => Err(Error::not_built(&source.span, "a copy from an unknown source")),
        Some(source) => Ok((Reference::new(source, "", generator.namespace()), path)),
        None => {
            Err(Error::at(&field.span, format!("no source has the alias `{alias}`")).hint("add it to `spec.sources`"))
        }
    }
}

/// The part of a path above its first glob or capture.
fn fixed_part(pattern: &str) -> &str {
    pattern.find(['*', '?', '[', '{']).map_or(pattern, |at| path::parent(&pattern[..at]))
}

fn key_of(generator: &Node, artifact: &Node) -> ObjectKey {
    let namespace = artifact.given(&["namespace"]).unwrap_or(generator.namespace());
    ObjectKey::new("ExternalArtifact", namespace, artifact.text_at(&["name"]))
}

fn pattern_of(generator: &Node) -> Option<&Node> {
    generator.spec("pathPattern").filter(|pattern| !pattern.text().is_empty())
}

/// The entries of `artifacts` as they are written, with any captures in their names.
fn templates(generator: &Node) -> &[Node] {
    generator.list_at(&["spec", "artifacts"])
}

/// Whether `key` may be what comes of a `template`.
fn may_become(template: &ObjectKey, key: &ObjectKey) -> bool {
    template.kind == key.kind
        && path_pattern::fits(&template.name, &key.name)
        && path_pattern::fits(&template.namespace, &key.namespace)
}

/// Those that source-watcher gives the artifact of an entry, but for the generator's UID. `None` if some are unknown.
fn labels(generator: &Node, artifact: &Node) -> Option<Node> {
    let mut labels = Node::map([]);
    let given = [generator.dig(&["spec", "commonMetadata", "labels"]), artifact.get(path_pattern::CAPTURES)];
    for entry in given.into_iter().flatten().flat_map(Node::entries) {
        labels.set(&entry.key.text, entry.value.clone());
    }
    labels.set("app.kubernetes.io/managed-by", Node::string("source-watcher"));
    let is_named = !["name", "namespace"].iter().filter_map(|field| artifact.get(field)).any(Node::has_unknown);
    (is_named && !labels.has_unknown()).then_some(labels)
}

impl Graph {
    /// Whether a generator makes an ExternalArtifact or a Namespace, or may where gen could not match its `pathPattern`.
    pub(crate) fn generates(&self, key: &ObjectKey) -> bool {
        self.artifacts.iter().any(|artifact| may_become(artifact, key))
            || (key.group_kind() == kinds::NAMESPACE && self.manages_namespace(&key.name))
    }
}

impl<'a> Sources<'_, 'a> {
    /// The artifacts of a generator with a pattern. `None` while its source is not known, or if that is above.
    fn expansion(&self, generator: &Node, pattern: &Node, search: Search<'_>) -> Result<Option<Arc<Vec<Node>>>> {
        if pattern.has_unknown() {
            return Err(Error::not_built(&pattern.span, "the artifacts of an unknown `pathPattern`"));
        }
        let (source, path) = aliased(generator, pattern)?;
        if search.above.contains(&&source.key) {
            return Ok(None);
        }
        let Some(found) = self.find_with_below(&source, fixed_part(path), search.for_part())? else {
            return Ok(None);
        };
        let expand = || path_pattern::expand(path, &pattern.span, templates(generator), found.builder.tree());
        self.expansions.get(&format!("{}{}", yaml::to_json(generator), found.description), expand).map(Some)
    }

    /// The generator that makes an artifact, and its entry there.
    fn maker<'g>(&self, key: &ObjectKey, search: Search<'g>) -> Result<Option<(&'g Node, Node)>> {
        let (generators, mut fault) = (search.graph.of_kind(kinds::ARTIFACT_GENERATOR), None);
        let among = |generator: &'g Node, artifacts: &[Node]| {
            artifacts
                .iter()
                .find(|artifact| key_of(generator, artifact) == *key)
                .map(|found| (generator, found.clone()))
        };
        let mut plain = generators.clone().filter(|generator| pattern_of(generator).is_none());
        if let Some(found) = plain.find_map(|generator| among(generator, templates(generator))) {
            return Ok(Some(found));
        }
        for (generator, pattern) in generators.filter_map(|generator| Some((generator, pattern_of(generator)?))) {
            if templates(generator).iter().any(|template| may_become(&key_of(generator, template), key)) {
                match self.expansion(generator, pattern, search).map(|artifacts| among(generator, &artifacts?)) {
                    Ok(None) => {}
                    Ok(found) => return Ok(found),
                    Err(error) => fault = fault.or(Some(error)),
                }
            }
        }
        fault.map_or(Ok(None), Err)
    }

    /// The artifact itself is the last of those above.
    pub(super) fn generated(&self, reference: &Reference, search: Search<'_>) -> Result<Option<Found<'a>>> {
        let Some((generator, artifact)) = self.maker(&reference.key, search)? else {
            let foreign =
                |_| Error::not_built(&reference.span, format_args!("another controller fills the {}", reference.key));
            return search.graph.find(&reference.key).map(foreign).map_or(Ok(None), Err);
        };
        self.compose(generator, &artifact, search)
    }

    fn compose(&self, generator: &Node, artifact: &Node, search: Search<'_>) -> Result<Option<Found<'a>>> {
        let (mut description, mut operations) = (yaml::to_json(artifact).to_string(), Vec::new());
        for operation in artifact.list_at(&["copy"]) {
            if operation.has_unknown() {
                return Err(Error::not_built(&operation.span, "a copy of an unknown path"));
            }
            let (source, pattern) = aliased(generator, operation.get("from").unwrap_or(operation))?;
            let Some(found) = self.find_with_below(&source, fixed_part(pattern), search.for_part())? else {
                return Ok(None);
            };
            description += &found.description;
            operations.push((operation, found.builder.shared_tree(), pattern));
        }
        let compose = || {
            let mut copies = Copies::default();
            let done =
                operations.iter().try_for_each(|(operation, tree, pattern)| copies.add(operation, tree, pattern));
            done.map(|()| copies)
        };
        self.builder(description, None, search.decrypts, compose).map(Some)
    }

    /// The entries of a generator's `artifacts`, once for each folder if it has a pattern. `None` if gen cannot match that.
    fn entries(&self, generator: &Node, graph: &Graph) -> Result<Option<Arc<Vec<Node>>>> {
        match pattern_of(generator) {
            Some(pattern) => self.expansion(generator, pattern, Search { graph, decrypts: false, above: &[] }),
            None => Ok(Some(Arc::new(templates(generator).to_vec()))),
        }
    }

    /// The ExternalArtifacts that the graph holds, or that its generators make, as an input provider finds them.
    pub(super) fn labelled_artifacts(&self, graph: &Graph) -> Vec<Artifact> {
        let as_applied = |object: &Node| {
            let labels = object.dig(&["metadata", "labels"]).cloned().unwrap_or_else(|| Node::map([]));
            let is_known = object.unknown_name().is_none() && !labels.has_unknown();
            Artifact { key: ObjectKey::of(object), labels: is_known.then_some(labels) }
        };
        let mut all: Vec<Artifact> = graph.of_kind(kinds::EXTERNAL_ARTIFACT).map(as_applied).collect();
        for generator in graph.of_kind(kinds::ARTIFACT_GENERATOR) {
            let entries = self.entries(generator, graph).ok().flatten();
            all.extend(entries.as_deref().map_or(templates(generator), Vec::as_slice).iter().map(|artifact| {
                Artifact {
                    key: key_of(generator, artifact),
                    labels: labels(generator, artifact).filter(|_| entries.is_some()),
                }
            }));
        }
        all
    }

    /// The artifacts and the Namespaces that the graph's generators make. Where a pattern cannot be matched, the names keep
    /// their captures. One artifact that fails stops its whole generator, so the faults of those that nothing uses are
    /// recorded too.
    pub(super) fn products(&self, graph: &Graph) -> (Vec<ObjectKey>, Vec<ManagedNamespace>) {
        let (mut keys, mut namespaces) = (Vec::new(), Vec::new());
        for generator in graph.of_kind(kinds::ARTIFACT_GENERATOR) {
            let record = |error: &Error| {
                let is_told = |unit: &Unit| matches!(&unit.state, State::Failed(own) if own.span() == error.span());
                let is_own = error.span().name() == generator.span.name();
                if is_own && !error.is_not_built() && !graph.units.iter().any(is_told) {
                    self.record_fault(error.clone());
                }
            };
            let entries = self.entries(generator, graph).inspect_err(record).ok().flatten();
            for artifact in entries.as_deref().map_or(templates(generator), Vec::as_slice) {
                let key = key_of(generator, artifact);
                if entries.is_some() {
                    let search = Search { graph, decrypts: false, above: &[&key] };
                    self.compose(generator, artifact, search).err().iter().for_each(record);
                }
                match ManagedNamespace::of(generator, artifact, self.analysis.compiled()) {
                    Ok(managed) => namespaces.extend(managed),
                    Err(error) => self.record_fault(error),
                }
                keys.push(key);
            }
        }
        (keys, namespaces)
    }
}
