//! The objects that a cluster has without Flux applying them: those that producers make, and those that it starts with.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::config::{KeyType, USUAL_NAME};
use super::graph::Position;
use super::{Graph, installation};
use crate::base::diag::is_misspelling;
use crate::k8s::object::{GroupKind, ObjectKey, Source, kinds};
use crate::k8s::references::{self, ANY, Made, PRODUCERS, Producer, fits};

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
}

/// The rows of the table, and the team's.
pub(super) fn producers(graph: &Graph) -> impl Iterator<Item = Producer<'_>> {
    PRODUCERS.iter().copied().chain(graph.declared.producers.iter().map(|producer| producer.row()))
}

impl Production {
    pub(super) fn of(graph: &Graph) -> Self {
        let mut production = Self::default();
        let of_flux = references::comes_with_flux(&graph.root().key.namespace);
        for key in [references::comes_with_kubernetes(), of_flux, by_hand(graph)].into_iter().flatten() {
            production.add(Product { made: Made { key, keys: None }, maker: None });
        }
        for producer in producers(graph) {
            for position in producer.kinds.split(' ').flat_map(|kind| graph.positions_of_kind(GroupKind::parse(kind))) {
                let all = producer.made_by(graph.applied(position).object).into_iter();
                all.for_each(|made| production.add(Product { made, maker: Some(position) }));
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
        named.chain(self.fitting(key).filter(is_it)).collect()
    }

    pub(super) fn has(&self, key: &ObjectKey) -> bool {
        !self.find(key).is_empty() || self.possible_maker(key).is_some()
    }

    /// A producer of which gen cannot tell whether it makes an object.
    pub(super) fn possible_maker(&self, key: &ObjectKey) -> Option<Position> {
        let is_of_kind =
            |made: &ObjectKey| made.group_kind() == key.group_kind() || (made.kind == ANY && is_ordinary(key));
        self.fitting(key).filter(|product| is_of_kind(&product.made.key)).find_map(|product| product.maker)
    }

    /// A producer in a namespace that runs pods.
    pub(super) fn maker_of_pods(&self, namespace: &str) -> Option<Position> {
        self.patterns.get(namespace)?.iter().find(|product| product.made.key.kind == ANY)?.maker
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &ObjectKey> {
        self.by_key.keys()
    }
}

/// Whether an operator of any trade might make an object. Flux's own objects come from people.
pub(super) fn is_ordinary(key: &ObjectKey) -> bool {
    !key.group_kind().group.ends_with(kinds::FLUX_DOMAIN) && key.group_kind().group != kinds::OPERATOR_GROUP
}

/// What Flux needs before it can apply anything: its source with the credential, its SOPS key, and the root's variables.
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
    keys.extend(graph.declared.bootstrap_secrets.iter().cloned());
    keys.extend([root.key.clone(), source]);
    keys
}
