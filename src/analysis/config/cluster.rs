//! What follows from a cluster's settings: its folders, its files, and the names of its objects.

use std::ops::Range;

use super::model::{Cluster, KeyType, Manifests, NodeKeys, Sops};
use crate::base::diag::Result;
use crate::base::tree::{Tree, path};
use crate::format::keys::RecipientId;

/// What `flux bootstrap` calls its folder, its sync objects and its Secret.
pub(crate) const USUAL_NAME: &str = "flux-system";

impl KeyType {
    pub(crate) fn of(key: &RecipientId) -> Self {
        match key {
            RecipientId::Age(_) => Self::Age,
            RecipientId::Pgp(_) => Self::Pgp,
        }
    }

    /// What the Secret with such a key is called by convention, which is also the name of its file.
    pub(crate) fn usual_name(self) -> &'static str {
        match self {
            Self::Pgp => "sops-gpg",
            Self::Age => "sops-age",
        }
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Pgp => "pgp",
            Self::Age => "age",
        }
    }
}

impl Sops {
    pub(crate) fn secret_name(&self) -> &str {
        self.secret_name.as_deref().unwrap_or(self.key_type.usual_name())
    }
}

impl Cluster {
    /// The folder of what Flux cannot deliver to itself.
    pub(crate) fn bootstrap_dir(&self) -> String {
        format!("bootstrap/{}", self.name)
    }

    pub(crate) fn bundles_dir(&self) -> String {
        format!("bundles/{}", self.name)
    }

    /// The folder of the Secrets that Flux applies.
    pub(crate) fn secrets_dir(&self) -> String {
        format!("{}/secrets", self.bundles_dir())
    }

    pub(crate) fn workloads_dir(&self) -> String {
        format!("{}/workloads", self.bundles_dir())
    }

    /// The folder of Flux's own manifests, unless they are external.
    pub(crate) fn flux_dir(&self) -> String {
        match &self.flux.sync {
            Some(sync) => path::parent(&sync.file).to_owned(),
            None => format!("{}/{USUAL_NAME}", self.path),
        }
    }

    pub(crate) fn components_file(&self) -> String {
        path::child(&self.flux_dir(), "gotk-components.yaml")
    }

    pub(crate) fn takes_all_operators(&self) -> bool {
        self.operators.is_none()
    }

    pub(crate) fn has_operator(&self, name: &str) -> bool {
        self.operators.as_ref().is_none_or(|listed| listed.iter().any(|own| own == name))
    }

    pub(crate) fn is_adopted(&self) -> bool {
        self.flux.sync.is_some()
    }

    /// gen renders its sync objects.
    pub(crate) fn needs_git_url(&self) -> bool {
        self.flux.manifests != Manifests::External && !self.is_adopted()
    }

    /// The cluster decrypted before gen came, so its key is imported and never made.
    pub(crate) fn has_own_key(&self) -> bool {
        self.is_adopted() && self.sops.secret_name.is_some()
    }

    /// The kind and the name of the source from which Flux gets this repository.
    pub(crate) fn source(&self) -> (&str, &str) {
        let sync = self.flux.sync.as_ref();
        (
            sync.and_then(|sync| sync.source_kind.as_deref()).unwrap_or("GitRepository"),
            sync.and_then(|sync| sync.source_name.as_deref()).unwrap_or(USUAL_NAME),
        )
    }

    /// The name of the Secret with which Flux pulls.
    pub(crate) fn git_secret_name(&self) -> &str {
        self.flux.sync.as_ref().and_then(|sync| sync.secret_name.as_deref()).unwrap_or(USUAL_NAME)
    }

    /// The file of the Secret with the cluster's key.
    pub(crate) fn key_file(&self) -> String {
        format!("{}/{}.sops.yaml", self.bootstrap_dir(), self.sops.key_type.usual_name())
    }

    /// The files of its `bootstrap/` that hold objects for it. The kustomization there does not list them all.
    pub(crate) fn bootstrap_files(&self, tree: &dyn Tree) -> Result<Vec<String>> {
        let dir = self.bootstrap_dir();
        let is_sent = |file: &String| match file.strip_prefix(&format!("{dir}/")).unwrap_or("") {
            "namespace.yaml" | "sops-gpg.sops.yaml" | "sops-age.sops.yaml" | "git-auth.sops.yaml" => true,
            other => other.starts_with("secrets/") && path::is_yaml(other) && !path::file_name(other).starts_with('.'),
        };
        Ok(tree.files(&dir)?.into_iter().filter(is_sent).collect())
    }
}

impl NodeKeys {
    pub(crate) fn ordinals(&self) -> Range<u64> {
        u64::from(self.ordinal_start)..u64::from(self.ordinal_start) + u64::from(self.replicas)
    }

    /// `namespace/name-ordinal` of each replica.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = String> {
        self.ordinals().map(|ordinal| format!("{}/{}-{ordinal}", self.namespace, self.name))
    }
}
