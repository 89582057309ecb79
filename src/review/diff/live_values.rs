//! Decides what a report may show of a live object.
//!
//! The cluster does not say where a value came from, and an earlier commit may have taken it from a secret. So a value
//! is hidden unless git has it in clear at the same place, or its field cannot hold a secret. A name is shown unless git
//! takes one from a secret at that place.

use std::cell::LazyCell;

use foldhash::HashSet;
use serde_json::Value as Json;

use super::field_schema::FieldSchema;
use super::objects::is_below;
use super::report::Name;
use super::side::Side;
use super::{fields, writers};
use crate::analysis::Graph;
use crate::format::sops::ciphertext;
use crate::format::yaml::{Node, Tag};
use crate::k8s::object::{GroupKind, Id, ObjectKey, names};
use crate::k8s::redact::{Fingerprints, MASK, Redactor, fingerprint};

/// The cluster as other commits build it without a key. They are only built once something needs them.
pub(super) type History<'a> = LazyCell<Vec<Side<'a>>, Box<dyn FnOnce() -> Vec<Side<'a>> + 'a>>;

/// Stands for the keys of a mapping that are made from a secret.
const SECRET_KEY: &str = "\0";
/// A word of this length is looked for inside longer ones too, which an escape such as `\n` can make of it.
const DISTINCT_WORD: usize = 4;

/// An object of a build without a key, as data, with a token for whatever takes a secret.
pub(super) fn public_version(object: &Node, redactor: &Redactor, fingerprints: Fingerprints) -> Json {
    let mut marked = object.clone();
    marked.for_each_mut(&mut |node| {
        for entry in node.entries_mut().iter_mut().filter(|entry| entry.key.tag == Tag::Unknown) {
            (entry.key.text, entry.key.tag) = (SECRET_KEY.into(), Tag::Str);
        }
        if node.scalar().is_some() && node.has_unknown() {
            fingerprints.hide(node);
        }
    });
    fingerprints.redact(&marked, None, redactor, &[])
}

/// The [public versions](public_version) that other commits have of an object.
pub(super) fn earlier_versions(object: &Node, history: &History<'_>) -> Vec<Json> {
    let version = |side: &Side<'_>| {
        let (found, unit) = side.graph?.find_with_unit(&ObjectKey::of(object))?;
        Some(public_version(found, side.redactor(unit), side.fingerprints))
    };
    history.iter().filter_map(version).collect()
}

/// What to call a live object that git no longer has. A name that was made from a secret is given as git wrote it.
pub(super) fn leftover_name(live: Name, current: &Graph, history: &History<'_>) -> Name {
    let graphs = || [current].into_iter().chain(history.iter().filter_map(|side| side.graph));
    // The hash of a generated Secret is that of its values.
    let name = names::without_hash(&live.name).filter(|_| live.is("", "Secret")).unwrap_or(&live.name).to_owned();
    if graphs().any(|graph| {
        graph
            .find(&ObjectKey::in_group(GroupKind { group: &live.group, kind: &live.kind }, &live.namespace, &live.name))
            .is_some()
    }) {
        return Name { name, ..live };
    }
    let is_template = |written: &str| written.contains("${") || ciphertext::is_in(written);
    let fits = |written: &str, real: &str| match written.split_once("${").zip(written.rsplit_once('}')) {
        Some(((start, _), (_, end))) => real.starts_with(start) && real.ends_with(end),
        None => written == real || ciphertext::is_in(written),
    };
    let template = graphs().flat_map(Graph::objects).map(Id::of).find(|id| {
        id.gvk.kind == live.kind
            && (is_template(id.name) || is_template(id.namespace))
            && fits(id.name, &live.name)
            && (live.namespace.is_empty() || fits(id.namespace, &live.namespace))
    });
    let shown = |written: &str| if ciphertext::is_in(written) { MASK } else { written }.to_owned();
    match template {
        Some(id) if live.namespace.is_empty() => Name { name: shown(id.name), ..live },
        Some(id) => Name { name: shown(id.name), namespace: shown(id.namespace), ..live },
        None => Name { name, ..live },
    }
}

/// The live values of one object that may be secrets.
pub(super) struct HiddenValues {
    /// The paths of the fields that Flux has written, and of those that any other manager has.
    from_git: Vec<String>,
    from_others: Vec<String>,
    /// Each with its path.
    hidden: HashSet<(String, String)>,
    /// The words of those values that git does not have in clear.
    words: HashSet<String>,
    is_reading_live: bool,
    fingerprints: Fingerprints,
}

/// A place in an object.
#[derive(Clone)]
struct Place<'a> {
    /// Without positions in lists, since those may have shifted.
    path: String,
    field_schema: FieldSchema<'a>,
    /// What the versions in git have here.
    in_git: Vec<&'a Json>,
    /// One of them has a secret here, or above.
    is_secret: bool,
    /// The schema says that this identifies an item of a list.
    is_name: bool,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

impl HiddenValues {
    /// Hides values in `views`, which are the live object and what an apply would make of it. `live` has its managed
    /// fields, and `versions` are its [public versions](public_version), today's first.
    pub(super) fn apply(
        views: [&mut Json; 2],
        live: &Json,
        versions: &[Json],
        field_schema: FieldSchema<'_>,
        fingerprints: Fingerprints,
    ) -> Self {
        let (from_git, from_others) = writers::paths_by_origin(live, field_schema);
        let mut hidden = Self {
            from_git,
            from_others,
            hidden: <_>::default(),
            words: <_>::default(),
            is_reading_live: true,
            fingerprints,
        };
        let root = Place {
            path: String::new(),
            field_schema,
            in_git: versions.iter().collect(),
            is_secret: false,
            is_name: false,
        };
        for view in views {
            hidden.walk(view, &root, &[]);
            hidden.is_reading_live = false;
        }
        let public = versions.first().map(Json::to_string).unwrap_or_default();
        words(&public).for_each(|word| _ = hidden.words.remove(word));
        hidden
    }

    /// Whether a message of the server's repeats any part of a hidden value.
    pub(super) fn is_repeated_in(&self, message: &str) -> bool {
        words(message).any(|word| self.words.contains(word))
            || self.words.iter().any(|word| word.len() >= DISTINCT_WORD && message.contains(word))
    }

    /// `keys` are the fields that identify `value` in its list.
    fn walk(&mut self, value: &mut Json, place: &Place<'_>, keys: &[&str]) {
        let is_secret = place.is_secret || place.in_git.iter().copied().any(fingerprint::is_secret);
        match value {
            Json::Object(entries) => {
                let is_in_git = |key: &str| place.in_git.iter().any(|version| version.get(key).is_some());
                let mut unnamed = serde_json::Map::new();
                if is_secret || is_in_git(SECRET_KEY) {
                    (*entries, unnamed) = std::mem::take(entries).into_iter().partition(|(key, _)| is_in_git(key));
                }
                for (key, value) in entries.iter_mut() {
                    let below = Place {
                        path: place.path.clone() + &fields::key_step(&place.path, key),
                        field_schema: place.field_schema.field(key),
                        in_git: place.in_git.iter().filter_map(|version| version.get(key)).collect(),
                        is_secret,
                        is_name: keys.contains(&key.as_str()),
                    };
                    self.walk(value, &below, &[]);
                }
                if !unnamed.is_empty() {
                    entries.insert(MASK.to_owned(), self.hide(&unnamed.into()));
                }
            }
            Json::Array(items) => {
                let (keys, field_schema) = (fields::keys_of(place.field_schema), place.field_schema.item());
                let label = |item: &Json| fields::label(item, &keys, field_schema);
                let all = place.in_git.iter().filter_map(|version| version.as_array()).flatten();
                let in_git: Vec<(Option<String>, &Json)> = all.map(|item| (label(item), item)).collect();
                for item in items {
                    let own = label(item);
                    // An item whose name is a secret has no label, and may be any that git does not name.
                    let is_named = in_git.iter().any(|(label, _)| *label == own);
                    let wanted = own.as_ref().filter(|_| is_named);
                    let below = Place {
                        path: format!("{}[{}]", place.path, own.as_deref().unwrap_or("")),
                        field_schema,
                        in_git: in_git
                            .iter()
                            .filter(|(label, _)| label.as_ref() == wanted)
                            .map(|(_, item)| *item)
                            .collect(),
                        is_secret,
                        is_name: false,
                    };
                    self.walk(item, &below, &place.field_schema.merge_keys());
                }
            }
            _ if fingerprint::is_secret(value) => {}
            _ => {
                let entry = (place.path.clone(), value.to_string());
                let is_hidden = match self.is_reading_live {
                    true => !self.is_public(value, place, is_secret),
                    // What only an apply would bring is from git, and is a secret only where git takes one.
                    false => is_secret && !place.in_git.contains(&&*value),
                };
                if is_hidden || self.hidden.contains(&entry) {
                    self.hidden.insert(entry);
                    *value = self.hide(value);
                }
            }
        }
    }

    fn hide(&mut self, value: &Json) -> Json {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.words.extend(words(&text).map(str::to_owned));
        self.fingerprints.withheld(value)
    }

    fn is_public(&self, value: &Json, place: &Place<'_>, is_secret: bool) -> bool {
        let Place { path, field_schema, in_git, is_name, .. } = place;
        let is_same = |other: &&Json| *other == value || field_schema.is_same_amount(other, value);
        // The items of a list without names are not told apart, so one may be a secret and the others not.
        if in_git.iter().any(is_same) && (!is_secret || path.contains("[]")) {
            return true;
        }
        let is_count = value.is_u64() && [".replicas", ".replicaCount"].iter().any(|end| path.ends_with(end));
        let is_in = |paths: &[String]| paths.iter().any(|own| is_below(path, own));
        !is_secret
            && (*is_name
                || is_count
                || value.is_null()
                || value.is_boolean()
                || field_schema.is_listed(value)
                || (field_schema.is_harmless(value) && is_in(&self.from_others) && !is_in(&self.from_git)))
    }
}
