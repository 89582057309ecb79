//! How one object names another.

use std::fmt;

use compact_str::CompactString;

use super::{GroupKind, Id, kinds};
use crate::base::diag::Span;
use crate::format::yaml::Node;

/// What tells an object from every other in its cluster.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct ObjectKey {
    pub(crate) kind: CompactString,
    pub(crate) namespace: CompactString,
    pub(crate) name: CompactString,
    group: CompactString,
}

impl ObjectKey {
    /// For a kind of the core group, or one that Flux or gen refers to without its group.
    pub(crate) fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self::in_group(GroupKind { group: kinds::usual_group(kind), kind }, namespace, name)
    }

    pub(crate) fn in_group(GroupKind { group, kind }: GroupKind<'_>, namespace: &str, name: &str) -> Self {
        Self { kind: kind.into(), namespace: namespace.into(), name: name.into(), group: group.into() }
    }

    pub(crate) fn of(object: &Node) -> Self {
        let id = Id::of(object);
        Self::in_group(id.gvk.group_kind(), id.namespace, id.name)
    }

    pub(crate) fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub(crate) fn group_kind(&self) -> GroupKind<'_> {
        GroupKind { group: &self.group, kind: &self.kind }
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

/// A field that names another object.
pub(crate) struct Reference {
    pub(crate) key: ObjectKey,
    pub(crate) span: Span,
    pub(crate) optional: bool,
    /// No part of it waits for a value that only the cluster has.
    pub(crate) known: bool,
}

impl Reference {
    /// `kind` and `namespace` hold where the field gives none.
    pub(crate) fn new(field: &Node, kind: &str, namespace: &str) -> Self {
        let (kind, namespace) =
            (field.given(&["kind"]).unwrap_or(kind), field.given(&["namespace"]).unwrap_or(namespace));
        let key = ObjectKey::new(kind, namespace, field.text_at(&["name"]));
        let known = !field.has_unknown() && !key.name.is_empty() && !key.namespace.contains("${");
        Self {
            key,
            span: field.get("name").unwrap_or(field).span.clone(),
            optional: field.is_true(&["optional"]),
            known,
        }
    }
}
