//! Ciphertext that the cluster's key does not open.

use super::{Check, Rule};
use crate::analysis::config::Cluster;
use crate::analysis::{Unit, config};
use crate::base::diag::{Error, Gap, Severity, how_to_restore};
use crate::engine::flux::{Carrier, Ciphertext};
use crate::format::keys::RecipientId;
use crate::k8s::object::ObjectKey;
use crate::review::check::{ClusterContext, Findings, absent};

pub(crate) const RULE: Rule = Rule {
    id: "undecryptable",
    severity: Severity::Error,
    page: include_str!("undecryptable.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    for (unit, ciphertext) in cluster.ciphertexts() {
        let Some(kind) = &ciphertext.kind else { continue };
        if ciphertext.carrier == Carrier::Lost {
            let message = format!("this value is encrypted, but the {kind} has no `sops` block to open it with");
            let error =
                Error::at(&ciphertext.span, message).note("only sops or `gen secret edit` can change a SOPS file");
            found.report(error.hint(how_to_restore(ciphertext.span.name().unwrap_or("FILE"))));
        } else if let Some(damage) = ciphertext.damage.clone().filter(|_| unit.decrypts()) {
            found.report(damage);
        } else if unit.decrypts() && ciphertext.can_be_decrypted_by_flux() {
            check_key(cluster, unit, ciphertext, found);
        }
    }
}

fn check_key(
    cluster: &ClusterContext<'_>,
    unit: &Unit,
    Ciphertext { span, file, .. }: &Ciphertext,
    found: &mut Findings<'_>,
) {
    let is_own_secret = |settings: &&Cluster| {
        unit.kustomization().decryption_secret() == Some(settings.sops.secret_name())
            && unit.key.namespace == settings.flux.namespace
    };
    let key = cluster.settings.filter(is_own_secret).and_then(|settings| cluster.lock.key_of(&settings.name).ok());
    let opens = |key: &RecipientId| file.as_ref()?.opens_with(key);
    let earlier_keys =
        || cluster.settings.into_iter().flat_map(|settings| config::earlier_keys(cluster.tree, &settings.key_file()));
    match key.as_ref().and_then(opens) {
        Some(true) => {}
        // Flux has that key until the rotation is finished, and the file's recipients are a finding of their own.
        Some(false) if earlier_keys().any(|key| opens(&key) == Some(true)) => {}
        Some(false) => {
            let error = Error::at(span, format!("the key of the cluster {} cannot open this", cluster.graph.name));
            found.report(error.hint(format!(
                "if the file is outside the cluster's folders, list its folder in `sops.paths` and run `gen render`; then run \
                 `gen key add --cluster {} RECIPIENT` with your own public key, which adds the cluster's key to the file",
                cluster.graph.name
            )));
        }
        None => match unit.kustomization().decryption_secret() {
            Some(name) => {
                let secret = ObjectKey::new("Secret", &unit.key.namespace, name);
                let gap =
                    Gap::new(format!("whether the {secret} can decrypt"), "since gen does not know which key it holds")
                        .at(span);
                let gap = gap.remedy(match cluster.settings {
                    None => {
                        "let gen manage the cluster and its key, with `gen bootstrap --cluster NAME --sops-key FILE`; or, to \
                         trust the key, say in gen.yaml:"
                    }
                    Some(settings) if is_own_secret(&settings) => {
                        "give gen the key with `gen key import --cluster NAME FILE`; or, to trust the key, say in gen.yaml:"
                    }
                    Some(_) => "gen knows only the key in the cluster's `sops.secretName`; to trust this one, say in gen.yaml:",
                });
                cluster.graph.external(&secret).is_none().then(|| found.gap(gap.setting(absent::declaration(&secret))));
            }
            None if unit.is_assumed
                || has_default_key(cluster)
                || file.as_ref().is_none_or(|file| file.readers().len() > file.recipients().len()) =>
            {
                found.gap(Gap::new("whether Flux can decrypt", "where no Secret with a key is named").at(span));
            }
            None => {
                let place = &unit.spec("decryption").unwrap_or(&unit.definition).span;
                let error = Error::at(
                    place,
                    "this names no Secret with a key, so Flux cannot decrypt unless its controller has one of its own",
                );
                found
                    .warn(error.hint("add `secretRef: {name: NAME}`, where NAME is the Secret with the cluster's key"));
            }
        },
    }
}

fn has_default_key(cluster: &ClusterContext<'_>) -> bool {
    cluster.graph.flux.flags.iter().any(|(_, flag)| flag.starts_with("--sops-age-secret"))
}
