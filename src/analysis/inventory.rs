//! Whether a cluster has an object, and which keys, ports or listeners that has.

use super::{Applied, Graph};
use crate::engine::flux;
use crate::format::yaml::{Node, Tag};
use crate::k8s::object::{self, GroupKind, ObjectKey, kinds};
use crate::k8s::references::{self, PartKind, known_text};

/// How a cluster comes by an object. It may in several ways, or in none.
#[derive(Default)]
pub(crate) struct Presence<'g> {
    /// The object itself, as often as units apply it.
    pub(crate) applied: Vec<Applied<'g>>,
    /// The objects that have it made, each with the keys that it gets.
    pub(crate) makers: Vec<(Applied<'g>, Option<&'g [String]>)>,
    /// It is there before Flux starts.
    pub(crate) is_given: bool,
}

impl<'g> Presence<'g> {
    pub(crate) fn is_absent(&self) -> bool {
        self.origins().next().is_none() && !self.is_given
    }

    /// What has to be applied for it to exist; any one of them does.
    pub(crate) fn origins(&self) -> impl Iterator<Item = Applied<'g>> {
        self.applied.iter().copied().chain(self.makers.iter().map(|(maker, _)| *maker))
    }
}

impl Graph {
    pub(crate) fn presence(&self, key: &ObjectKey) -> Presence<'_> {
        let mut presence = Presence { applied: self.find_all(key).collect(), ..Presence::default() };
        if presence.applied.is_empty() {
            // kustomize gives a namespace to each kind that it does not know to have none.
            presence.applied = match key.namespace.is_empty() {
                true => self.with_stray_namespace(key).collect(),
                false => self.find_all(&key.in_namespace("")).collect(),
            };
        }
        for product in self.production().find(key) {
            match product.maker {
                Some(maker) => presence.makers.push((self.applied(maker), product.made.keys.as_deref())),
                None => presence.is_given = true,
            }
        }
        if self.generates(key) {
            let makes_it = |generator: &Applied<'_>| {
                generator.object.list_at(&["spec", "artifacts"]).iter().any(|one| one.text_at(&["name"]) == key.name)
            };
            let generators = self.applied_of_kind(kinds::ARTIFACT_GENERATOR).filter(makes_it);
            presence.makers.extend(generators.filter(|_| key.kind == "ExternalArtifact").map(|one| (one, None)));
            // Of one that a pattern names, the generator is not at hand.
            presence.is_given |= presence.makers.is_empty();
        }
        presence
    }

    /// A quicker [`presence`](Self::presence), for one who asks no more.
    pub(crate) fn has(&self, key: &ObjectKey) -> bool {
        self.find(key).is_some() || !self.presence(key).is_absent()
    }

    /// The keys of all that is applied or made of a kind. A namespace may be a pattern.
    pub(crate) fn keys_of_kind(&self, kind: GroupKind<'_>) -> Vec<ObjectKey> {
        let made = self.production().keys().filter(|key| key.group_kind() == kind).cloned();
        let mut keys: Vec<ObjectKey> = self.keys_applied(kind).chain(made).collect();
        if references::is_global(kind) {
            keys.iter_mut().for_each(|key| *key = key.in_namespace(""));
        }
        keys.sort();
        keys.dedup();
        keys
    }

    /// The names of all the parts of one kind that an object has; `None` if gen cannot know them.
    pub(crate) fn parts<'g>(&'g self, presence: &Presence<'g>, kind: PartKind) -> Option<Vec<&'g str>> {
        let mut all = Vec::new();
        for (_, keys) in presence.makers.iter().filter(|(maker, _)| !holds_data(maker.object)) {
            all.extend(keys.filter(|_| kind == PartKind::Key)?.iter().map(String::as_str));
        }
        let originals = presence.makers.iter().map(|(maker, _)| maker).filter(|maker| holds_data(maker.object));
        for applied in presence.applied.iter().chain(originals) {
            let (object, unit) = (applied.object, &self.units[applied.unit]);
            let is_shared = ["IfNotPresent", "Merge"].iter().any(|mode| flux::has_switch(object, "ssa", mode));
            if is_shared || flux::is_ignored(object) || (unit.release().is_some() && !unit.is_built()) {
                return None;
            }
            match kind {
                // A chart makes an empty one for its program to fill.
                PartKind::Key => all.extend(keys(object).filter(|keys| !keys.is_empty() || unit.release().is_none())?),
                PartKind::Port if object.kind() != "Service" || object.text_at(&["spec", "type"]) == "ExternalName" => {
                    return None;
                }
                PartKind::Port if object.spec("ports").is_none() && !object.has_unknown() => {}
                PartKind::Port => all.extend(names(object.spec("ports")?, &["name", "port"])?),
                PartKind::Listener => all.extend(names(object.spec("listeners")?, &["name", "port"])?),
            }
        }
        (presence.origins().next().is_some() && (!presence.is_given || !presence.applied.is_empty())).then_some(all)
    }
}

fn holds_data(object: &Node) -> bool {
    object::is_secret(object) || object.kind() == "ConfigMap"
}

fn keys(object: &Node) -> Option<Vec<&str>> {
    let fields = || ["data", "binaryData", "stringData"].into_iter().filter_map(|field| object.get(field));
    let is_known = |field: &Node| {
        (field.is_map() || field.is_null()) && field.entries().iter().all(|entry| entry.key.tag != Tag::Unknown)
    };
    (holds_data(object) && fields().all(is_known) && !references::is_filled_in_cluster(object))
        .then(|| object::data_values(object).map(|(_, key, _)| key).collect())
}

/// Some fields of each item of a list.
fn names<'n>(list: &'n Node, fields: &[&str]) -> Option<Vec<&'n str>> {
    let values = list.items().iter().flat_map(|item| fields.iter().filter_map(|field| item.get(field)));
    let names = values.filter(|value| !value.text().is_empty()).map(known_text).collect::<Option<Vec<_>>>();
    names.filter(|_| list.is_list() && list.items().iter().all(Node::is_map))
}
