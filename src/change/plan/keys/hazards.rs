//! What would stop Flux from decrypting after a rotation: gen replaces the key in one Secret, and no copy of it.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::KeyContext;
use super::access::{Access, ClusterAccess, Rekeying};
use crate::analysis::config::{Cluster, Config};
use crate::analysis::{Graph, Options, Unit, planned_graph};
use crate::base::diag::{Error, Result, Span};
use crate::change::plan::adopt;
use crate::format::keys::RecipientId;
use crate::format::sops::SopsFile;
use crate::k8s::object::ObjectKey;

fn secret_name(unit: &Unit) -> &str {
    unit.kustomization().decryption_secret().unwrap_or("")
}

/// Whether the Kustomization decrypts with the Secret that gen keeps. One that names none gets the controller's.
pub(super) fn uses_own_secret(unit: &Unit, cluster: &Cluster) -> bool {
    let is_named = secret_name(unit) == cluster.sops.secret_name() && unit.key.namespace == cluster.flux.namespace;
    unit.decrypts() && (is_named || secret_name(unit).is_empty())
}

/// The SOPS files that a Kustomization decrypts. Only their `sops` blocks are sure to be whole.
pub(super) fn decrypted_by(unit: &Unit) -> impl Iterator<Item = (Span, &SopsFile)> {
    unit.ciphertexts
        .iter()
        .filter(|_| unit.decrypts())
        .filter_map(|found| Some((found.span.clone(), found.file.as_ref()?)))
}

pub(super) fn require_none(context: &KeyContext<'_>, config: &Config, access: &Access<'_>) -> Result<()> {
    let retired: BTreeSet<&RecipientId> =
        access.rotated().flat_map(|target| &target.held.earlier).filter(|key| !access.stays(key)).collect();
    if retired.is_empty() {
        return Ok(());
    }
    let watch = Watch { context, access, retired };
    access
        .targets
        .par_iter()
        .try_for_each(|target| watch.managed(target, &planned_graph(context.work, config, target.cluster)))?;
    let strangers = adopt::strangers(context.work, context.files, &Options::of(config))?;
    strangers.iter().try_for_each(|stranger| {
        let adopt = format!("adopt that cluster with `{}`, and ", stranger.adopting_command());
        watch.stranger(&stranger.graph, &stranger.name(), &adopt)
    })
}

struct Watch<'a> {
    context: &'a KeyContext<'a>,
    access: &'a Access<'a>,
    /// The keys that files are about to lose.
    retired: BTreeSet<&'a RecipientId>,
}

impl Watch<'_> {
    /// The files of a Kustomization that lose a key.
    fn losing<'u>(&self, unit: &'u Unit) -> impl Iterator<Item = (Span, &'u SopsFile)> {
        decrypted_by(unit).filter(|(span, file)| {
            let is_skipped = span.name().is_some_and(|name| self.context.skips(name));
            !is_skipped && file.recipients().iter().any(|id| self.retired.iter().any(|key| key.names(id)))
        })
    }

    fn managed(&self, target: &ClusterAccess<'_>, graph: &Graph) -> Result<()> {
        let cluster = target.cluster;
        if target.held.current.is_none() {
            return self.stranger(graph, &cluster.name, "");
        }
        let secret = ObjectKey::new("Secret", &cluster.flux.namespace, cluster.sops.secret_name());
        if let Some(object) = graph.find(&secret).filter(|_| target.rekeying == Rekeying::Rotated) {
            return Err(Error::at(&object.span, format!("Flux applies the {secret} from git, and would put the old key back"))
                .hint("annotate it with `kustomize.toolkit.fluxcd.io/prune: disabled`, let Flux sync, and take it out of the build"));
        }
        let is_bystander = |id: &RecipientId| !self.access.known().any(|known| known.names(id));
        for unit in graph.kustomizations().filter(|unit| !uses_own_secret(unit, cluster)) {
            // A Secret of another name is taken to hold a key of its own, if the file has one that it could be.
            let has_own_key = |file: &SopsFile| {
                secret_name(unit) != cluster.sops.secret_name() && file.recipients().iter().any(is_bystander)
            };
            if let Some((span, _)) = self.losing(unit).find(|(_, file)| !has_own_key(file)) {
                let message = format!(
                    "the {} decrypts this with the Secret {}, which would not get the new key",
                    unit.key,
                    secret_name(unit)
                );
                return Err(Error::at(&span, message).hint(format!(
                    "let it use the {secret}; or pass `--skip PATH`, which leaves its files open to the old key"
                )));
            }
        }
        Ok(())
    }

    /// A cluster whose key gen does not know may well have the one that is being replaced. `first_remedy` starts the hint.
    fn stranger(&self, graph: &Graph, name: &str, first_remedy: &str) -> Result<()> {
        let Some((span, _)) = graph.kustomizations().find_map(|unit| self.losing(unit).next()) else { return Ok(()) };
        Err(Error::at(
            &span,
            format!("the cluster {} decrypts this too, perhaps with the key that is to be replaced", graph.name),
        )
        .hint(format!(
            "{first_remedy}import its key with `gen key import --cluster {name} FILE`; or pass `--skip PATH`, which leaves \
             the files there open to the old key"
        )))
    }
}
