//! SOPS files with clear values where there should be none.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity, Span, shell_word};
use crate::format::sops::{self, Format, ciphertext};
use crate::format::yaml;
use crate::k8s::object;
use crate::k8s::redact::is_placeholder;
use crate::review::check::{FileContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "unencrypted-value",
    severity: Severity::Error,
    page: include_str!("unencrypted_value.md"),
    checks: &[Check::File(check)],
};

fn check(file: &FileContext<'_>, found: &mut Findings<'_>) {
    let run = |verb: &str| format!("`gen secret {verb} {}`", shell_word(file.path));
    let Some(parsed) = file.sops() else {
        if file.is_named_as_sops() && !ciphertext::is_in(file.text()) && has_values(file.text(), Format::of(file.path))
        {
            let error = Error::at(&file.span(), "the file is named as a SOPS file, but nothing in it is encrypted");
            found.report(error.hint(format!("run {}", run("encrypt"))));
        }
        return;
    };
    for value in parsed.wrongly_clear().unwrap_or_default().into_iter().filter(|value| !is_placeholder(value.text())) {
        let error = Error::at(
            &value.span,
            "this value is in clear, where the file's own rule demands ciphertext; sops and Flux fail on it",
        );
        found.report(error.hint(format!(
            "remove it, and add a new value with {}, since this one stays in git's history",
            run("edit")
        )));
    }
    if parsed.selects_nothing(&is_placeholder) {
        let error = Error::at(
            &file.span(),
            "the file has a `sops` block, but its rule selects nothing, so nothing is encrypted",
        );
        found.report(error.hint(format!(
            "remove the block, and run {}; also change the values, since they stay in git's history",
            run("encrypt")
        )));
    }
}

fn has_values(text: &str, format: Format) -> bool {
    match format {
        Format::Yaml | Format::Json => yaml::parse(text, &Span::default())
            .unwrap_or_default()
            .iter()
            .any(|document| !object::is_secret(document) && sops::has_content(document, &is_placeholder)),
        _ => text
            .lines()
            .filter(|line| !line.starts_with(['#', ';']))
            .any(|line| line.split_once('=').is_some_and(|(_, value)| !is_placeholder(value))),
    }
}
