//! SOPS files whose recipients are not those that gen.yaml or `.sops.yaml` would choose.

use std::collections::BTreeSet;

use super::{Check, Rule};
use crate::analysis::config;
use crate::base::diag::{Error, Severity, shell_word};
use crate::format::keys::RecipientId;
use crate::format::sops::RULES_FILE;
use crate::review::check::{FileContext, Findings, Problem, RepositoryContext};

pub(crate) const RULE: Rule = Rule {
    id: "wrong-recipients",
    severity: Severity::Error,
    page: include_str!("wrong_recipients.md"),
    checks: &[Check::Render(Problem::Recipients), Check::File(check_file), Check::Repository(check_rules)],
};

fn check_rules(repository: &RepositoryContext<'_>, found: &mut Findings<'_>) {
    for error in repository.sops_rules.unreadable() {
        found.warn(error.clone().note("sops cannot use this file, and no recipients were compared with it"));
    }
}

fn check_file(file: &FileContext<'_>, found: &mut Findings<'_>) {
    let Some((parsed, rule)) = file.sops().and_then(|parsed| Some((parsed, file.sops_rules.find(file.path)?))) else {
        return;
    };
    let beyond = |these: &BTreeSet<RecipientId>, those: &BTreeSet<RecipientId>, what: &str| -> Vec<String> {
        let others = these.iter().filter(|this| !those.iter().any(|that| that.names(this)));
        others.map(|id| format!("it is {what} encrypted to {id}")).collect()
    };
    let recipients = parsed.recipients();
    let (lacking, surplus) =
        (beyond(&rule.recipients, &recipients, "not"), beyond(&recipients, &rule.recipients, "also"));
    // gen knows its own files' recipients better than `.sops.yaml` does.
    let is_said = |(problem, error): &(Problem, Error)| {
        *problem == Problem::Recipients && error.span().name() == file.span().name()
    };
    if (lacking.is_empty() && surplus.is_empty()) || file.render.iter().any(is_said) {
        return;
    }
    let path = shell_word(file.path);
    let (severity, hint) = match (config::is_gens_rule(rule.fields()), surplus.is_empty()) {
        (true, false) => (
            Severity::Error,
            format!(
                "run `sops updatekeys --yes {path}` and `sops rotate --in-place {path}` (for PGP keys, first \
                 `gpg --import keys/*.asc`); or, to take a person off every file and cluster, run `gen key remove RECIPIENT`"
            ),
        ),
        (true, true) => (
            Severity::Warning,
            "run `gen key add --cluster NAME RECIPIENT` with your own public key, which adds the keys that the file lacks"
                .to_owned(),
        ),
        (false, _) => {
            // sops looks for its rules from the working directory, and not from the file.
            let rules = rule.span.name().filter(|name| *name != RULES_FILE);
            let flag = rules.map(|name| format!("--config {} ", shell_word(name))).unwrap_or_default();
            (Severity::Warning, format!("run `sops {flag}updatekeys {path}`"))
        }
    };
    let error = Error::at(&file.span(), "the file's recipients are not those of its rule in .sops.yaml")
        .note(format!("the rule is at {}", rule.span))
        .hint(hint);
    found.report_as(severity, lacking.into_iter().chain(surplus).fold(error, Error::note));
}
