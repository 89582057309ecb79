//! Secrets in clear. No finding here shows a value.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::memmem;
use regex::Regex;

use super::rules::{PLAINTEXT_SECRET, PRIVATE_KEY};
use super::{Report, Site};
use crate::diag::{Error, Span};
use crate::object;
use crate::sops::Format;
use crate::tree::{self, Tree, path};
use crate::yaml::{self, Node, Tag};

const SECRET_HINT: &str = "encrypt the file with sops, and replace the value: it stays in git's history";
/// Keys whose values are public although a Secret holds them.
const PUBLIC_KEYS: [&str; 5] = ["known_hosts", "identity.pub", "ca.crt", "tls.crt", "caFile"];
const FILLERS: [&str; 16] = [
    "changeme",
    "changeit",
    "replaceme",
    "placeholder",
    "example",
    "dummy",
    "todo",
    "tbd",
    "fixme",
    "redacted",
    "none",
    "null",
    "unused",
    "notused",
    "true",
    "false",
];

fn holds(bytes: &[u8], word: &str) -> bool {
    memmem::find(bytes, word.as_bytes()).is_some()
}

/// Whether a value only marks the place of a secret, or says where to get it.
pub(super) fn is_placeholder(text: &str) -> bool {
    let text = text.trim();
    let letters: String =
        text.chars().take(64).filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase();
    let enclosed = |open: &str, close: &str| text.split_once(open).is_some_and(|(_, rest)| rest.contains(close));
    text.chars().all(|c| "xX*.-_ ".contains(c))
        || FILLERS.contains(&letters.as_str())
        || ["replace", "your", "changeme", "placeholder"]
            .iter()
            .any(|start| letters.starts_with(start) && text.len() < 48 && !text.contains(|c: char| c.is_ascii_digit()))
        || ["ENC[", "op://", "ref+", "vault:"].iter().any(|start| text.starts_with(start))
        || [("${", "}"), ("{{", "}}"), ("$(", ")"), ("<<", ">>")].iter().any(|(open, close)| enclosed(open, close))
        || (text.starts_with('<') && text.ends_with('>') && !text.contains("</"))
}

/// Cheap tests that every text with a secret of the kinds below passes.
pub(super) fn may_hold_secrets(bytes: &[u8]) -> bool {
    static FORMS: LazyLock<regex::bytes::Regex> =
        LazyLock::new(|| regex::bytes::Regex::new(r#"(?-u)kind"?:\s*["']?Secret\b"#).expect("the pattern is valid"));
    KEY_MARKS.iter().chain(&["secretGenerator", "SecretGenerator", "ENC["]).any(|word| holds(bytes, word))
        || (holds(bytes, "Secret") && FORMS.is_match(bytes))
}

/// What starts or names a private key. The last is the start of any PEM block in base64.
const KEY_MARKS: [&str; 4] = ["PRIVATE KEY", "AGE-SECRET-KEY-", "PrivKeyEd25519", "LS0tLS1CRUdJTi"];

pub(super) fn check_file(tree: &dyn Tree, file: &str, bytes: &[u8], report: &mut Report) {
    let is_utf16 = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    if !is_utf16 && !may_hold_secrets(bytes) {
        return;
    }
    let (text, span) = (tree::comparable(bytes), tree.span(file));
    for (offset, what) in private_keys(&text) {
        let rule = if what == "a node key" { PLAINTEXT_SECRET } else { PRIVATE_KEY };
        let error = Error::at(span.below(text[..offset].matches('\n').count() + 1), format!("this is {what} in clear"));
        report.error(rule, error.hint("remove or encrypt it, and replace the key: it stays in git's history"));
    }
    if path::is_yaml(file) || file.ends_with(".json") || path::file_name(file) == "Kustomization" {
        for document in &yaml::parse(&text, span).unwrap_or_default() {
            std::iter::once(document)
                .chain(document.list_at(&["items"]))
                .for_each(|object| check_secret(object, report));
            let literals =
                document.list_at(&["secretGenerator"]).iter().flat_map(|generator| generator.list_at(&["literals"]));
            for (key, value, span) in literals
                .filter_map(|literal| literal.text().split_once('=').map(|(key, value)| (key, value, literal.span)))
            {
                check_value(key, value.trim_matches(['"', '\'']).as_bytes(), span, report);
            }
        }
    }
}

/// The offset of each private key, and what it is.
fn private_keys(text: &str) -> Vec<(usize, &'static str)> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        // A header alone, as in documentation, is no key: a body must follow, perhaps indented or with escaped line breaks.
        let pem = r"-----BEGIN (?:[A-Z0-9]+ )?PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|(?:Comment|Version): [ -~]*\n)*[A-Za-z0-9+/]{60}";
        let node = r#"PrivKeyEd25519[\\",:\s]*value[\\":\s]*[A-Za-z0-9+/]{86}=="#;
        let forms = format!(
            r"(?-u)({pem})|(AGE-SECRET-KEY-(?:PQ-)?1[02-9AC-HJ-NP-Z]{{58}})|({node})|(LS0tLS1CRUdJTi[A-Za-z0-9+/]{{130}})"
        );
        Regex::new(&forms).expect("the pattern is valid")
    });
    if !KEY_MARKS.iter().any(|mark| text.contains(mark)) {
        return Vec::new();
    }
    let describe = |found: regex::Captures<'_>| {
        let whole = found.get(0)?;
        let what = match (1..=4).find(|group| found.get(*group).is_some())? {
            1 if !whole.as_str().contains("ENCRYPTED") => "a private key",
            2 => "an age identity",
            3 => "a node key",
            4 if holds(&BASE64_STANDARD.decode(&whole.as_str()[..64]).ok()?, "PRIVATE KEY") => {
                "a private key in base64"
            }
            _ => return None,
        };
        Some((whole.start(), what))
    };
    FORMS.captures_iter(text).filter_map(describe).collect()
}

/// Secrets as they are built, which also covers the files that a generator reads.
pub(super) fn check_built(site: &Site<'_>, report: &mut Report) {
    let secrets = site
        .graph
        .units
        .iter()
        .flat_map(|unit| unit.objects.iter().map(move |object| (unit, object)))
        .filter(|(_, object)| object::is_secret(object));
    for (unit, secret) in secrets {
        // What a manifest holds was judged in its file, before substitution. Only a generator writes `type` at its own place.
        let is_generated = secret.get("type").is_some_and(|kind| kind.span == secret.span)
            && secret.get("data").is_some_and(|data| data.span == secret.span);
        if is_generated
            && !unit
                .ciphertexts
                .iter()
                .any(|ciphertext| secret.dig(&["data", "sops_mac"]).is_some_and(|mac| mac.span == ciphertext.span))
        {
            check_secret(secret, report);
        }
    }
}

fn check_secret(secret: &Node, report: &mut Report) {
    if !object::is_secret(secret) || secret.get("apiVersion").is_none() && secret.get("metadata").is_none() {
        return;
    }
    for (field, key, value) in object::data_values(secret)
        .filter(|(.., value)| value.scalar().is_some_and(|scalar| scalar.tag != Tag::Unknown))
    {
        if !is_placeholder(value.text()) {
            check_value(
                key,
                &object::data_bytes(secret, field, value).unwrap_or_else(|| value.text().into()),
                value.span,
                report,
            );
        }
    }
}

fn check_value(key: &str, bytes: &[u8], span: Span, report: &mut Report) {
    let text = String::from_utf8_lossy(bytes);
    let is_public = PUBLIC_KEYS.contains(&key)
        || ["-----BEGIN CERTIFICATE", "-----BEGIN PUBLIC", "-----BEGIN PGP PUBLIC"]
            .iter()
            .any(|start| text.trim_start().starts_with(start));
    if !is_placeholder(&text) && Format::detect(bytes).is_none() && (!is_public || text.contains("PRIVATE KEY")) {
        report.error(PLAINTEXT_SECRET, Error::at(span, format!("the Secret's `{key}` is in clear")).hint(SECRET_HINT));
    }
}
