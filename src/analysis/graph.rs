//! What Flux applies to one cluster: its units, and an index of their objects.

use std::collections::{BTreeSet, hash_map};
use std::sync::OnceLock;

use compact_str::CompactString;
use foldhash::HashMap;

use super::config::{self, CustomProducer, CustomReference, External};
use super::namespaces::ManagedNamespace;
use super::production::Production;
use super::unit::{State, Unit, UnitKind};
use crate::base::diag::{Error, Gap};
use crate::format::yaml::Node;
use crate::k8s::apis::{Apis, Flux};
use crate::k8s::object::{self, GroupKind, HelmRelease, ObjectKey, kinds};
use crate::k8s::references;

/// The positions of a unit, and of an object among its own.
pub(super) type Position = (usize, usize);

/// An object, with the position of the unit that applies it.
#[derive(Clone, Copy)]
pub(crate) struct Applied<'g> {
    pub(crate) object: &'g Node,
    pub(crate) unit: usize,
}

pub(crate) struct Graph {
    pub(crate) name: String,
    /// The root first. A parent comes before its children.
    pub(crate) units: Vec<Unit>,
    positions: HashMap<ObjectKey, usize>,
    /// The first object of each key.
    by_key: HashMap<ObjectKey, Position>,
    by_kind: HashMap<CompactString, BTreeSet<Position>>,
    /// The later objects of a key.
    duplicates: HashMap<ObjectKey, Vec<Position>>,
    /// The objects with a namespace whose kind has none, by their key without it.
    strays: HashMap<ObjectKey, Vec<Position>>,
    production: OnceLock<Production>,
    /// The positions of the units that were not built in full. It is asked for only once the walk has ended.
    unbuilt: OnceLock<Vec<usize>>,
    pub(super) declared: Declared,
    /// The ExternalArtifacts that its generators make.
    pub(super) artifacts: Vec<ObjectKey>,
    pub(crate) managed_namespaces: Vec<ManagedNamespace>,
    /// There is one if a webhook or a policy may add variables to its Kustomizations.
    pub(super) admission_gap: Option<Gap>,
    pub(crate) flux: Flux,
    /// The minor version of Kubernetes, if the repository names it.
    pub(crate) kubernetes: Option<u32>,
    /// The settings of its FluxInstance.
    pub(crate) instance: Option<Node>,
    /// What makes a source fail, although its files can be built.
    pub(crate) source_faults: Vec<Error>,
}

/// What is known of a cluster besides its build.
#[derive(Clone, Default)]
pub(super) struct Declared {
    /// What gen.yaml says that it has outside git.
    pub(super) externals: Vec<External>,
    /// The Secrets that `gen apply` sends.
    pub(super) bootstrap_secrets: Vec<ObjectKey>,
    /// A flag or gen.yaml gives variables.
    pub(super) has_variables: bool,
    pub(super) references: Vec<CustomReference>,
    pub(super) producers: Vec<CustomProducer>,
}

impl Graph {
    pub(super) fn new(name: &str, root: Unit) -> Self {
        let (units, positions, by_key, by_kind, duplicates, production, unbuilt, declared, flux, source_faults) =
            <_>::default();
        let mut graph = Self {
            name: name.to_owned(),
            units,
            positions,
            by_key,
            by_kind,
            duplicates,
            strays: HashMap::default(),
            production,
            unbuilt,
            declared,
            artifacts: Vec::new(),
            managed_namespaces: Vec::new(),
            admission_gap: None,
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
            if !key.namespace.is_empty() && references::is_global(key.group_kind()) {
                self.strays.entry(key.in_namespace("")).or_default().push((position, number));
            }
            match self.by_key.entry(key) {
                hash_map::Entry::Vacant(first) => {
                    first.insert((position, number));
                    children.extend(UnitKind::of(object).map(|kind| Unit::new(kind, object.clone(), Some(position))));
                }
                hash_map::Entry::Occupied(first) => {
                    self.duplicates.entry(first.key().clone()).or_default().push((position, number));
                }
            }
        }
        self.production = OnceLock::new();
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

    /// Each object of a key.
    pub(crate) fn find_all(&self, key: &ObjectKey) -> impl Iterator<Item = Applied<'_>> + use<'_> {
        let positions = self.by_key.get(key).into_iter().chain(self.duplicates.get(key).into_iter().flatten());
        positions.map(|&position| self.applied(position))
    }

    /// The objects that have the kind and the name of a key without a namespace, and a namespace all the same.
    pub(super) fn with_stray_namespace(&self, key: &ObjectKey) -> impl Iterator<Item = Applied<'_>> + use<'_> {
        self.strays.get(key).into_iter().flatten().map(|&position| self.applied(position))
    }

    pub(super) fn keys_applied(&self, kind: GroupKind<'_>) -> impl Iterator<Item = ObjectKey> {
        self.by_key.keys().filter(move |key| key.group_kind() == kind).cloned()
    }

    pub(super) fn applied(&self, (unit, object): Position) -> Applied<'_> {
        Applied { object: &self.units[unit].objects[object], unit }
    }

    /// Those of all objects in this cluster itself.
    pub(super) fn positions(&self) -> impl Iterator<Item = Position> {
        let units = self.units.iter().enumerate().filter(|(_, unit)| !unit.is_remote());
        units.flat_map(|(position, unit)| (0..unit.objects.len()).map(move |number| (position, number)))
    }

    /// In any group.
    pub(super) fn first_of_kind(&self, kind: &str) -> Option<&Node> {
        Some(self.applied(*self.by_kind.get(kind)?.first()?).object)
    }

    pub(super) fn positions_of_kind<'g>(&'g self, kind: GroupKind<'g>) -> impl Iterator<Item = Position> + Clone {
        let positions = self.by_kind.get(kind.kind).into_iter().flatten().copied();
        positions.filter(move |&position| self.applied(position).object.is(kind))
    }

    pub(crate) fn applied_of_kind<'g>(&'g self, kind: GroupKind<'g>) -> impl Iterator<Item = Applied<'g>> + Clone {
        self.positions_of_kind(kind).map(|position| self.applied(position))
    }

    pub(crate) fn of_kind<'g>(&'g self, kind: GroupKind<'g>) -> impl Iterator<Item = &'g Node> + Clone {
        self.applied_of_kind(kind).map(|applied| applied.object)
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
        let of_units = self.units.iter().flat_map(|unit| {
            unit.gaps().into_iter().map(|mut gap| {
                match unit.kind {
                    UnitKind::Kustomization | UnitKind::ResourceSet(_) => {
                        gap = gap.note(format!("this is the {}", unit.key))
                    }
                    UnitKind::HelmRelease(_) => {}
                }
                gap
            })
        });
        of_units.chain(self.admission_gap.clone())
    }

    pub(super) fn unbuilt_positions(&self) -> &[usize] {
        self.unbuilt
            .get_or_init(|| (0..self.units.len()).filter(|&position| !self.units[position].is_built()).collect())
    }

    /// The entry of gen.yaml that declares an object to exist outside git.
    pub(crate) fn external(&self, key: &ObjectKey) -> Option<&External> {
        self.declared.externals.iter().find(|external| {
            external.kind.eq_ignore_ascii_case(&key.kind)
                && config::matches(Some(&external.name), &key.name)
                && config::matches(external.namespace.as_deref(), &key.namespace)
        })
    }

    pub(crate) fn has_given_variables(&self) -> bool {
        self.declared.has_variables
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

    /// Whether an object of the cluster is certainly there to make this one, as an ExternalSecret is.
    pub(crate) fn has_maker_of(&self, key: &ObjectKey) -> bool {
        self.production().find(key).iter().any(|product| product.maker.is_some())
    }

    pub(super) fn production(&self) -> &Production {
        self.production.get_or_init(|| Production::of(self))
    }
}
