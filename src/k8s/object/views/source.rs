//! A source of Flux: a GitRepository, an OCIRepository or a HelmRepository.

use crate::format::yaml::Node;
use crate::k8s::object::Reference;

#[derive(Clone, Copy)]
pub(crate) struct Source<'a>(pub(crate) &'a Node);

impl<'a> Source<'a> {
    /// Whether the artifacts of a kind are pushed, and not cloned. One may then hold a single folder of a repository.
    pub(crate) fn is_pushed(kind: &str) -> bool {
        matches!(kind, "OCIRepository" | "Bucket")
    }

    pub(crate) fn url(self) -> &'a str {
        self.0.text_at(&["spec", "url"])
    }

    /// A field of `ref`, such as `branch` or `semver`.
    pub(crate) fn reference(self, field: &str) -> Option<&'a str> {
        self.0.given(&["spec", "ref", field])
    }

    /// The name of the Secret with which Flux pulls; empty if there is none.
    pub(crate) fn secret_name(self) -> &'a str {
        self.0.text_at(&["spec", "secretRef", "name"])
    }

    pub(crate) fn is_insecure(self) -> bool {
        self.0.is_true(&["spec", "insecure"])
    }

    /// Its own rules for files to leave out.
    pub(crate) fn ignore(self) -> &'a str {
        self.0.text_at(&["spec", "ignore"])
    }

    pub(crate) fn has_submodules(self) -> bool {
        self.0.is_true(&["spec", "recurseSubmodules"])
    }

    /// Each entry of `include`, with the GitRepository that it names.
    pub(crate) fn includes(self) -> impl Iterator<Item = (&'a Node, Reference)> {
        let named = move |entry: &'a Node| {
            Some((entry, Reference::new(entry.get("repository")?, "GitRepository", self.0.namespace())))
        };
        self.0.list_at(&["spec", "include"]).iter().filter_map(named)
    }
}
