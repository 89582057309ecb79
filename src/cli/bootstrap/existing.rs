//! The part of `gen bootstrap` that is about what the repository holds already: a running Flux, and its key.

use std::path::Path;

use crate::analysis::planned_graph;
use crate::bundle::keys::import;
use crate::bundle::{Edits, adopt, node_keys};
use crate::cli::amend;
use crate::cli::change::{Change, ChangeArgs};
use crate::cli::key::steps;
use crate::config::{self, CONFIG_FILE, Cluster, Config, Request};
use crate::diag::{Result, Span};
use crate::git::{GitUrl, Repo};
use crate::keys::Keyring;
use crate::tree::Tree;

/// Completes the request from the installation of Flux that it means, if there is one.
pub(super) fn survey(work: &dyn Tree, root: &Path, request: &mut Request) -> Result<Edits> {
    let repo = amend::open_repo(root)?;
    request.default_url = repo.as_ref().and_then(Repo::origin).and_then(|origin| GitUrl::of_remote(&origin));
    request.default_branch = repo.as_ref().and_then(Repo::main_branch);
    adopt::prepare(work, &amend::files(work, repo.as_ref())?, request)
}

/// Records the request in gen.yaml, and imports the cluster's key if one is given.
pub(super) fn record(
    work: &dyn Tree,
    request: &mut Request,
    sops_key: Option<&(String, Vec<u8>)>,
    keyring: &Keyring,
    edits: &mut Edits,
) -> Result<()> {
    let name = request.cluster.clone().unwrap_or_default();
    if !request.node_keys.is_empty() {
        let config = Config::parse(&config::record(work, request)?)?;
        request.held_namespaces = node_keys::held_namespaces(&planned_graph(work, &config, &config.clusters[&name]));
    }
    edits.write(CONFIG_FILE, config::record(work, request)?);
    if let Some((source, bytes)) = sops_key {
        let imported = import::file(&edits.applied_to(work), &name, bytes, &Span::file(source), keyring)?;
        edits.extend(imported);
    }
    Ok(())
}

/// Flux is installed already, so at most a key is missing.
pub(super) fn next_steps(change: &Change, cluster: &Cluster, args: &ChangeArgs) -> String {
    let (name, namespace, secret) = (&cluster.name, &cluster.flux.namespace, cluster.sops.secret_name());
    let base = if args.no_commit { "HEAD" } else { "HEAD~1" };
    let review = steps::item("See that it only adds objects:", [format!("gen diff --base {base}")]);
    let key = if change.plan.lock.key_of(name).is_err() {
        let import = format!("kubectl -n {namespace} get secret {secret} -o yaml | gen key import --cluster {name} -");
        Some(steps::item("Take in the cluster's key. Until then gen encrypts nothing for Flux:", [import]))
    } else {
        (!cluster.has_own_key())
            .then(|| steps::item("Give the cluster the key for gen's bundles:", [steps::apply_keys(name)]))
    };
    let publish = steps::item(&format!("Get it onto the branch that Flux follows, {}.", change.config.branch()), None);
    steps::next(&[review].into_iter().chain(key).chain([publish]).collect::<Vec<_>>())
}
