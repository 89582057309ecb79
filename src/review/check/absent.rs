//! What to say of references to objects that the graph lacks: each object once, and within the reach of any gap.

use std::collections::BTreeMap;

use super::Findings;
use crate::analysis::Graph;
use crate::base::diag::{Error, Gap, Setting, Severity, is_misspelling, nearest};
use crate::k8s::object::{ObjectKey, Reference, names};

/// A reference, with the object that holds it.
pub(super) type Use<'a> = (&'a ObjectKey, Reference);

/// The lines that declare an object to exist outside git.
pub(super) fn declaration(key: &ObjectKey) -> Setting {
    Setting::item("external", &[("kind", &key.kind), ("namespace", &key.namespace), ("name", &key.name)])
}

/// The gap in `subject` where the object may be in a part that was not built, or outside git.
pub(super) fn gap(subject: String, reference: &Reference) -> Gap {
    let gap = Gap::new(subject, "which is not in what was built").at(&reference.span);
    gap.remedy("if it exists outside git, say so in gen.yaml:").setting(declaration(&reference.key))
}

/// `describe` gives the message for an object that is certainly absent.
pub(super) fn report<'a>(
    graph: &Graph,
    uses: impl IntoIterator<Item = Use<'a>>,
    severity: Severity,
    describe: &dyn Fn(&ObjectKey) -> String,
    found: &mut Findings<'_>,
) {
    let mut by_target: BTreeMap<ObjectKey, Vec<Use<'_>>> = BTreeMap::new();
    for (user, reference) in uses.into_iter().filter(|(_, reference)| reference.known) {
        by_target.entry(reference.key.clone()).or_default().push((user, reference));
    }
    for (key, mut uses) in by_target {
        uses.sort_by(|(_, a), (_, b)| (a.span.name(), a.span.line()).cmp(&(b.span.name(), b.span.line())));
        let (first, also) = (&uses[0].1, uses[1..].iter().map(|(_, other)| other.span.clone()));
        let others: Vec<ObjectKey> =
            graph.of_kind(key.group_kind()).map(ObjectKey::of).filter(|other| other != uses[0].0).collect();
        let error = Error::at(&first.span, describe(&key));
        match (
            graph.external(&key),
            graph.could_hide(&key, &|unit| uses.iter().any(|(user, _)| **user == unit.key)),
            near_miss(&key, &others),
        ) {
            (Some(external), ..) => found.declared(external, severity, error),
            (None, Some(_), None) => found.gap(gap(format!("whether the {key} exists"), first)),
            (None, Some(unbuilt), Some(hint)) => {
                let error = Error::at(&first.span, format!("the {key} is not in what was built, and one like it is"));
                let error = error.note(format!("the {} is not built in full, and could hold it", unbuilt.key));
                found.report_all(Severity::Warning, with_declaration(error, &hint, &key), also);
            }
            (None, None, near) => {
                let similar = || {
                    nearest(&key.name, others.iter().map(|other| other.name.as_str()))
                        .map(|name| format!("did you mean `{name}`?"))
                };
                let hint = near.or_else(similar).unwrap_or("add it, or correct the reference.".to_owned());
                found.report_all(severity, with_declaration(error, &hint, &key), also);
            }
        }
    }
}

fn with_declaration(error: Error, hint: &str, key: &ObjectKey) -> Error {
    error.hint(format!("{hint} If it exists outside git, say so in gen.yaml:")).setting(declaration(key))
}

/// The hint for a name that is almost right.
fn near_miss(key: &ObjectKey, others: &[ObjectKey]) -> Option<String> {
    let beside = || others.iter().filter(|other| other.namespace == key.namespace).map(|other| other.name.as_str());
    let hashed = beside().find(|name| names::without_hash(name) == Some(&key.name)).map(|name| {
        format!("`{name}` has a hash suffix; add a `nameReference` for this field under `configurations`, or disable the suffix.")
    });
    let misspelt =
        || beside().find(|name| is_misspelling(&key.name, name)).map(|name| format!("did you mean `{name}`?"));
    let elsewhere = || {
        let other = others.iter().find(|other| other.name == key.name)?;
        Some(format!("there is one in another namespace: `namespace: {}`.", other.namespace))
    };
    hashed.or_else(misspelt).or_else(elsewhere)
}
