//! What the API server would say of a unit's objects, as they are after substitution. Several rules share this.

use foldhash::{HashMap, HashSet};

use crate::analysis::Unit;
use crate::base::diag::{Error, Gap, Span};
use crate::engine::flux::{self, Remark};
use crate::format::yaml::{Node, Scalar, Style, Tag};
use crate::k8s::apis::Apis;
use crate::k8s::object::Id;
use crate::k8s::validate::{Compiled, Fault, FaultKind, Validation};

pub(super) struct Validated<'a> {
    pub(super) unit: &'a Unit,
    /// Those that substitution has no part in.
    pub(super) faults: Vec<Fault>,
    /// Values that have the wrong type because they were substituted.
    pub(super) retyped: Vec<Error>,
    /// The places of the substituted values on whose type a schema has given its verdict.
    pub(super) judged: HashSet<Span>,
    /// The places of the variables without a value, each with whether the server refuses what comes of it.
    pub(super) unset: HashMap<Span, bool>,
    pub(super) gaps: Vec<Gap>,
    pub(super) without_schema: usize,
}

/// For the line and column of each value that takes an unset variable, the place at which that variable is reported.
type UnsetValues<'a> = HashMap<(Span, Option<u32>), &'a Span>;

/// Takes out of `faults` those that a value for an unset variable would mend, and returns the places of such variables.
fn blame_unset<'a>(
    object: &Node,
    unset: &UnsetValues<'a>,
    faults: &mut Vec<Fault>,
    validate: &dyn Fn(&Node) -> Vec<Fault>,
) -> Vec<&'a Span> {
    let variable_of = |node: &Node| node.scalar().and(unset.get(&(node.span.clone(), node.span.column())).copied());
    let (mut object, mut variables) = (object.clone(), Vec::new());
    object.for_each_mut(&mut |node| variables.extend(variable_of(node).filter(|place| !variables.contains(place))));
    variables.retain(|&variable| {
        object.for_each_mut(&mut |node| {
            if variable_of(node) == Some(variable) {
                node.value = Node::from(Scalar::new(node.text(), Tag::Unknown, Style::Plain)).value;
            }
        });
        let (left, before) = (validate(&object), faults.len());
        let left: HashSet<_> = left.iter().map(|fault| (fault.error.span(), fault.error.message())).collect();
        faults.retain(|fault| {
            !matches!(fault.kind, FaultKind::Type | FaultKind::NoNamespace | FaultKind::Other)
                || left.contains(&(fault.error.span(), fault.error.message()))
        });
        faults.len() < before
    });
    variables
}

impl<'a> Validated<'a> {
    pub(super) fn new(unit: &'a Unit, apis: &Apis<'_>, compiled: &Compiled) -> Self {
        let (faults, retyped, judged, unset, gaps) = <_>::default();
        let mut this = Self { unit, faults, retyped, judged, unset, gaps, without_schema: 0 };
        let (mut retyped, mut judged, mut unset) = (HashSet::default(), Vec::new(), UnsetValues::default());
        for remark in &unit.remarks {
            match remark {
                Remark::Retyped { span, .. } => retyped.extend([span]),
                Remark::Unset { span, places, .. } => {
                    this.unset.insert(span.clone(), false);
                    unset.extend(places.iter().map(|place| ((place.clone(), place.column()), span)));
                }
                _ => {}
            }
        }
        let is_applied = |(_, object): &(usize, &Node)| !unit.is_kustomization() || !flux::is_ignored(object);
        for (position, object) in unit.objects.iter().enumerate().filter(is_applied) {
            let is_partial = flux::has_switch(object, "ssa", "Merge");
            let judged = (!retyped.is_empty()).then_some(&mut judged);
            let mut verdict = Validation { apis, compiled, is_partial, judged }.run(object);
            if !unset.is_empty() && !verdict.faults.is_empty() {
                let validate =
                    |object: &Node| Validation { apis, compiled, is_partial, judged: None }.run(object).faults;
                let blamed = blame_unset(object, &unset, &mut verdict.faults, &validate);
                this.unset.extend(blamed.into_iter().map(|place| (place.clone(), true)));
            }
            this.without_schema += usize::from(verdict.lacks_schema);
            this.gaps.extend(verdict.gaps);
            for Fault { kind, mut error } in verdict.faults {
                if unit.release().is_some() {
                    // The place is that of the release or of a value, so the message must name the object.
                    error = error.about(format_args!("in the {} of the {}", Id::of(object), unit.key));
                    if !unit.is_built() && *error.span() == unit.definition.span {
                        let gap = Gap::new(error.message(), "but the values that gen lacks may mend that");
                        this.gaps.push(gap.at(error.span()));
                        continue;
                    }
                }
                if let Some(input) =
                    unit.resource_set().map(|set| &set.inputs[position]).filter(|input| !input.is_empty())
                {
                    error =
                        error.note(format!("this is the {}, which the {} makes for {input}", Id::of(object), unit.key));
                }
                match kind {
                    FaultKind::Type if this.unset.contains_key(error.span()) => {
                        this.unset.extend([(error.span().clone(), true)])
                    }
                    FaultKind::Type if retyped.contains(error.span()) => this.retyped.push(error),
                    _ => this.faults.push(Fault { kind, error }),
                }
            }
        }
        Self { judged: judged.into_iter().collect(), ..this }
    }
}
