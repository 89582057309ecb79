//! Keeps gen out of a path that another installation of Flux already owns.

use super::header;
use crate::analysis::config::{Cluster, Manifests};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{self, Tree, path};
use crate::k8s::object;
use crate::k8s::object::Id;

pub(super) fn require_none(tree: &dyn Tree, cluster: &Cluster) -> Result<()> {
    if cluster.flux.manifests == Manifests::External || cluster.is_adopted() {
        return Ok(());
    }
    let Some(span) = find(tree, &cluster.path, cluster.flux.manifests == Manifests::Vendored)? else { return Ok(()) };
    Err(Error::at(
        &span,
        format!("the path of the cluster {} already belongs to another installation of Flux", cluster.name),
    )
    .note("gen never overwrites an installation, and `--force` does not change that")
    .hint(format!(
        "give this cluster another folder; or adopt the installation with `gen bootstrap --cluster {} --path DIR`, where DIR \
         is the `spec.path` of its root Kustomization; if no cluster runs from these files, delete them",
        cluster.name
    )))
}

/// The sign of an installation in the folder, or above it. With `vendored`, the components alone are none.
pub(super) fn find(tree: &dyn Tree, folder: &str, vendored: bool) -> Result<Option<Span>> {
    // Flux applies every folder below its own, so an installation further up would take these files for its own.
    let above = std::iter::successors(Some(folder), |dir| (!dir.is_empty()).then(|| path::parent(dir))).skip(1);
    let outer = above.map(|dir| path::child(dir, "flux-system/gotk-sync.yaml"));
    for file in tree.files(folder)?.into_iter().filter(|file| path::is_yaml(file)).chain(outer) {
        let Some(bytes) = tree.read(&file)?.filter(|bytes| !header::has_header(&tree::comparable(bytes))) else {
            continue;
        };
        match path::file_name(&file) {
            "gotk-components.yaml" if vendored => continue,
            "gotk-components.yaml" | "gotk-sync.yaml" => return Ok(Some(tree.span(&file))),
            _ => {}
        }
        let objects = object::parse_manifests(&bytes, &tree.span(&file)).unwrap_or_default();
        let installs = |id: Id<'_>| {
            id.gvk.kind == "FluxInstance" || (id.name == "flux-system" && id.gvk.group == "source.toolkit.fluxcd.io")
        };
        if let Some(object) = objects.iter().find(|object| installs(Id::of(object))) {
            return Ok(Some(object.span.clone()));
        }
    }
    Ok(None)
}
