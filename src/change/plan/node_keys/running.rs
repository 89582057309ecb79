//! Nodes that the repository runs already, whose peers know them by the IDs that they have.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Ids, slot};
use crate::analysis::config::{Amendment, Cluster, Config, Lock, NodeKeys};
use crate::analysis::{Graph, planned_graph};
use crate::base::diag::{Error, Result};
use crate::base::tree::{Tree, path};
use crate::change::plan::draft::Draft;
use crate::change::plan::namespaces::{self, Creator};
use crate::format::yaml::Node;
use crate::k8s::object;
use crate::k8s::object::{ObjectKey, kinds};

const KIND: &str = kinds::COSMOS_FULL_NODE.kind;

/// The CosmosFullNode of that name. Where the graph has gaps, any file may hold it.
pub(super) fn full_node(tree: &dyn Tree, graph: &Graph, namespace: &str, name: &str) -> Result<Option<Node>> {
    let built = graph.find(&ObjectKey::new(KIND, namespace, name));
    if built.is_some() || !graph.is_partial() || !tree.exists(&graph.root().path())? {
        return Ok(built.cloned());
    }
    let is_it =
        |key: ObjectKey| key.kind == KIND && key.name == name && ["", namespace].contains(&key.namespace.as_str());
    let in_file = |file: &String| {
        let bytes = tree.bytes(file).ok().filter(|bytes| memchr::memmem::find(bytes, KIND.as_bytes()).is_some())?;
        object::parse_manifests(&bytes, &tree.span(file)).ok()?.into_iter().find(|object| is_it(ObjectKey::of(object)))
    };
    Ok(tree.files("")?.iter().filter(|file| path::is_yaml(file)).find_map(in_file))
}

pub(crate) fn ordinals(full_node: &Node) -> Range<u32> {
    let number = |path: &[&str]| full_node.text_at(path).parse::<u32>().unwrap_or(0);
    let start = number(&["spec", "ordinals", "start"]);
    start..start.saturating_add(number(&["spec", "replicas"]).min(crate::analysis::config::MAX_REPLICAS))
}

/// The Namespaces that the user's own Kustomizations apply. One in gen's root as well would have two owners.
pub(crate) fn held_namespaces(graph: &Graph) -> Vec<String> {
    let below_root = graph.units.iter().skip(1).filter(|unit| !unit.is_remote()).flat_map(|unit| &unit.objects);
    below_root.map(ObjectKey::of).filter(|key| key.kind == "Namespace").map(|key| key.name.into()).collect()
}

/// gen.yaml with the Namespaces that new sets of node keys need and that nothing creates, as `--node-keys` adds them.
pub(crate) fn add_namespaces(tree: &dyn Tree) -> Result<String> {
    let ((mut amendment, config), lock) = (Amendment::open(tree)?, Lock::load(tree)?);
    let mut missing: Vec<(&Cluster, &str)> = Vec::new();
    for cluster in config.clusters.values() {
        let ids = lock.clusters.get(&cluster.name).map(|entry| &entry.node_keys);
        let is_new = |keys: &&NodeKeys| !keys.nodes().any(|node| ids.is_some_and(|ids| ids.contains_key(&node)));
        let new = cluster.node_keys.iter().filter(|keys| keys.replicas > 0).filter(is_new);
        let mut names: BTreeSet<&str> = new.map(|keys| keys.namespace.as_str()).collect();
        names.retain(|name| !namespaces::is_declared(cluster, name));
        if !names.is_empty() && tree.exists(&cluster.path)? {
            let graph = planned_graph(tree, &config, cluster);
            names.retain(|name| matches!(namespaces::creator(&graph, name), Creator::Nothing));
        }
        missing.extend(names.into_iter().map(|name| (cluster, name)));
    }
    amendment.add_namespaces(&missing)?;
    Ok(amendment.finish()?.0)
}

/// Fails if a new key would replace one that cosmos-operator has made for a node.
pub(super) fn require_none_rekeyed(
    draft: &Draft<'_>,
    config: &Config,
    cluster: &Cluster,
    ids: Option<&Ids>,
) -> Result<()> {
    let has_key = |keys: &NodeKeys, node: &String| {
        ids.is_some_and(|ids| ids.contains_key(node))
            || draft.work().exists(&slot(cluster, node, keys.kind).path).unwrap_or(true)
    };
    let mut growing = cluster.node_keys.iter().filter(|keys| !keys.nodes().all(|node| has_key(keys, &node))).peekable();
    if growing.peek().is_none() {
        return Ok(());
    }
    // Nothing that is not committed can be running, but a cluster that is new to gen may come from a plain folder.
    let tree = if ids.is_some() { draft.inputs.committed } else { draft.work() };
    let graph = planned_graph(tree, config, cluster);
    for keys in growing {
        let Some(object) = full_node(tree, &graph, &keys.namespace, &keys.name)? else { continue };
        // More replicas of nodes that have their keys from gen are new nodes.
        if keys.nodes().any(|node| has_key(keys, &node)) {
            continue;
        }
        let set = format!("{}/{}", keys.namespace, keys.name);
        return Err(Error::at(
            &object.span,
            format!("the {KIND} {set} is already in the repository, and new keys would change its node IDs"),
        )
        .hint(format!(
            "to keep them, leave out `--node-keys` or its `nodeKeys` entry, and import its keys with `gen node-keys import`; \
             to change them, run `gen bootstrap \
             --cluster {} --node-keys {set}={} --new-identities`",
            cluster.name, keys.replicas
        )));
    }
    Ok(())
}

/// Fails if gen.yaml has dropped the keys of a CosmosFullNode that stays, since the operator would then make others.
pub(super) fn require_none_orphaned(draft: &Draft<'_>, config: &Config, cluster: &Cluster, ids: &Ids) -> Result<()> {
    let tree = if draft.inputs.will_commit { draft.inputs.committed } else { draft.work() };
    let mut dropped = BTreeSet::new();
    for node in ids.keys() {
        let Some((namespace, name)) = node.rsplit_once('-').and_then(|(set, _)| set.split_once('/')) else { continue };
        let is_kept = cluster.node_keys.iter().any(|keys| keys.namespace == namespace && keys.name == name);
        if !is_kept && !dropped.contains(&(namespace, name)) && super::was_listed(tree, cluster, node)? {
            dropped.insert((namespace, name));
        }
    }
    if dropped.is_empty() {
        return Ok(());
    }
    let graph = planned_graph(tree, config, cluster);
    for (namespace, name) in dropped {
        if let Some(object) = full_node(tree, &graph, namespace, name)?.filter(|object| !ordinals(object).is_empty()) {
            return Err(Error::at(
                &object.span,
                format!("the {KIND} {namespace}/{name} stays, but gen.yaml no longer has its node keys"),
            )
            .note("without them, its nodes may come back with other IDs")
            .hint("put its `nodeKeys` entry back, or first commit its removal; to give the keys up, pass `--force`"));
        }
    }
    Ok(())
}
