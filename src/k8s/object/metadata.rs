//! The fields that every object has. Each is empty where it is absent.

use super::{GroupKind, Gvk};
use crate::format::yaml::Node;

impl Node {
    pub(crate) fn api_version(&self) -> &str {
        self.text_at(&["apiVersion"])
    }

    pub(crate) fn kind(&self) -> &str {
        self.text_at(&["kind"])
    }

    pub(crate) fn is(&self, kind: GroupKind<'_>) -> bool {
        self.kind() == kind.kind && Gvk::of(self).group == kind.group
    }

    pub(crate) fn name(&self) -> &str {
        self.text_at(&["metadata", "name"])
    }

    pub(crate) fn namespace(&self) -> &str {
        self.text_at(&["metadata", "namespace"])
    }

    /// The first of its name and its namespace that gen cannot know.
    pub(crate) fn unknown_name(&self) -> Option<&Node> {
        ["name", "namespace"]
            .into_iter()
            .filter_map(|key| self.dig(&["metadata", key]))
            .find(|field| field.has_unknown())
    }

    pub(crate) fn label(&self, key: &str) -> &str {
        self.text_at(&["metadata", "labels", key])
    }

    pub(crate) fn annotation(&self, key: &str) -> &str {
        self.text_at(&["metadata", "annotations", key])
    }

    /// Whether one of Flux's objects is suspended.
    pub(crate) fn is_suspended(&self) -> bool {
        self.is_true(&["spec", "suspend"])
    }

    /// A field of `spec`, unless it is absent or null.
    pub(crate) fn spec(&self, field: &str) -> Option<&Node> {
        self.dig(&["spec", field]).filter(|value| !value.is_null())
    }
}
