//! Fields and values that only some versions of Kubernetes, or some releases of a CRD, have.

use super::structure::Validator;
use super::{FaultKind, Verdict};
use crate::base::diag::{Span, is_misspelling};
use crate::format::yaml::Node;
use crate::k8s::schema::Minors;

fn hint(minors: Minors) -> String {
    format!("it is in {minors}; remove it, or correct `kubernetes` in gen.yaml")
}

/// Reports a built-in field that the cluster's version lacks, and says whether it has.
pub(super) fn refuses_field(name: &str, value: &Node, schema: &Node, validator: &mut Validator<'_>) -> bool {
    let Some(minor) = validator.kubernetes.filter(|_| validator.builtin) else { return false };
    let Some(minors) = Minors::of_field(schema).filter(|minors| !minors.include(Some(minor))) else { return false };
    validator.fault(&value.span, name, &format!("is an unknown field in Kubernetes 1.{minor}"), &hint(minors));
    true
}

/// Judges a value that its field's `enum` lacks.
pub(super) fn other_value(text: &str, span: &Span, schema: &Node, usual_hint: &str, validator: &mut Validator<'_>) {
    const PROBLEM: &str = "has a value that is not allowed";
    let is_near = |allowed: &Node| text.eq_ignore_ascii_case(allowed.text()) || is_misspelling(text, allowed.text());
    match Minors::of_value(schema, text) {
        Some(minors) if minors.include(validator.kubernetes) => {}
        Some(minors) => validator.fault(span, "", PROBLEM, &hint(minors)),
        None if validator.is_from_catalog && !schema.list_at(&["enum"]).iter().any(is_near) => {
            validator.report(FaultKind::MaybeNewer, span, "", PROBLEM, usual_hint)
        }
        None => validator.fault(span, "", PROBLEM, usual_hint),
    }
}

/// Says of each fault so far that its schema is a catalog's.
pub(super) fn name_catalog(verdict: &mut Verdict) {
    for fault in &mut verdict.faults {
        fault.error = fault.error.clone().note("the schema is a catalog's; `gen schema pull` saves the cluster's own");
    }
}
