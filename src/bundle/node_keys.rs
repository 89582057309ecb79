//! The node-key bundle: an encrypted object for each replica, and a clear list of peers for each set of them.
//!
//! Scaling down unlists a file and keeps it, so that scaling up again brings the same node ID back.

use std::collections::BTreeMap;

use secrecy::ExposeSecret;
use serde_json::{Value as Json, json};

use super::draft::{Draft, Problem};
use super::sealed::{Slot, Vault};
use super::templates;
use crate::config::{Cluster, KeyKind, NodeKeys};
use crate::diag::{Error, Result, Span};
use crate::keys::NodeKey;

const ENTRY: &str = "node_key.json";

/// Node IDs by `namespace/name-ordinal`.
type Ids = BTreeMap<String, String>;

pub(super) fn dir(cluster: &Cluster) -> String {
    format!("{}/node-keys", cluster.bundles_dir())
}

fn slot<'a>(cluster: &Cluster, node: &'a str, kind: KeyKind) -> Slot<'a> {
    let (namespace, name) = node.split_once('/').unwrap_or_default();
    Slot { path: format!("{}/{node}.sops.yaml", dir(cluster)), kind, namespace, name, is_named_by_path: true }
}

fn missing(slot: &Slot<'_>) -> Error {
    slot.missing("a new key would change this node's ID", "to give the ID up, remove its line from gen.lock")
}

fn was_listed(draft: &Draft<'_>, cluster: &Cluster, node: &str) -> Result<bool> {
    let listing = draft.work().text(&format!("{}/kustomization.yaml", dir(cluster)))?;
    Ok(listing.is_some_and(|text| text.contains(&format!(" {node}.sops.yaml"))))
}

/// Plans the encrypted files, and returns every node ID that the cluster has or had.
pub(super) fn plan(draft: &mut Draft<'_>, cluster: &Cluster, old: Option<&Ids>, vault: &mut Vault) -> Result<Ids> {
    let mut ids = old.cloned().unwrap_or_default();
    let listed: BTreeMap<String, KeyKind> =
        cluster.node_keys.iter().flat_map(|keys| keys.nodes().map(|node| (node, keys.kind))).collect();
    let mut holders: BTreeMap<String, &String> = BTreeMap::new();
    for (node, &kind) in &listed {
        let slot = slot(cluster, node, kind);
        let Some(found) = vault.find(draft, &slot) else { continue };
        let ciphertext = found.as_ref().and_then(|sealed| sealed.ciphertext(ENTRY));
        if let Some(twin) = ciphertext.and_then(|text| holders.insert(text.to_owned(), node)) {
            let error = Error::in_file(&slot.path, format!("the file holds the same key as that of {twin}"));
            draft.plan.problems.push((Problem::Edited, error.hint("restore the copy with `git restore`")));
            continue;
        }
        let (problem, id) = match (found, ids.get(node)) {
            (Some(sealed), _) if !sealed.has_key(ENTRY) => (
                Problem::Edited,
                Err(Error::in_file(&slot.path, format!("the object has no `{ENTRY}`"))
                    .hint("restore it with `git restore`")),
            ),
            (Some(_), Some(_)) => continue,
            (Some(sealed), None) => {
                let key = sealed
                    .open(draft, "to list its node ID in gen.lock")
                    .and_then(|(_, values)| NodeKey::parse(values.text_at(&[ENTRY])));
                (Problem::Stale, key.map(|key| key.id()).map_err(|error| error.or_at(Span::file(&slot.path))))
            }
            (None, Some(_)) => (Problem::Missing, Err(missing(&slot))),
            (None, None) if old.is_none() && was_listed(draft, cluster, node)? => (
                Problem::Missing,
                Err(slot.lost(
                    "to give the node's ID up, remove it from the folder's kustomization.yaml and pass `--force`",
                )),
            ),
            (None, None) => {
                let key = NodeKey::generate()?;
                (
                    Problem::Missing,
                    vault.create(draft, &slot, &[(ENTRY, key.to_json().expose_secret())]).map(|()| key.id()),
                )
            }
        };
        ids.extend(draft.attempt(problem, id).map(|id| (node.clone(), id)));
    }
    for node in ids.keys().filter(|node| !listed.contains_key(*node)) {
        let slot = slot(cluster, node, KeyKind::default());
        match draft.work().exists(&slot.path)? {
            true => drop(vault.check(draft, &slot)),
            false => draft.plan.problems.push((Problem::Missing, missing(&slot))),
        }
    }
    Ok(ids)
}

/// The bundle's kustomization and its lists of peers, each with its path.
pub(super) fn clear_files(cluster: &Cluster, ids: &Ids) -> Result<Vec<(String, String)>> {
    let mut resources = Vec::new();
    let mut files = Vec::new();
    for keys in &cluster.node_keys {
        let peers = format!("{}/{}-peers.yaml", keys.namespace, keys.name);
        files
            .push((format!("{}/{peers}", dir(cluster)), templates::render("peers", &peer_values(cluster, keys, ids))?));
        resources.extend(keys.nodes().map(|node| format!("{node}.sops.yaml")).chain([peers]));
    }
    files.push((format!("{}/kustomization.yaml", dir(cluster)), templates::kustomization(&resources)?));
    Ok(files)
}

fn peer_values(cluster: &Cluster, keys: &NodeKeys, ids: &Ids) -> Json {
    let NodeKeys { name, namespace, p2p_port, .. } = keys;
    let own_ids: Vec<&str> = keys.nodes().map(|node| ids.get(&node).map_or("", String::as_str)).collect();
    let address =
        |(ordinal, id)| format!("{id}@{name}-p2p-{ordinal}.{namespace}.svc.{}:{p2p_port}", cluster.flux.cluster_domain);
    let peers: Vec<String> = keys.ordinals().zip(&own_ids).map(address).collect();
    let replicas: Vec<Json> = keys
        .ordinals()
        .zip(&peers)
        .map(|(ordinal, peer)| json!({"name": format!("{name}-{ordinal}"), "peer": peer}))
        .collect();
    json!({"name": name, "namespace": namespace, "ids": own_ids.join(","), "peers": peers.join(","), "replicas": replicas})
}
