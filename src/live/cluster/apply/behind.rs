//! Keeps `gen apply` from sending what a commit that this checkout lacks has changed.

use std::collections::{BTreeMap, BTreeSet};

use super::apply_set::ApplySet;
use super::{Job, ROLLBACK_HINT};
use crate::base::diag::{Error, Result, abridged};
use crate::base::tree::path;
use crate::fetch::git::{CommitId, Repo};
use crate::k8s::object::ObjectKey;
use crate::live::cluster::{Address, Client, Json, sync};

/// Returns whether the cluster's Flux has pulled a commit that git here does not know, and that may be a later one.
pub(super) fn require_current(client: &Client, job: &Job<'_>, apply_set: &ApplySet) -> Result<bool> {
    let Some(repo) = job.repo else { return Ok(false) };
    let is_own = |root: &sync::Root| {
        root.key == ObjectKey::of(&apply_set.root)
            && ["", job.config.branch()].contains(&root.branch.as_str())
            && !job.retarget
    };
    let roots = sync::roots(client)?.into_iter().filter(is_own);
    let pulled: BTreeSet<String> = roots.flat_map(|root| root.commits).collect();
    let known: Vec<(String, CommitId)> = pulled
        .iter()
        .filter_map(|commit| {
            Some((format!("the commit {commit}, which Flux has pulled,"), repo.commit_named(commit).ok()?))
        })
        .collect();
    for (name, tip) in job.upstream.iter().chain(&known) {
        let outdated = outdated(repo, job, apply_set, *tip)?;
        if !outdated.is_empty() {
            let error = Error::new(format!("this checkout is behind: {name} has changed what `gen apply` would send"));
            return Err(abridged(outdated.into_iter()).fold(error, Error::note).hint(ROLLBACK_HINT));
        }
    }
    Ok(known.len() < pulled.len() && !repo.is_shallow())
}

pub(super) fn unknown_commit() -> Error {
    Error::new("the cluster's Flux has pulled a commit that this clone does not have")
        .note("what is here may be older than what the cluster has")
        .hint(ROLLBACK_HINT)
}

/// What the commits up to `tip` that this checkout lacks have changed, where it differs here. Objects are compared, and
/// not files, since a file that was only encrypted anew is no reason to refuse.
fn outdated(repo: &Repo, job: &Job<'_>, apply_set: &ApplySet, tip: CommitId) -> Result<Vec<String>> {
    let base = repo.merge_base(repo.head_commit()?, tip).ok();
    if base == Some(tip) {
        return Ok(Vec::new());
    }
    let objects_at = |commit: CommitId| {
        let tree = repo.files_at(commit).ok()?;
        ApplySet::pack(&Job { tree: &tree, ..*job }).ok().map(|apply_set| bodies(&apply_set))
    };
    let Some(theirs) = objects_at(tip) else {
        let is_sent = |file: &String| {
            path::is_within(file, &job.cluster.bootstrap_dir())
                || (!job.keys_only && path::is_within(file, &job.cluster.flux_dir()))
        };
        let changed = base.map(|base| repo.changes(base, Some(tip))).transpose()?;
        let differing = repo.changes(tip, None)?.into_keys().filter(is_sent);
        return Ok(differing
            .filter(|file| changed.as_ref().is_none_or(|changed| changed.contains_key(file)))
            .collect());
    };
    let (ours, before) = (bodies(apply_set), base.and_then(objects_at));
    let is_outdated = |address: &&Address| {
        let latest = theirs.get(address);
        // What is new there is not sent from here, and so is not undone.
        ours.get(address) != latest && before.as_ref().map_or(latest.is_some(), |before| before.get(address) != latest)
    };
    Ok(ours.keys().filter(is_outdated).map(|address| format!("the {address}")).collect())
}

fn bodies(apply_set: &ApplySet) -> BTreeMap<Address, Json> {
    apply_set.objects.iter().map(|(_, wanted)| (wanted.address(), wanted.body(&Json::Null))).collect()
}
