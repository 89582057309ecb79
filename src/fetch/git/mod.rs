//! Git repositories. They are read with libgit2, and changed with the `git` program, so that the user's hooks,
//! signing and SSH settings apply.

mod base;
mod branch;
mod commit;
mod conflicts;
mod download;
mod history;
mod remote;
mod repo;
mod revision;
mod settings;
mod unpushed;
mod url;
mod work_tree;

pub(crate) use base::CommitId;
pub(crate) use branch::{Head, local_ref};
pub(crate) use commit::{Committed, pack};
pub(crate) use conflicts::Conflict;
pub(crate) use download::Download;
pub(crate) use remote::{PushResult, Remote, Verdict};
pub(crate) use repo::{Repo, find_root};
pub(crate) use unpushed::Unpushed;
pub(crate) use url::GitUrl;
pub(crate) use work_tree::WorkTree;

use crate::base::diag::{Error, Result};
use crate::base::process::{Command, Environment, Output};
use crate::k8s::redact;

/// libgit2 does not download what a partial clone has left out.
const HOW_TO_COMPLETE: &str = "run `git fetch --refetch --no-filter`, or clone without `--filter`";

/// `git`, without the variables through which a hook that runs gen would point it at another repository or index.
fn command(env: &Environment) -> Command {
    env.command("git").without(&[
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_COMMON_DIR",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
    ])
}

/// Runs git, and reports what it said if it fails. `doing` completes "git could not ...".
fn run(command: Command, input: &[u8], doing: &str) -> Result<()> {
    require_success(&command.run(input)?, doing)
}

fn require_success(output: &Output, doing: &str) -> Result<()> {
    match output.success {
        true => Ok(()),
        false => Err(Error::new(format!("git could not {doing}"))
            .quoting(redact::url_credentials(&output.stderr))
            .quoting(String::from_utf8_lossy(&output.stdout))),
    }
}

/// Fails unless there is a git to commit with.
pub(crate) fn require_program(env: &Environment) -> Result<()> {
    run(command(env).args(["--version"]), b"", "start")
}

fn unreadable(cause: git2::Error) -> Error {
    let error = Error::new(format!("cannot read the git repository: {}", cause.message()));
    match cause.code() {
        git2::ErrorCode::Owner => error.hint("if you trust it, run `git config --global --add safe.directory PATH` with that path"),
        _ if cause.message().contains("sdir") => {
            error.hint("gen reads no sparse index; run `git sparse-checkout reapply --no-sparse-index`")
        }
        _ if cause.message().contains("object format") => error.hint(
            "gen reads only SHA-1 repositories; to convert this one, pipe `git fast-export --all` into `git fast-import` in a new one",
        ),
        _ if cause.message().contains("refstorage") => {
            error.hint("gen reads no reftable; run `git refs migrate --ref-format=files`")
        }
        _ if cause.message().contains("extension") => error.hint("gen does not know this feature of git; work in a new clone without it"),
        git2::ErrorCode::NotFound if cause.class() == git2::ErrorClass::Odb => error.hint(format!("in a partial clone, {HOW_TO_COMPLETE}; in any other, run `git fsck`")),
        _ => error.hint("`git fsck` may tell more"),
    }
}

/// Whether git takes this for the name of a branch.
pub(crate) fn is_branch_name(name: &str) -> bool {
    // On a command line, `@` means HEAD.
    name != "@" && git2::Branch::name_is_valid(name).unwrap_or(false)
}
