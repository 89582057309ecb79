//! The node keys of a live cluster, as cosmos-operator holds and reports them.

use std::collections::BTreeMap;

use secrecy::ExposeSecret;
use serde::Serialize;

use super::{Address, Client, Json, items, text};
use crate::analysis::config::{KeyKind, NodeKeys};
use crate::base::diag::{Error, Result, Span};
use crate::change::plan::node_keys::Found;
use crate::format::keys::NodeKey;
use crate::format::yaml;
use crate::k8s::object;

const API: &str = "cosmos.strange.love/v1";
const KIND: &str = "CosmosFullNode";
const ENTRY: &str = "node_key.json";

/// One replica, in git and in the cluster.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Replica {
    pub(crate) node: String,
    /// The ID in gen.lock.
    pub(crate) id: Option<String>,
    /// The ID of the key in the cluster.
    pub(crate) live_id: Option<String>,
    /// Whether the CosmosFullNode's `status.peers` has the ID in gen.lock; absent if it lists no peers.
    pub(crate) is_peer: Option<bool>,
    pub(crate) problem: Option<String>,
}

fn full_node(client: &Client, namespace: &str, name: &str) -> Result<Option<Json>> {
    Ok(client.get(&Address::new(API, KIND, namespace, name))?)
}

fn ordinals(full_node: &Json) -> std::ops::Range<u64> {
    let range = crate::change::plan::node_keys::ordinals(&yaml::from_json(full_node));
    range.start.into()..range.end.into()
}

/// The object and the text of its key, as far as they are there.
fn read(client: &Client, address: &Address) -> Result<(Option<Json>, Option<String>)> {
    let live = client.get_as(address, &address.to_string(), true)?;
    let node = yaml::from_json(live.as_ref().unwrap_or(&Json::Null));
    let bytes = object::data_values(&node)
        .find(|(_, key, _)| *key == ENTRY)
        .and_then(|(field, _, value)| object::data_bytes(&node, field, value));
    Ok((live, bytes.and_then(|bytes| String::from_utf8(bytes).ok())))
}

/// `ids` are those of gen.lock. No private key of the user's is needed.
pub(crate) fn verify(client: &Client, keys: &NodeKeys, ids: &BTreeMap<String, String>) -> Result<Vec<Replica>> {
    let full_node = full_node(client, &keys.namespace, &keys.name)?;
    let running = full_node.as_ref().map(ordinals);
    let peers: Vec<&str> = full_node
        .iter()
        .flat_map(|object| items(object, "/status/peers"))
        .filter_map(|peer| text(peer, "").split('@').next())
        .collect();
    let all: std::collections::BTreeSet<u64> = keys.ordinals().chain(running.clone().unwrap_or_default()).collect();
    let kind = if keys.kind == KeyKind::Secret { "Secret" } else { "ConfigMap" };
    let replica = |ordinal: &u64| {
        let address = Address::new("v1", kind, &keys.namespace, &format!("{}-{ordinal}", keys.name));
        let node = format!("{}/{}", address.namespace, address.name);
        let id = ids.get(&node).filter(|_| keys.ordinals().contains(ordinal)).cloned();
        let (live, json) = read(client, &address)?;
        let live_id = json.as_deref().and_then(|json| NodeKey::parse(json).ok()).map(|key| key.id());
        let runs = running.as_ref().is_some_and(|range| range.contains(ordinal));
        let is_peer = id.as_deref().filter(|_| runs && !peers.is_empty()).map(|id| peers.contains(&id));
        let problem = match (&id, &live_id) {
            (None, _) => Some("it runs, but git has no key for it".to_owned()),
            _ if live.is_none() => Some(format!("its {kind} is missing")),
            (_, None) => Some(format!("its {kind} has no valid key")),
            _ if id != live_id => Some(format!("its {kind} has another key")),
            _ if is_peer == Some(false) => Some("`status.peers` does not have its ID".to_owned()),
            _ => None,
        };
        Ok(Replica { node, id, live_id, is_peer, problem })
    };
    client.each(&Vec::from_iter(all), replica)
}

/// The keys in the Secrets of cosmos-operator before v0.25, one for each replica.
pub(crate) fn old_keys(client: &Client, namespace: &str, name: &str) -> Result<Vec<Found>> {
    let full_node = full_node(client, namespace, name)?.ok_or_else(|| {
        Error::new(format!("the cluster has no {KIND} {namespace}/{name}")).hint("check the name, and `--context`")
    })?;
    let found = |ordinal: &u64| {
        let address = Address::new("v1", "Secret", namespace, &format!("{name}-node-key-{ordinal}"));
        let json = read(client, &address)?.1.ok_or_else(|| {
            Error::new(format!("the {address} is missing, or has no `{ENTRY}`")).note("nothing was changed").hint(
                "restore it from a backup; or import the keys one by one with `gen node-keys import NS/NAME-N FILE`",
            )
        })?;
        Ok(Found {
            node: format!("{namespace}/{name}-{ordinal}"),
            json: json.into(),
            span: Span::file(&address.to_string()),
        })
    };
    let keys = client.each(&Vec::from_iter(ordinals(&full_node)), found)?;
    if keys.is_empty() {
        return Err(Error::new(format!("the {KIND} {namespace}/{name} has no replicas"))
            .hint(format!("import each of its keys with `gen node-keys import {namespace}/{name}-N FILE`")));
    }
    Ok(keys)
}

/// What putting a key into its ConfigMap comes to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Patch {
    Needed,
    Done,
    /// The operator would replace a ConfigMap that it does not own, key and all.
    NotOwned,
}

/// Puts a key into the ConfigMap that the CosmosFullNode `app` owns. Its other entries stay.
pub(crate) fn restore(client: &Client, app: &str, key: &Found, dry_run: bool) -> Result<Patch> {
    let (namespace, name) = key.node.split_once('/').unwrap_or_default();
    let address = Address::new("v1", "ConfigMap", namespace, name);
    let (live, current) = read(client, &address)?;
    let is_controller = |owner: &Json| {
        owner["controller"] == true && owner["apiVersion"] == API && owner["kind"] == KIND && owner["name"] == app
    };
    if !live.is_some_and(|live| items(&live, "/metadata/ownerReferences").iter().any(is_controller)) {
        return Ok(Patch::NotOwned);
    }
    if current.as_deref() == Some(key.json.expose_secret()) {
        return Ok(Patch::Done);
    }
    if !dry_run {
        client.patch_data(&address, serde_json::json!({ENTRY: key.json.expose_secret()}))?;
    }
    Ok(Patch::Needed)
}
