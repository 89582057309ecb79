//! Whether the user's clone is fit to be sent to a cluster: rendered, and in step with its remote.

use crate::analysis::config::{Cluster, Config, Lock, Manifests};
use crate::base::diag::{Error, Output, Result, how_to_restore};
use crate::base::process::Environment;
use crate::base::tree::{Tree, path};
use crate::fetch::git::{CommitId, Repo};

/// Fails unless the repository has all that the cluster needs.
pub(crate) fn require_rendered(config: &Config, cluster: &Cluster, lock: &Lock, tree: &dyn Tree) -> Result<()> {
    if config.url().is_none() && cluster.flux.manifests != Manifests::External && !cluster.is_adopted() {
        return Err(Error::at(&config.locate(&["git"]), "there is no git URL, so Flux would have nothing to pull")
            .hint(format!("run `gen bootstrap --cluster {} --url URL`", cluster.name)));
    }
    let Some(entry) = lock.clusters.get(&cluster.name) else {
        return Err(Error::new(format!("the cluster {} has not been rendered", cluster.name)).hint("run `gen render`"));
    };
    for (is_listed, name) in
        [(entry.key_id().is_some(), cluster.sops.key_type.usual_name()), (entry.git.is_some(), "git-auth")]
    {
        let file = format!("{}/{name}.sops.yaml", cluster.bootstrap_dir());
        if is_listed && !tree.exists(&file)? {
            return Err(
                Error::in_file(&file, "the file is missing, but gen.lock lists its key").hint(how_to_restore(&file))
            );
        }
    }
    Ok(())
}

/// The remote's version of the branch that Flux follows, and of the one that is checked out. A remote that cannot be
/// reached must not stand in the way of restoring a cluster.
pub(crate) fn upstream(
    repo: &Repo,
    config: &Config,
    mut fetches: bool,
    env: &Environment,
    output: &dyn Output,
) -> Vec<(String, CommitId)> {
    let Some(remote) = repo.remote() else { return Vec::new() };
    let checked_out = repo.branch().filter(|branch| branch != config.branch());
    let mut tips = Vec::new();
    for branch in [config.branch()].into_iter().chain(checked_out.as_deref()) {
        match fetches.then(|| repo.fetch(&remote, branch, env)) {
            Some(Ok(false)) => continue,
            Some(Err(error)) => {
                fetches = false;
                let consequence =
                    "so gen goes by the last fetch and by the cluster to tell whether this clone is behind";
                output.note(&error.note(consequence).to_string());
            }
            _ => {}
        }
        let tip = repo.commit_named(&remote.tracking_ref(branch)).ok();
        tips.extend(tip.map(|tip| (format!("{}/{branch}", remote.name), tip)));
    }
    tips
}

/// A note if the cluster's files differ from those on the branch that Flux follows, as far as git here knows.
pub(crate) fn out_of_step(repo: &Repo, config: &Config, cluster: &Cluster) -> Option<String> {
    let branch = config.branch();
    let pushed = repo.remote().and_then(|remote| repo.commit_named(&remote.tracking_ref(branch)).ok());
    let is_own = |file: &String| [&cluster.path, &cluster.bundles_dir()].iter().any(|dir| path::is_within(file, dir));
    let differs =
        pushed.and_then(|pushed| repo.changes(pushed, None).ok()).is_none_or(|changes| changes.keys().any(is_own));
    let base = pushed.and_then(|pushed| repo.merge_base(repo.head_commit().ok()?, pushed).ok());
    differs.then(|| match base.is_some() && base != pushed {
        true => format!("the branch {branch} has later commits, and Flux applies what it finds there; pull them"),
        false => {
            format!("what is here is not pushed to the branch {branch}; Flux applies what it finds there, so push it")
        }
    })
}
