//! The kinds that gen looks for by name.

use super::GroupKind;

/// What the groups of Flux's own controllers end in.
pub(crate) const FLUX_DOMAIN: &str = ".toolkit.fluxcd.io";
pub(crate) const KUSTOMIZE_GROUP: &str = "kustomize.toolkit.fluxcd.io";
pub(crate) const HELM_GROUP: &str = "helm.toolkit.fluxcd.io";
pub(crate) const SOURCE_GROUP: &str = "source.toolkit.fluxcd.io";
pub(crate) const OPERATOR_GROUP: &str = "fluxcd.controlplane.io";

type Known = GroupKind<'static>;

const fn known(group: &'static str, kind: &'static str) -> Known {
    GroupKind { group, kind }
}

pub(crate) const CRD: Known = known("apiextensions.k8s.io", "CustomResourceDefinition");
pub(crate) const NAMESPACE: Known = known("", "Namespace");
pub(crate) const DEPLOYMENT: Known = known("apps", "Deployment");
pub(crate) const KUSTOMIZATION: Known = known(KUSTOMIZE_GROUP, "Kustomization");
pub(crate) const HELM_RELEASE: Known = known(HELM_GROUP, "HelmRelease");
pub(crate) const GIT_REPOSITORY: Known = known(SOURCE_GROUP, "GitRepository");
pub(crate) const OCI_REPOSITORY: Known = known(SOURCE_GROUP, "OCIRepository");
pub(crate) const EXTERNAL_ARTIFACT: Known = known(SOURCE_GROUP, "ExternalArtifact");
pub(crate) const ARTIFACT_GENERATOR: Known = known("source.extensions.fluxcd.io", "ArtifactGenerator");
pub(crate) const FLUX_INSTANCE: Known = known(OPERATOR_GROUP, "FluxInstance");
pub(crate) const RESOURCE_SET: Known = known(OPERATOR_GROUP, "ResourceSet");
pub(crate) const COSMOS_FULL_NODE: Known = known("cosmos.strange.love", "CosmosFullNode");

/// The group that a reference means where it gives only a kind, as those of Flux do.
pub(super) fn usual_group(kind: &str) -> &'static str {
    match kind {
        "GitRepository" | "OCIRepository" | "Bucket" | "ExternalArtifact" | "HelmRepository" | "HelmChart" => {
            SOURCE_GROUP
        }
        _ => [KUSTOMIZATION, HELM_RELEASE, RESOURCE_SET, COSMOS_FULL_NODE]
            .into_iter()
            .find(|known| known.kind == kind)
            .map_or("", |known| known.group),
    }
}
