//! From a workload in gen.yaml to its cluster on a site.

use std::time::Duration;

use super::task::Task;
use super::{Entity, Site, token};
use crate::analysis::config::Via;
use crate::analysis::workload::{self, Declared, history};
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::base::tree::Tree;
use crate::change::plan::workloads;
use crate::fetch::git::Repo;

/// For the commands that wait for no machine.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// For those that do.
pub(crate) const MACHINE_TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) fn open(
    declared: Declared<'_>,
    tree: &dyn Tree,
    timeout: Option<Duration>,
    env: &Environment,
) -> Result<Site> {
    // Among the rules is that the site is one to which a token may be sent.
    workload::check(declared).into_iter().next().map_or(Ok(()), Err)?;
    Site::open(declared, token::find(declared, tree, env)?, timeout.unwrap_or(DEFAULT_TIMEOUT))
}

/// The workload's cluster on its site, which must be there.
pub(crate) fn require(site: &Site, name: &str, id: Option<&str>) -> Result<Entity> {
    site.find(name, id)?.ok_or_else(|| {
        not_shown(name).hint(format!(
            "check the rights of the token's user; if the cluster does not exist yet, `gen workload apply {}` creates it",
            site.arguments
        ))
    })
}

pub(crate) fn not_shown(name: &str) -> Error {
    Error::new(format!("the site shows no cluster {name}")).note("either it is not there, or this user may not see it")
}

/// The same as [`open`], once it is clear that the workload is one to send, as this checkout has it.
pub(crate) fn open_to_apply(
    declared: Declared<'_>,
    tree: &dyn Tree,
    repo: Option<&Repo>,
    timeout: Option<Duration>,
    env: &Environment,
) -> Result<Site> {
    if declared.workload.via == Via::Flux {
        let problem = format!("the workload {} has `via: flux`, so only Flux applies it", declared.workload.name);
        return Err(declared.error("via", problem).hint("run `gen render`, and push the commit"));
    }
    workloads::require_rendered(declared, tree)?;
    repo.map(|repo| history::require_pulled(declared, tree, repo)).transpose()?;
    open(declared, tree, timeout.or(Some(MACHINE_TIMEOUT)), env)
}

/// What became of a cluster, with its ID.
pub(crate) enum Applied {
    Unchanged(String),
    Changed(String),
    Created(String, Task),
    /// Only after a dry run.
    Absent,
}

impl Site {
    /// Creates the workload's cluster, or changes the one that is there.
    pub(crate) fn apply(&self, declared: Declared<'_>, id: Option<&str>, dry_run: bool) -> Result<Applied> {
        if let Some(entity) = self.find(&declared.workload.name, id)? {
            let id = entity.id().to_owned();
            return Ok(if self.update(&id, declared, dry_run)? {
                Applied::Changed(id)
            } else {
                Applied::Unchanged(id)
            });
        }
        let topology = workloads::topology(&workloads::objects(declared, &<_>::default())?);
        workload::check_change(declared, None, &topology).into_iter().next().map_or(Ok(()), Err)?;
        if dry_run { Ok(Applied::Absent) } else { self.create(declared).map(|(id, task)| Applied::Created(id, task)) }
    }
}
