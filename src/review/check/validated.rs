//! What the API server would say of a unit's objects, as they are after substitution. Several rules share this.

use crate::analysis::Unit;
use crate::base::diag::{Error, Gap, Span};
use crate::engine::flux::{self, Remark};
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
    pub(super) judged: Vec<Span>,
    pub(super) gaps: Vec<Gap>,
    pub(super) without_schema: usize,
}

impl<'a> Validated<'a> {
    pub(super) fn new(unit: &'a Unit, apis: &Apis<'_>, compiled: &Compiled) -> Self {
        let (faults, retyped, judged, gaps) = <_>::default();
        let mut this = Self { unit, faults, retyped, judged, gaps, without_schema: 0 };
        let retyped = || {
            unit.remarks
                .iter()
                .filter_map(|remark| if let Remark::Retyped { span, .. } = remark { Some(span) } else { None })
        };
        for object in &unit.objects {
            let is_partial =
                ["Merge", "Ignore"].iter().any(|mode| flux::switch(object, "ssa").eq_ignore_ascii_case(mode));
            let judged = retyped().next().map(|_| &mut this.judged);
            let verdict = Validation { apis, compiled, is_partial, judged }.run(object);
            this.without_schema += usize::from(verdict.lacks_schema);
            this.gaps.extend(verdict.gaps);
            for Fault { kind, mut error } in verdict.faults {
                if unit.release().is_some() {
                    // The place is that of the release, so the message must name the object.
                    error = error.about(format_args!("in the {} of the {}", Id::of(object), unit.key));
                }
                match kind {
                    FaultKind::Type if this.is_unset(error.span()) => {}
                    FaultKind::Type if retyped().any(|span| span == error.span()) => this.retyped.push(error),
                    _ => this.faults.push(Fault { kind, error }),
                }
            }
        }
        this
    }

    /// Whether a variable without a value stands there, which is a finding of its own.
    pub(super) fn is_unset(&self, place: &Span) -> bool {
        self.unit.remarks.iter().any(|remark| matches!(remark, Remark::Unset { span, .. } if span == place))
    }
}
