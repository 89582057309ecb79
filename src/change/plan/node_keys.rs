//! The node-key bundle: an encrypted object for each replica, and a clear list of peers for each set of them.
//!
//! Scaling down unlists a file and keeps it, so that scaling up again brings the same node ID back.

mod replace;
mod running;

use std::collections::BTreeMap;

use secrecy::ExposeSecret;
use serde_json::{Value as Json, json};

pub(crate) use self::replace::{Found, found_in, import, is_replica, rotate};
pub(crate) use self::running::{add_namespaces, held_namespaces, ordinals};
use super::draft::{Draft, Problem};
use super::encrypted::{EncryptedObject, RecipientSet, Slot};
use super::identity::Identities;
use super::templates;
use crate::analysis::config::{Cluster, Config, KeyKind, LOCK_FILE, Lock, NodeKeys};
use crate::base::diag::{Error, Result, Span, how_to_restore};
use crate::base::tree::Tree;
use crate::format::keys::{Keyring, NodeKey};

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

fn missing(cluster: &Cluster, slot: &Slot<'_>) -> Error {
    let way_out = format!(
        "to give the ID up, run `gen node-keys rotate {}/{} --cluster {}`",
        slot.namespace, slot.name, cluster.name
    );
    slot.missing("a new key would change this node's ID", &way_out)
}

fn was_listed(tree: &dyn Tree, cluster: &Cluster, node: &str) -> Result<bool> {
    let listing = tree.text(&format!("{}/kustomization.yaml", dir(cluster)))?;
    Ok(listing.is_some_and(|text| text.contains(&format!(" {node}.sops.yaml"))))
}

/// Plans the encrypted files, and returns every node ID that the cluster has or had.
pub(super) fn plan(
    draft: &mut Draft<'_>,
    config: &Config,
    cluster: &Cluster,
    old: Option<&Ids>,
    readers: &mut RecipientSet,
    identities: &mut Identities<'_>,
) -> Result<Ids> {
    let mut ids = old.cloned().unwrap_or_default();
    if !draft.inputs.credentials.new_identities {
        let unharmed = running::require_none_rekeyed(draft, config, cluster, old);
        draft.attempt(Problem::Missing, unharmed);
    }
    if !draft.inputs.force {
        let still_keyed = running::require_none_orphaned(draft, config, cluster, &ids);
        draft.attempt(Problem::Stale, still_keyed);
    }
    let listed: BTreeMap<String, KeyKind> =
        cluster.node_keys.iter().flat_map(|keys| keys.nodes().map(|node| (node, keys.kind))).collect();
    let mut holders: BTreeMap<String, &String> = BTreeMap::new();
    for (node, &kind) in &listed {
        let slot = slot(cluster, node, kind);
        let Some(found) = readers.find(draft, &slot) else { continue };
        let ciphertext = found.as_ref().and_then(|encrypted| encrypted.ciphertext(ENTRY));
        if let Some(duplicate) = ciphertext.and_then(|text| holders.insert(text.to_owned(), node)) {
            let error = Error::in_file(&slot.path, format!("the file holds the same key as that of {duplicate}"));
            let hint = match ids.contains_key(node) {
                true => format!("if this file is the copy, {}", how_to_restore(&slot.path)),
                false => "delete this copy, and run `gen render`, which makes the node a key of its own".to_owned(),
            };
            draft.plan.problems.push((Problem::Edited, error.hint(hint)));
            continue;
        }
        let (problem, id) = match (found, ids.get(node)) {
            (Some(encrypted), _) if !encrypted.has_key(ENTRY) => (
                Problem::Edited,
                Err(Error::in_file(&slot.path, format!("the object has no `{ENTRY}`")).hint(how_to_restore(&slot.path))),
            ),
            (Some(encrypted), Some(id)) => {
                identities.compare(draft, &encrypted, id);
                continue;
            }
            (Some(encrypted), None) => {
                let key = encrypted
                    .open(draft.inputs.keyring, "to list its node ID in gen.lock")
                    .and_then(|(_, values)| NodeKey::parse(values.text_at(&[ENTRY])));
                let id = key.map(|key| key.id()).inspect(|id| identities.accept(draft, &encrypted, id));
                (Problem::Stale, id.map_err(|error| error.or_at(&Span::file(&slot.path))))
            }
            (None, Some(_)) => (Problem::Missing, Err(missing(cluster, &slot))),
            (None, None) if old.is_none() && was_listed(draft.work(), cluster, node)? => (
                Problem::Missing,
                Err(slot.lost(
                    "to give the node's ID up, remove it from the folder's kustomization.yaml and pass `--force`",
                )),
            ),
            (None, None) => {
                let key = NodeKey::generate()?;
                let created = readers.create(draft, &slot, Some(&key.id()), &[(ENTRY, key.to_json().expose_secret())]);
                (Problem::Missing, created.map(|()| key.id()))
            }
        };
        ids.extend(draft.attempt(problem, id).map(|id| (node.clone(), id)));
    }
    for (node, id) in ids.iter().filter(|(node, _)| !listed.contains_key(*node)) {
        let slot = slot(cluster, node, KeyKind::default());
        match draft.work().exists(&slot.path)? {
            true => readers
                .check(draft, &slot)
                .flatten()
                .iter()
                .for_each(|encrypted| identities.compare(draft, encrypted, id)),
            false => draft.plan.problems.push((Problem::Missing, missing(cluster, &slot))),
        }
    }
    Ok(ids)
}

/// An error for each node whose file is missing, or holds another key than gen.lock says.
pub(super) fn mismatches(tree: &dyn Tree, cluster: &Cluster, ids: &Ids, keyring: &Keyring) -> Vec<Error> {
    let mismatch = |(node, id): (&String, &String)| {
        let slot = slot(cluster, node, KeyKind::default());
        let Some(encrypted) = EncryptedObject::read(tree, &slot.path).ok()? else {
            return Some(missing(cluster, &slot));
        };
        let (_, values) = encrypted.open(Some(keyring), "for its node ID").ok()?;
        let error = Error::in_file(&slot.path, format!("the key's node ID is not {id}, which gen.lock lists"));
        (!NodeKey::parse(values.text_at(&[ENTRY])).is_ok_and(|key| key.id() == *id))
            .then(|| error.hint(how_to_restore(&slot.path)))
    };
    ids.iter().filter_map(mismatch).collect()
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

fn own_ids<'a>(keys: &NodeKeys, ids: &'a Ids) -> Vec<&'a str> {
    keys.nodes().map(|node| ids.get(&node).map_or("", String::as_str)).collect()
}

/// The address of each replica inside the cluster, as `persistent_peers` takes it.
pub(crate) fn peers(cluster: &Cluster, keys: &NodeKeys, ids: &Ids) -> Vec<String> {
    let NodeKeys { name, namespace, p2p_port, .. } = keys;
    let address =
        |(ordinal, id)| format!("{id}@{name}-p2p-{ordinal}.{namespace}.svc.{}:{p2p_port}", cluster.flux.cluster_domain);
    keys.ordinals().zip(own_ids(keys, ids)).map(address).collect()
}

fn peer_values(cluster: &Cluster, keys: &NodeKeys, ids: &Ids) -> Json {
    let NodeKeys { name, namespace, .. } = keys;
    let (own_ids, peers) = (own_ids(keys, ids), peers(cluster, keys, ids));
    let replicas: Vec<Json> = keys
        .ordinals()
        .zip(&peers)
        .map(|(ordinal, peer)| json!({"name": format!("{name}-{ordinal}"), "peer": peer}))
        .collect();
    json!({"name": name, "namespace": namespace, "ids": own_ids.join(","), "peers": peers.join(","), "replicas": replicas})
}

/// The node keys called `set`, or else all that the cluster has; at least one.
pub(crate) fn choose<'a>(cluster: &'a Cluster, set: Option<&str>) -> Result<Vec<&'a NodeKeys>> {
    let name = |keys: &NodeKeys| format!("{}/{}", keys.namespace, keys.name);
    let chosen: Vec<&NodeKeys> =
        cluster.node_keys.iter().filter(|keys| set.is_none_or(|set| set == name(keys))).collect();
    let hint = match &cluster.node_keys[..] {
        _ if !chosen.is_empty() => return Ok(chosen),
        [] => format!("add some with `gen bootstrap --cluster {} --node-keys NAMESPACE/NAME=REPLICAS`", cluster.name),
        all => format!("use one of: {}", all.iter().map(name).collect::<Vec<_>>().join(", ")),
    };
    Err(Error::new(format!("the cluster {} has no such node keys", cluster.name)).hint(hint))
}

/// The addresses of the replicas that [`choose`] gives.
pub(crate) fn peers_of(cluster: &Cluster, lock: &Lock, set: Option<&str>) -> Result<Vec<String>> {
    let chosen = choose(cluster, set)?;
    let ids = lock.clusters.get(&cluster.name).map(|entry| entry.node_keys.clone()).unwrap_or_default();
    if let Some(node) = chosen.iter().flat_map(|keys| keys.nodes()).find(|node| !ids.contains_key(node)) {
        return Err(Error::in_file(LOCK_FILE, format!("{node} has no key yet")).hint("run `gen render`"));
    }
    Ok(chosen.iter().flat_map(|keys| peers(cluster, keys, &ids)).collect())
}
