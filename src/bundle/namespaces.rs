//! The cluster's Namespaces, less those that its root builds anyway: a duplicate would stop the root.

use std::collections::BTreeSet;

use serde_json::json;

use super::draft::Draft;
use super::templates;
use crate::config::Cluster;
use crate::diag::Result;
use crate::flux::{self, Artifact};
use crate::object::Id;
use crate::tree::{Overlay, path};
use crate::yaml::Node;

/// Plans the file, after all the cluster's others, and returns its path.
pub(super) fn plan(draft: &mut Draft<'_>, cluster: &Cluster) -> Result<String> {
    let file = format!("{}/gen/namespaces.yaml", cluster.path);
    let mut names: BTreeSet<&str> = cluster.namespaces.iter().map(String::as_str).collect();
    names.remove(cluster.flux.namespace.as_str());
    if !names.is_empty() {
        let held = root_objects(draft, cluster, &file)?;
        for id in held.iter().map(Id::of).filter(|id| (id.gvk.group, id.gvk.kind) == ("", "Namespace")) {
            names.remove(id.name);
        }
    }
    draft.generate(&file, &templates::render("namespaces", &json!({"names": names, "keep": true}))?)?;
    Ok(file)
}

fn root_objects(draft: &Draft<'_>, cluster: &Cluster, own_file: &str) -> Result<Vec<Node>> {
    let planned = draft.plan.applied_to(draft.work());
    let without_own = Overlay::new(&planned, [(own_file.to_owned(), Some(&b""[..]))]);
    let artifact = Artifact::new(&without_own);
    let builder = flux::builder(&artifact);
    // A root that cannot be built here, such as one with a remote base, is judged by the files in its folder.
    flux::build_path(&builder, &cluster.path).or_else(|_| {
        let files = builder.tree().files(&cluster.path)?.into_iter().filter(|file| path::is_yaml(file));
        Ok(files.filter_map(|file| builder.manifests(&file).ok()).flat_map(|objects| objects.to_vec()).collect())
    })
}
