//! Secrets in clear. No finding here shows a value.

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashSet;

use super::{Check, Rule, private_key};
use crate::base::diag::{Error, Severity, Span, shell_word};
use crate::base::tree::path;
use crate::engine::flux::Remark;
use crate::engine::kustomize::FILE_NAMES;
use crate::format::keys::private_key::Form;
use crate::format::keys::{self};
use crate::format::sops::Format;
use crate::format::yaml;
use crate::format::yaml::{Node, Tag};
use crate::k8s::object;
use crate::k8s::redact::{self, credential, is_placeholder};
use crate::review::check::{ClusterContext, FileContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "plaintext-secret",
    severity: Severity::Error,
    page: include_str!("plaintext_secret.md"),
    checks: &[Check::File(check_file), Check::Cluster(check_built)],
};

/// Keys whose values are public although a Secret holds them.
const PUBLIC_KEYS: [&str; 5] = ["known_hosts", "identity.pub", "ca.crt", "tls.crt", "caFile"];

/// The values of Secrets that one file, or one generator, holds in clear.
#[derive(Default)]
struct Clear {
    credentials: Vec<(String, Span)>,
    /// Both key and value say that these are none.
    settings: Vec<Span>,
}

impl Clear {
    fn report(self, found: &mut Findings<'_>) {
        for (key, span) in self.credentials {
            found.report(Error::at(&span, format!("the Secret's `{key}` is in clear")).hint(how_to_encrypt(&span)));
        }
        let mut files = HashSet::default();
        for first in self.settings.iter().filter(|span| files.insert(span.name())) {
            let error =
                Error::at(first, "this file has a Secret's values in clear that seem to be settings, not credentials");
            found.warn(error.hint("move them to a ConfigMap, or encrypt the file before a credential joins them"));
        }
    }
}

fn how_to_encrypt(place: &Span) -> String {
    let file = place.name().unwrap_or("FILE");
    // kustomize cannot read an encrypted kustomization.
    let step = match FILE_NAMES.contains(&path::file_name(file)) {
        true => "move it to a file of its own, such as one under a `secretGenerator`'s `envs`, and run \
                 `gen secret encrypt` on that"
            .to_owned(),
        false => format!("encrypt the file with sops or `gen secret encrypt {}`", shell_word(file)),
    };
    format!("{step}; also change the value, since it stays in git's history")
}

fn check_file(file: &FileContext<'_>, found: &mut Findings<'_>) {
    if !file.may_hold_secrets {
        return;
    }
    private_key::report(file, |form| form == Form::Node, found);
    if may_be_manifest(file.path) {
        let mut clear = Clear::default();
        search_text(file, file.text(), &file.span(), &mut clear);
        clear.report(found);
    }
}

/// A document that does not parse is read line by line.
fn search_text(file: &FileContext<'_>, text: &str, start: &Span, found: &mut Clear) {
    let Ok(documents) = yaml::parse(text, start) else {
        let mut line = 0;
        for part in text.split("\n---") {
            match yaml::parse(part, &start.below(line)) {
                Ok(documents) => documents.iter().for_each(|document| search(file, document, found)),
                Err(_) if redact::holds_secret(part) => search_lines(part, &start.below(line), found),
                Err(_) => {}
            }
            line += part.matches('\n').count() + 1;
        }
        return;
    };
    for document in &documents {
        search(file, document, found);
        for literal in
            document.list_at(&["secretGenerator"]).iter().flat_map(|generator| generator.list_at(&["literals"]))
        {
            if let Some((key, value)) = literal.text().split_once('=') {
                check_value(key, value.trim_matches(['"', '\'']).as_bytes(), &literal.span, found);
            }
        }
    }
}

/// The entries directly under `data` or `stringData`, where each line parses by itself.
fn search_lines(text: &str, start: &Span, found: &mut Clear) {
    let (mut field, mut inner): (Option<(&str, usize)>, Option<usize>) = (None, None);
    for (number, line) in text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '{']))
    {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        let entry = yaml::parse_one(content, &start.below(number)).ok().filter(|_| !content.ends_with(['|', '>', '-']));
        match (content.split_once(':'), field) {
            (Some((name @ ("data" | "stringData"), rest)), _) if field.is_none_or(|(_, outer)| indent <= outer) => {
                (field, inner) = (rest.is_empty().then_some((name, indent)), None);
                entry.iter().for_each(|object| check_secret(object, found));
            }
            (_, Some((_, outer))) if indent <= outer => field = None,
            (_, Some((name, _))) if indent <= *inner.get_or_insert(indent) => {
                entry
                    .iter()
                    .flat_map(Node::entries)
                    .for_each(|entry| check_field(name, &entry.key.text, &entry.value, found));
            }
            _ => {}
        }
    }
}

/// Secrets as they are built, which also covers the files that a generator reads.
fn check_built(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let secrets = cluster
        .graph
        .kustomizations()
        .flat_map(|unit| unit.objects.iter().map(move |object| (unit, object)))
        .filter(|(_, object)| object::is_secret(object));
    let mut clear = Clear::default();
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
            check_secret(secret, &mut clear);
        }
    }
    clear.report(found);
    for remark in cluster.graph.resource_sets().flat_map(|unit| &unit.remarks) {
        if let Remark::Leaked { name, span, .. } = remark {
            let hint = "move it into an encrypted Secret, which the set can copy with the annotation `fluxcd.controlplane.io/copyFrom`; also change it, since it stays in git's history";
            found.report(Error::at(span, format!("the input `{name}` is in clear, and fills a Secret")).hint(hint));
        }
    }
    for remark in cluster.graph.kustomizations().flat_map(|unit| &unit.remarks) {
        if let Remark::Leaked { name, span, .. } = remark {
            let hint = "move it into an encrypted Secret under `substituteFrom`, and change it, since it stays in git's history";
            found.report(Error::at(span, format!("the variable `{name}` is in clear, and fills a Secret")).hint(hint));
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
fn search(file: &FileContext<'_>, node: &Node, found: &mut Clear) {
    let tree = file.tree;
    if redact::holds_secret(node.text()) && node.text().len() < file.text().len() {
        return search_text(file, node.text(), &node.span, found);
    }
    if object::resembles_secret(node) {
        return check_secret(node, found);
    }
    let is_for_secret = node.text_at(&["target", "kind"]) == "Secret";
    let patches = match (node.get("patch"), node.get("path")) {
        (Some(patch), _) => yaml::parse(patch.text(), &patch.span).ok(),
        (None, Some(name)) if is_for_secret => path::join(path::parent(file.path), name.text())
            .and_then(|name| yaml::parse(&tree.text(&name).ok()??, &tree.span(&name)).ok()),
        _ => None,
    };
    for patch in patches.iter().flatten().filter(|patch| is_for_secret || object::resembles_secret(patch)) {
        check_secret(patch, found);
        for (operation, value) in patch.items().iter().filter_map(|item| Some((item, item.get("value")?))) {
            let pointer = operation.text_at(&["path"]).trim_start_matches('/');
            match pointer.split_once('/') {
                Some((field, key)) => check_field(field, key, value, found),
                None => {
                    value.entries().iter().for_each(|entry| check_field(pointer, &entry.key.text, &entry.value, found))
                }
            }
        }
    }
    node.children().for_each(|child| search(file, child, found));
}

fn check_secret(secret: &Node, found: &mut Clear) {
    for field in secret.entries().iter().chain(secret.get("spec").map(Node::entries).unwrap_or_default()) {
        for entry in field.value.entries() {
            check_field(&field.key.text, &entry.key.text, &entry.value, found);
        }
    }
}

fn check_field(field: &str, key: &str, value: &Node, found: &mut Clear) {
    let is_known = value.scalar().is_some_and(|scalar| !matches!(scalar.tag, Tag::Unknown | Tag::Null));
    if is_known && matches!(&*field.to_ascii_lowercase(), "data" | "stringdata") && !is_placeholder(value.text()) {
        let decoded = (field == "data").then(|| BASE64_STANDARD.decode(value.text().replace(['\n', '\r'], "")).ok());
        check_value(key, &decoded.flatten().unwrap_or_else(|| value.text().into()), &value.span, found);
    }
}

fn check_value(key: &str, bytes: &[u8], span: &Span, found: &mut Clear) {
    let text = String::from_utf8_lossy(bytes);
    let is_public = PUBLIC_KEYS.contains(&key)
        || ["-----BEGIN CERTIFICATE", "-----BEGIN PUBLIC", "-----BEGIN PGP PUBLIC"]
            .iter()
            .any(|start| text.trim_start().starts_with(start))
        || is_public_ssh_keys(&text);
    if !is_placeholder(&text) && Format::detect(bytes).is_none() && (!is_public || keys::private_key::may_be_in(bytes))
    {
        match credential::is_setting(key, &text) {
            true => found.settings.push(span.clone()),
            false => found.credentials.push((key.to_owned(), span.clone())),
        }
    }
}

/// As in `authorized_keys` or `known_hosts`.
fn is_public_ssh_keys(text: &str) -> bool {
    let has_key = |line: &str| {
        let is_type = |word: &str| ["ssh-", "ecdsa-sha2-", "sk-"].iter().any(|start| word.starts_with(start));
        line.split_whitespace().skip_while(|word| !is_type(word)).nth(1).is_some_and(|key| key.starts_with("AAAA"))
    };
    text.lines().any(has_key)
        && text.lines().all(|line| has_key(line) || line.trim().is_empty() || line.starts_with('#'))
}
