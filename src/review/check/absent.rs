//! What to say of a reference to an object that the graph lacks.

use super::Findings;
use crate::analysis::Graph;
use crate::base::diag::{Error, Gap, Severity, nearest};
use crate::k8s::object::{ObjectKey, Reference};

/// The gap in `subject` where the object may be in a part that was not built.
pub(super) fn unbuilt(subject: String, reference: &Reference) -> Gap {
    Gap::new(subject, "which is not in what was built").at(&reference.span)
}

/// A finding with the likeliest remedy, or a gap if the graph is partial.
pub(super) fn report(graph: &Graph, reference: &Reference, severity: Severity, found: &mut Findings<'_>) {
    let key = &reference.key;
    if graph.is_partial() {
        return found.gap(unbuilt(format!("whether the {key} exists"), reference));
    }
    let others: Vec<ObjectKey> = graph.of_kind(key.group_kind()).map(ObjectKey::of).collect();
    let hint = match (
        others.iter().find(|other| other.name == key.name),
        nearest(&key.name, others.iter().map(|other| other.name.as_str())),
    ) {
        (Some(elsewhere), _) => format!("there is one in the namespace {}", elsewhere.namespace),
        (None, Some(name)) if name.strip_prefix(key.name.as_str()).is_some_and(|hash| hash.len() == 11) => {
            format!(
                "`{name}` has a hash suffix; add a `nameReference` for this field under `configurations`, or disable the suffix"
            )
        }
        (None, Some(name)) => format!("did you mean `{name}`?"),
        (None, None) => "add it, or correct the reference".to_owned(),
    };
    found.report_as(
        severity,
        Error::at(&reference.span, format!("nothing in the cluster's build is the {} {}", key.kind, key.name))
            .note(format!("it is looked for in the namespace {}", key.namespace))
            .hint(hint),
    );
}
