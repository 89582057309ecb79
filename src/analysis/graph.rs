//! What Flux applies to one cluster: its units, and an index of their objects.

use std::collections::{BTreeSet, hash_map};
use std::sync::OnceLock;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::config::{self, External};
use super::unit::{State, Unit, UnitKind};
use crate::base::diag::{Error, Gap};
use crate::format::yaml::Node;
use crate::k8s::apis::{Apis, Flux};
use crate::k8s::object::{self, GroupKind, HelmRelease, ObjectKey, kinds};

/// The positions of a unit, and of an object among its own.
type Position = (usize, usize);

pub(crate) struct Graph {
    pub(crate) name: String,
    /// The root first. A parent comes before its children.
    pub(crate) units: Vec<Unit>,
    positions: HashMap<ObjectKey, usize>,
    /// The first object of each key.
    by_key: HashMap<ObjectKey, Position>,
    by_kind: HashMap<CompactString, BTreeSet<Position>>,
    produced: OnceLock<Produced>,
    /// The positions of the units that were not built in full. It is asked for only once the walk has ended.
    unbuilt: OnceLock<Vec<usize>>,
    /// What gen.yaml says that this cluster has outside git.
    pub(super) externals: Vec<External>,
    /// The ExternalArtifacts that its generators make.
    pub(super) artifacts: Vec<ObjectKey>,
    pub(crate) flux: Flux,
    /// The minor version of Kubernetes, if the repository names it.
    pub(crate) kubernetes: Option<u32>,
    /// The settings of its FluxInstance.
    pub(crate) instance: Option<Node>,
    /// What makes a source fail, although its files can be built.
    pub(crate) source_faults: Vec<Error>,
}

/// The objects that something in the cluster is there to make.
#[derive(Default)]
struct Produced {
    /// Whatever their kind.
    names: HashSet<String>,
    /// The kinds and names of the Secrets and ConfigMaps that are copied to other namespaces.
    copies: HashSet<[String; 2]>,
}

impl Graph {
    pub(super) fn new(name: &str, root: Unit) -> Self {
        let (units, positions, by_key, by_kind, produced, unbuilt, externals, flux, source_faults) = <_>::default();
        let mut graph = Self {
            name: name.to_owned(),
            units,
            positions,
            by_key,
            by_kind,
            produced,
            unbuilt,
            externals,
            artifacts: Vec::new(),
            flux,
            kubernetes: None,
            instance: None,
            source_faults,
        };
        graph.add(root);
        graph
    }

    /// Adds a unit unless there is one of its key, and returns its position.
    pub(super) fn add(&mut self, unit: Unit) -> Option<usize> {
        let position = self.units.len();
        (*self.positions.entry(unit.key.clone()).or_insert(position) == position).then(|| {
            self.units.push(unit);
            position
        })
    }

    /// Adds the objects of a unit that has been built to the index, and returns those that are units themselves.
    pub(super) fn index(&mut self, position: usize) -> Vec<Unit> {
        let (unit, mut children) = (&self.units[position], Vec::new());
        for (number, object) in unit.objects.iter().enumerate().filter(|_| !unit.is_remote()) {
            let key = ObjectKey::of(object);
            self.by_kind.entry(key.kind.clone()).or_default().insert((position, number));
            if let hash_map::Entry::Vacant(first) = self.by_key.entry(key) {
                first.insert((position, number));
                children.extend(UnitKind::of(object).map(|kind| Unit::new(kind, object.clone(), Some(position))));
            }
        }
        self.produced = OnceLock::new();
        children
    }

    pub(crate) fn root(&self) -> &Unit {
        &self.units[0]
    }

    pub(crate) fn position(&self, key: &ObjectKey) -> Option<usize> {
        self.positions.get(key).copied()
    }

    pub(crate) fn unit(&self, key: &ObjectKey) -> Option<&Unit> {
        self.position(key).map(|position| &self.units[position])
    }

    pub(crate) fn parent(&self, unit: &Unit) -> Option<&Unit> {
        unit.parent.map(|position| &self.units[position])
    }

    /// A unit, and each above it up to the root.
    pub(crate) fn upwards<'g>(&'g self, unit: &'g Unit) -> impl Iterator<Item = &'g Unit> {
        std::iter::successors(Some(unit), |unit| self.parent(unit))
    }

    pub(crate) fn kustomizations(&self) -> impl Iterator<Item = &Unit> + Clone {
        self.units.iter().filter(|unit| unit.is_kustomization())
    }

    pub(crate) fn releases(&self) -> impl Iterator<Item = &Unit> + Clone {
        self.units.iter().filter(|unit| unit.release().is_some())
    }

    pub(crate) fn resource_sets(&self) -> impl Iterator<Item = &Unit> + Clone {
        self.units.iter().filter(|unit| unit.resource_set().is_some())
    }

    /// The objects in this cluster itself.
    pub(crate) fn objects(&self) -> impl Iterator<Item = &Node> + Clone {
        self.units.iter().filter(|unit| !unit.is_remote()).flat_map(|unit| &unit.objects)
    }

    pub(crate) fn find(&self, key: &ObjectKey) -> Option<&Node> {
        self.find_with_unit(key).map(|(object, _)| object)
    }

    /// An object, with the first unit that applies it.
    pub(crate) fn find_with_unit(&self, key: &ObjectKey) -> Option<(&Node, &Unit)> {
        self.by_key.get(key).map(|&(unit, object)| (&self.units[unit].objects[object], &self.units[unit]))
    }

    pub(crate) fn of_kind<'g>(&'g self, kind: GroupKind<'g>) -> impl Iterator<Item = &'g Node> + Clone {
        let positions = self.by_kind.get(kind.kind).into_iter().flatten();
        positions.map(|&(unit, object)| &self.units[unit].objects[object]).filter(move |object| object.is(kind))
    }

    /// The sources that the cluster has, and those that its units refer to. One may come more than once.
    pub(crate) fn sources(&self) -> impl Iterator<Item = ObjectKey> {
        let own = self.by_key.keys().filter(|key| key.group_kind().group == kinds::SOURCE_GROUP).cloned();
        let of_releases = self.releases().flat_map(|unit| HelmRelease(&unit.definition).sources());
        own.chain(self.kustomizations().map(Unit::source).chain(of_releases).map(|source| source.key))
    }

    /// The value of a variable of the Kustomization that applies a unit, if an object gives it. It may be ciphertext.
    pub(super) fn secret_variable(&self, unit: &Unit, name: &str) -> Option<String> {
        let sources = self.parent(unit)?.variable_sources().filter_map(|source| self.find(&source.key));
        let values = sources.flat_map(object::data_values).filter(|(_, key, _)| *key == name);
        values.last().map(|(.., value)| value.text().to_owned())
    }

    /// The kinds that the cluster has by default and by the CRDs that it applies.
    pub(crate) fn apis(&self) -> Apis<'_> {
        Apis::new(self.of_kind(kinds::CRD))
    }

    /// What is left out by design.
    pub(crate) fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.units.iter().flat_map(|unit| {
            unit.gaps().into_iter().map(|mut gap| {
                match unit.kind {
                    UnitKind::Kustomization | UnitKind::ResourceSet(_) => {
                        gap = gap.note(format!("this is the {}", unit.key))
                    }
                    UnitKind::HelmRelease(_) => {}
                }
                gap
            })
        })
    }

    pub(super) fn unbuilt_positions(&self) -> &[usize] {
        self.unbuilt
            .get_or_init(|| (0..self.units.len()).filter(|&position| !self.units[position].is_built()).collect())
    }

    /// The entry of gen.yaml that declares an object to exist outside git.
    pub(crate) fn external(&self, key: &ObjectKey) -> Option<&External> {
        self.externals.iter().find(|external| {
            external.kind.eq_ignore_ascii_case(&key.kind)
                && config::matches(Some(&external.name), &key.name)
                && config::matches(external.namespace.as_deref(), &key.namespace)
        })
    }

    pub(crate) fn failures(&self) -> impl Iterator<Item = Error> {
        self.units.iter().filter_map(Unit::failure)
    }

    /// The units that could apply any object at all, and that were not built, for whatever reason.
    pub(crate) fn unbuilt(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(|unit| !unit.is_built() && unit.release().is_none())
    }

    /// Whether the cluster may have any object that the graph lacks. A unit without a source applies none.
    pub(crate) fn is_partial(&self) -> bool {
        self.unbuilt().any(|unit| !matches!(unit.state, State::NoSource) && !unit.is_remote())
    }

    /// Whether something is there to make an object, such as an ExternalSecret, or a copy in another namespace.
    pub(crate) fn has_producer_for(&self, key: &ObjectKey) -> bool {
        let produced = self.produced.get_or_init(|| self.objects().fold(Produced::default(), Produced::with));
        produced.names.contains(key.name.as_str())
            || produced.copies.contains(&[key.kind.to_string(), key.name.to_string()])
    }
}

impl Produced {
    fn with(mut self, object: &Node) -> Self {
        let targets = [
            &["spec", "target", "name"][..],
            &["spec", "secretName"],
            &["spec", "writeConnectionSecretToRef", "name"],
            &["spec", "externalSecretSpec", "target", "name"],
        ];
        self.names.extend(targets.iter().filter_map(|path| object.given(path)).map(str::to_owned));
        match object.kind() {
            kind @ ("Secret" | "ConfigMap") => {
                let annotations = object.dig(&["metadata", "annotations"]).map(Node::entries).unwrap_or_default();
                let is_for_copies = |name: &str| ["reflect", "replicat", "sync"].iter().any(|word| name.contains(word));
                if annotations.iter().any(|entry| is_for_copies(&entry.key.text)) {
                    self.copies.insert([kind, object.name()].map(str::to_owned));
                }
            }
            kind if ["Secret", "OnePassword", "Bundle"].iter().any(|word| kind.contains(word)) => {
                self.names.insert(object.name().to_owned());
            }
            _ => {}
        }
        self
    }
}
