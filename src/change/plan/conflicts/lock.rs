//! Merges two versions of gen.lock, one identity at a time.

use std::collections::BTreeSet;
use std::fmt;

use super::Side;
use crate::analysis::config::{ClusterLock, Config, KeyType, Lock};
use crate::base::diag::Result;

#[derive(Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Identity {
    ClusterKey,
    GitCredential,
    /// As `namespace/name-ordinal`.
    Node(String),
}

/// The place of one key: an entry of gen.lock, and a file.
pub(super) struct Slot {
    pub(super) cluster: String,
    pub(super) identity: Identity,
}

impl fmt::Display for Slot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.identity {
            Identity::ClusterKey => write!(out, "the key of the cluster {}", self.cluster),
            Identity::GitCredential => write!(out, "the git credential of {}", self.cluster),
            Identity::Node(node) => write!(out, "the key of the node {node} of {}", self.cluster),
        }
    }
}

impl Slot {
    pub(super) fn of_file(path: &str) -> Option<Self> {
        let (cluster, identity) = match path.strip_suffix(".sops.yaml")?.split('/').collect::<Vec<_>>()[..] {
            ["bootstrap", cluster, "sops-gpg" | "sops-age"] => (cluster, Identity::ClusterKey),
            ["bootstrap", cluster, "git-auth"] => (cluster, Identity::GitCredential),
            ["bundles", cluster, "node-keys", namespace, name] => {
                (cluster, Identity::Node(format!("{namespace}/{name}")))
            }
            _ => return None,
        };
        Some(Self { cluster: cluster.to_owned(), identity })
    }

    pub(super) fn file(&self, config: &Config) -> String {
        let cluster = &self.cluster;
        let key_type = config.clusters.get(cluster).map_or(KeyType::default(), |cluster| cluster.sops.key_type);
        match &self.identity {
            Identity::ClusterKey => format!("bootstrap/{cluster}/{}.sops.yaml", key_type.usual_name()),
            Identity::GitCredential => format!("bootstrap/{cluster}/git-auth.sops.yaml"),
            Identity::Node(node) => format!("bundles/{cluster}/node-keys/{node}.sops.yaml"),
        }
    }

    /// The key's public name. A token has none.
    pub(super) fn id_in(&self, lock: &Lock) -> Option<String> {
        let entry = lock.clusters.get(&self.cluster)?;
        match &self.identity {
            Identity::ClusterKey => Some(entry.key.clone()).filter(|key| !key.is_empty()),
            Identity::GitCredential => entry.git.as_ref()?.deploy_key.clone(),
            Identity::Node(node) => entry.node_keys.get(node).cloned(),
        }
    }

    /// Makes gen.lock name the key that the slot's file holds.
    pub(super) fn list(&self, id: String, lock: &mut Lock) {
        let Some(entry) = lock.clusters.get_mut(&self.cluster) else { return };
        match &self.identity {
            Identity::ClusterKey => entry.key = id,
            Identity::GitCredential => entry.git.iter_mut().for_each(|git| git.deploy_key = Some(id.clone())),
            Identity::Node(node) => drop(entry.node_keys.insert(node.clone(), id)),
        }
    }

    /// The part of a cluster's entry that is about this slot.
    fn part_of(&self, lock: &Lock) -> ClusterLock {
        let mut part = ClusterLock::default();
        lock.clusters.get(&self.cluster).into_iter().for_each(|entry| self.copy(entry, &mut part));
        part
    }

    fn copy(&self, from: &ClusterLock, to: &mut ClusterLock) {
        match &self.identity {
            Identity::ClusterKey => to.key.clone_from(&from.key),
            Identity::GitCredential => to.git.clone_from(&from.git),
            Identity::Node(node) => {
                to.node_keys.remove(node);
                to.node_keys.extend(from.node_keys.get(node).map(|id| (node.clone(), id.clone())));
            }
        }
    }
}

/// Is given a slot in which the sides differ, their IDs, and the side that has changed it, if only one has.
pub(super) type Arbiter<'a> = dyn FnMut(&Slot, &[Option<String>; 2], Option<Side>) -> Result<Side> + 'a;

/// A cluster that one side has retired stays, so that rendering takes its keys off what the other side has added.
pub(super) fn merge(base: &Lock, sides: &[Lock; 2], config: &Config, choose: &mut Arbiter<'_>) -> Result<Lock> {
    let [ours, theirs] = sides;
    // With the older format, rendering migrates what that side has added.
    let mut merged = if ours.is_current() { theirs.clone() } else { ours.clone() };
    merged.clusters = theirs.clusters.clone().into_iter().chain(ours.clusters.clone()).collect();
    for (name, entry) in &mut merged.clusters {
        let Some(other) = theirs.clusters.get(name).filter(|_| ours.clusters.contains_key(name)) else { continue };
        let nodes = entry.node_keys.keys().chain(other.node_keys.keys()).cloned().map(Identity::Node);
        for identity in nodes.chain([Identity::ClusterKey, Identity::GitCredential]).collect::<BTreeSet<_>>() {
            let slot = Slot { cluster: name.clone(), identity };
            let [was, our_part, their_part] = [base, ours, theirs].map(|lock| slot.part_of(lock));
            if our_part != their_part {
                let changed = (was == their_part).then_some(Side::Ours).or((was == our_part).then_some(Side::Theirs));
                let side = choose(&slot, &sides.each_ref().map(|lock| slot.id_in(lock)), changed)?;
                slot.copy(side.of([&our_part, &their_part]), entry);
            }
        }
        entry.unannotated_keys.extend(other.unannotated_keys.iter().cloned());
        if config.clusters.get(name).is_some_and(|cluster| cluster.path == other.path) {
            entry.path.clone_from(&other.path);
        }
    }
    Ok(merged)
}
