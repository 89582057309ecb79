//! What git's history and the branch that Flux follows say of a workload.

use super::{Declared, Topology, rendered_file};
use crate::analysis::config::{CONFIG_FILE, Config, Via};
use crate::base::diag::{Error, Result};
use crate::base::tree::{self, Tree};
use crate::fetch::git::Repo;

/// Every committed gen.yaml, the latest first.
pub(crate) fn earlier_configs(repo: &Repo) -> Result<Vec<Config>> {
    Ok(repo
        .versions(CONFIG_FILE)?
        .iter()
        .filter_map(|bytes| Config::parse_of_any_flux(&tree::comparable(bytes)).ok())
        .collect())
}

/// Flux would make the cluster again while the followed branch has it.
pub(crate) fn require_gone(
    declared: Declared<'_>,
    tree: &dyn Tree,
    repo: Option<&Repo>,
    is_listed: bool,
    branch: &str,
) -> Result<()> {
    let (name, file) = (&declared.workload.name, rendered_file(&declared.dir()));
    if is_listed || tree.exists(&file)? {
        return Err(Error::new(format!("the workload {name} is still in git, so Flux would make it again")).hint(
            format!("run `gen workload remove {}`, and push or merge that into {branch}", declared.arguments()),
        ));
    }
    let Some(repo) = repo else { return Ok(()) };
    let followed: &dyn Tree = &repo.files_at(repo.followed(branch)?)?;
    match followed.exists(&file)? {
        true => Err(Error::new(format!("the workload {name} is still on the branch {branch}, which Flux follows"))
            .hint("push or merge its removal, and run `git fetch`")),
        false => Ok(()),
    }
}

/// Flux must see a pool at 0 before it sees it go. With CSE, `gen workload apply` holds the site's own record to that.
pub(crate) fn require_emptied(declared: Declared<'_>, pool: &str, repo: &Repo) -> Result<()> {
    let branch = declared.config.branch();
    if declared.workload.via == Via::Cse {
        return Ok(());
    }
    match Topology::rendered(&repo.files_at(repo.followed(branch)?)?, &declared.dir())? {
        Some(followed) if followed.has_machines_in(pool) => Err(Error::new(format!(
            "on the branch {branch}, which Flux follows, the pool {pool} still has machines"
        ))
        .note("if both changes reached Flux at once, they would keep running")
        .hint("push or merge the commit that scales it to 0, run `git fetch`, and wait until the machines are gone")),
        _ => Ok(()),
    }
}

/// Fails if the followed branch, as last fetched, has a change to the workload that this checkout would undo.
pub(crate) fn require_pulled(declared: Declared<'_>, work: &dyn Tree, repo: &Repo) -> Result<()> {
    let (branch, file) = (declared.config.branch(), rendered_file(&declared.dir()));
    let Ok(followed) = repo.followed(branch) else { return Ok(()) };
    let text_in = |tree: &dyn Tree| tree.read(&file).map(|bytes| bytes.map(|bytes| tree::comparable(&bytes)));
    let theirs = text_in(&repo.files_at(followed)?)?;
    if theirs == text_in(work)? {
        return Ok(());
    }
    // A shallow clone may lack the commit that both share, and then nothing shows that this side is the newer one.
    let shared = repo.merge_base(repo.head_commit()?, followed).ok();
    if theirs == shared.map(|commit| text_in(&repo.files_at(commit)?)).transpose()?.flatten() {
        return Ok(());
    }
    let name = &declared.workload.name;
    Err(Error::in_file(
        &file,
        format!("the branch {branch} has a change to the workload {name} that this checkout lacks"),
    )
    .note("applying would undo it, and may delete machines")
    .hint(format!("pull {branch}, and run the command again")))
}
