//! An object during a build, with what the build must remember about it.

use std::sync::Arc;

use compact_str::CompactString;

use super::origin::Origin;
use super::schemas::Schemas;
use crate::format::yaml::Node;
use crate::k8s::object::{Gvk, Id};

/// Stands for the namespace of a cluster-scoped object. Selectors can match it, so it is spelled as in kustomize.
pub(super) const NO_NAMESPACE: &str = "_non_namespaceable_";

#[derive(Clone)]
pub(super) struct Resource {
    pub(super) node: Node,
    pub(super) history: History,
    /// The vars that read from this object.
    pub(super) vars: Vec<String>,
}

/// kustomize keeps all this in annotations, so a patch that drops an object's annotations drops it too.
#[derive(Clone, Default)]
pub(super) struct History {
    former: Vec<Former>,
    pub(super) prefixes: Vec<CompactString>,
    pub(super) suffixes: Vec<CompactString>,
    pub(super) generated: bool,
    pub(super) needs_hash: bool,
    pub(super) origin: Option<Arc<Origin>>,
    pub(super) transformations: Vec<Arc<Origin>>,
}

#[derive(Clone)]
struct Former {
    kind: CompactString,
    namespace: CompactString,
    name: CompactString,
}

impl History {
    pub(super) fn is_blank(&self) -> bool {
        self.former.is_empty() && !self.generated && self.origin.is_none()
    }
}

pub(super) fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}

/// An object's ID with the namespace that counts when IDs are compared.
pub(super) fn effective_id<'a>(object: &'a Node, schemas: &Schemas) -> Id<'a> {
    let id = Id::of(object);
    Id { namespace: if schemas.is_cluster_scoped(object) { NO_NAMESPACE } else { or_default(id.namespace) }, ..id }
}

impl Resource {
    pub(super) fn new(node: Node) -> Self {
        Self { node, history: History::default(), vars: Vec::new() }
    }

    /// A patch has deleted the object.
    pub(super) fn is_deleted(&self) -> bool {
        self.node.is_empty()
    }

    /// The effective IDs that the object had before, oldest first.
    pub(super) fn former_ids(&self) -> impl Iterator<Item = Id<'_>> + Clone {
        let gvk = if self.history.former.is_empty() { Gvk::default() } else { Gvk::of(&self.node) };
        self.history.former.iter().map(move |former| Id {
            gvk: Gvk { kind: &former.kind, ..gvk },
            namespace: &former.namespace,
            name: &former.name,
        })
    }

    /// The former effective IDs and the current one.
    pub(super) fn ids(&self, schemas: &Schemas) -> impl Iterator<Item = Id<'_>> + Clone {
        self.former_ids().chain([effective_id(&self.node, schemas)])
    }

    pub(super) fn original_id(&self, schemas: &Schemas) -> Id<'_> {
        self.former_ids().next().unwrap_or_else(|| effective_id(&self.node, schemas))
    }

    /// Records the current ID before a step that may change it.
    pub(super) fn remember_id(&mut self, schemas: &Schemas) {
        let Id { gvk, namespace, name } = effective_id(&self.node, schemas);
        self.history.former.push(Former { kind: gvk.kind.into(), namespace: namespace.into(), name: name.into() });
        if let Some(metadata) = self.node.get_mut("metadata")
            && metadata.get("annotations").is_some_and(Node::is_empty)
        {
            metadata.remove("annotations");
        }
    }
}
