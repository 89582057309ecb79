//! A Flux Kustomization.

use crate::base::diag::Span;
use crate::base::tree::path;
use crate::format::yaml::Node;
use crate::k8s::object::Reference;

#[derive(Clone, Copy)]
pub(crate) struct Kustomization<'a>(pub(crate) &'a Node);

/// A `spec.path` in its plain spelling. Flux keeps a path that climbs too far inside the source.
pub(crate) fn plain_path(written: &str) -> String {
    written.split('/').fold(String::new(), |dir, part| path::join(&dir, part).unwrap_or_default())
}

impl<'a> Kustomization<'a> {
    pub(crate) fn path(self) -> String {
        plain_path(self.0.text_at(&["spec", "path"]))
    }

    /// Where its path is written, or would be.
    pub(crate) fn path_span(self) -> Span {
        self.0.spec("path").unwrap_or(self.0).span.clone()
    }

    pub(crate) fn source(self) -> Reference {
        Reference::new(self.0.spec("sourceRef").unwrap_or(self.0), "", self.0.namespace())
    }

    /// The ConfigMaps and Secrets of `substituteFrom`.
    pub(crate) fn variable_sources(self) -> impl Iterator<Item = Reference> + use<'a> {
        let fields = self.0.list_at(&["spec", "postBuild", "substituteFrom"]);
        fields.iter().map(move |field| Reference::new(field, "", self.0.namespace()))
    }

    /// The name of the Secret that it decrypts with.
    pub(crate) fn decryption_secret(self) -> Option<&'a str> {
        self.0.given(&["spec", "decryption", "secretRef", "name"])
    }

    pub(crate) fn service_account(self) -> &'a str {
        self.0.text_at(&["spec", "serviceAccountName"])
    }

    pub(crate) fn prunes(self) -> bool {
        self.0.is_true(&["spec", "prune"])
    }

    pub(crate) fn deletion_policy(self) -> &'a str {
        self.0.text_at(&["spec", "deletionPolicy"])
    }

    /// The field `wait`, if it is on.
    pub(crate) fn wait(self) -> Option<&'a Node> {
        self.0.spec("wait").filter(|wait| wait.is_true(&[]))
    }
}
