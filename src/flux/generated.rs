//! Builds a path as kustomize-controller does, making up a kustomization where the path has none.

use super::Artifact;
use crate::diag::{Error, Result};
use crate::kustomize::{self, Builder, Options};
use crate::tree::{Kind, Tree, path};
use crate::yaml::Node;

/// A builder with Flux's settings.
pub(crate) fn builder<'a>(artifact: &'a Artifact<'_>) -> Builder<'a> {
    Builder::new(artifact, Options { unrestricted: true, keep_order: true, ..Options::default() })
}

pub(crate) fn build_path(builder: &Builder<'_>, dir: &str) -> Result<Vec<Node>> {
    let tree = builder.tree();
    if kustomize::find_file(tree, dir)?.is_some() {
        return builder.build(dir);
    }
    let mut resources = Vec::new();
    walk(tree, dir, &mut resources)?;
    // git keeps no empty folders, so one without files is not there for Flux.
    if resources.is_empty() && tree.files(dir)?.is_empty() {
        return Err(Error::at(tree.span(dir), "Flux finds no such folder")
            .hint(tree.why_absent(dir).unwrap_or("create it, with at least a `.gitkeep`")));
    }
    let entries = resources.iter().map(|resource| Node::string(&path::relative(dir, resource)));
    builder.build_with(dir, Node::map([("resources", Node::list(entries))]).at(tree.span(dir)))
}

/// Every YAML file below `dir`. A folder with a kustomization of its own is one entry, and is not entered.
fn walk(tree: &dyn Tree, dir: &str, resources: &mut Vec<String>) -> Result<()> {
    for (name, kind) in tree.list(dir)? {
        let child = path::child(dir, &name);
        match kind {
            Kind::Dir if kustomize::find_file(tree, &child)?.is_none() => walk(tree, &child, resources)?,
            Kind::Dir => resources.push(child),
            _ => resources.extend(path::is_yaml(&child).then_some(child)),
        }
    }
    Ok(())
}
