//! Keeps gen out of a path that another installation of Flux already owns.

use super::header;
use crate::config::{Cluster, Manifests};
use crate::diag::{Error, Result, Span};
use crate::kustomize;
use crate::object::Id;
use crate::tree::{self, Tree, path};

pub(super) fn require_none(tree: &dyn Tree, cluster: &Cluster) -> Result<()> {
    let Some(span) = find(tree, cluster)? else { return Ok(()) };
    Err(Error::at(
        span,
        format!("the path of the cluster {} already belongs to another installation of Flux", cluster.name),
    )
    .note("gen cannot adopt an existing installation, and `--force` does not change that")
    .hint("give this cluster another folder, with `--cluster` or `--path`"))
}

fn find(tree: &dyn Tree, cluster: &Cluster) -> Result<Option<Span>> {
    if cluster.flux.manifests == Manifests::External {
        return Ok(None);
    }
    // Flux applies every folder below its own, so an installation further up would take these files for its own.
    let above =
        std::iter::successors(Some(cluster.path.as_str()), |dir| (!dir.is_empty()).then(|| path::parent(dir))).skip(1);
    let outer = above.map(|dir| path::child(dir, "flux-system/gotk-sync.yaml"));
    for file in tree.files(&cluster.path)?.into_iter().filter(|file| path::is_yaml(file)).chain(outer) {
        let Some(bytes) = tree.read(&file)?.filter(|bytes| !header::has_header(&tree::comparable(bytes))) else {
            continue;
        };
        match path::file_name(&file) {
            "gotk-components.yaml" if cluster.flux.manifests == Manifests::Vendored => continue,
            "gotk-components.yaml" | "gotk-sync.yaml" => return Ok(Some(tree.span(&file))),
            _ => {}
        }
        let objects = kustomize::parse_manifests(&bytes, tree.span(&file)).unwrap_or_default();
        let installs = |id: Id<'_>| {
            id.gvk.kind == "FluxInstance" || (id.name == "flux-system" && id.gvk.group == "source.toolkit.fluxcd.io")
        };
        if let Some(object) = objects.iter().find(|object| installs(Id::of(object))) {
            return Ok(Some(object.span));
        }
    }
    Ok(None)
}
