//! Ciphertext that Flux would not try to decrypt.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::engine::flux::{Carrier, Ciphertext};
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "no-decryption",
    severity: Severity::Error,
    page: include_str!("no_decryption.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    for (unit, ciphertext) in cluster.ciphertexts().filter(|(_, ciphertext)| ciphertext.carrier != Carrier::Lost) {
        let Ciphertext { span, carrier, kind: Some(kind), .. } = ciphertext else { continue };
        if !ciphertext.can_be_decrypted_by_flux() {
            let message = "this ConfigMap would be applied with ciphertext, since Flux decrypts no input of a `configMapGenerator`";
            // A program may decrypt a whole file by itself, but none takes ciphertext from its environment.
            let severity = if *carrier == Carrier::EnvFile { Severity::Error } else { Severity::Warning };
            found.report_as(severity, Error::at(span, message).hint("use a `secretGenerator`"));
        } else if !unit.decrypts() {
            let outcome = if *carrier == Carrier::Object {
                "fails on it or applies the ciphertext"
            } else {
                "applies the ciphertext"
            };
            let message = format!(
                "this {kind} is encrypted, but the Kustomization {} has no decryption and {outcome}",
                unit.key.name
            );
            let error =
                Error::at(span, message).note(format!("the Kustomization is defined at {}", unit.definition.span));
            found.report(error.hint("give it `decryption: {provider: sops, secretRef: {name: NAME}}`, where NAME is the Secret with the cluster's key"));
        }
    }
}
