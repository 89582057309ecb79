//! What a unit is built from, so that a comparison can tell whether a change reaches one that gen cannot build.

use serde_json::{Value as Json, json};

use super::unit::{InputDigests, State, Unit, UnitKind};
use super::walk::Walk;
use crate::base::digest::sha256;
use crate::engine::flux::{self, Extent};
use crate::format::sops::ciphertext;
use crate::format::yaml::{self, Node};
use crate::k8s::object::{self, Source};

/// The fields of Flux's objects that say when and with what rights, and nothing of what is applied.
const MANNERS: [&str; 16] = [
    "interval",
    "retryInterval",
    "timeout",
    "suspend",
    "dependsOn",
    "wait",
    "healthChecks",
    "healthCheckExprs",
    "secretRef",
    "serviceAccountName",
    "prune",
    "deletionPolicy",
    "maxHistory",
    "driftDetection",
    "rollback",
    "verify",
];

/// What an object holds that decides what is applied.
pub(super) fn content(object: &Node, with_secrets: bool) -> Json {
    let mut content = object.clone();
    content.entries_mut().iter_mut().filter(|entry| entry.key.text == "spec").for_each(|spec| {
        MANNERS.iter().for_each(|field| drop(spec.value.remove(field)));
    });
    ["metadata", "apiVersion", "status"].iter().for_each(|field| drop(content.remove(field)));
    let is_secret = object::is_secret(object);
    content.for_each_mut(&mut |node| {
        if !with_secrets && node.scalar().is_some() && (is_secret || ciphertext::is_in(node.text())) {
            *node = Node::null();
        }
    });
    let mut content = yaml::to_json(&content);
    content.sort_all_objects();
    content
}

impl InputDigests {
    pub(super) fn new<'n>(objects: impl Iterator<Item = &'n Node> + Clone, rest: &Json) -> Self {
        let digest = |with_secrets: bool| {
            let contents: Json = objects.clone().map(|object| content(object, with_secrets)).collect();
            sha256(json!([contents, rest]).to_string())
        };
        Self { public: digest(false), all: digest(true) }
    }
}

impl Walk<'_, '_> {
    /// Records the inputs of each Kustomization and ResourceSet that fails or is left out, or of which a part is.
    pub(super) fn record_inputs(&mut self) {
        for position in 0..self.graph.units.len() {
            let unit = &self.graph.units[position];
            if unit.release().is_none() && (unit.gap().is_some() || matches!(unit.state, State::Failed(_))) {
                self.graph.units[position].inputs = Some(self.inputs(unit));
            }
        }
    }

    fn inputs(&self, unit: &Unit) -> InputDigests {
        let graph = &self.graph;
        if let UnitKind::ResourceSet(_) = unit.kind {
            let providers = graph.objects().filter(|object| {
                object.kind() == "ResourceSetInputProvider" && object.namespace() == unit.key.namespace
            });
            return InputDigests::new(
                providers.filter(|_| unit.spec("inputsFrom").is_some()).chain([&unit.definition]),
                &Json::Null,
            );
        }
        let source = unit.source();
        let object = self.sources.object(&source.key, graph);
        let included = object.into_iter().flat_map(|object| Source(object).includes()).map(|(_, other)| other);
        let named: Vec<&Node> =
            unit.variable_sources().chain(included).filter_map(|named| graph.find(&named.key)).collect();
        let extent = if matches!(unit.state, State::Partial(_)) { Extent::AroundRemote } else { Extent::All };
        let digest = |tree, dir: &str| flux::input_digest(tree, dir, unit.definition.get("spec"), extent);
        // A source that is not at hand may well be packed from this repository.
        let found = self.sources.find(&source, graph, false).ok().flatten();
        let tree = found.as_ref().map_or(self.analysis.tree(), |found| found.builder.tree());
        let is_foreign = found.is_none() && object.is_some_and(|object| object.kind() == "GitRepository");
        let path = unit.path();
        // Where a variable picks the folder, any that it could be counts.
        let files = match path.split_once("${").map(|(fixed, _)| crate::base::tree::path::parent(fixed)) {
            _ if is_foreign || (found.is_none() && path.is_empty()) => None,
            Some(fixed) => crate::base::tree::Files::copy(tree, fixed).ok().map(|files| files.digest()),
            None => Some(digest(tree, &path)),
        };
        InputDigests::new(named.into_iter().chain(object).chain([&unit.definition]), &json!(files))
    }
}
