//! Objects whose identity is encrypted.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "encrypted-metadata",
    severity: Severity::Error,
    page: include_str!("encrypted_metadata.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    for (_, ciphertext) in cluster.ciphertexts().filter(|(_, ciphertext)| ciphertext.kind.is_none()) {
        let message =
            "the object's apiVersion, kind, name or namespace is encrypted, and kustomize needs them in clear";
        found.report(
            Error::at(&ciphertext.span, message)
                .hint("encrypt the file again with `--encrypted-regex '^(data|stringData)$'`"),
        );
    }
}
