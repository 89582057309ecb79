//! The type and the values of a Secret that is made in one step, as `kubectl create secret` would have them.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

use super::env_file::{self, Quotes};
use super::manifest;
use crate::base::diag::{Error, Result, Span};
use crate::base::tree;
use crate::format::keys::{self, Certificate, private_key};
use crate::format::yaml::Node;
use crate::k8s::object::secret_type;

pub(crate) const DOCKER_CONFIG: &str = ".dockerconfigjson";
const TLS_KEYS: [&str; 2] = ["tls.crt", "tls.key"];
/// These need no quoting in a URL, a shell or a file of settings.
const ALPHABET: &[u8; 62] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

#[derive(Default)]
pub(crate) struct Contents {
    kind: Option<String>,
    /// Each with the file or the flag that it came from.
    values: BTreeMap<String, (Vec<u8>, Span)>,
    notes: Vec<String>,
}

impl Contents {
    pub(crate) fn of_type(kind: Option<&str>) -> Self {
        Self { kind: kind.map(str::to_owned), ..Self::default() }
    }

    pub(crate) fn add(&mut self, key: &str, value: Vec<u8>, source: &Span) -> Result<()> {
        manifest::require_key(key).map_err(|error| error.or_at(source))?;
        match self.values.insert(key.to_owned(), (value, source.clone())) {
            Some((_, first)) => Err(Error::at(source, format!("the key `{key}` is given twice"))
                .note(format!("it also comes from {first}"))
                .hint("keep one, or name the other with `--from-file KEY=FILE`")),
            None => Ok(()),
        }
    }

    /// Each value is stored as it is written, as kubectl does.
    pub(crate) fn add_env_file(&mut self, bytes: &[u8], file: &Span) -> Result<()> {
        let text = tree::decode(bytes, file)?;
        let values = env_file::parse(&text, file, Some(Quotes::Keep))?;
        if let Err(doubt) = env_file::parse(&text, file, None) {
            self.notes.push(format!(
                "{}: {}\n  It is stored as it is written; `gen secret import --strip-quotes` reads it as a shell does.",
                doubt.span(),
                doubt.message()
            ));
        }
        values
            .entries()
            .iter()
            .try_for_each(|entry| self.add(&entry.key.text, entry.value.text().into(), &entry.value.span))
    }

    pub(crate) fn add_registry_login(
        &mut self,
        server: &str,
        username: &str,
        password: &str,
        email: Option<&str>,
    ) -> Result<()> {
        let mut login = json!({"username": username, "password": password});
        email.into_iter().for_each(|email| login["email"] = email.into());
        login["auth"] = BASE64_STANDARD.encode(format!("{username}:{password}")).into();
        // Go escapes these too, and equal bytes spare a cluster the change when gen takes over from kubectl.
        let text = ['<', '>', '&', '\u{2028}', '\u{2029}']
            .into_iter()
            .fold(json!({"auths": {server: login}}).to_string(), |text, c| {
                text.replace(c, &format!("\\u{:04x}", u32::from(c)))
            });
        self.add(DOCKER_CONFIG, text.into(), &Span::default())
    }

    /// Fails unless the values fit together. Returns what there is to say of them.
    pub(crate) fn check(&self) -> Result<Vec<String>> {
        if self.values.values().map(|(bytes, _)| bytes.len()).sum::<usize>() > manifest::MAX_BYTES {
            return Err(manifest::too_large());
        }
        let mut notes = self.notes.clone();
        if let [Some((chain, chain_file)), Some((key, key_file))] = TLS_KEYS.map(|key| self.values.get(key))
            && self.kind.as_deref() == Some(secret_type::TLS)
        {
            let expired = Certificate::of_pair((chain, chain_file), (key, key_file))?.expired();
            notes.extend(expired.map(|time| format!("the certificate in {chain_file} expired at {time}")));
            if private_key::may_be_in(&*String::from_utf8_lossy(chain)) {
                notes.push(format!("{chain_file} holds a private key too, and programs treat `tls.crt` as public"));
            }
        }
        if let Some((bytes, file)) = self.values.get(DOCKER_CONFIG)
            && let Ok(config) = serde_json::from_slice::<Json>(bytes)
            && !config["auths"].as_object().into_iter().flatten().any(|(_, login)| has_password(login))
        {
            notes.push(format!("{file} holds no password; Docker may keep those in a credential helper"));
        }
        Ok(notes)
    }

    /// Makes these the Secret's only values.
    pub(crate) fn fill(&self, secret: &mut Node, is_new: bool) -> Result<()> {
        self.kind.iter().try_for_each(|kind| manifest::set_type(secret, kind, is_new))?;
        self.values.iter().for_each(|(key, (bytes, _))| manifest::set(secret, key, bytes));
        manifest::retain(secret, |key| self.values.contains_key(key));
        Ok(())
    }
}

fn has_password(login: &Json) -> bool {
    ["auth", "password"].iter().any(|field| login[field].as_str().is_some_and(|text| !text.is_empty()))
}

/// A note for a TLS Secret whose two values do not fit. They are set in turn, so that is no error.
pub(crate) fn pair_remark(secret: &Node) -> Option<String> {
    let [chain, key] = TLS_KEYS.map(|key| manifest::get(secret, key).filter(|bytes| !bytes.is_empty()));
    let [chain_place, key_place] = TLS_KEYS.map(Span::file);
    let (chain, key) = chain.zip(key).filter(|_| secret.text_at(&["type"]) == secret_type::TLS)?;
    let error = Certificate::of_pair((&chain, &chain_place), (&key, &key_place)).err()?;
    Some(format!("{}: {}\n  `gen secret create tls --replace` sets both at once.", error.span(), error.message()))
}

/// Letters and digits from the operating system's generator.
pub(crate) fn random_value(length: usize) -> Result<Vec<u8>> {
    let mut value = Vec::with_capacity(length);
    while value.len() < length {
        // Six bits that name no character are dropped, so that each is as likely as any other.
        let drawn = keys::random::<64>()?.into_iter().filter_map(|byte| ALPHABET.get(usize::from(byte >> 2)));
        value.extend(drawn.take(length - value.len()));
    }
    Ok(value)
}
