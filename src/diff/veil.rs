//! Puts a token in the place of every secret before objects are compared, so that no later step can show one.
//!
//! A token is the mask, a NUL, a letter, and a digest of the value under a salt that lives as long as the process. Equal
//! values get equal tokens. Whatever follows a NUL is cut off before a value enters the report.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::report::Edit;
use crate::object::{self, MASK, Mask};
use crate::yaml::{self, Node, Scalar, Tag, Value};

/// The digest is of the value itself.
const CLEAR: &str = "***\0p";
/// The digest is of ciphertext.
const SEALED: &str = "***\0c";
/// The digest is of a live value that may or may not be a secret.
const WITHHELD: &str = "***\0w";
/// Ends a text that takes a secret variable whose value changes.
const SUBSTITUTED: &str = "\0v";
const CIPHERTEXT: &str = "ENC[AES256_GCM,";

fn token(start: &str, bytes: &[u8]) -> Value {
    static SALT: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));
    let digest = Sha256::new().chain_update(SALT.to_le_bytes()).chain_update(bytes).finalize();
    Value::Scalar(Scalar::string(&format!("{start}{}", hex::encode(&digest[..16]))))
}

fn token_of(bytes: &[u8]) -> Value {
    if memchr::memmem::find(bytes, CIPHERTEXT.as_bytes()).is_none() {
        return token(CLEAR, bytes);
    }
    // Of a whole SOPS file only the values count, since a new recipient changes the rest.
    let text = String::from_utf8_lossy(bytes);
    let values: String = text.split(CIPHERTEXT).skip(1).filter_map(|rest| rest.split(']').next()).collect();
    token(SEALED, values.as_bytes())
}

fn is_token(text: &str) -> bool {
    text.starts_with(CLEAR) || text.starts_with(SEALED)
}

pub(super) fn hide(node: &mut Node) {
    if !is_token(node.text()) {
        node.value = token_of(yaml::to_json(node).to_string().as_bytes());
    }
}

/// Stands for a live value that is not shown. Unlike a secret, it does not hide the value that it is compared with.
pub(super) fn withheld(value: &Json) -> Json {
    yaml::to_json(&Node::new(token(WITHHELD, value.to_string().as_bytes()), <_>::default()))
}

/// An object as data, without its secrets. `clear` is the same object decrypted.
pub(super) fn veil(object: &Node, clear: Option<&Node>, mask: &Mask, changed_variables: &[String]) -> Json {
    let mut veiled = clear.unwrap_or(object).clone();
    mark_substitutions(&mut veiled, changed_variables);
    if object::is_secret(&veiled) || veiled.dig(&["data", "sops_mac"]).is_some() {
        hide_data(&mut veiled);
    }
    if clear.is_some() {
        hide_decrypted(&mut veiled, object);
    }
    // What is left of a block is for another operator to decrypt, and says nothing that the values do not.
    if veiled.dig(&["sops", "mac"]).is_some() {
        veiled.remove("sops");
    }
    mask.apply(&mut veiled, &hide);
    veiled.for_each_mut(&mut |node| {
        if let Value::List(items) = &mut node.value {
            items.retain(|item| !is_comment(item));
        }
        if node.text().contains(CIPHERTEXT)
            || node.text().contains("PRIVATE KEY-----")
            || node.text().contains("AGE-SECRET-KEY-")
        {
            hide(node);
        }
    });
    yaml::to_json(&veiled)
}

/// sops stores an encrypted comment in a list as an item of its own.
fn is_comment(item: &Node) -> bool {
    item.text().starts_with(CIPHERTEXT) && item.text().ends_with(",type:comment]")
}

/// Folds `stringData` into `data`, as the server does.
fn hide_data(object: &mut Node) {
    let from_env_file = object.dig(&["data", "sops_mac"]).is_some();
    let mut tokens = std::collections::BTreeMap::new();
    for (field, key, value) in object::data_values(object) {
        let bytes = object::data_bytes(object, field, value).unwrap_or_else(|| value.text().into());
        if !(from_env_file && key.starts_with("sops_")) {
            tokens.insert(key.to_owned(), Node::new(token_of(&bytes), value.span));
        }
    }
    object.remove("stringData");
    object.set("data", Node::map(tokens.iter().map(|(key, token)| (key.as_str(), token.clone()))));
}

/// Hides each part of `clear` that is ciphertext in `sealed`.
fn hide_decrypted(clear: &mut Node, sealed: &Node) {
    if sealed.text().contains(CIPHERTEXT) {
        return hide(clear);
    }
    let items = sealed.items().iter().filter(|item| !is_comment(item));
    clear.items_mut().iter_mut().zip(items).for_each(|(clear, sealed)| hide_decrypted(clear, sealed));
    for entry in clear.entries_mut() {
        match sealed.get(&entry.key.text) {
            Some(sealed) => hide_decrypted(&mut entry.value, sealed),
            None => entry.value.for_each_mut(&mut |node| {
                if node.scalar().is_some() {
                    hide(node);
                }
            }),
        }
    }
}

fn mark_substitutions(object: &mut Node, variables: &[String]) {
    let takes = |text: &str| {
        let expressions = text.split("${").skip(1).map(|rest| rest.trim_start_matches('#'));
        let mut names = expressions.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
        names.any(|name| variables.iter().any(|changed| changed == name))
    };
    object.for_each_mut(&mut |node| {
        if let Some(scalar) = node.scalar_mut().filter(|scalar| scalar.tag == Tag::Unknown && takes(&scalar.text)) {
            scalar.text.push_str(SUBSTITUTED);
        }
    });
}

pub(super) fn is_veiled(value: &Json) -> bool {
    value.as_str().is_some_and(is_token)
}

/// Whether this is a mapping with a secret as one of its values.
pub(super) fn holds_secrets(value: &Json) -> bool {
    value.as_object().is_some_and(|entries| entries.values().any(is_veiled))
}

/// Whether the text is neither a token nor marked.
pub(super) fn is_plain(text: &str) -> bool {
    !text.contains('\0')
}

/// Whether both hold some same ciphertext, which shows that they share a data key.
pub(super) fn share_ciphertext(a: &Json, b: &Json) -> bool {
    match (a, b) {
        (Json::Object(a), Json::Object(b)) => {
            a.iter().any(|(key, a)| b.get(key).is_some_and(|b| share_ciphertext(a, b)))
        }
        _ => a.as_str().is_some_and(|text| text.starts_with(SEALED)) && a == b,
    }
}

/// What it means that two values differ.
pub(super) fn edit(old: &Json, new: &Json, same_data_key: bool) -> Edit {
    let (old, new) = (old.as_str().unwrap_or(""), new.as_str().unwrap_or(""));
    match (old.starts_with(SEALED), new.starts_with(SEALED)) {
        (true, true) if same_data_key => Edit::Changed,
        (true, _) | (_, true) => Edit::Unverified,
        _ if new.strip_suffix(SUBSTITUTED) == Some(old) => Edit::Substituted,
        _ => Edit::Changed,
    }
}

/// A value as the report may hold it.
pub(super) fn shown(value: &Json) -> Json {
    match value {
        Json::String(text) if is_token(text) || text.starts_with(WITHHELD) => MASK.into(),
        Json::String(text) => text.strip_suffix(SUBSTITUTED).unwrap_or(text).into(),
        Json::Array(items) => items.iter().map(shown).collect(),
        Json::Object(entries) => entries.iter().map(|(key, value)| (key.as_str(), shown(value))).collect(),
        other => other.clone(),
    }
}
