//! SOPS files whose recipients are not those that gen.yaml or `.sops.yaml` would choose.

use std::collections::BTreeSet;

use super::{Check, Rule};
use crate::analysis::config;
use crate::base::diag::{Error, Severity};
use crate::format::keys::RecipientId;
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
    let severity =
        if config::is_gens_rule(rule.fields()) && !surplus.is_empty() { Severity::Error } else { Severity::Warning };
    let error = Error::at(&file.span(), "the file's recipients are not those of its rule in .sops.yaml")
        .note(format!("the rule is at {}", rule.span))
        .hint(
            "in a cluster's folders, run `gen key add`, `gen key remove RECIPIENT` or, for an earlier key of the cluster, \
             `gen key rotate`; elsewhere, `sops updatekeys`",
        );
    found.report_as(severity, lacking.into_iter().chain(surplus).fold(error, Error::note));
}
