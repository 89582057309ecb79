//! The versions that a cluster runs, against those that the repository names.

use super::client::Fault;
use super::{Address, Client};
use crate::analysis::{EntryPoint, Graph};
use crate::base::diag::Result;
use crate::k8s::apis::FluxVersion;
use crate::k8s::schema::minor_of;

/// `None` unless kustomize-controller has a label for it, and the account may read that.
pub(super) fn flux(client: &Client, graph: &Graph) -> Result<Option<FluxVersion>> {
    match client.get(&Address::new("apps/v1", "Deployment", &graph.root().key.namespace, "kustomize-controller")) {
        Ok(found) => Ok(found
            .and_then(|found| FluxVersion::parse(super::text(&found, "/metadata/labels/app.kubernetes.io~1version")))),
        Err(Fault::Refused(..)) => Ok(None),
        Err(Fault::Broken(error)) => Err(error),
    }
}

/// A note, if the server has another minor version than `named`.
pub(super) fn other_kubernetes(client: &Client, named: Option<&str>) -> Option<String> {
    let (named, found) = (minor_of(named?)?, minor_of(client.version())?);
    (named != found).then(|| {
        format!(
            "the repository is checked for Kubernetes 1.{named}, and the server is {}; set `kubernetes: \"1.{found}\"` in gen.yaml",
            client.version()
        )
    })
}

/// Tells the user where the two disagree.
pub(super) fn compare(client: &Client, entry: &EntryPoint, graph: &Graph) -> Result<()> {
    other_kubernetes(client, entry.kubernetes.as_deref()).iter().for_each(|note| client.note(note));
    if let Some(named) = graph.flux.version
        && let Some(found) = flux(client, graph)?.filter(|found| found.minor != named.minor)
    {
        client.note(&format!(
            "the repository is checked for {named}, and the cluster runs {found}; unless an upgrade is under way, update Flux's manifests in git, or the version under `flux` in gen.yaml"
        ));
    }
    Ok(())
}
