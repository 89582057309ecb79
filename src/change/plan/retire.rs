//! Takes a cluster out of gen.yaml, and deletes its folders. Rendering and [`Revocation`](super::keys::Revocation) do the
//! rest.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::Edits;
use crate::analysis::config::{Amendment, CONFIG_FILE, Cluster, Config};
use crate::analysis::{DriftJob, planned_graph};
use crate::base::diag::{Error, Result, abridged, git_path};
use crate::base::tree::{Kind, Tree, path};
use crate::fetch::git::Repo;
use crate::k8s::apis::pulled;

/// Those that are the cluster's alone. The last one holds the CRDs that were pulled from it, if any were.
pub(crate) fn folders(cluster: &Cluster) -> [String; 4] {
    [cluster.path.clone(), cluster.bootstrap_dir(), cluster.bundles_dir(), pulled::folder(&cluster.name)]
}

/// Also returns gen.yaml as it is afterwards.
pub(crate) fn plan(
    work: &dyn Tree,
    repo: &Repo,
    config: &Config,
    cluster: &Cluster,
    force: bool,
) -> Result<(Edits, Config)> {
    if let Some(workload) = cluster.workloads.keys().next().filter(|_| !force) {
        let place = config.locate(&["clusters", &cluster.name, "workloads", workload]);
        return Err(Error::at(&place, format!("the cluster {} still has the workload {workload}", cluster.name))
            .note("its machines would keep running, and the token with which gen deletes them would be gone")
            .hint(format!(
                "first run `gen workload remove {workload} --cluster {0}`, merge that, and run `gen workload delete {workload} \
                 --cluster {0}`; or pass `--force`",
                cluster.name
            )));
    }
    let (folders, mut edits) = (folders(cluster), Edits::default());
    require_deletable(work, repo, cluster, &folders)?;
    let tracked = repo.files(work)?;
    tracked.iter().filter(|file| is_in(file, &folders)).for_each(|file| edits.delete(file));
    if let Some(ignored) = work.files(&cluster.bootstrap_dir())?.iter().find(|file| !edits.files.contains_key(*file)) {
        return Err(Error::in_file(
            ignored,
            "git ignores this file among the cluster's keys, so gen does not delete it",
        )
        .hint("move it away, or delete it"));
    }
    let mut amendment = Amendment::open(work)?.0;
    amendment.remove_cluster(config, cluster)?;
    let (text, after) = amendment.finish()?;
    edits.write(CONFIG_FILE, text);
    for job in DriftJob::all(work).into_iter().filter(|job| job.has(&cluster.name)) {
        match job.without(&cluster.name) {
            Some(text) => edits.write(job.file, text),
            None => edits.notes.push(format!("{} still has a drift job for the cluster; take it out", job.file)),
        }
    }
    edits.notes.extend(leftovers(work, config, cluster, &after));
    Ok((edits, after))
}

fn is_in(file: &str, folders: &[String]) -> bool {
    folders.iter().any(|folder| path::is_within(file, folder))
}

/// Only what git can bring back is deleted. And all of the cluster's path must go: Flux fails on a path that is absent,
/// but for an empty one it prunes everything.
fn require_deletable(work: &dyn Tree, repo: &Repo, cluster: &Cluster, folders: &[String]) -> Result<()> {
    if let Some(file) = repo.uncommitted()?.into_keys().find(|file| is_in(file, folders)) {
        return Err(Error::in_file(&file, "this file of the cluster has changes that are not committed")
            .hint("commit those changes, or discard them"));
    }
    let special = RefCell::new(Vec::from_iter(repo.submodules()?.into_iter().filter(|dir| is_in(dir, folders))));
    let note_link = |path: &str, kind: &Kind| {
        special.borrow_mut().extend(matches!(kind, Kind::Link(_)).then(|| path.to_owned()));
        true
    };
    note_link(&cluster.path, &work.kind(&cluster.path)?.unwrap_or(Kind::Dir));
    folders.iter().try_for_each(|folder| work.files_where(folder, &note_link).map(drop))?;
    match special.into_inner().first() {
        Some(path) => Err(Error::in_file(path, "this is a symbolic link or a submodule, which gen does not delete")
            .note("if it stayed, a running Flux would take the folder for empty, and prune everything")
            .hint(format!(
                "remove it with `git rm {}` and commit, without pushing; then run the command again",
                git_path(path)
            ))),
        None => Ok(()),
    }
}

/// Notes on what stays, although only this cluster had a use for it.
fn leftovers(work: &dyn Tree, config: &Config, cluster: &Cluster, after: &Config) -> Vec<String> {
    let paths_of = |cluster: &Cluster| -> BTreeSet<String> {
        let graph = planned_graph(work, config, cluster);
        let own = graph.kustomizations().filter(|unit| unit.source().key == graph.root().source().key);
        own.map(|unit| unit.path()).chain(cluster.sops.paths.iter().cloned()).collect()
    };
    let mut unused = paths_of(cluster);
    unused.retain(|dir| !dir.is_empty() && !is_in(dir, &folders(cluster)) && work.has_folder(dir));
    for other in after.clusters.values() {
        if !unused.is_empty() {
            unused = &unused - &paths_of(other);
        }
    }
    let unused: Vec<String> = abridged(unused.into_iter()).collect();
    let folders = (!unused.is_empty())
        .then(|| format!("these folders stay, and no other cluster of gen.yaml names them: {}", unused.join(", ")));
    let is_idle =
        |name: &&str| cluster.has_operator(name) && !after.clusters.values().any(|other| other.has_operator(name));
    let idle = after.operators().map(|(name, _)| name).filter(is_idle).filter(|_| !after.clusters.is_empty());
    let operators = idle.map(|name| {
        format!("{name} is an operator of no cluster now; take them out of gen.yaml with `gen key remove`")
    });
    folders.into_iter().chain(operators).collect()
}
