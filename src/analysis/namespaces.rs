//! The Namespaces that an ArtifactGenerator makes for its artifacts, with `managedNamespaces`.

use super::Graph;
use crate::base::diag::{Error, Result};
use crate::engine::flux::path_pattern;
use crate::format::yaml::Node;
use crate::k8s::object::ObjectKey;
use crate::k8s::validate::Compiled;

/// source-watcher refuses these, whatever `allowedNames` says.
const RESERVED: [&str; 4] = ["default", "kube-system", "kube-public", "flux-system"];

pub(crate) struct ManagedNamespace {
    /// It keeps its captures where gen could not match the generator's `pathPattern`.
    pub(crate) name: String,
    pub(crate) generator: ObjectKey,
}

impl ManagedNamespace {
    /// That of one entry of `artifacts`. A generator never manages its own namespace.
    pub(super) fn of(generator: &Node, artifact: &Node, compiled: &Compiled) -> Result<Option<Self>> {
        let settings = generator.spec("managedNamespaces").filter(|settings| settings.is_map());
        let field = artifact.get("namespace").filter(|field| !["", generator.namespace()].contains(&field.text()));
        let Some((settings, field)) = settings.zip(field) else { return Ok(None) };
        let (name, rules) = (field.text(), settings.list_at(&["allowedNames"]));
        let refuses = |rule: &Node| !rule.has_unknown() && compiled.holds(rule.text(), "ns", name) == Some(false);
        let refusal =
            |why: &str| Error::at(&field.span, format!("the generator cannot manage the namespace {name}{why}"));
        if RESERVED.contains(&name) {
            return Err(
                refusal("").hint("put the artifact into another namespace, or make it with a generator in this one")
            );
        }
        if !field.has_unknown() && !name.contains('{') && rules.iter().all(refuses) {
            return Err(refusal(", since none of `allowedNames` holds for it")
                .hint("choose another namespace, or add a rule for it to `allowedNames`"));
        }
        Ok(Some(Self { name: name.to_owned(), generator: ObjectKey::of(generator) }))
    }
}

impl Graph {
    /// Whether a generator makes a Namespace, or may where gen could not match its `pathPattern`.
    pub(crate) fn manages_namespace(&self, name: &str) -> bool {
        self.managed_namespaces.iter().any(|managed| path_pattern::fits(&managed.name, name))
    }
}
