//! A CustomResourceDefinition.

use crate::format::yaml::Node;
use crate::k8s::object::{GroupKind, kinds};

#[derive(Clone, Copy)]
pub(crate) struct Crd<'a>(pub(crate) &'a Node);

impl<'a> Crd<'a> {
    /// `None` for any other object, and for a CRD of a version that no current server takes.
    pub(crate) fn of(object: &'a Node) -> Option<Self> {
        (object.is(kinds::CRD) && object.api_version().ends_with("/v1")).then_some(Self(object))
    }

    /// The kind that it defines.
    pub(crate) fn group_kind(self) -> GroupKind<'a> {
        GroupKind { group: self.0.text_at(&["spec", "group"]), kind: self.0.text_at(&["spec", "names", "kind"]) }
    }

    pub(crate) fn plural(self) -> &'a str {
        self.0.text_at(&["spec", "names", "plural"])
    }

    pub(crate) fn is_namespaced(self) -> bool {
        self.0.text_at(&["spec", "scope"]) != "Cluster"
    }

    pub(crate) fn served_versions(self) -> impl Iterator<Item = &'a str> + Clone {
        let served = self.0.list_at(&["spec", "versions"]).iter().filter(|version| version.is_true(&["served"]));
        served.map(|version| version.text_at(&["name"]))
    }

    /// Whether it lists a version, served or not.
    pub(crate) fn has_version(self, name: &str) -> bool {
        self.version(name).is_some()
    }

    pub(crate) fn schema(self, version: &str) -> Option<&'a Node> {
        self.version(version)?.dig(&["schema", "openAPIV3Schema"])
    }

    fn version(self, name: &str) -> Option<&'a Node> {
        self.0.list_at(&["spec", "versions"]).iter().find(|version| version.text_at(&["name"]) == name)
    }
}
