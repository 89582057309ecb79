//! The way to a workload's site.

use std::time::Duration;

use super::{Entity, Site, token};
use crate::analysis::workload::{self, Declared};
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::base::tree::Tree;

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
    Site::open(&declared.workload.vcd, token::find(declared, tree, env)?, timeout.unwrap_or(DEFAULT_TIMEOUT))
}

/// The workload's cluster on its site, which must be there.
pub(crate) fn require(site: &Site, name: &str, id: Option<&str>) -> Result<Entity> {
    site.find(name, id)?.ok_or_else(|| {
        Error::new(format!("the site shows no cluster {name}"))
            .note("either it is not there, or this user may not see it")
            .hint(format!("check the token; `gen workload apply {name}` creates the cluster"))
    })
}
