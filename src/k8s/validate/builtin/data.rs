//! The rules of ConfigMaps, Secrets and references to them. Ciphertext still shows its keys, and if a value is empty.

use crate::format::sops::ciphertext;
use crate::format::yaml::Node;
use crate::format::yaml::Tag;
use crate::k8s::object::{data_bytes, data_values, secret_type};
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const MAX_BYTES: usize = 1 << 20;

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "ConfigMap" => &[Keys("data binaryData", &DATA_KEY), Code(check_size), Code(check_binary_keys)],
        "Secret" => &[
            Keys("data stringData", &DATA_KEY),
            Code(check_size),
            Code(check_type),
            Code(check_json),
            Warn(&[Code(check_pem)]),
        ],
        // Server-side apply knows these items by their names, although an empty one will do.
        "ServiceAccount" => &[Inside("secrets.*", &[Present("name")])],
        _ => return None,
    })
}

/// The bytes of a value, unless it is unknown or encrypted.
fn plain(object: &Node, field: &str, value: &Node) -> Option<Vec<u8>> {
    data_bytes(object, field, value).filter(|bytes| !rule::is_unknown(value) && !ciphertext::is_in(bytes))
}

fn check_size(object: &Node, validator: &mut Validator<'_>) {
    let written = data_values(object).map(|(.., value)| value.text().len());
    let stored = data_values(object).filter_map(|(field, _, value)| Some(plain(object, field, value)?.len()));
    if written.sum::<usize>() > MAX_BYTES && stored.sum::<usize>() > MAX_BYTES {
        validator.fault(&object.span, "", "holds more than 1 MiB", "split it into several");
    }
}

fn check_binary_keys(map: &Node, validator: &mut Validator<'_>) {
    for entry in map.get("binaryData").map(Node::entries).unwrap_or_default() {
        if entry.key.tag != Tag::Unknown && map.dig(&["data", &entry.key.text]).is_some() {
            let problem = format!("has the key `{}`, which `data` has too", entry.key.text);
            validator.fault(&entry.value.span, "binaryData", &problem, "keep one of the two");
        }
    }
}

fn check_type(secret: &Node, validator: &mut Validator<'_>) {
    let has_unknown_keys = ["data", "stringData"].iter().filter_map(|field| secret.get(field)).any(|values| {
        values.entries().iter().any(|entry| entry.key.tag == Tag::Unknown) || (!values.is_map() && values.has_unknown())
    });
    let has_unknown_account =
        secret.text_at(&["type"]).ends_with("-token") && rule::text(secret, "metadata.annotations").is_none();
    if let Some((problem, hint)) = secret_type::fault(secret).filter(|_| !has_unknown_keys && !has_unknown_account) {
        validator.fault(&secret.get("type").unwrap_or(secret).span, "", &problem, &hint);
    }
}

fn check_json(secret: &Node, validator: &mut Validator<'_>) {
    let wanted = secret_type::json_key(secret);
    // `stringData` comes last, and wins.
    let Some((field, key, value)) = data_values(secret).filter(|(_, key, _)| Some(*key) == wanted).last() else {
        return;
    };
    let is_object = |bytes: &[u8]| serde_json::from_slice::<Option<serde_json::Map<_, _>>>(bytes).is_ok();
    if plain(secret, field, value).is_some_and(|bytes| !bytes.is_empty() && !is_object(&bytes)) {
        let hint = "write it as `kubectl create secret docker-registry` does";
        validator.fault(&value.span, field, &format!("has a `{key}` that is not a JSON object"), hint);
    }
}

fn check_pem(secret: &Node, validator: &mut Validator<'_>) {
    let values = data_values(secret).filter(|_| secret.text_at(&["type"]) == secret_type::TLS);
    for (field, key, value) in values.filter(|(_, key, _)| matches!(*key, "tls.crt" | "tls.key")) {
        // An empty one is a common placeholder for what a controller fills in.
        let is_pem = |bytes: Vec<u8>| bytes.is_empty() || String::from_utf8_lossy(&bytes).contains("-----BEGIN ");
        if plain(secret, field, value).is_some_and(|bytes| !is_pem(bytes)) {
            let hint = "write it as PEM, and encode it only under `data`";
            validator.fault(&value.span, field, &format!("has a `{key}` that is not PEM"), hint);
        }
    }
}
