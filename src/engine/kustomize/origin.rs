//! The annotations that `buildMetadata` asks for: where an object came from, and what changed it.

use super::resource::History;
use crate::format::yaml::{self, Layout, Node};
use crate::k8s::object::Id;

pub(super) const ORIGIN: &str = "config.kubernetes.io/origin";
pub(super) const TRANSFORMATIONS: &str = "alpha.config.kubernetes.io/transformations";

pub(super) struct Origin {
    /// From the top kustomization's folder.
    pub(super) path: String,
    /// The generator or transformer that `path` configures; `None` if it holds the object itself.
    plugin: Option<Node>,
}

impl Origin {
    pub(super) fn file(path: String) -> Self {
        Self { path, plugin: None }
    }

    pub(super) fn plugin(path: String, id: Id<'_>) -> Self {
        let fields = [("apiVersion", "builtin"), ("kind", id.gvk.kind), ("name", id.name), ("namespace", id.namespace)];
        let present = fields.into_iter().filter(|(_, text)| !text.is_empty());
        Self { path, plugin: Some(Node::map(present.map(|(key, text)| (key, Node::string(text))))) }
    }

    fn node(&self) -> Node {
        match &self.plugin {
            Some(plugin) => Node::map([("configuredIn", Node::string(&self.path)), ("configuredBy", plugin.clone())]),
            None => Node::map([("path", Node::string(&self.path))]),
        }
    }
}

/// Joins paths as written, without asking where links lead. The result may start with `..`.
pub(super) fn join(dir: &str, entry: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in dir.split('/').chain(entry.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The text of each of the two annotations, where the history has something to say.
pub(super) fn annotations(history: &History) -> [Option<String>; 2] {
    let steps =
        Some(Node::list(history.transformations.iter().map(|origin| origin.node()))).filter(|list| !list.is_empty());
    [history.origin.as_ref().map(|origin| origin.node()), steps]
        .map(|node| Some(yaml::emit([&node?], Layout::EMBEDDED)))
}
