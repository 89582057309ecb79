//! Puts a fingerprint in the place of every secret before objects are compared, so that no later step can show one.
//!
//! A fingerprint is the mask, a NUL, a letter, and a salted digest of the value. Equal values get equal ones. Whatever
//! follows a NUL is cut off before a value enters a report.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::{MASK, Redactor};
use crate::format::sops::ciphertext;
use crate::format::yaml::{self, Node, Scalar, Tag, Value};
use crate::k8s::object;

/// The digest is of the value itself.
const CLEAR: &str = "***\0p";
/// The digest is of ciphertext.
const ENCRYPTED: &str = "***\0c";
/// The digest is of a live value that may or may not be a secret.
const WITHHELD: &str = "***\0w";
/// Ends a text that takes a secret variable whose value changes.
const SUBSTITUTED: &str = "\0v";

/// How long a digest is.
const DIGITS: usize = 32;

/// What the unseen parts of a chart's text are made from. Its letter follows the NUL.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Secret = b's' as isize,
    Ciphertext = b'e' as isize,
    /// Chance, the clock or an unknown value, together with any other.
    Other = b'o' as isize,
}

/// Makes fingerprints. Only those of one value of this type can be compared.
#[derive(Clone, Copy)]
pub(crate) struct Fingerprints {
    salt: u64,
}

impl Fingerprints {
    pub(crate) fn new() -> Self {
        Self { salt: RandomState::new().hash_one(()) }
    }

    pub(crate) fn digest(self, bytes: &[u8]) -> String {
        hex::encode(&Sha256::new().chain_update(self.salt.to_le_bytes()).chain_update(bytes).finalize()[..DIGITS / 2])
    }

    fn make(self, start: &str, bytes: &[u8]) -> Value {
        Value::Scalar(Scalar::string(&format!("{start}{}", self.digest(bytes))))
    }

    /// A text with marks in it, and a digest of what those stand for.
    pub(crate) fn made_from(self, text: &str, source: Source, unseen: &[u8]) -> String {
        match (text, source) {
            (MASK, Source::Secret) => [CLEAR, &self.digest(unseen)].concat(),
            (MASK, Source::Ciphertext) => [ENCRYPTED, &self.digest(unseen)].concat(),
            _ => format!("{text}\0{}{}", char::from(source as u8), self.digest(unseen)),
        }
    }

    fn of(self, bytes: &[u8]) -> Value {
        let made = str::from_utf8(bytes).ok().filter(|text| text.contains('\0'));
        if made.is_some_and(|text| {
            text.starts_with(ENCRYPTED) || matches!(split_made(text), Some((_, Source::Ciphertext)))
        }) {
            return self.make(ENCRYPTED, bytes);
        } else if !ciphertext::is_in(bytes) {
            return self.make(CLEAR, bytes);
        }
        // Of a whole SOPS file only the values count, since a new recipient changes the rest.
        let values: String = ciphertext::values_in(&String::from_utf8_lossy(bytes)).collect();
        self.make(ENCRYPTED, values.as_bytes())
    }

    pub(crate) fn hide(self, node: &mut Node) {
        if !is_fingerprint(node.text()) {
            node.value = self.of(yaml::to_json(node).to_string().as_bytes());
        }
    }

    /// Stands for a live value that is not shown. Unlike a secret, it does not hide the value that it is compared with.
    pub(crate) fn withheld(self, value: &Json) -> Json {
        yaml::to_json(&Node::new(self.make(WITHHELD, value.to_string().as_bytes()), <_>::default()))
    }

    /// An object as data, without its secrets. `decrypted` is the same object in clear.
    pub(crate) fn redact(
        self,
        object: &Node,
        decrypted: Option<&Node>,
        redactor: &Redactor,
        changed_variables: &[String],
    ) -> Json {
        let mut redacted = decrypted.unwrap_or(object).clone();
        mark_substitutions(&mut redacted, changed_variables);
        if object::is_secret(&redacted) || redacted.dig(&["data", "sops_mac"]).is_some() {
            self.hide_data(&mut redacted);
        }
        if decrypted.is_some() {
            self.hide_decrypted(&mut redacted, object);
        }
        // What is left of a block is for another operator to decrypt, and says nothing that the values do not.
        if redacted.dig(&["sops", "mac"]).is_some() {
            redacted.remove("sops");
        }
        redacted.for_each_mut(&mut |node| {
            if let Value::List(items) = &mut node.value {
                items.retain(|item| !ciphertext::is_comment(item.text()));
            }
        });
        redactor.apply(&mut redacted, &|node| self.hide(node));
        for entry in redacted.entries_mut().iter_mut().filter(|entry| ciphertext::is_in(entry.value.text())) {
            self.hide(&mut entry.value);
        }
        yaml::to_json(&redacted)
    }

    /// Folds `stringData` into `data`, as the server does.
    fn hide_data(self, object: &mut Node) {
        let from_env_file = object.dig(&["data", "sops_mac"]).is_some();
        let mut hidden = BTreeMap::new();
        for (field, key, value) in object::data_values(object) {
            let bytes = object::data_bytes(object, field, value).unwrap_or_else(|| value.text().into());
            if !(from_env_file && key.starts_with("sops_")) {
                hidden.insert(key.to_owned(), Node::new(self.of(&bytes), value.span.clone()));
            }
        }
        object.remove("stringData");
        object.set("data", Node::map(hidden.iter().map(|(key, value)| (key.as_str(), value.clone()))));
    }

    /// Hides each part of `clear` that is ciphertext in `encrypted`.
    fn hide_decrypted(self, clear: &mut Node, encrypted: &Node) {
        if ciphertext::is_in(encrypted.text()) {
            return self.hide(clear);
        }
        let items = encrypted.items().iter().filter(|item| !ciphertext::is_comment(item.text()));
        clear.items_mut().iter_mut().zip(items).for_each(|(clear, encrypted)| self.hide_decrypted(clear, encrypted));
        for entry in clear.entries_mut() {
            match encrypted.get(&entry.key.text) {
                Some(encrypted) => self.hide_decrypted(&mut entry.value, encrypted),
                None => entry.value.for_each_mut(&mut |node| {
                    if node.scalar().is_some() {
                        self.hide(node);
                    }
                }),
            }
        }
    }
}

fn is_fingerprint(text: &str) -> bool {
    text.starts_with(CLEAR) || text.starts_with(ENCRYPTED)
}

/// What is seen of a text of [`Fingerprints::made_from`], and what the rest is made from.
fn split_made(text: &str) -> Option<(&str, Source)> {
    let (seen, rest) = text.rsplit_once('\0').filter(|(_, rest)| rest.len() == 1 + DIGITS)?;
    let sources = [Source::Secret, Source::Ciphertext, Source::Other];
    Some((seen, sources.into_iter().find(|source| rest.as_bytes()[0] == *source as u8)?))
}

/// What changes in two texts of a chart that look the same.
pub(crate) fn unseen_change(old: &Json, new: &Json) -> Option<Source> {
    let ((before, _), (after, source)) = split_made(old.as_str()?).zip(split_made(new.as_str()?))?;
    (before == after).then_some(source)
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

pub(crate) fn is_secret(value: &Json) -> bool {
    value.as_str().is_some_and(is_fingerprint)
}

/// Whether this is a mapping with a secret as one of its values.
pub(crate) fn holds_secrets(value: &Json) -> bool {
    value.as_object().is_some_and(|entries| entries.values().any(is_secret))
}

/// Whether the text is neither a fingerprint nor marked.
pub(crate) fn is_plain(text: &str) -> bool {
    !text.contains('\0')
}

/// Whether both hold some same ciphertext, which shows that they share a data key.
pub(crate) fn share_ciphertext(a: &Json, b: &Json) -> bool {
    match (a, b) {
        (Json::Object(a), Json::Object(b)) => {
            a.iter().any(|(key, a)| b.get(key).is_some_and(|b| share_ciphertext(a, b)))
        }
        _ => a.as_str().is_some_and(|text| text.starts_with(ENCRYPTED)) && a == b,
    }
}

/// Whether this is the fingerprint of ciphertext, which differs whenever the value is encrypted anew.
pub(crate) fn is_of_ciphertext(value: &Json) -> bool {
    value.as_str().is_some_and(|text| text.starts_with(ENCRYPTED))
}

/// Whether `new` is written as `old` is, but takes a secret variable that changes.
pub(crate) fn is_substituted(old: &Json, new: &Json) -> bool {
    new.as_str().and_then(|new| new.strip_suffix(SUBSTITUTED)) == Some(old.as_str().unwrap_or(""))
}

/// A value as the report may hold it.
pub(crate) fn shown(value: &Json) -> Json {
    match value {
        Json::String(text) if is_fingerprint(text) || text.starts_with(WITHHELD) => MASK.into(),
        Json::String(text) => {
            let text = text.strip_suffix(SUBSTITUTED).unwrap_or(text);
            split_made(text).map_or(text, |(seen, _)| seen).into()
        }
        Json::Array(items) => items.iter().map(shown).collect(),
        Json::Object(entries) => entries.iter().map(|(key, value)| (key.as_str(), shown(value))).collect(),
        other => other.clone(),
    }
}
