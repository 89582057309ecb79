//! What a cluster was seen to have, against git, as a report.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::dangers::{deletions, identities};
use super::live_values::{self, HiddenValues, History};
use super::objects::is_below;
use super::report::{Action, Change, Differences, Edit, Field, File, Name, Report};
use super::side::Side;
use super::{PruneOutcome, fields, quoted, writers};
use crate::analysis::{Graph, Unit};
use crate::base::diag::Gap;
use crate::format::yaml::{self, Node};
use crate::k8s::object::{Id, names};
use crate::k8s::redact::{Fingerprints, MASK, Redactor};

/// The parts of an object's metadata that a user may write.
pub(crate) const USER_METADATA: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];

/// An object in git.
pub(crate) struct Origin<'a> {
    /// As it is built without a key.
    pub(crate) masked: &'a Node,
    pub(crate) clear: Node,
    /// The Kustomization of the masked one; `None` for an object of `bootstrap/`.
    pub(crate) unit: Option<&'a Unit>,
}

/// Why the server would not apply an object.
pub(crate) struct Rejection {
    /// It may repeat live values.
    pub(crate) message: String,
    pub(crate) without_values: String,
}

pub(crate) enum Observation<'a> {
    Missing(Origin<'a>),
    /// `merged` is what an apply would make of `live`, unless the server gave a refusal.
    Differs {
        origin: Origin<'a>,
        live: Json,
        merged: Json,
        refusal: Option<Rejection>,
    },
    /// A live object that git no longer has.
    Leftover(Node, PruneOutcome),
    Gap(Gap),
}

impl Origin<'_> {
    /// The name of an object, without what a secret adds to it.
    pub(crate) fn name_of(masked: &Node, clear: &Node) -> String {
        let id = Id::of(masked);
        Id { name: public_name(id.name, Id::of(clear).name), ..id }.to_string()
    }

    fn name(&self, side: &Side<'_>) -> Name {
        let name = side.name(self.masked);
        Name { name: public_name(&name.name, Id::of(&self.clear).name).to_owned(), ..name }
    }
}

/// Neither hash of an encrypted input is of use: ours is of the ciphertext, and the real one is of the secret.
fn public_name<'a>(masked: &'a str, clear: &str) -> &'a str {
    names::without_hash(masked).filter(|_| masked != clear).unwrap_or(masked)
}

/// `build_history` gives the cluster as other commits build it without a key, which tells where live values came from.
pub(crate) fn report(
    graph: &Graph,
    fingerprints: Fingerprints,
    observations: Vec<Observation<'_>>,
    build_history: &dyn Fn() -> Vec<Graph>,
) -> Report {
    let (side, graphs) = (Side::new(Some(graph), fingerprints), OnceCell::new());
    let history: History<'_> = History::new(Box::new(|| {
        graphs.get_or_init(build_history).iter().map(|graph| Side::new(Some(graph), fingerprints)).collect()
    }));
    let mut found = Differences::default();
    let waits = |unit: Option<&Unit>| match unit {
        Some(unit) => Vec::from_iter(unit.is_suspended().then(|| format!("its {} is suspended", unit.key.kind))),
        None => vec!["in bootstrap/, which `gen apply` sends".to_owned()],
    };
    for observation in observations {
        match observation {
            Observation::Gap(gap) => found.gaps.push(gap),
            Observation::Missing(origin) => {
                found.changes.push(Change {
                    action: Action::Missing,
                    object: origin.name(&side),
                    notes: waits(origin.unit),
                    fields: Vec::new(),
                    file: File::of(origin.masked),
                });
            }
            Observation::Leftover(object, outcome) => {
                let name = live_values::leftover_name(side.name(&object), graph, &history);
                found
                    .dangers
                    .extend((outcome == PruneOutcome::Pruned).then(|| deletions::removal(&name, &object, outcome)));
                let (action, note) = if outcome == PruneOutcome::Pruned {
                    (Action::Pruned, "to be deleted".to_owned())
                } else {
                    (Action::Orphaned, outcome.note())
                };
                found.changes.push(Change {
                    action,
                    object: name,
                    notes: vec![note],
                    fields: Vec::new(),
                    file: File::default(),
                });
            }
            Observation::Differs { origin, live, merged, refusal } => {
                let name = origin.name(&side);
                let (fields, hidden) = differences(&origin, &live, &merged, &side, &history);
                let refusal = refusal.map(
                    |Rejection { message, without_values }| {
                        if hidden.is_repeated_in(&message) { without_values } else { message }
                    },
                );
                let mut notes = waits(origin.unit);
                notes.extend(
                    refusal.iter().map(|refusal| format!("the server would refuse git's version: {}", quoted(refusal))),
                );
                let hides = |field: &Field| field.old.as_ref().is_some_and(|old| old.to_string().contains(MASK));
                notes.extend(
                    fields
                        .iter()
                        .any(hides)
                        .then(|| format!("{} hides a live value that may be a secret", quoted(MASK))),
                );
                match (refusal, fields.is_empty()) {
                    (Some(reason), true) => found.gaps.push(Gap::failed(&name, reason)),
                    (None, true) => {}
                    (_, false) => {
                        found.dangers.extend(identities::in_fields(&name, &fields));
                        found.changes.push(Change {
                            action: Action::Changed,
                            object: name,
                            notes,
                            fields,
                            file: File::of(origin.masked),
                        });
                    }
                }
            }
        }
    }
    Report::new(vec![(Some(graph.name.clone()), found)])
}

fn differences(
    origin: &Origin<'_>,
    live: &Json,
    merged: &Json,
    side: &Side<'_>,
    history: &History<'_>,
) -> (Vec<Field>, HiddenValues) {
    let fingerprints = side.fingerprints;
    let (field_schema, none) = (side.field_schema(origin.masked), Redactor::new(&[]));
    let mask = origin.unit.map_or(&none, |unit| side.redactor(unit));
    let view = |object: &Json| {
        let mut node = yaml::from_json(object);
        node.remove("status");
        let metadata = USER_METADATA.into_iter().filter_map(|key| Some((key, node.dig(&["metadata", key])?.clone())));
        node.set("metadata", Node::map(metadata.collect::<Vec<_>>()));
        fingerprints.redact(&node, None, &Redactor::new(std::slice::from_ref(&node)), &[])
    };
    let (mut old, mut new) = (view(live), view(merged));
    let mut versions = vec![live_values::public_version(origin.masked, mask, fingerprints)];
    if origin.unit.is_some() {
        versions.extend(live_values::earlier_versions(origin.masked, history));
    }
    let hidden = HiddenValues::apply([&mut old, &mut new], live, &versions, field_schema, fingerprints);
    let mut found = fields::compare(&old, &new, field_schema, true);
    writers::attribute(&mut found, live, field_schema);
    let (masked, clear) =
        (fingerprints.redact(origin.masked, None, mask, &[]), fingerprints.redact(&origin.clear, None, &none, &[]));
    let secrets = SecretPlaces::new(&fields::compare(&masked, &clear, field_schema, false), &masked, &clear, origin);
    found.iter_mut().for_each(|field| secrets.hide(field));
    found.dedup();
    (found, hidden)
}

/// Where an object has secrets, which is where its two builds differ or neither knows the value.
struct SecretPlaces {
    /// Without the positions in lists, since those may have shifted.
    places: Vec<String>,
    /// Lists and mappings in which a secret is part of a name.
    closed: Vec<String>,
    /// The texts that only the decrypted build has.
    texts: BTreeSet<String>,
}

fn without_positions(path: &str) -> String {
    static POSITION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[[0-9]+\]").expect("the pattern is valid"));
    POSITION.replace_all(path, "[]").into_owned()
}

fn texts(value: &Json, found: &mut BTreeSet<String>) {
    match value {
        Json::String(text) => drop(found.insert(text.clone())),
        Json::Array(items) => items.iter().for_each(|item| texts(item, found)),
        Json::Object(entries) => entries.values().for_each(|value| texts(value, found)),
        _ => {}
    }
}

impl SecretPlaces {
    fn new(differing: &[Field], masked: &Json, clear: &Json, origin: &Origin<'_>) -> Self {
        let [mut public, mut all] = <[BTreeSet<String>; 2]>::default();
        texts(masked, &mut public);
        texts(clear, &mut all);
        // A value that was taken from the live object, for want of a key, must not show with what surrounds it.
        let mut blanked = origin.clear.clone();
        blanked.for_each_mut(&mut |node| {
            if node.scalar().is_some() && node.has_unknown() {
                *node = Node::string("\0");
            }
        });
        let unknown = fields::compare(&yaml::to_json(&origin.clear), &yaml::to_json(&blanked), <_>::default(), false);
        let paths = || differing.iter().chain(&unknown).map(|field| &field.path);
        let closed = paths().filter_map(|path| Some(without_positions(&path[..path[..path.find("${")?].rfind('[')?])));
        Self {
            places: paths().map(|path| without_positions(path)).collect(),
            closed: closed.collect(),
            texts: &all - &public,
        }
    }

    fn hide(&self, field: &mut Field) {
        let path = without_positions(&field.path);
        let mut shown = BTreeSet::new();
        field.old.iter().chain(&field.new).for_each(|value| texts(value, &mut shown));
        if let Some(closed) = self.closed.iter().find(|closed| is_below(&path, closed)) {
            (field.path, field.edit) = (closed.clone(), Edit::Changed);
        } else if !self.places.iter().any(|place| is_below(&path, place) || is_below(place, &path))
            && !shown.iter().any(|text| self.texts.iter().any(|secret| !secret.is_empty() && text.contains(secret)))
        {
            return;
        }
        (field.secret, field.old, field.new) = (true, None, None);
    }
}
