//! Gives nodes other keys than they have: new ones, or those that they had elsewhere.

use std::collections::{BTreeMap, BTreeSet};

use secrecy::{ExposeSecret, SecretString};

use super::{ENTRY, running, slot};
use crate::analysis::config::{
    self, Amendment, CONFIG_FILE, Cluster, Config, LOCK_FILE, Lock, NodeKeys, NodeKeysRequest,
};
use crate::analysis::planned_graph;
use crate::base::diag::{Error, Result, Span, abridged, nearest};
use crate::base::tree::Tree;
use crate::change::plan::encrypted::{self, EncryptedObject};
use crate::change::plan::{Edits, identity};
use crate::format::keys::{Keyring, NodeKey};
use crate::format::sops::ciphertext;
use crate::format::yaml::Node;
use crate::k8s::object::{self, Id};

/// A node's key as it was found.
pub(crate) struct Found {
    /// `namespace/name-ordinal`.
    pub(crate) node: String,
    /// The exact text of its `node_key.json`.
    pub(crate) json: SecretString,
    /// Where it came from, for messages.
    pub(crate) span: Span,
}

/// The namespace, the name and the ordinal of `namespace/name-ordinal`.
fn parts(node: &str) -> Result<(&str, &str, u32)> {
    let split = || {
        let (namespace, rest) = node.split_once('/')?;
        let (name, digits) = rest.rsplit_once('-')?;
        config::require_name("namespace", namespace).and(config::require_name("node", name)).ok()?;
        Some((
            namespace,
            name,
            digits.parse::<u32>().ok().filter(|ordinal| ordinal.to_string() == digits && *ordinal < u32::MAX)?,
        ))
    };
    split().ok_or_else(|| {
        Error::new(format!("`{}` is not the name of a replica", node.escape_debug()))
            .hint("write NAMESPACE/NAME-N, such as `cosmos/hub-0`")
    })
}

pub(crate) fn is_replica(text: &str) -> bool {
    parts(text).is_ok()
}

fn set_of<'a>(cluster: &'a Cluster, namespace: &str, name: &str) -> Option<&'a NodeKeys> {
    cluster.node_keys.iter().find(|keys| keys.namespace == namespace && keys.name == name)
}

/// The keys in a `node_key.json`, or in manifests of Secrets and ConfigMaps. `node` says whose a single key is.
pub(crate) fn found_in(text: &str, file: &Span, node: Option<&str>) -> Result<Vec<Found>> {
    let is_manifest = text.contains("kind") && text.contains("metadata");
    let mut found = Vec::new();
    if !is_manifest {
        NodeKey::parse(text).map_err(|error| error.or_at(file))?;
        found.push(Found { node: String::new(), json: text.into(), span: file.clone() });
    }
    let objects = if is_manifest { object::parse_manifests(text.as_bytes(), file)? } else { Vec::new() };
    for object in &objects {
        // As in the API server, `stringData` beats `data`.
        let Some((field, _, value)) = object::data_values(object).filter(|(_, key, _)| *key == ENTRY).last() else {
            continue;
        };
        if ciphertext::is_value(value.text()) {
            return Err(Error::at(&value.span, "the key is encrypted")
                .hint("decrypt it on the way in: `gen secret decrypt FILE | gen node-keys import -`"));
        }
        let json = object::data_bytes(object, field, value).and_then(|bytes| String::from_utf8(bytes).ok());
        let json = json
            .ok_or_else(|| Error::at(&value.span, "the value is not base64 of text").hint("export the object again"))?;
        let Id { namespace, name, .. } = Id::of(object);
        let replica =
            name.rsplit_once("-node-key-").map_or(name.to_owned(), |(app, ordinal)| format!("{app}-{ordinal}"));
        found.push(Found { node: format!("{namespace}/{replica}"), json: json.into(), span: value.span.clone() });
    }
    match (&mut found[..], node) {
        ([], _) => {
            return Err(Error::at(file, format!("no object here has a `{ENTRY}`"))
                .hint("export the node's Secret or ConfigMap"));
        }
        ([only], Some(node)) => node.clone_into(&mut only.node),
        (_, Some(_)) => {
            return Err(Error::at(file, "the file holds several keys")
                .hint("leave out the replica's name: each manifest says which replica its key belongs to"));
        }
        (all, None) => {
            if let Some(nameless) = all.iter().find(|key| parts(&key.node).is_err()) {
                return Err(Error::at(&nameless.span, "nothing says whose key this is")
                    .hint("name the replica, as in `gen node-keys import cosmos/hub-0 FILE`"));
            }
        }
    }
    Ok(found)
}

/// Gives a node a new key, and so a new ID. That takes only public keys.
pub(crate) fn rotate(work: &dyn Tree, cluster: Option<&str>, node: &str) -> Result<Edits> {
    let (config, mut lock) = (Config::require(work)?, Lock::load(work)?);
    let cluster = config.one(cluster)?;
    parts(node)?;
    let known = lock.clusters.get(&cluster.name).into_iter().flat_map(|entry| entry.node_keys.keys());
    if !known.clone().any(|known| known == node) {
        let hint = nearest(node, known.map(String::as_str))
            .map_or("`gen node-keys list` shows them all".to_owned(), |near| format!("did you mean `{near}`?"));
        return Err(Error::in_file(LOCK_FILE, format!("the cluster {} has no node {node}", cluster.name)).hint(hint));
    }
    let key = Found { node: node.to_owned(), json: NodeKey::generate()?.to_json(), span: Span::default() };
    let mut edits = Edits::default();
    store(work, &config, cluster, &mut lock, &[&key], &mut edits)?;
    Ok(edits)
}

/// Stores keys byte for byte, and lists their replicas in gen.yaml as far as that calls for no new key.
pub(crate) fn import(work: &dyn Tree, cluster: Option<&str>, found: &[Found], keyring: &Keyring) -> Result<Edits> {
    let ((mut amendment, config), mut lock) = (Amendment::open(work)?, Lock::load(work)?);
    let cluster = config.one(cluster)?;
    lock.key_of(&cluster.name)?;
    let mut ids: BTreeMap<&str, String> = BTreeMap::new();
    let mut sets: BTreeMap<(&str, &str), BTreeSet<u32>> = BTreeMap::new();
    let mut changed = Vec::new();
    for key in found {
        let (namespace, name, ordinal) = parts(&key.node)?;
        let id = NodeKey::parse(key.json.expose_secret()).map_err(|error| error.or_at(&key.span))?.id();
        match ids.insert(&key.node, id.clone()) {
            Some(other) if other != id => {
                return Err(Error::at(&key.span, format!("there are two different keys for {}", key.node))
                    .hint("import only the one that its peers know"));
            }
            None if !is_stored(work, cluster, &lock, key, &id, keyring) => changed.push(key),
            _ => {}
        }
        sets.entry((namespace, name)).or_default().insert(ordinal);
    }
    let mut edits = Edits::default();
    store(work, &config, cluster, &mut lock, &changed, &mut edits)?;
    let graph = planned_graph(work, &config, cluster);
    for ((namespace, name), imported) in sets {
        let has_key = |ordinal: u32| {
            lock.clusters[&cluster.name].node_keys.contains_key(&format!("{namespace}/{name}-{ordinal}"))
        };
        let running =
            running::full_node(work, &graph, namespace, name)?.map_or(0..0, |object| running::ordinals(&object));
        let wanted = |ordinal: u32| has_key(ordinal) && (imported.contains(&ordinal) || running.contains(&ordinal));
        let listed = set_of(cluster, namespace, name).filter(|keys| keys.replicas > 0);
        let lowest = imported.first().copied().unwrap_or(0);
        let mut range =
            listed.map_or(lowest..lowest, |keys| keys.ordinal_start..keys.ordinal_start.saturating_add(keys.replicas));
        while range.start > 0 && wanted(range.start - 1) {
            range.start -= 1;
        }
        while wanted(range.end) {
            range.end += 1;
        }
        // A replica without a key of gen's would get a random one, so the set is listed only once it is complete.
        if listed.is_none() && !running.clone().all(has_key) {
            let lacking = running.filter(|ordinal| !has_key(*ordinal)).map(|ordinal| format!("{name}-{ordinal}"));
            edits.notes.push(format!(
                "the keys of {namespace}/{name} are kept, and are used once these are imported too: {}",
                abridged(lacking.collect::<Vec<_>>().into_iter()).collect::<Vec<_>>().join(", ")
            ));
            continue;
        }
        for ordinal in imported.iter().filter(|ordinal| !range.contains(ordinal)) {
            edits.notes.push(format!(
                "the key of {namespace}/{name}-{ordinal} is kept, and is used once `replicas` in gen.yaml reaches it"
            ));
        }
        let request = NodeKeysRequest {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            replicas: range.end - range.start,
            first: Some(range.start),
        };
        amendment.set_node_keys(cluster, &request, &running::held_namespaces(&graph))?;
    }
    edits.write(CONFIG_FILE, amendment.finish()?.0);
    Ok(edits)
}

/// Without an operator's key the bytes cannot be compared, and the same ID has to do.
fn is_stored(work: &dyn Tree, cluster: &Cluster, lock: &Lock, key: &Found, id: &str, keyring: &Keyring) -> bool {
    let has_id = lock.clusters[&cluster.name].node_keys.get(&key.node).is_some_and(|known| known == id);
    let Ok(Some(encrypted)) = EncryptedObject::read(work, &slot(cluster, &key.node, <_>::default()).path) else {
        return false;
    };
    let has_other_bytes = || {
        encrypted
            .open(Some(keyring), "to compare")
            .is_ok_and(|(_, values)| values.text_at(&[ENTRY]) != key.json.expose_secret())
    };
    has_id && !has_other_bytes()
}

fn store(
    work: &dyn Tree,
    config: &Config,
    cluster: &Cluster,
    lock: &mut Lock,
    keys: &[&Found],
    edits: &mut Edits,
) -> Result<()> {
    let recipients =
        encrypted::recipients(work, config.operators_of(cluster).into_iter().chain([lock.key_of(&cluster.name)?]))?;
    // Only the current format tells a new key's file from that of the key before it.
    if !keys.is_empty() {
        identity::migrate(work, lock);
    }
    let mut stored = Vec::new();
    for Found { node, json, span } in keys {
        let (namespace, name, _) = parts(node)?;
        let slot = slot(cluster, node, set_of(cluster, namespace, name).map(|keys| keys.kind).unwrap_or_default());
        // The user's labels and annotations are in clear, and stay.
        let (mut object, id) = (encrypted::blank_object(), NodeKey::parse(json.expose_secret())?.id());
        let earlier = EncryptedObject::read(work, &slot.path).ok().flatten();
        earlier
            .iter()
            .filter_map(|encrypted| encrypted.object().get("metadata"))
            .for_each(|own| object.set("metadata", own.clone()));
        identity::annotate(&mut object, &id);
        edits.write(
            &slot.path,
            slot.encrypt(object, Node::map([(ENTRY, Node::string(json.expose_secret()))]), &recipients)?,
        );
        let ids = &mut lock.clusters.entry(cluster.name.clone()).or_default().node_keys;
        if let Some(old) = ids.insert(node.clone(), id.clone()).filter(|old| *old != id) {
            edits.notes.push(format!("the node ID of {node} changes from {old} to {id}; tell the peers that list it"));
        }
        stored.push((node, id, span.clone()));
    }
    for (node, id, span) in stored {
        for (name, entry) in &lock.clusters {
            let is_duplicate =
                |(other, other_id): &(&String, &String)| **other_id == id && (name, *other) != (&cluster.name, node);
            if let Some((duplicate, _)) = entry.node_keys.iter().find(is_duplicate) {
                return Err(Error::at(&span, format!("this key for {node} is also that of {duplicate} in the cluster {name}"))
                    .hint(format!("two nodes must not share a key; to move it, first run `gen node-keys rotate --cluster {name} {duplicate}`")));
            }
        }
    }
    edits.write(LOCK_FILE, lock.text());
    Ok(())
}
