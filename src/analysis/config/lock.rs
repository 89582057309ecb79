//! `gen.lock`: the public identities that gen has made. An identity that is listed here is never made anew.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{require_known_version, require_name, validate};
use crate::base::diag::{Error, Result, Span, how_to_restore};
use crate::base::tree::Tree;
use crate::format::keys::RecipientId;
use crate::format::yaml::{self, Layout, Step};

pub(crate) const LOCK_FILE: &str = "gen.lock";
/// The format of the repository. Format 2 added the rule for Helm values to `.sops.yaml`, and the annotation by which
/// each key's file says which key it holds.
const FORMAT: u32 = 2;
const HEADER: &str = "# Written by gen: the public half of every key that it has made. Commit this file.\n";

#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lock {
    version: u32,
    #[serde(default)]
    pub(crate) clusters: BTreeMap<String, ClusterLock>,
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ClusterLock {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) git: Option<GitLock>,
    /// The fingerprint or age recipient of the cluster's key; empty until an adopted cluster's is imported.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) key: String,
    /// Node IDs by `namespace/name-ordinal`, those of removed replicas included.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) node_keys: BTreeMap<String, String>,
    /// The folder that the cluster's Flux follows.
    pub(crate) path: String,
    /// The node IDs and the cluster's key whose files are from format 1, and so do not say which key they hold.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) unannotated_keys: BTreeSet<String>,
}

/// The credential with which Flux pulls.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct GitLock {
    /// The public half; a token has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) deploy_key: Option<String>,
    pub(crate) server: String,
}

impl Lock {
    /// Empty if the repository has none.
    pub(crate) fn load(tree: &dyn Tree) -> Result<Self> {
        Self::parse(tree.text(LOCK_FILE)?.as_deref())
    }

    pub(crate) fn parse(text: Option<&str>) -> Result<Self> {
        let Some(text) = text else { return Ok(Self { version: FORMAT, clusters: BTreeMap::new() }) };
        let file = Span::file(LOCK_FILE);
        let damaged = |error: Error| match text.contains("<<<<<<<") {
            true => error.hint(format!(
                "during the merge, run `gen render`, which keeps the entries of both sides; after it, {}",
                how_to_restore(LOCK_FILE)
            )),
            false => error.hint(how_to_restore(LOCK_FILE)),
        };
        yaml::parse_one(text, &file).map_err(damaged)?;
        require_known_version(text, &file, FORMAT)?;
        let (lock, node): (Self, _) = yaml::from_str(text, &file).map_err(damaged)?;
        for (name, cluster) in &lock.clusters {
            cluster
                .validate(name)
                .map_err(|error| damaged(error.or_at(node.locate(&[Step::Key("clusters"), Step::Key(name)]))))?;
        }
        Ok(lock)
    }

    /// Whether the repository has the format that this gen writes. An older one is rendered as it was, until it is
    /// migrated.
    pub(crate) fn is_current(&self) -> bool {
        self.version == FORMAT
    }

    pub(crate) fn raise_format(&mut self) {
        self.version = FORMAT;
    }

    /// The cluster's key, or why nothing can be encrypted to it yet.
    pub(crate) fn key_of(&self, cluster: &str) -> Result<RecipientId> {
        match self.clusters.get(cluster) {
            Some(entry) => entry.key_id().ok_or_else(|| not_imported(cluster)),
            None => {
                Err(Error::in_file(LOCK_FILE, format!("the cluster {cluster} has no key yet")).hint("run `gen render`"))
            }
        }
    }

    pub(crate) fn text(&self) -> String {
        let json = serde_json::to_value(self).expect("the lock holds only text and numbers");
        HEADER.to_owned() + &yaml::emit([&yaml::from_json(&json)], Layout::HUMAN)
    }
}

/// The refusal to encrypt for an adopted cluster whose key gen has not been given.
pub(crate) fn not_imported(cluster: &str) -> Error {
    Error::in_file(LOCK_FILE, format!("the key of the adopted cluster {cluster} has not been imported"))
        .note("without it, gen cannot encrypt anything for the cluster's Flux")
        .hint(format!("run `gen key import --cluster {cluster} FILE`, or pass `--sops-key FILE` to `gen bootstrap`"))
}

impl ClusterLock {
    pub(crate) fn key_id(&self) -> Option<RecipientId> {
        RecipientId::parse(&self.key).ok()
    }

    /// Paths are made of these entries, so they are held to the same rules as gen.yaml.
    fn validate(&self, name: &str) -> Result<()> {
        require_name("cluster", name)?;
        if !self.key.is_empty() {
            RecipientId::parse(&self.key)?;
        }
        validate::folder(&self.path)?;
        for (node, id) in &self.node_keys {
            let (namespace, name) = node.split_once('/').unwrap_or(("", node));
            require_name("namespace", namespace).and(require_name("node", name))?;
            if id.len() != 40 || !id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')) {
                return Err(Error::new(format!("the ID of {node} is not 40 hex digits")));
            }
        }
        Ok(())
    }
}
