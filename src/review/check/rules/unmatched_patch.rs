//! Patches, images and replacements that find nothing to change in any build.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::engine::kustomize::{Attempt, AttemptKind};
use crate::review::check::{Findings, RepositoryContext};

pub(crate) const RULE: Rule = Rule {
    id: "unmatched-patch",
    severity: Severity::Warning,
    page: include_str!("unmatched_patch.md"),
    checks: &[Check::Repository(check)],
};

fn check(repository: &RepositoryContext<'_>, found: &mut Findings<'_>) {
    let gathered = repository.gathered;
    // A build that gen has not seen may give it other objects.
    let is_settled = |attempt: &Attempt| match attempt.is_in_component {
        true => repository.is_whole && !gathered.has_failure,
        false => repository.is_whole || !gathered.entries_of_units.contains(&attempt.place),
    };
    // What a remote base holds is not the user's to mend.
    let is_own =
        |attempt: &Attempt| attempt.place.name().is_some_and(|file| repository.tree.exists(file).unwrap_or(false));
    for attempt in
        gathered.attempts.values().filter(|attempt| !attempt.has_matched && is_settled(attempt) && is_own(attempt))
    {
        let (message, hint) = match attempt.kind {
            AttemptKind::Patch => (
                "this patch's target matches no object, so the patch does nothing",
                "correct it or remove it; a patch runs before its own kustomization's `namespace` and `namePrefix`",
            ),
            AttemptKind::Image => (
                "no container has an image of this name, so the entry does nothing",
                "write the image's name as the container has it, with its registry and without its tag; or remove the entry",
            ),
            AttemptKind::Replacement => (
                "this replacement's target selects no object, so it does nothing",
                "correct `select` or `reject`, or remove the target",
            ),
        };
        found.report(Error::at(&attempt.place, message).hint(hint));
    }
}
