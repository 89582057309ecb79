//! The credential with which Flux pulls: a deploy key with the server's host keys, or a token.

use secrecy::ExposeSecret;

use super::draft::{Draft, Problem};
use super::encrypted::{EncryptedObject, RecipientSet, Slot};
use super::identity::Identities;
use crate::analysis::config::{Cluster, Config, GitLock, KeyKind, Manifests};
use crate::base::diag::{Error, Result, git_path};
use crate::fetch::git::GitUrl;
use crate::format::keys::{self, DeployKey};
use crate::format::yaml::Node;

pub(crate) fn path(cluster: &Cluster) -> String {
    format!("{}/git-auth.sops.yaml", cluster.bootstrap_dir())
}

pub(super) fn slot(cluster: &Cluster) -> Slot<'_> {
    Slot {
        path: path(cluster),
        kind: KeyKind::Secret,
        namespace: &cluster.flux.namespace,
        name: cluster.git_secret_name(),
        is_named_by_path: false,
    }
}

/// The credential's entry for gen.lock, if the cluster has one. The outer `None` means that a problem was noted.
pub(super) fn plan(
    draft: &mut Draft<'_>,
    config: &Config,
    cluster: &Cluster,
    old: Option<&GitLock>,
    operators: &mut RecipientSet,
    identities: &mut Identities<'_>,
) -> Option<Option<GitLock>> {
    let slot = slot(cluster);
    let found = operators.find(draft, &slot)?;
    if let Some((file, key)) = found.as_ref().zip(old.and_then(|old| old.deploy_key.as_ref())) {
        identities.compare(draft, file, key);
    }
    let Some(url) = config.url().filter(|_| cluster.flux.manifests != Manifests::External || cluster.is_adopted())
    else {
        return Some(old.filter(|_| found.is_some()).cloned());
    };
    let mut auth = Auth { draft, cluster, slot, url, operators };
    let (problem, result) = match found {
        Some(encrypted) => {
            let kept = auth.keep(&encrypted, old);
            if let Some(key) = kept.as_ref().ok().filter(|_| old.is_none()).and_then(|kept| kept.deploy_key.as_ref()) {
                identities.accept(auth.draft, &encrypted, key);
            }
            (Problem::Stale, kept.map(Some))
        }
        None if old.is_some_and(|old| old.server == auth.url.server()) && auth.token().is_none() => {
            let way_out = "to start anew, remove the cluster's `git` entry from gen.lock";
            (Problem::Missing, Err(auth.slot.missing("Flux would lose its access to the repository", way_out)))
        }
        None => (Problem::Missing, auth.create()),
    };
    draft.attempt(problem, result)
}

struct Auth<'a, 'd> {
    draft: &'a mut Draft<'d>,
    cluster: &'a Cluster,
    slot: Slot<'a>,
    url: GitUrl,
    operators: &'a mut RecipientSet,
}

impl<'d> Auth<'_, 'd> {
    fn token(&self) -> Option<[(&'static str, &'d str); 2]> {
        let token = self.draft.inputs.credentials.token.as_ref().filter(|token| token.cluster == self.cluster.name)?;
        Some([("username", &token.username), ("password", token.secret.expose_secret())])
    }

    fn host_keys(&self) -> Result<String> {
        let (host, port) = (self.url.host(), self.url.port());
        let known = self.draft.inputs.credentials.known_hosts.as_ref();
        Some(known.map(|(_, text)| keys::host_keys(text, host, port)).unwrap_or_default())
            .filter(|lines| !lines.is_empty())
            .ok_or_else(|| {
                let error = match known {
                    Some((file, _)) => {
                        Error::in_file(file, format!("the file has no host key for {}", self.url.server()))
                    }
                    None => Error::in_file(
                        &self.slot.path,
                        format!("this file is still to be made, with the host key of {}", self.url.server()),
                    ),
                };
                error.hint(format!(
                    "run `ssh-keyscan -p {port} {host} > hosts`, verify the keys, and pass `--known-hosts hosts`"
                ))
            })
    }

    fn create(&mut self) -> Result<Option<GitLock>> {
        let server = self.url.server();
        // An adopted cluster has a deploy key that works, and a new one would take its place.
        if self.url.is_ssh() && !self.cluster.is_adopted() {
            let (hosts, key) = (self.host_keys()?, DeployKey::generate(&format!("flux-{}", self.cluster.name))?);
            let values = [
                ("identity", key.private.expose_secret()),
                ("identity.pub", &format!("{}\n", key.public)),
                ("known_hosts", &hosts),
            ];
            self.operators.create(self.draft, &self.slot, Some(&key.public), &values)?;
            return Ok(Some(GitLock { deploy_key: Some(key.public), server }));
        }
        let Some(token) = self.token() else {
            // If the user has removed an earlier credential, that belongs in the commit that stops listing it.
            return self.draft.commit_if_changed(&self.slot.path).map(|()| None);
        };
        self.operators.create(self.draft, &self.slot, None, &token)?;
        Ok(Some(GitLock { deploy_key: None, server }))
    }

    fn keep(&mut self, encrypted: &EncryptedObject, old: Option<&GitLock>) -> Result<GitLock> {
        let server = self.url.server();
        // A token must not be sent to a server that it was not made for, and host keys are good for one server only.
        if encrypted.has_key("identity") != self.url.is_ssh() || old.is_some_and(|old| old.server != server) {
            return Err(Error::in_file(
                &self.slot.path,
                format!("this credential is not for {server}, which gen.yaml now names"),
            )
            .hint(format!(
                "if the repository has moved, run `git rm {}`, and then the command again; Flux needs a new credential there",
                git_path(&self.slot.path)
            )));
        }
        if let Some(token) = self.token() {
            self.update(encrypted, &token)?;
        } else if self.url.is_ssh() && self.draft.inputs.credentials.replace_host_keys {
            self.update(encrypted, &[("known_hosts", &self.host_keys()?)])?;
        }
        let deploy_key = match old {
            Some(old) => old.deploy_key.clone(),
            None if self.url.is_ssh() => Some(
                encrypted
                    .open(self.draft.inputs.keyring, "to list its key in gen.lock")?
                    .1
                    .text_at(&["identity.pub"])
                    .trim()
                    .to_owned(),
            ),
            None => None,
        };
        Ok(GitLock { deploy_key, server })
    }

    /// Running a command twice must not change ciphertext, so the stored values are compared first.
    fn update(&mut self, encrypted: &EncryptedObject, given: &[(&str, &str)]) -> Result<()> {
        let opened = encrypted.open(self.draft.inputs.keyring, "to replace the git credential or its host keys");
        let (object, mut values) = opened.map_err(|error| error.note("the new values were not compared or stored"))?;
        if given.iter().all(|(key, text)| values.text_at(&[key]) == *text) {
            return Ok(());
        }
        given.iter().for_each(|(key, text)| values.set(key, Node::string(text)));
        self.operators.rewrite(self.draft, &self.slot, object, values)
    }
}
