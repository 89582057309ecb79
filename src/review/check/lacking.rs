//! What to say of an object that is there, and lacks the key, the port or the listener that another names.

use super::{ClusterContext, Findings};
use crate::analysis::Presence;
use crate::base::diag::{Error, Severity, Span, nearest};
use crate::k8s::object::ObjectKey;
use crate::k8s::references::{Need, PartKind};

/// So many names of those that are there are listed.
const MAX_LISTED: usize = 8;

/// Which of the names that are there was meant.
pub(super) fn hint(wanted: &str, names: &[&str]) -> String {
    let mut listed: Vec<String> = names.iter().take(MAX_LISTED).map(|name| format!("`{name}`")).collect();
    listed.dedup();
    let is_number = wanted.bytes().all(|byte| byte.is_ascii_digit());
    match nearest(wanted, names.iter().copied()).filter(|_| !is_number) {
        Some(name) => format!("did you mean `{name}`?"),
        None if names.is_empty() => "add it there".to_owned(),
        None if names.len() > MAX_LISTED => format!("add it there, or use another, such as {}", listed.join(", ")),
        None => format!("add it there, or use one of: {}", listed.join(", ")),
    }
}

pub(super) fn error(
    place: &Span,
    target: &ObjectKey,
    presence: &Presence<'_>,
    (kind, wanted): (PartKind, &str),
    names: &[&str],
) -> Error {
    let error = Error::at(place, format!("the {target} has no {} `{wanted}`", kind.noun())).hint(hint(wanted, names));
    presence.origins().take(1).fold(error, |error, origin| match origin.object.is(target.group_kind()) {
        true => error.note(format!("it is defined at {}", origin.object.span)),
        false => error.note(format!("it is made for the {} at {}", origin.object.kind(), origin.object.span)),
    })
}

/// Those of the table's references.
pub(super) fn report(cluster: &ClusterContext<'_>, kind: PartKind, found: &mut Findings<'_>) {
    let (graph, mut known) = (cluster.graph, foldhash::HashMap::default());
    for one in cluster.uses.iter().filter(|one| one.link.need != Need::AsInput) {
        for part in one.link.parts.iter().filter(|part| part.kind == kind) {
            let (presence, names) = known.entry(&one.link.target).or_insert_with(|| {
                let presence = graph.presence(&one.link.target);
                let names = graph.parts(&presence, kind).map(|mut names| {
                    names.sort_unstable();
                    names
                });
                (presence, names)
            });
            let Some(names) = names.as_ref().filter(|names| names.binary_search(&part.name).is_err()) else { continue };
            let error = error(&part.place.span, &one.link.target, presence, (kind, part.name), names);
            let is_of_chart = cluster.is_of_chart(one.user.unit, &part.place.span);
            let severity = match one.link.need {
                _ if is_of_chart && !graph.units[one.user.unit].is_built() => continue,
                Need::Probably if is_of_chart => continue,
                Need::Probably => Severity::Warning,
                Need::ToWork if is_of_chart => Severity::Warning,
                _ => Severity::Error,
            };
            found.report_as(severity, cluster.about(one.user, error));
        }
    }
}
