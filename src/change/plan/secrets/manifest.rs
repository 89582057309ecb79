//! A Secret in clear: its values, and what Kubernetes demands of them.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value as Json};

use super::SecretName;
use crate::base::diag::{Error, Result, nearest};
use crate::engine::flux;
use crate::format::yaml::{Dialect, Node, Typed};
use crate::k8s::object::{self, kinds, secret_type};

/// Kubernetes' limit on all the values of a Secret together.
pub(crate) const MAX_BYTES: usize = 1 << 20;
/// With the value `disabled`, Flux leaves `$$` and `${...}` in an object alone.
const SUBSTITUTE: &str = "kustomize.toolkit.fluxcd.io/substitute";
/// kubectl keeps a copy of the whole object, values included, in this annotation.
pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const FIELDS: [&str; 7] = ["apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"];

/// A Secret without values. One for Flux opts out of substitution whatever it will hold, since doing so only for
/// values with `$` would tell everyone which those are.
pub(crate) fn new(secret: &SecretName, is_for_flux: bool) -> Node {
    let mut metadata = Node::map([("name", Node::string(&secret.name))]);
    if !secret.namespace.is_empty() {
        metadata.set("namespace", Node::string(&secret.namespace));
    }
    if is_for_flux {
        metadata.set("annotations", Node::map([(SUBSTITUTE, Node::string("disabled"))]));
    }
    Node::map([("apiVersion", Node::string("v1")), ("kind", Node::string("Secret")), ("metadata", metadata)])
}

/// The error never repeats the text, which may be `KEY=value`, or a value in the key's place.
pub(crate) fn require_key(key: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    match (1..=253).contains(&key.len()) && key.chars().all(is_allowed) && key != "." && !key.starts_with("..") {
        true => Ok(()),
        false => Err(Error::new("this cannot be the key of a value in a Secret")
            .hint("use up to 253 letters, digits, `-`, `_` and `.`")),
    }
}

/// Whether Flux's substitution, where it is on, would change this text in this object.
pub(super) fn would_be_substituted(object: &Node, text: &str) -> bool {
    let opts_out =
        ["annotations", "labels"].iter().any(|map| object.text_at(&["metadata", map, SUBSTITUTE]) == "disabled");
    !opts_out && (text.contains("$$") || text.contains("${"))
}

/// The value that the cluster would hold. `stringData` beats `data`.
pub(super) fn get(secret: &Node, key: &str) -> Option<Vec<u8>> {
    let (field, _, value) = object::data_values(secret).filter(|(_, name, _)| *name == key).last()?;
    object::data_bytes(secret, field, value)
}

/// Every value, as [`get`] has it.
pub(crate) fn values(secret: &Node) -> BTreeMap<String, Option<Vec<u8>>> {
    let entry = |(field, key, value): (&str, &str, &Node)| (key.to_owned(), object::data_bytes(secret, field, value));
    object::data_values(secret).map(entry).collect()
}

/// Removes the values whose keys fail a test.
pub(crate) fn retain(secret: &mut Node, keeps: impl Fn(&str) -> bool) {
    let dropped = object::data_values(secret).filter(|(_, key, _)| !keeps(key));
    for (field, key) in dropped.map(|(field, key, _)| (field, key.to_owned())).collect::<Vec<_>>() {
        remove_from(secret, field, &key);
    }
}

/// Sets a value where it stands. A new one is text under `stringData` if that brings it to the cluster unchanged,
/// and otherwise base64 under `data`.
pub(crate) fn set(secret: &mut Node, key: &str, bytes: &[u8]) {
    let is_text = |text: &&str| !text.contains(|c: char| c.is_control() && !"\t\r\n".contains(c));
    let text = str::from_utf8(bytes).ok().filter(is_text).filter(|text| !would_be_substituted(secret, text));
    if get(secret, key).as_deref() == Some(bytes) && secret.dig(&["stringData", key]).is_none_or(is_string) {
        return;
    }
    let (field, value) = match text.filter(|_| secret.dig(&["data", key]).is_none()) {
        Some(text) => ("stringData", Node::string(text)),
        None => {
            remove_from(secret, "stringData", key);
            ("data", Node::string(&BASE64_STANDARD.encode(bytes)))
        }
    };
    // The node stays, with its comments.
    secret.get_or_insert(field, Node::null).get_or_insert(key, Node::null).value = value.value;
}

pub(crate) fn remove(secret: &mut Node, key: &str) -> Result<()> {
    if ["data", "stringData"].map(|field| remove_from(secret, field, key)) == [false; 2] {
        let keys: Vec<&str> = object::data_values(secret).map(|(_, key, _)| key).collect();
        return Err(Error::at(&secret.span, format!("the Secret has no key `{key}`"))
            .hint(format!("its keys are: {}", keys.join(", "))));
    }
    Ok(())
}

fn remove_from(secret: &mut Node, field: &str, key: &str) -> bool {
    let was_there = secret.get_mut(field).and_then(|values| values.remove(key)).is_some();
    if was_there && secret.get(field).is_some_and(Node::is_empty) {
        secret.remove(field);
    }
    was_there
}

fn type_of(secret: &Node) -> &str {
    Some(secret.text_at(&["type"])).filter(|text| !text.is_empty()).unwrap_or("Opaque")
}

/// Kubernetes never lets a Secret's type change, so Flux would fail on every run.
pub(crate) fn set_type(secret: &mut Node, wanted: &str, is_new: bool) -> Result<()> {
    let current = type_of(secret);
    if is_new {
        secret.set("type", Node::string(wanted));
    } else if current != wanted {
        return Err(Error::at(
            &secret.span,
            format!("the Secret has the type {current}, which Kubernetes will not change"),
        )
        .hint("keep the type; or run `gen secret remove`, wait until the Secret is gone from the cluster, and create it again"));
    }
    Ok(())
}

/// A `null` or `~` that is spelled out may well be meant as that text, and would be stored as an empty value.
fn is_string(node: &Node) -> bool {
    let typed = node.scalar().map(|scalar| scalar.typed(Dialect::Modern));
    matches!(typed, Some(Ok(Typed::Str(_)))) || (node.is_null() && node.spelling().is_empty())
}

/// Gives a new Secret the other keys that its type demands, empty, so that they can be set one at a time. Returns them.
pub(crate) fn start_required_keys(secret: &mut Node) -> Vec<&'static str> {
    let missing = if type_of(secret) == secret_type::TLS { secret_type::missing_keys(secret) } else { Vec::new() };
    missing.iter().for_each(|key| set(secret, key, b""));
    missing
}

/// Refuses what the API server would, since one such Secret stops all the others of its Kustomization.
pub(super) fn validate(secret: &Node) -> Result<()> {
    validate_fields(secret)?;
    match secret_type::fault(secret) {
        Some((problem, hint)) => Err(Error::at(&secret.span, format!("the Secret {problem}")).hint(hint)),
        None => Ok(()),
    }
}

/// The part of [`validate`] that also holds for some values of a Secret, without the rest.
pub(super) fn validate_fields(secret: &Node) -> Result<()> {
    if let Some(entry) = secret.entries().iter().find(|entry| !FIELDS.contains(&entry.key.text.as_str())) {
        let hint = match nearest(&entry.key.text, FIELDS) {
            Some(field) => format!("did you mean `{field}`? If it is a value, indent it below `stringData:`"),
            None => "indent it below `stringData:`".to_owned(),
        };
        return Err(
            Error::at(&entry.value.span, "a Secret has no such field, and it would not be encrypted").hint(hint)
        );
    }
    let mut fields = ["data", "stringData"].into_iter().filter_map(|field| secret.get(field));
    if let Some(wrong) = fields.find(|values| !values.is_map() && !values.is_null()) {
        return Err(Error::at(&wrong.span, format!("this must be a mapping, not {}", wrong.describe()))
            .hint("write each value below it as `key: value`"));
    }
    object::data_values(secret)
        .try_for_each(|(_, key, value)| require_key(key).map_err(|error| error.or_at(&value.span)))?;
    validate_values(secret, &|_| false)
}

/// What encrypting would hide from `gen check`, for a Secret that kustomize and Flux may yet complete.
pub(super) fn validate_unbuilt(secret: &Node) -> Result<()> {
    validate_values(secret, &|value| {
        value.is_null() || (would_be_substituted(secret, "${") && value.text().contains("${"))
    })
}

fn validate_values(secret: &Node, is_open: &dyn Fn(&Node) -> bool) -> Result<()> {
    let mut size = 0;
    for (field, key, value) in object::data_values(secret).filter(|(.., value)| !is_open(value)) {
        let refuse =
            |problem: &str, hint: &str| Error::at(&value.span, format!("the value of `{key}` {problem}")).hint(hint);
        if !is_string(value) {
            let hint = match value.scalar() {
                Some(_) => "put it in quotes",
                None => "put it in quotes; if it has several lines, write `|` after the key",
            };
            return Err(refuse(&format!("must be a string, not {}", value.describe()), hint));
        }
        let bytes = object::data_bytes(secret, field, value);
        let bytes = bytes.ok_or_else(|| refuse("is not base64", "put text under `stringData`"))?;
        let is_json_object = || serde_json::from_slice::<Option<Map<String, Json>>>(&bytes).is_ok();
        if secret_type::json_key(secret) == Some(key) && !is_json_object() {
            let hint = "give it a file such as ~/.docker/config.json, in UTF-8 without a byte-order mark";
            return Err(refuse("must be a JSON object in a Secret of this type", hint));
        }
        size += bytes.len();
    }
    if size > MAX_BYTES {
        return Err(too_large().or_at(&secret.span));
    }
    Ok(())
}

/// Refuses a change that the API server would not make to a Secret that it has, unless Flux may recreate it.
pub(super) fn require_updatable(old: &Node, new: &Node) -> Result<()> {
    if flux::has_switch(new, "force", "enabled") {
        return Ok(());
    }
    set_type(&mut old.clone(), type_of(new), false)?;
    let is_immutable = |secret: &Node| secret.text_at(&["immutable"]) == "true";
    let differs = |(_, key, _): (_, &str, _)| get(old, key) != get(new, key);
    if is_immutable(old)
        && (!is_immutable(new) || object::data_values(old).chain(object::data_values(new)).any(differs))
    {
        return Err(Error::new("the Secret is immutable, so Kubernetes would refuse this change").hint(format!(
            "add the annotation `{}/force: enabled` with `gen secret edit`, so that Flux recreates it; or make a Secret of another name",
            kinds::KUSTOMIZE_GROUP
        )));
    }
    Ok(())
}

pub(crate) fn too_large() -> Error {
    Error::new("Kubernetes holds at most 1 MiB in a Secret").hint("split the values between several Secrets")
}
