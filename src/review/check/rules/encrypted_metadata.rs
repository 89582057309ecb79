//! Objects whose identity is encrypted.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity, shell_word};
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "encrypted-metadata",
    severity: Severity::Warning,
    page: include_str!("encrypted_metadata.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    for (unit, ciphertext) in cluster.ciphertexts().filter(|(_, ciphertext)| ciphertext.kind.is_none()) {
        let (severity, outcome) = match unit.decrypts() && ciphertext.damage.is_none() {
            true => (Severity::Warning, "so nothing can check it, and it breaks once kustomize changes it"),
            false => (Severity::Error, "and Flux cannot apply it"),
        };
        let error = Error::at(
            &ciphertext.span,
            format!("the object's apiVersion, kind, name or namespace is encrypted, {outcome}"),
        );
        let file = shell_word(ciphertext.span.name().unwrap_or("FILE"));
        let hint = format!(
            "run `sops decrypt --in-place {file}`, and then `gen secret encrypt --encrypted-regex REGEX {file}`; REGEX must \
             match every field that holds a secret, so `'^(data|stringData)$'` does only for a file of Secrets"
        );
        found.report_as(severity, error.hint(hint));
    }
}
