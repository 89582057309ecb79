//! Ciphertext that Flux would not, or could not, decrypt.

use super::rules::{ENCRYPTED_METADATA, NO_DECRYPTION, UNDECRYPTABLE};
use super::{Report, Site};
use crate::analysis::Unit;
use crate::bundle::keys::Held;
use crate::diag::{Error, Gap};
use crate::flux::{Carrier, Ciphertext};
use crate::sops::SopsFile;

pub(super) fn check(site: &Site<'_>, report: &mut Report) {
    for unit in site.graph.kustomizations() {
        for ciphertext in &unit.ciphertexts {
            check_one(site, unit, ciphertext, report);
        }
    }
}

fn check_one(
    site: &Site<'_>,
    unit: &Unit,
    Ciphertext { span, carrier, kind, file, .. }: &Ciphertext,
    report: &mut Report,
) {
    let Some(kind) = kind else {
        let error = Error::at(
            *span,
            "the object's apiVersion, kind, name or namespace is encrypted, and kustomize needs them in clear",
        );
        return report.error(
            ENCRYPTED_METADATA,
            error.hint("encrypt the file again with `--encrypted-regex '^(data|stringData)$'`"),
        );
    };
    if *carrier == Carrier::Lost {
        let error =
            Error::at(*span, format!("this value is encrypted, but the {kind} has no `sops` block to open it with"));
        return report.error(UNDECRYPTABLE, error.hint("restore the file with git, and change it with `sops edit`"));
    }
    if kind == "ConfigMap" && *carrier != Carrier::Object {
        let error = Error::at(
            *span,
            "this ConfigMap would be applied with ciphertext, since Flux decrypts no input of a `configMapGenerator`",
        );
        // A program may decrypt a whole file by itself, but none takes ciphertext from its environment.
        let add = if *carrier == Carrier::EnvFile { Report::error } else { Report::warning };
        return add(report, NO_DECRYPTION, error.hint("use a `secretGenerator`"));
    }
    if !unit.decrypts() {
        let outcome = if *carrier == Carrier::Object { "fails on it" } else { "applies the ciphertext" };
        let error = Error::at(
            *span,
            format!(
                "this {kind} is encrypted, but the Kustomization {} has no decryption and {outcome}",
                unit.key.name
            ),
        );
        return report.error(
            NO_DECRYPTION,
            error
                .note(format!("it is defined at {}", unit.definition.span))
                .hint("give it `decryption: {provider: sops, secretRef: {name: ...}}`"),
        );
    }
    let secret = unit.kustomization().decryption_secret().unwrap_or("");
    let is_own_secret = site
        .cluster
        .is_some_and(|cluster| cluster.sops.secret_name() == secret && unit.key.namespace == cluster.flux.namespace);
    let key = site.cluster.filter(|_| is_own_secret).and_then(|cluster| site.lock.key_of(&cluster.name).ok());
    match key.zip(file.as_ref()).and_then(|(key, file)| file.opens_with(&key)) {
        Some(true) => {}
        // Flux has that key until the rotation is finished, and the file's recipients are a finding of their own.
        Some(false) if opens_with_earlier_key(site, file.as_ref()) => {}
        Some(false) => {
            let error = Error::at(*span, format!("the key of the cluster {} cannot open this", site.graph.name));
            report.error(UNDECRYPTABLE, error.hint("list the file's folder in the cluster's `sops.paths`, run `gen render`, and then `gen key add` with your own key"));
        }
        None => report
            .not_checked
            .push(Gap::new("whether Flux can decrypt", "where its key is not one of gen.lock").at(*span)),
    }
}

fn opens_with_earlier_key(site: &Site<'_>, file: Option<&SopsFile>) -> bool {
    let held = site.cluster.and_then(|cluster| Held::read(site.tree, site.lock, cluster).ok());
    held.zip(file).is_some_and(|(held, file)| held.earlier.iter().any(|key| file.opens_with(key) == Some(true)))
}
