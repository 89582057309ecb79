//! One cluster as one side builds it, and which parts of two such sides can be compared.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::field_schema::FieldSchema;
use super::report::Name;
use crate::analysis::{Graph, State, Unit, UnitKind};
use crate::base::diag::{Cause, Gap};
use crate::base::tree::path;
use crate::engine::flux::Ciphertext;
use crate::format::yaml::Node;
use crate::k8s::apis::Apis;
use crate::k8s::object::{Id, ObjectKey};
use crate::k8s::redact::{Fingerprints, Redactor};

pub(super) struct Side<'a> {
    /// `None` if the side does not have the cluster.
    pub(super) graph: Option<&'a Graph>,
    pub(super) fingerprints: Fingerprints,
    apis: Apis<'a>,
    /// One for each unit.
    redactors: Vec<OnceLock<Redactor>>,
}

/// An object, with the Kustomization that applies it.
#[derive(Clone, Copy)]
pub(super) struct AppliedObject<'a> {
    pub(super) object: &'a Node,
    pub(super) unit: &'a Unit,
    position: usize,
}

impl<'a> AppliedObject<'a> {
    pub(super) fn ciphertexts(&self) -> Vec<&'a Ciphertext> {
        let all = &self.unit.ciphertexts;
        let own = all[all.partition_point(|found| found.object < self.position)..].iter();
        own.take_while(|found| found.object == self.position).collect()
    }
}

impl<'a> Side<'a> {
    pub(super) fn new(graph: Option<&'a Graph>, fingerprints: Fingerprints) -> Self {
        let redactors = graph.iter().flat_map(|graph| &graph.units).map(|_| OnceLock::new()).collect();
        Self { graph, fingerprints, apis: graph.map(Graph::apis).unwrap_or_default(), redactors }
    }

    pub(super) fn units(&self) -> &'a [Unit] {
        self.graph.map_or(&[], |graph| &graph.units)
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = AppliedObject<'a>> + use<'a> {
        let of_unit = |unit: &'a Unit| {
            unit.objects.iter().enumerate().map(move |(position, object)| AppliedObject { object, unit, position })
        };
        self.units().iter().flat_map(of_unit)
    }

    pub(super) fn find(&self, key: &ObjectKey) -> Option<&'a Node> {
        self.graph?.find(key)
    }

    pub(super) fn unit(&self, key: &ObjectKey) -> Option<&'a Unit> {
        self.graph?.unit(key)
    }

    /// This side's version of the other side's unit.
    pub(super) fn counterpart(&self, unit: &Unit) -> Option<&'a Unit> {
        if unit.parent.is_none() { self.units().first() } else { self.unit(&unit.key) }
    }

    pub(super) fn redactor(&self, unit: &Unit) -> &Redactor {
        let position = self.graph.and_then(|graph| graph.position(&unit.key)).expect("the unit is of this side");
        self.redactors[position].get_or_init(|| unit.redactor())
    }

    pub(super) fn field_schema(&self, object: &Node) -> FieldSchema<'a> {
        FieldSchema::of(self.apis.schema(object))
    }

    /// The server drops the namespace of an object whose kind has none.
    pub(super) fn name(&self, object: &Node) -> Name {
        let id = Id::of(object);
        let is_global = id.namespace.is_empty() || self.apis.is_namespaced(object) == Some(false);
        Name::new(Id { namespace: if is_global { "" } else { id.namespace }, ..id })
    }

    /// Whether `other` shows what becomes of the objects of this side's `unit`.
    pub(super) fn is_compared(&self, unit: &Unit, other: &Side<'_>) -> bool {
        match other.counterpart(unit) {
            Some(counterpart) => {
                unit.is_built() && counterpart.is_built() && self.lost_variables(unit, counterpart, other).is_none()
            }
            None => unit.is_built() && unit.parent.is_none_or(|parent| self.is_compared(&self.units()[parent], other)),
        }
    }

    /// A source of variables that both units read, and only one side has. Even names may then differ for no reason.
    fn lost_variables(&self, unit: &Unit, counterpart: &Unit, other: &Side<'_>) -> Option<ObjectKey> {
        let mut sources = unit.variable_sources().map(|source| source.key);
        sources.find(|key| {
            self.find(key).is_some() != other.find(key).is_some()
                && counterpart.variable_sources().any(|source| source.key == *key)
        })
    }
}

/// What cannot be compared, each with its reason. `changed` are the files that differ.
pub(super) fn gaps(old: &Side<'_>, new: &Side<'_>, changed: &BTreeMap<String, bool>) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for (label, side, other) in [("head", new, old), ("base", old, new)] {
        for unit in side.units() {
            let counterpart = other.counterpart(unit);
            let dir = unit.path();
            let is_touched = || {
                unit.release().is_some()
                    || counterpart.is_none_or(Unit::is_built)
                    || (!dir.is_empty() && changed.keys().any(|file| path::is_within(file, &dir)))
            };
            let (cause, reason) = match (&unit.state, unit.gap()) {
                (State::Failed(error), _) => (Cause::Failed, format!("the {label} does not build: {error}")),
                (_, Some(gap)) if matches!(unit.kind, UnitKind::ResourceSet) && label == "head" => {
                    (Cause::Unbuilt, gap.headline())
                }
                _ if matches!(unit.kind, UnitKind::ResourceSet) => continue,
                // The head's entry says it all.
                (_, Some(_)) if label == "base" && counterpart.is_some_and(|counterpart| !counterpart.is_built()) => {
                    continue;
                }
                (_, Some(reason)) if is_touched() => (Cause::Touched, format!("in the {label}: {reason}")),
                (_, Some(reason)) => (Cause::Unbuilt, reason.headline()),
                _ => match counterpart
                    .filter(|counterpart| counterpart.is_built())
                    .and_then(|counterpart| side.lost_variables(unit, counterpart, other))
                {
                    Some(key) if side.find(&key).is_none() => {
                        (Cause::Touched, format!("its variables come from the {key}, which the {label} does not build"))
                    }
                    _ => continue,
                },
            };
            gaps.push(Gap::new(&unit.key, reason).with_cause(cause));
        }
    }
    gaps
}
