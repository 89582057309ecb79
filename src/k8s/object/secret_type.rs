//! What the API server demands of a Secret for its `type`.

use super::data_values;
use crate::format::yaml::Node;

pub(crate) const TLS: &str = "kubernetes.io/tls";
pub(crate) const DOCKER_CONFIG: &str = "kubernetes.io/dockerconfigjson";
pub(crate) const BASIC_AUTH: &str = "kubernetes.io/basic-auth";
const SSH_AUTH: &str = "kubernetes.io/ssh-auth";
const ACCOUNT_TOKEN: &str = "kubernetes.io/service-account-token";
const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";

/// The key whose value must be a JSON object.
pub(crate) fn json_key(secret: &Node) -> Option<&'static str> {
    match secret.text_at(&["type"]) {
        DOCKER_CONFIG => Some(".dockerconfigjson"),
        "kubernetes.io/dockercfg" => Some(".dockercfg"),
        _ => None,
    }
}

/// The keys that the type calls for and the Secret lacks.
pub(crate) fn missing_keys(secret: &Node) -> Vec<&'static str> {
    let has = |wanted: &str| data_values(secret).any(|(_, key, _)| key == wanted);
    let mut keys = match secret.text_at(&["type"]) {
        TLS => vec!["tls.crt", "tls.key"],
        SSH_AUTH => vec!["ssh-privatekey"],
        BASIC_AUTH if !has("username") => vec!["password"],
        _ => Vec::from_iter(json_key(secret)),
    };
    keys.retain(|key| !has(key));
    keys
}

/// What is wrong, to follow "the Secret", and the remedy. Ciphertext shows all that this needs: the keys, and which
/// values are empty.
pub(crate) fn fault(secret: &Node) -> Option<(String, String)> {
    let kind = secret.text_at(&["type"]);
    if let Some(key) = missing_keys(secret).first() {
        let wanted = if kind == BASIC_AUTH { "`username` or `password`".to_owned() } else { format!("`{key}`") };
        return Some((
            format!("has the type {kind}, which needs the key {wanted}"),
            format!("set {wanted} first, and keep it: a Secret of this type is invalid without it"),
        ));
    }
    let must_be_filled = json_key(secret).or((kind == SSH_AUTH).then_some("ssh-privatekey"));
    let is_empty = |wanted: &&str| data_values(secret).all(|(_, key, value)| key != *wanted || value.text().is_empty());
    if let Some(key) = must_be_filled.filter(is_empty) {
        return Some((format!("has the type {kind}, so its `{key}` must not be empty"), "give it a value".to_owned()));
    }
    (kind == ACCOUNT_TOKEN && secret.annotation(ACCOUNT_NAME).is_empty()).then(|| {
        (
            format!("has the type {kind}, which needs the annotation {ACCOUNT_NAME}"),
            "add it, with the name of the service account".to_owned(),
        )
    })
}
