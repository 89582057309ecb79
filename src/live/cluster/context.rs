//! A cluster's kube context, and what a server must show before a context from gen.yaml may lead secrets to it.
//!
//! Any branch can change gen.yaml, and so name any of the servers in the user's kubeconfig.

use std::collections::BTreeSet;

use super::bootstrap::guarded;
use super::{Client, sync};
use crate::analysis::Repository;
use crate::analysis::config::{Cluster, Config, Lock};
use crate::base::diag::{Error, Result, Span, shell_word};
use crate::base::tree::Tree;
use crate::change::plan::keys::private_keys;
use crate::format::keys::{Keyring, PrivateKey, RecipientId};
use crate::format::yaml;
use crate::k8s::object;

#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) cluster: String,
    pub(crate) name: String,
    /// The user has chosen it, and not only the repository.
    pub(crate) is_own: bool,
}

impl Context {
    /// The user's own, or else that of gen.yaml.
    pub(crate) fn of(repository: &Repository, config: Option<&Config>, cluster: &str) -> Option<Self> {
        let own = repository.readable_git().and_then(|repo| repo.own_context(cluster));
        let is_own = own.is_some();
        let name = own.or_else(|| config?.context_of(cluster).map(str::to_owned))?;
        Some(Self { cluster: cluster.to_owned(), name, is_own })
    }

    /// Gives a refusal the way to confirm the context.
    pub(crate) fn unconfirmed(&self, error: Error) -> Error {
        let (cluster, name) = (shell_word(&self.cluster), shell_word(&self.name));
        error.note(format!("only gen.yaml names the context {name}, and any branch can change that")).hint(format!(
            "if it leads to the cluster {cluster}, pass `--context {name}`, or run `gen cluster context {cluster} {name} --mine`"
        ))
    }

    /// Fails unless the user has chosen the context, or its server syncs the cluster and has one of its keys.
    pub(super) fn require_entrusted(
        &self,
        client: &Client,
        tree: &dyn Tree,
        managed: Option<(&Config, &Cluster)>,
        keyring: &Keyring,
    ) -> Result<()> {
        if self.is_own {
            return Ok(());
        }
        let refuse = |problem: &str| {
            Err(self.unconfirmed(Error::new(format!("the server at {} {problem} {}", client.server(), self.cluster))))
        };
        let Some((config, cluster)) = managed else { return refuse("cannot show that it is the cluster") };
        if !sync::synced_paths(client)?.contains(&cluster.path) {
            return refuse("does not sync the cluster");
        }
        config.url().iter().try_for_each(|url| sync::require_source(client, url))?;
        // Whoever runs a server can make it name any path, and a branch can put any public key into gen.lock. But neither
        // can add a key to the cluster's file, which has a MAC.
        let lock = Lock::load(tree)?;
        let own =
            if lock.key_of(&cluster.name).is_ok() { private_keys(tree, &lock, cluster, keyring)? } else { Vec::new() };
        let live = live_keys(client, cluster)?;
        match own.iter().any(|key| live.contains(&key.recipient().id())) {
            true => Ok(()),
            false => refuse("has no key of the cluster"),
        }
    }
}

/// The public halves of the private keys in the cluster's live Secret.
fn live_keys(client: &Client, cluster: &Cluster) -> Result<BTreeSet<RecipientId>> {
    let [address, _] = guarded(cluster);
    let secret = yaml::from_json(&client.get_as(&address, &address.to_string(), true)?.unwrap_or_default());
    let files = object::data_values(&secret).filter_map(|(field, _, value)| object::data_bytes(&secret, field, value));
    let keys = files.flat_map(|bytes| PrivateKey::parse_all(&bytes, &Span::default()).unwrap_or_default());
    Ok(keys.map(|key| key.recipient().id()).collect())
}
