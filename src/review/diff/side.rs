//! One cluster as one side builds it, and which parts of two such sides can be compared.

use std::sync::OnceLock;

use super::field_schema::FieldSchema;
use super::report::Name;
use crate::analysis::{Graph, State, Unit};
use crate::base::diag::{Cause, Gap};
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

    pub(super) fn crd_of(&self, object: &Node) -> Option<&'a Node> {
        self.apis.crd(Id::of(object).gvk.group_kind()).map(|crd| crd.0)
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
        let is_comparable = match other.counterpart(unit) {
            Some(counterpart) => {
                counterpart.has_objects()
                    && counterpart.is_built() == unit.is_built()
                    && self.lost_variables(unit, counterpart, other).is_none()
            }
            None => self.is_new(unit, other),
        };
        unit.has_objects() && is_comparable
    }

    /// Whether the other side certainly lacks a unit for which it has no counterpart.
    fn is_new(&self, unit: &Unit, other: &Side<'_>) -> bool {
        unit.parent.is_none_or(|parent| self.is_compared(&self.units()[parent], other))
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

/// What cannot be compared, each with its reason, and with whether the change reaches it in a way that could do harm.
pub(super) fn gaps(old: &Side<'_>, new: &Side<'_>) -> Vec<(Gap, bool)> {
    let mut gaps = Vec::new();
    for unit in new.units() {
        let before = old.counterpart(unit);
        let mut add = |cause: Cause, reason: String, is_danger: bool| {
            gaps.push((Gap::new(&unit.key, reason).with_cause(cause), is_danger))
        };
        let lost =
            before.filter(|before| before.has_objects()).and_then(|before| new.lost_variables(unit, before, old));
        match (&unit.state, before.map(|before| &before.state)) {
            (State::Failed(error), _) => add(Cause::Failed, format!("the head does not build: {error}"), false),
            (State::Built, Some(State::Failed(error))) => {
                add(Cause::Touched, format!("it builds again, and did not in the base: {error}"), false)
            }
            _ => {}
        }
        let unfailed = before.filter(|before| before.release().is_some() || before.failure().is_none());
        let inputs = [unfailed.and_then(|before| before.inputs.as_ref()), unit.inputs.as_ref()];
        let (is_touched, is_danger) = match inputs {
            [Some(before), Some(now)] => (before.all != now.all, before.public != now.public),
            _ => (true, before.is_some() || new.is_new(unit, old)),
        };
        let was_built = before.is_some_and(Unit::is_built);
        // Both sides were rendered without the same values.
        let is_danger = is_danger && !(unit.release().is_some() && unit.has_objects() && new.is_compared(unit, old));
        for gap in unit.gaps() {
            match is_touched || was_built {
                true => add(Cause::Touched, format!("in the head: {gap}"), is_danger),
                false => add(Cause::Unbuilt, gap.headline(), false),
            }
        }
        if let Some(gap) = before.and_then(Unit::gap).filter(|_| unit.is_built()) {
            add(Cause::Touched, format!("in the base: {gap}"), true);
        } else if let Some(key) = lost.filter(|_| unit.has_objects()) {
            let label = if new.find(&key).is_none() { "head" } else { "base" };
            add(
                Cause::Touched,
                format!("its variables come from the {key}, which the {label} does not build"),
                label == "head",
            );
        }
    }
    // Its removal is a danger by itself.
    for unit in old.units().iter().filter(|unit| new.counterpart(unit).is_none()) {
        let reasons = unit.failure().into_iter().map(|error| format!("it did not build in the base: {error}"));
        let reasons = reasons.chain(unit.gap().map(|gap| format!("in the base: {gap}")));
        gaps.extend(reasons.map(|reason| (Gap::new(&unit.key, reason).with_cause(Cause::Touched), false)));
    }
    gaps
}

/// Whether a build fails in the head, other than one that fails just so in the base, and that the change does not reach.
pub(super) fn has_new_failure(old: &Side<'_>, new: &Side<'_>) -> bool {
    fn failure(unit: &Unit) -> Option<(&str, Option<&String>)> {
        let State::Failed(error) = &unit.state else { return None };
        Some((error.message(), unit.inputs.as_ref().map(|inputs| &inputs.all)))
    }
    new.units().iter().any(|unit| {
        failure(unit).is_some_and(|now| now.1.is_none() || old.counterpart(unit).and_then(failure) != Some(now))
    })
}
