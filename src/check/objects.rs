//! Whether the API server would take each object, as it is after substitution.

use super::rules::{INVALID_OBJECT, MISSING_NAMESPACE, REMOVED_API, SUBSTITUTION_TYPE};
use super::{Report, Site};
use crate::analysis::Unit;
use crate::diag::{Error, Span};
use crate::flux::{self, Remark};
use crate::object::Id;
use crate::tree::{self, Tree};
use crate::validate::{Fault, FaultKind, Validation};

const RETYPE_HINT: &str = "Flux drops the quotes around `${...}`; put quotes into the variable's value instead";

pub(super) fn check(site: &Site<'_>, unit: &Unit) -> Report {
    let mut report = Report::default();
    let retyped: Vec<(Span, &str, bool)> = unit
        .remarks
        .iter()
        .filter_map(|remark| {
            if let Remark::Retyped { span, became, quoted } = remark { Some((*span, *became, *quoted)) } else { None }
        })
        .collect();
    let is_unset = |span: Span| {
        unit.remarks.iter().any(|remark| matches!(remark, Remark::Unset { span: place, .. } if *place == span))
    };
    // The places of retyped values on which a schema has given its verdict.
    let mut judged = Vec::new();
    for object in &unit.objects {
        report.counts.objects += 1;
        let earlier = report.findings.len();
        let is_partial = ["Merge", "Ignore"].iter().any(|mode| flux::switch(object, "ssa").eq_ignore_ascii_case(mode));
        let judged = (!retyped.is_empty()).then_some(&mut judged);
        let verdict = Validation { apis: site.apis, compiled: site.compiled, is_partial, judged }.run(object);
        report.counts.without_schema += usize::from(verdict.lacks_schema);
        report.not_checked.extend(verdict.gaps);
        for Fault { kind, error } in verdict.faults {
            match kind {
                FaultKind::Type if is_unset(error.span()) => {}
                FaultKind::Type if retyped.iter().any(|(span, ..)| *span == error.span()) => {
                    report.error(SUBSTITUTION_TYPE, error.note("it is so after substitution").hint(RETYPE_HINT))
                }
                FaultKind::MaybeNewer => {
                    report.warning(INVALID_OBJECT, error.note("it may be newer than the schemas that gen has"))
                }
                FaultKind::RemovedApi => report.error(REMOVED_API, error),
                FaultKind::NoNamespace => report.warning(MISSING_NAMESPACE, error),
                _ => report.error(INVALID_OBJECT, error),
            }
        }
        // The place is that of the release, so the message must name the object.
        for finding in report.findings[earlier..].iter_mut().filter(|_| unit.release().is_some()) {
            finding.detail =
                finding.detail.clone().about(format_args!("in the {} of the {}", Id::of(object), unit.key));
        }
    }
    for (span, became, quoted) in retyped {
        if !judged.contains(&span) && !is_unset(span) && (quoted || is_quoted_in_file(site.tree, span)) {
            report.warning(
                SUBSTITUTION_TYPE,
                Error::at(span, format!("this quoted value becomes {became} when Flux substitutes it"))
                    .hint(RETYPE_HINT),
            );
        }
    }
    report
}

/// A JSON patch drops the quotes of the whole object before Flux sees them.
fn is_quoted_in_file(tree: &dyn Tree, span: Span) -> bool {
    let text = span
        .name()
        .and_then(|file| tree.read(&file).ok().flatten())
        .map(|bytes| tree::comparable(&bytes))
        .unwrap_or_default();
    span.line()
        .and_then(|line| text.lines().nth(line as usize - 1))
        .is_some_and(|line| line.contains("\"${") || line.contains("'${"))
}
