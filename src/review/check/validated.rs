//! What the API server would say of a unit's objects, as they are after substitution. Several rules share this.

use foldhash::{HashMap, HashSet};

use crate::analysis::Unit;
use crate::base::diag::{Error, Gap, Span};
use crate::engine::flux::{self, Remark};
use crate::format::yaml::Node;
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

impl<'a> Validated<'a> {
    pub(super) fn new(unit: &'a Unit, apis: &Apis<'_>, compiled: &Compiled) -> Self {
        let (faults, retyped, judged, unset, gaps) = <_>::default();
        let mut this = Self { unit, faults, retyped, judged, unset, gaps, without_schema: 0 };
        let (mut retyped, mut judged) = (HashSet::default(), Vec::new());
        for remark in &unit.remarks {
            match remark {
                Remark::Retyped { span, .. } => retyped.extend([span]),
                Remark::Unset { span, .. } => this.unset.extend([(span.clone(), false)]),
                _ => {}
            }
        }
        let is_applied = |object: &&Node| unit.release().is_some() || !flux::is_ignored(object);
        for object in unit.objects.iter().filter(is_applied) {
            let is_partial = flux::has_switch(object, "ssa", "Merge");
            let judged = (!retyped.is_empty()).then_some(&mut judged);
            let verdict = Validation { apis, compiled, is_partial, judged }.run(object);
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
