//! What a cluster's Flux follows today.

use std::collections::BTreeSet;

use super::client::Fault;
use super::{Address, Client, Json, owner, text};
use crate::base::diag::{Error, Result};
use crate::fetch::git::GitUrl;
use crate::format::yaml;
use crate::k8s::object;
use crate::k8s::object::kinds::KUSTOMIZE_GROUP;
use crate::k8s::object::{ObjectKey, Reference};

/// A root Kustomization, or the FluxInstance that makes one.
pub(super) struct Root {
    pub(super) key: ObjectKey,
    pub(super) path: String,
    /// `None` if the source is absent.
    pub(super) url: Option<String>,
    pub(super) branch: String,
    /// The commits that its source has pulled and that it has applied.
    pub(super) commits: Vec<String>,
}

/// The roots are the Kustomizations that no other one applies. Where some have the look of `flux bootstrap` or Flux
/// Operator, the rest were made by hand beside them, and say nothing of what the cluster is.
pub(super) fn roots(client: &Client) -> Result<Vec<Root>, Fault> {
    let key = |object: &Json| {
        ObjectKey::new("Kustomization", text(object, "/metadata/namespace"), text(object, "/metadata/name"))
    };
    let all = client.list(KUSTOMIZE_GROUP, "Kustomization")?;
    let is_bootstrapped = |object: &&Json| {
        let (key, owner) = (key(object), owner(object));
        owner == key || (owner.name.is_empty() && (key.name == key.namespace || key.name == "flux-system"))
    };
    let mut found: Vec<&Json> = all.iter().filter(is_bootstrapped).collect();
    if found.is_empty() {
        found.extend(all.iter().filter(|object| owner(object).name.is_empty()));
    }
    let mut roots = Vec::new();
    for object in found {
        let reference = Reference::new(&yaml::from_json(&object["spec"]["sourceRef"]), "", &key(object).namespace).key;
        let version = client.served("source.toolkit.fluxcd.io", &reference.kind)?.unwrap_or_default();
        let source = client.get(&Address::new(&version, &reference.kind, &reference.namespace, &reference.name))?;
        roots.push(Root {
            key: key(object),
            path: object::plain_path(text(object, "/spec/path")),
            url: source.as_ref().map(|source| text(source, "/spec/url").to_owned()),
            branch: source.as_ref().map_or("", |source| text(source, "/spec/ref/branch")).to_owned(),
            commits: source
                .iter()
                .map(|source| text(source, "/status/artifact/revision"))
                .chain([text(object, "/status/lastAppliedRevision")])
                .filter_map(commit_of)
                .collect(),
        });
    }
    Ok(roots)
}

/// The commit in a revision of git, such as `main@sha1:...`.
fn commit_of(revision: &str) -> Option<String> {
    revision.rsplit_once("sha1:").map(|(_, commit)| commit.to_owned())
}

/// The commits that the cluster's Kustomizations have applied last, of whatever repository.
pub(crate) fn applied_commits(client: &Client) -> Result<BTreeSet<String>> {
    let all = client.list(KUSTOMIZE_GROUP, "Kustomization")?;
    Ok(all.iter().filter_map(|object| commit_of(text(object, "/status/lastAppliedRevision"))).collect())
}

/// The folders that the cluster's Flux starts at.
pub(crate) fn synced_paths(client: &Client) -> Result<Vec<String>> {
    Ok(roots(client)?.into_iter().map(|root| root.path).collect())
}

/// Fails if the cluster's Flux pulls from other git repositories, and not from the one at `url`.
pub(crate) fn require_source(client: &Client, url: &GitUrl) -> Result<()> {
    let live: Vec<GitUrl> = roots(client)?.iter().filter_map(|root| GitUrl::of_remote(root.url.as_ref()?)).collect();
    match live.first().filter(|_| !live.iter().any(|live| GitUrl::same_repository(&live.to_string(), &url.to_string())))
    {
        Some(other) => Err(Error::new(format!("the cluster at {} syncs another repository, {other}", client.server()))
            .hint(format!("check `--context`; it should lead to a cluster that syncs {url}"))),
        None => Ok(()),
    }
}
