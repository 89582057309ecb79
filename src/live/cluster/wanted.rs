//! An object as git wants it, in the form in which Flux would send it.

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashSet;

use super::{Address, Json};
use crate::format::sops::ciphertext;
use crate::format::yaml::{self, Node, Tag, Value};
use crate::k8s::object::{self, Id};

pub(super) struct Wanted {
    /// Decrypted, as far as a key allows.
    pub(super) object: Node,
    /// What messages call it. Its real name may hold a secret variable.
    pub(super) shown: String,
    pub(super) has_secrets: bool,
    /// JSON pointers to the fields that Flux leaves as they are.
    pub(super) ignored: Vec<String>,
}

impl Wanted {
    pub(super) fn new(object: Node, has_secrets: bool) -> Self {
        let has_secrets = has_secrets || object::is_secret(&object);
        Self { shown: Id::of(&object).to_string(), has_secrets, ignored: Vec::new(), object }
    }

    pub(super) fn address(&self) -> Address {
        let id = Id::of(&self.object);
        Address::new(self.object.api_version(), id.gvk.kind, id.namespace, id.name)
    }

    pub(super) fn kind(&self) -> &str {
        self.object.kind()
    }

    /// Marks the references to objects whose real names are not known.
    pub(super) fn mark_unknown(&mut self, names: &HashSet<&str>) {
        self.object.for_each_mut(&mut |node| {
            node.scalar_mut()
                .into_iter()
                .filter(|scalar| names.contains(&*scalar.text))
                .for_each(|scalar| scalar.tag = Tag::Unknown);
        });
    }

    /// What to send. A value that is not known is taken from `live`, so that it makes no difference.
    pub(super) fn body(&self, live: &Json) -> Json {
        let mut object = self.object.clone();
        object.remove("status");
        object.get_mut("metadata").and_then(|metadata| metadata.remove("creationTimestamp"));
        if object::is_secret(&object) {
            fold_string_data(&mut object);
        }
        let mut body = filled(&object, live);
        for pointer in self.ignored.iter().filter(|pointer| !pointer.is_empty()) {
            body.pointer_mut(pointer)
                .zip(live.pointer(pointer))
                .into_iter()
                .for_each(|(own, live)| own.clone_from(live));
        }
        body
    }

    /// Makes the ignored fields of a dry run's result what they are in `live`.
    pub(super) fn keep_ignored(&self, merged: &mut Json, live: &Json) {
        self.ignored.iter().for_each(|pointer| restore(merged, live, pointer));
    }
}

/// Makes `merged` agree with `live` at a JSON pointer, with the mappings on the way that only one of them has.
fn restore(merged: &mut Json, live: &Json, pointer: &str) {
    if pointer.is_empty() {
        return merged.clone_from(live);
    }
    let Some(rest) = pointer.strip_prefix('/') else { return };
    let (step, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let key = step.replace("~1", "/").replace("~0", "~");
    match (merged, live) {
        (Json::Array(items), Json::Array(live)) => {
            let pair = key.parse().ok().and_then(|index: usize| items.get_mut(index).zip(live.get(index)));
            pair.into_iter().for_each(|(item, live)| restore(item, live, rest));
        }
        (Json::Object(entries), Json::Object(_) | Json::Null) => {
            let (live, was_absent) = (&live[&key], !entries.contains_key(&key));
            let own = entries.entry(&key).or_insert_with(|| serde_json::json!({}));
            restore(own, live, rest);
            if own.is_null() || ((was_absent || live.is_null()) && own != live && *own == serde_json::json!({})) {
                entries.shift_remove(&key);
            }
        }
        _ => {}
    }
}

/// Flux sends only `data`, so that it owns the very fields that the server stores.
fn fold_string_data(secret: &mut Node) {
    let Some(texts) = secret.remove("stringData") else { return };
    for entry in texts.entries() {
        let encoded = || Node::string(&BASE64_STANDARD.encode(entry.value.text()));
        let value = if entry.value.has_unknown() { entry.value.clone() } else { encoded() };
        secret.get_or_insert("data", Node::null).set(&entry.key.text, value);
    }
}

fn filled(node: &Node, live: &Json) -> Json {
    match &node.value {
        _ if !node.has_unknown() => yaml::to_json(node),
        // The empty text stands for a value that the live object lacks, and is valid base64 too.
        Value::Scalar(_) if live.is_null() => "".into(),
        Value::Scalar(_) => live.clone(),
        Value::Map(entries) => entries
            .iter()
            .map(|entry| (entry.key.text.as_str(), filled(&entry.value, &live[&*entry.key.text])))
            .collect(),
        Value::List(items) => {
            let counterpart = |position: usize, item: &Node| match item.get("name").filter(|name| !name.has_unknown()) {
                Some(name) => {
                    super::items(live, "").iter().find(|other| other["name"] == name.text()).unwrap_or(&Json::Null)
                }
                None => &live[position],
            };
            let real = items.iter().filter(|item| !ciphertext::is_comment(item.text()));
            real.enumerate().map(|(position, item)| filled(item, counterpart(position, item))).collect()
        }
    }
}
