//! Builds that fail or were left out, and variables without a value.

use super::rules::{BUILD_FAILED, UNSET_VARIABLE};
use super::{Report, Site};
use crate::analysis::{Analysis, State};
use crate::diag::{Error, Gap};
use crate::flux::{ESCAPE_HINT, Remark};

pub(super) fn check(site: &Site<'_>, report: &mut Report) {
    report.not_checked.extend(site.graph.gaps());
    for unit in &site.graph.units {
        match &unit.state {
            State::Failed(error) if unit.release().is_some() => {
                report.error(BUILD_FAILED, error.clone().about(&unit.key))
            }
            _ if !unit.is_kustomization() => {}
            State::Built => report.counts.kustomizations += 1,
            State::Failed(error) => {
                report.counts.not_built += 1;
                report.error(BUILD_FAILED, error.clone().note(format!("this stops the {}", unit.key)));
            }
            _ => report.counts.not_built += 1,
        }
        for remark in &unit.remarks {
            match remark {
                Remark::Unset { name, span } => {
                    let error = Error::at(
                        *span,
                        format!(
                            "the variable `{name}` is not set: Flux 2.8 puts nothing in its place, and Flux 2.9 fails"
                        ),
                    );
                    report.error(
                        UNSET_VARIABLE,
                        error
                            .note(format!("the {} substitutes here", unit.key))
                            .hint(format!("set it in `postBuild`; or {}", ESCAPE_HINT.replace("...", name))),
                    );
                }
                Remark::Unknown { source } => {
                    report.not_checked.push(
                        Gap::new(format!("the variables of the {}", source.key), "which is not in what was built")
                            .at(source.span),
                    );
                }
                Remark::Retyped { .. } => {}
            }
        }
    }
}

/// Says why a build lacks something that is on the disk.
pub(super) fn explain_ignored(analysis: &Analysis<'_>, report: &mut Report) {
    for finding in report.findings.iter_mut().filter(|finding| finding.rule == BUILD_FAILED) {
        if let Some(file) = finding.detail.lacking().and_then(|path| analysis.missed_outside_git(path)) {
            let why = format!("{file} is here, but git ignores it or it is empty, so Flux never gets it");
            finding.detail = finding.detail.clone().note(why);
        }
    }
}
