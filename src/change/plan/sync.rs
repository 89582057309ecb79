//! The clear files of a cluster that follow from gen.yaml and its identities alone.

use serde_json::json;

use super::draft::Draft;
use super::{git_auth, node_keys, templates, workloads};
use crate::analysis::config::{Cluster, ClusterLock, Config, Manifests, Via};
use crate::analysis::workload::Declared;
use crate::base::diag::Result;
use crate::base::tree::{Tree, path};

/// Each file's path and its text without the header.
pub(super) fn files(
    draft: &Draft<'_>,
    config: &Config,
    cluster: &Cluster,
    lock: &ClusterLock,
) -> Result<Vec<(String, String)>> {
    let (flux, node_ids) = (&cluster.flux, &lock.node_keys);
    let (source_kind, source_name) = cluster.source();
    let sync = |name: &str, path: &str, interval: &str| {
        let values = json!({
            "name": name, "namespace": flux.namespace, "path": path, "interval": interval,
            "isBundle": name != "flux-system", "secret": cluster.sops.secret_name(),
            "sourceKind": source_kind, "sourceName": source_name,
            "account": flux.sync.as_ref().and_then(|sync| sync.service_account_name.as_ref()),
        });
        templates::render("flux/sync", &values)
    };
    let mut files = bootstrap_files(draft.work(), cluster, lock)?;
    if let Some(components) = draft.components.get(flux) {
        files.push((cluster.components_file(), components?));
    }
    let mut add = |name: &str, text: String| files.push((path::child(&cluster.path, name), text));
    if flux.manifests != Manifests::External && !cluster.is_adopted() {
        let source = config.url().map(|url| {
            let values = json!({
                "namespace": flux.namespace, "url": url.to_string(), "branch": config.branch(),
                "interval": flux.interval, "hasCredentials": lock.git.is_some(),
            });
            templates::render("flux/source", &values)
        });
        let documents = source.into_iter().chain([sync("flux-system", &cluster.path, "10m0s")]);
        add("flux-system/gotk-sync.yaml", documents.collect::<Result<Vec<_>>>()?.join("---\n"));
    }
    let mut bundles = vec![sync("gen-secrets", &cluster.secrets_dir(), "10m0s")?];
    // The bundle outlives its last key, so that Flux prunes that key's object.
    let has_node_keys = !node_ids.is_empty() || !cluster.node_keys.is_empty();
    if has_node_keys {
        // cosmos-operator overwrites a new ConfigMap once, and nodes run under a wrong ID until Flux applies it again.
        bundles.push(sync("gen-node-keys", &node_keys::dir(cluster), "1m0s")?);
    }
    for workload in Declared::all(config, cluster).filter(|declared| declared.workload.via == Via::Flux) {
        bundles.push(sync(&workloads::bundle_name(&workload.workload.name), &workload.dir(), "10m0s")?);
    }
    add("gen/bundles.yaml", bundles.join("---\n"));
    add("gen/kustomization.yaml", templates::kustomization(&["namespaces.yaml", "bundles.yaml"])?);
    if has_node_keys {
        files.extend(node_keys::clear_files(cluster, node_ids)?);
    }
    Ok(files)
}

fn bootstrap_files(tree: &dyn Tree, cluster: &Cluster, lock: &ClusterLock) -> Result<Vec<(String, String)>> {
    let dir = cluster.bootstrap_dir();
    let namespace = format!("{dir}/namespace.yaml");
    // New secrets are not listed, so that two branches that each add one merge cleanly. Those listed earlier stay.
    let current = tree.text(&format!("{dir}/kustomization.yaml"))?.unwrap_or_default();
    let is_listed = |file: &String| {
        current.lines().any(|line| line.trim_matches([' ', '-', '"', '\'']) == path::relative(&dir, file))
    };
    let secrets = tree.files(&format!("{dir}/secrets"))?.into_iter().filter(is_listed);
    let listed = [namespace.clone()]
        .into_iter()
        .chain(lock.key_id().map(|_| cluster.key_file()))
        .chain(lock.git.as_ref().map(|_| git_auth::path(cluster)))
        .chain(secrets);
    let resources: Vec<String> = listed.map(|file| path::relative(&dir, &file)).collect();
    Ok(vec![
        (namespace, templates::render("namespaces", &json!({"names": [cluster.flux.namespace], "keep": false}))?),
        (format!("{dir}/kustomization.yaml"), templates::kustomization(&resources)?),
    ])
}
