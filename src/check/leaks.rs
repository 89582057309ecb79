//! Secrets in clear. No finding here shows a value.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;

use super::rules::{PLAINTEXT_SECRET, PRIVATE_KEY};
use super::{Report, Site};
use crate::diag::{Error, Span};
use crate::keys::private_key;
use crate::sops::{Format, ciphertext};
use crate::tree::{self, Tree, path};
use crate::yaml::{self, Node, Tag};
use crate::{object, redact};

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
        || ciphertext::is_value(text)
        || ["op://", "ref+", "vault:"].iter().any(|start| text.starts_with(start))
        || ([("${", "}"), ("{{", "}}"), ("$(", ")"), ("<<", ">>")].iter().any(|(open, close)| enclosed(open, close))
            && !spells_out_credential(text))
        || (text.starts_with('<') && text.ends_with('>') && !text.contains("</"))
}

/// Whether a file with templates in it has a line such as `password: ...` that is no template.
fn spells_out_credential(text: &str) -> bool {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let line = r#"(?im)(?:passw(?:or)?d|token|[_-]secret|api[_-]?key)["']? *[:=] *["']?([^\s"'${}<>]{8,})["',]*$"#;
        Regex::new(line).expect("the pattern is valid")
    });
    text.contains('\n') && LINE.captures_iter(text).any(|found| !is_placeholder(&found[1]))
}

pub(super) fn check_file(tree: &dyn Tree, file: &str, bytes: &[u8], report: &mut Report) {
    let is_utf16 = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    if !is_utf16 && !redact::may_hold_secrets(bytes) {
        return;
    }
    let (text, span) = (tree::comparable(bytes), tree.span(file));
    for (offset, form) in private_key::find(&text) {
        let what = form.describe();
        let rule = if form == private_key::Form::Node { PLAINTEXT_SECRET } else { PRIVATE_KEY };
        let error = Error::at(span.below(text[..offset].matches('\n').count() + 1), format!("this is {what} in clear"));
        report.error(rule, error.hint("remove or encrypt it, and replace the key: it stays in git's history"));
    }
    if may_be_manifest(file) {
        for document in &yaml::parse(&text, span).unwrap_or_default() {
            search(tree, file, document, report);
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

/// Secrets as they are built, which also covers the files that a generator reads.
pub(super) fn check_built(site: &Site<'_>, report: &mut Report) {
    let secrets = site
        .graph
        .kustomizations()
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

/// Also the copies that editors and `sops decrypt` leave behind, but no template or sample.
fn may_be_manifest(file: &str) -> bool {
    let name = path::file_name(file).to_ascii_lowercase();
    let is_sample = [".example", ".sample", ".dist", ".template", ".tmpl", ".tpl", ".j2", ".md"]
        .iter()
        .any(|end| name.ends_with(end));
    !is_sample
        && (name == "kustomization"
            || [".yaml", ".yml", ".json", ".txt", ".dec"].iter().any(|part| name.contains(part)))
}

/// Judges the Secrets anywhere in a document, and the patches for Secrets that it lists.
fn search(tree: &dyn Tree, file: &str, node: &Node, report: &mut Report) {
    if object::resembles_secret(node) {
        return check_secret(node, report);
    }
    let is_for_secret = node.text_at(&["target", "kind"]) == "Secret";
    let patches = match (node.get("patch"), node.get("path")) {
        (Some(patch), _) => yaml::parse(patch.text(), patch.span).ok(),
        (None, Some(name)) if is_for_secret => path::join(path::parent(file), name.text())
            .and_then(|name| yaml::parse(&tree.text(&name).ok()??, tree.span(&name)).ok()),
        _ => None,
    };
    for patch in patches.iter().flatten().filter(|patch| is_for_secret || object::resembles_secret(patch)) {
        check_secret(patch, report);
        for (operation, value) in patch.items().iter().filter_map(|item| Some((item, item.get("value")?))) {
            let pointer = operation.text_at(&["path"]).trim_start_matches('/');
            match pointer.split_once('/') {
                Some((field, key)) => check_field(field, key, value, report),
                None => {
                    value.entries().iter().for_each(|entry| check_field(pointer, &entry.key.text, &entry.value, report))
                }
            }
        }
    }
    node.children().for_each(|child| search(tree, file, child, report));
}

fn check_secret(secret: &Node, report: &mut Report) {
    for field in secret.entries().iter().chain(secret.get("spec").map(Node::entries).unwrap_or_default()) {
        for entry in field.value.entries() {
            check_field(&field.key.text, &entry.key.text, &entry.value, report);
        }
    }
}

fn check_field(field: &str, key: &str, value: &Node, report: &mut Report) {
    let is_known = value.scalar().is_some_and(|scalar| !matches!(scalar.tag, Tag::Unknown | Tag::Null));
    if is_known && matches!(&*field.to_ascii_lowercase(), "data" | "stringdata") && !is_placeholder(value.text()) {
        let decoded = (field == "data").then(|| BASE64_STANDARD.decode(value.text().replace(['\n', '\r'], "")).ok());
        check_value(key, &decoded.flatten().unwrap_or_else(|| value.text().into()), value.span, report);
    }
}

fn check_value(key: &str, bytes: &[u8], span: Span, report: &mut Report) {
    let text = String::from_utf8_lossy(bytes);
    let is_public = PUBLIC_KEYS.contains(&key)
        || ["-----BEGIN CERTIFICATE", "-----BEGIN PUBLIC", "-----BEGIN PGP PUBLIC"]
            .iter()
            .any(|start| text.trim_start().starts_with(start));
    if !is_placeholder(&text) && Format::detect(bytes).is_none() && (!is_public || private_key::may_be_in(bytes)) {
        report.error(PLAINTEXT_SECRET, Error::at(span, format!("the Secret's `{key}` is in clear")).hint(SECRET_HINT));
    }
}
