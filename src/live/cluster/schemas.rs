//! Reads a cluster's CRDs and versions, for `gen schema pull`.

use super::{Client, Json, identify, text, versions};
use crate::analysis::{Options, Repository, Secrets};
use crate::base::diag::Result;
use crate::change::schemas::Pulled;
use crate::k8s::apis::pulled::Versions;
use crate::k8s::object::{GroupKind, kinds};
use crate::k8s::schema::minor_of;

/// The CRDs that the cluster applies from git are left out, since those count anyway.
pub(crate) fn pull(client: &Client, repository: &Repository, options: &Options) -> Result<Pulled> {
    let analysis = repository.analysis(options)?;
    let entry = identify(client, &analysis)?;
    let graph = analysis.graph_without_charts(&entry, Secrets::Redacted);
    let in_git = graph.apis().custom_kinds();
    let mut crds = client.list(kinds::CRD.group, kinds::CRD.kind)?;
    crds.retain(|crd: &Json| {
        !in_git.contains(&GroupKind { group: text(crd, "/spec/group"), kind: text(crd, "/spec/names/kind") })
    });
    let versions = Versions {
        kubernetes: minor_of(client.version()).map(|minor| format!("1.{minor}")),
        flux: versions::flux(client, &graph)?.map(|flux| format!("2.{}", flux.minor)),
    };
    let named = analysis.config().and_then(|config| config.kubernetes_of(&entry.name));
    versions::other_kubernetes(client, named).iter().for_each(|note| client.note(note));
    Ok(Pulled { cluster: entry.name, versions, crds })
}
