//! Refuses a plan that has problems, would write through a link, or would leave something that Flux cannot build.

use std::sync::Arc;

use crate::analysis::config::{Cluster, Config};
use crate::base::diag::{Error, Gap, Reach, Result, abridged};
use crate::base::tree::{Kind, Tree, path};
use crate::change::plan::Plan;
use crate::engine::flux::{self, Artifact};
use crate::engine::kustomize::{self, Builder, Options};

/// `work` holds the files that the plan was made on, and `disk` those that it is written to. Returns each part that could not be built here.
pub(crate) fn validate(plan: &Plan, config: &Config, work: &dyn Tree, disk: &dyn Tree) -> Result<Vec<Gap>> {
    if let [(_, first), others @ ..] = &plan.problems[..] {
        let places =
            others.iter().map(|(_, other)| format!("also: {}", other.to_string().lines().next().unwrap_or("")));
        return Err(abridged(places).fold(first.clone(), Error::note));
    }
    plan.writes.keys().try_for_each(|file| require_plain_path(disk, file))?;
    let planned = plan.applied_to(work);
    let (as_flux, as_kustomize) = (
        flux::builder(Artifact::new(&planned, <_>::default()), None),
        Builder::new(Arc::new(plan.applied_to(work)), Options::default()),
    );
    let mut not_built = Vec::new();
    for cluster in config.clusters.values().filter(|cluster| touches(plan, cluster)) {
        let bundles = planned
            .list(&cluster.bundles_dir())?
            .into_iter()
            .filter(|(name, _)| ["secrets", "node-keys"].contains(&name.as_str()));
        let paths = [cluster.path.clone()]
            .into_iter()
            .chain(bundles.map(|(name, _)| path::child(&cluster.bundles_dir(), &name)));
        for built in paths
            .map(|dir| {
                flux::build_path(&as_flux, &dir, None).and_then(|built| {
                    built.left_out.into_iter().next().map_or(Ok(built.objects), |left_out| Err(left_out.reason))
                })
            })
            .chain([as_kustomize.build(&cluster.bootstrap_dir())])
        {
            if let Err(error) = built.and_then(kustomize::require_printable) {
                let failed = |error: Error| {
                    error.note(format!("the cluster {} would not build, so nothing was written", cluster.name))
                };
                not_built.push(error.into_gap(&cluster.name, Reach::Objects).map_err(failed)?);
            }
        }
    }
    Ok(not_built)
}

fn touches(plan: &Plan, cluster: &Cluster) -> bool {
    let dirs = [cluster.path.clone(), cluster.bootstrap_dir(), cluster.bundles_dir()];
    plan.writes.keys().chain(&plan.commits).any(|file| dirs.iter().any(|dir| path::is_within(file, dir)))
}

/// Every folder on the way must be a real one of this repository, or not exist yet.
fn require_plain_path(work: &dyn Tree, file: &str) -> Result<()> {
    for end in file.match_indices('/').map(|(end, _)| end).chain([file.len()]) {
        let part = &file[..end];
        let problem = match work.kind(part)? {
            None => break,
            Some(Kind::Link(_)) => "is a symbolic link, which neither git nor Flux follows",
            Some(Kind::File) if end < file.len() => "is a file where gen needs a folder",
            Some(Kind::Dir) if work.kind(&path::child(part, ".git"))?.is_some() => "is a git repository of its own",
            Some(_) => continue,
        };
        return Err(Error::in_file(part, format!("this {problem}"))
            .note(format!("gen must write {file}"))
            .hint("move it away"));
    }
    Ok(())
}
