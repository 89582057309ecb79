//! SOPS files as files: clear values where there should be none, and recipients that `.sops.yaml` would not choose.

use super::Report;
use super::leaks::is_placeholder;
use super::rules::{UNENCRYPTED_VALUE, WRONG_RECIPIENTS};
use crate::bundle::secrets;
use crate::diag::{Error, Severity, Span};
use crate::keys::RecipientId;
use crate::sops::{self, CreationRules, Format, RULES_FILE, SopsFile, ciphertext};
use crate::tree::{self, Tree, path};
use crate::{object, yaml};

/// The rules of each `.sops.yaml`, with its folder.
#[derive(Default)]
pub(super) struct Rules {
    by_folder: Vec<(String, CreationRules)>,
    pub(super) report: Report,
}

impl Rules {
    pub(super) fn load(tree: &dyn Tree, files: &[String]) -> Self {
        let mut rules = Self::default();
        for file in files.iter().filter(|file| path::file_name(file) == RULES_FILE) {
            match tree.text(file).and_then(|text| CreationRules::parse(&text.unwrap_or_default(), tree.span(file))) {
                Ok(parsed) => rules.by_folder.push((path::parent(file).to_owned(), parsed)),
                Err(error) => rules.report.warning(
                    WRONG_RECIPIENTS,
                    error.note("sops cannot use this file, and no recipients were compared with it"),
                ),
            }
        }
        rules.by_folder.sort_by_key(|(dir, _)| std::cmp::Reverse(dir.len()));
        rules
    }
}

pub(super) fn check(tree: &dyn Tree, file: &str, bytes: &[u8], rules: &Rules, report: &mut Report) {
    let format = Format::of(file);
    let name = path::file_name(file);
    let is_named = name.contains(".sops.") && !name.starts_with(".sops.") && format != Format::Binary;
    if !is_named && !ciphertext::is_in(bytes) {
        return;
    }
    let (text, span) = (tree::comparable(bytes), tree.span(file));
    let Ok(parsed) = SopsFile::parse(&text, format, span) else {
        if is_named && !ciphertext::is_in(&text) && has_values(&text, format) {
            report.error(
                UNENCRYPTED_VALUE,
                Error::at(span, "the file is named as a SOPS file, but nothing in it is encrypted")
                    .hint("run `gen secret encrypt` on it"),
            );
        }
        return;
    };
    for value in parsed.wrongly_clear().unwrap_or_default().into_iter().filter(|value| !is_placeholder(value.text())) {
        let error = Error::at(
            value.span,
            "this value is in clear, where the file's own rule demands ciphertext; sops and Flux fail on it",
        );
        report.error(
            UNENCRYPTED_VALUE,
            error.hint("remove it, add it again with `gen secret edit`, and replace it: it stays in git's history"),
        );
    }
    if parsed.selects_nothing(&is_placeholder) {
        let error =
            Error::at(span, "the file has a `sops` block, but its rule selects nothing, so nothing is encrypted");
        report.error(
            UNENCRYPTED_VALUE,
            error.hint(
                "remove the block, run `gen secret encrypt` on it, and replace the values: they stay in git's history",
            ),
        );
    }
    compare_recipients(file, span, &parsed, rules, report);
}

fn has_values(text: &str, format: Format) -> bool {
    match format {
        Format::Yaml | Format::Json => yaml::parse(text, Span::default())
            .unwrap_or_default()
            .iter()
            .any(|document| !object::is_secret(document) && sops::has_content(document, &is_placeholder)),
        _ => text
            .lines()
            .filter(|line| !line.starts_with(['#', ';']))
            .any(|line| line.split_once('=').is_some_and(|(_, value)| !is_placeholder(value))),
    }
}

fn compare_recipients(file: &str, span: Span, parsed: &SopsFile, rules: &Rules, report: &mut Report) {
    let nearest = rules.by_folder.iter().find(|(dir, _)| path::is_within(file, dir));
    let Some(rule) = nearest.and_then(|(dir, rules)| rules.find(&path::relative(dir, file))) else { return };
    let found = parsed.recipients();
    let beyond = |these: &std::collections::BTreeSet<RecipientId>,
                  those: &std::collections::BTreeSet<RecipientId>,
                  what: &str|
     -> Vec<String> {
        these
            .iter()
            .filter(|this| !those.iter().any(|that| that.names(this)))
            .map(|id| format!("it is {what} encrypted to {id}"))
            .collect()
    };
    let differences = [beyond(&rule.recipients, &found, "not"), beyond(&found, &rule.recipients, "also")].concat();
    if !differences.is_empty() {
        let error = Error::at(span, "the file's recipients are not those of its rule in .sops.yaml")
            .note(format!("the rule is at {}", rule.span));
        let is_too_open = secrets::is_gens_rule(rule) && !beyond(&found, &rule.recipients, "").is_empty();
        report.add(
            WRONG_RECIPIENTS,
            if is_too_open { Severity::Error } else { Severity::Warning },
            differences
                .into_iter()
                .fold(error, Error::note)
                .hint("in a cluster's folders, run `gen key add`, `gen key remove RECIPIENT` or, for an earlier key of the cluster, `gen key rotate`; elsewhere, `sops updatekeys`"),
        );
    }
}
