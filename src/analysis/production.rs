//! The objects that a cluster has without Flux applying them: those that producers make, and those that it starts with.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::config::{KeyType, USUAL_NAME};
use super::graph::Position;
use super::{Graph, installation};
use crate::base::diag::is_misspelling;
use crate::k8s::object::{GroupKind, Id, ObjectKey, Source, kinds};
use crate::k8s::references::{self, ANY, Made, OF_OBJECTS, PRODUCERS, Producer, fits};

pub(super) struct Product {
    pub(super) made: Made,
    /// `None` if the cluster has it from the start.
    pub(super) maker: Option<Position>,
}

#[derive(Default)]
pub(super) struct Production {
    /// Those with a plain name. Their namespace may be [`ANY`].
    by_key: HashMap<ObjectKey, Vec<Product>>,
    /// Those whose name is a pattern, by their namespace.
    patterns: HashMap<String, Vec<Product>>,
    /// The objects of custom kinds of which gen does not know what they make.
    pub(super) unknown: Vec<Position>,
    /// The first of those in each namespace.
    unknown_by_namespace: HashMap<String, Position>,
}

/// The rows of the table, and the team's.
fn producers(graph: &Graph) -> impl Iterator<Item = Producer<'_>> {
    PRODUCERS.iter().copied().chain(graph.declared.producers.iter().map(|producer| producer.row()))
}

impl Production {
    pub(super) fn of(graph: &Graph) -> Self {
        let mut production = Self::default();
        let of_flux = references::comes_with_flux(&graph.root().key.namespace);
        for key in [references::comes_with_kubernetes(), of_flux, by_hand(graph)].into_iter().flatten() {
            production.add(Product { made: Made::plain(key), maker: None });
        }
        for producer in producers(graph) {
            for position in producer.kinds.split(' ').flat_map(|kind| graph.positions_of_kind(GroupKind::parse(kind))) {
                let all = producer.made_by(graph.applied(position).object).into_iter();
                all.for_each(|made| production.add(Product { made, maker: Some(position) }));
            }
        }
        let listed = producers(graph).map(|row| row.kinds).chain(OF_OBJECTS.iter().map(|(kinds, _)| *kinds));
        let known: HashSet<GroupKind<'_>> = listed.flat_map(|kinds| kinds.split(' ')).map(GroupKind::parse).collect();
        for position in graph.positions() {
            let Id { gvk, namespace, .. } = Id::of(graph.applied(position).object);
            if !references::makes_nothing(gvk.group_kind()) && !known.contains(&gvk.group_kind()) {
                production.unknown.push(position);
                production.unknown_by_namespace.entry(namespace.to_owned()).or_insert(position);
            }
        }
        production
    }

    fn add(&mut self, product: Product) {
        let key = &product.made.key;
        match key.name.contains(ANY) || key.kind == ANY {
            true => self.patterns.entry(key.namespace.to_string()).or_default().push(product),
            false => self.by_key.entry(key.clone()).or_default().push(product),
        }
    }

    fn fitting(&self, key: &ObjectKey) -> impl Iterator<Item = &Product> {
        let all = [&*key.namespace, ANY].into_iter().filter_map(|namespace| self.patterns.get(namespace)).flatten();
        all.filter(|product| fits(&product.made.key.name, &key.name))
    }

    /// Those that are certainly this object. A name that gen cannot know at all is no such one.
    pub(super) fn find(&self, key: &ObjectKey) -> Vec<&Product> {
        let named = [self.by_key.get(key), self.by_key.get(&key.in_namespace(ANY))].into_iter().flatten().flatten();
        let is_it =
            |product: &&Product| product.made.key.group_kind() == key.group_kind() && product.made.key.name != ANY;
        named.chain(self.fitting(key).filter(is_it)).filter(|product| product.made.may_be_in(&key.namespace)).collect()
    }

    pub(super) fn has(&self, key: &ObjectKey) -> bool {
        !self.find(key).is_empty() || self.possible_maker(key).is_some()
    }

    /// An object of which gen cannot tell whether it has this one made.
    pub(super) fn possible_maker(&self, key: &ObjectKey) -> Option<Position> {
        let is_of_kind =
            |made: &ObjectKey| made.group_kind() == key.group_kind() || (made.kind == ANY && is_ordinary(key));
        let unknown = || self.unknown_in(&key.namespace).filter(|_| is_ordinary(key));
        self.fitting(key)
            .filter(|product| is_of_kind(&product.made.key))
            .find_map(|product| product.maker)
            .or_else(unknown)
    }

    /// An object for which an operator may run pods in a namespace.
    pub(super) fn maker_of_pods(&self, namespace: &str) -> Option<Position> {
        let known = self.patterns.get(namespace).into_iter().flatten().find(|product| product.made.key.kind == ANY);
        known.and_then(|product| product.maker).or_else(|| self.unknown_in(namespace))
    }

    fn unknown_in(&self, namespace: &str) -> Option<Position> {
        self.unknown_by_namespace.get(namespace).copied().filter(|_| !namespace.is_empty())
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &ObjectKey> {
        self.by_key.keys()
    }
}

/// Whether an operator of any trade might make an object. Flux's own objects come from people.
pub(super) fn is_ordinary(key: &ObjectKey) -> bool {
    !key.group_kind().group.ends_with(kinds::FLUX_DOMAIN) && key.group_kind().group != kinds::OPERATOR_GROUP
}

/// What Flux needs before it can apply anything: its images, its source with the credential, its SOPS key, and the root's variables.
fn by_hand(graph: &Graph) -> Vec<ObjectKey> {
    let (root, source) = (graph.root(), graph.root().source().key);
    let secret = |name: &str| ObjectKey::new("Secret", &root.key.namespace, name);
    let instances = graph.of_kind(kinds::FLUX_INSTANCE).chain(graph.of_kind(kinds::HELM_RELEASE));
    let instances = instances.filter_map(installation::instance_spec).chain(&graph.instance);
    let credentials = instances.filter_map(|spec| spec.given(&["sync", "pullSecret"]));
    let credentials = credentials.chain(graph.find(&source).map(|source| Source(source).secret_name()));
    let mut keys: Vec<ObjectKey> = credentials.chain([USUAL_NAME]).map(secret).collect();
    let usual_keys = [KeyType::Age, KeyType::Pgp].map(KeyType::usual_name);
    match root.kustomization().decryption_secret() {
        Some(name) => keys.push(secret(name)),
        None => {
            // Then it is the one that most Kustomizations name.
            let mut counts: BTreeMap<ObjectKey, usize> = BTreeMap::new();
            for unit in graph.kustomizations() {
                let is_meant = |name: &&str| !usual_keys.iter().any(|usual| is_misspelling(name, usual));
                if let Some(name) = unit.kustomization().decryption_secret().filter(is_meant) {
                    *counts.entry(ObjectKey::new("Secret", &unit.key.namespace, name)).or_default() += 1;
                }
            }
            keys.extend(counts.into_iter().max_by_key(|(_, count)| *count).map(|(key, _)| key));
            keys.extend(usual_keys.map(secret));
        }
    }
    keys.extend(root.variable_sources().map(|from| from.key).filter(|key| graph.find(key).is_some()));
    let controllers = graph.workloads().filter(|one| one.holder.object.label("app.kubernetes.io/part-of") == "flux");
    let pull_secrets = controllers.flat_map(|one| one.pods.0.list_at(&["spec", "imagePullSecrets"]));
    keys.extend(pull_secrets.map(|entry| secret(entry.text_at(&["name"]))));
    keys.extend(graph.declared.bootstrap_secrets.iter().cloned());
    keys.extend([root.key.clone(), source]);
    keys
}
