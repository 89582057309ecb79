//! The way from edits to a commit, for the commands that look after a repository that gen manages.

use std::path::Path;

use rayon::prelude::*;

use super::change::{self, Change, ChangeArgs, Wish};
use super::location::{self, Location};
use crate::bundle::{self, Edits};
use crate::config::{CONFIG_FILE, LOCK_FILE};
use crate::diag::{Error, Result};
use crate::git::{self, Repo};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::tree::{self, Tree};

pub(super) fn wish(message: impl Into<String>, edits: Edits) -> Wish {
    Wish { notes: edits.notes, ..Wish::new(message, edits.files) }
}

/// The repository at `root`, unless that is a plain folder.
pub(super) fn open_repo(root: &Path) -> Result<Option<Repo>> {
    (git::find_root(root) == Some(root)).then(|| Repo::open(root)).transpose()
}

/// The files that git tracks, or would.
pub(super) fn files(work: &dyn Tree, repo: Option<&Repo>) -> Result<Vec<String>> {
    repo.map_or_else(|| work.files(""), |repo| repo.files(work))
}

/// Says what a command wants, given the work tree and its repository.
type Wisher<'a> = dyn Fn(&dyn Tree, Option<&Repo>) -> Result<Wish> + 'a;

/// Carries out a wish in a repository that gen manages.
pub(super) fn commit(
    location: &Location,
    args: &ChangeArgs,
    keyring: &Keyring<'_>,
    env: &Environment,
    wish: &Wisher<'_>,
) -> Result<Change> {
    let root = location.root(env)?;
    change::make(&root, args, keyring, env, &|work| {
        if !work.exists(CONFIG_FILE)? {
            return Err(location::no_config(&root));
        }
        change::require_repository(&root, args)?;
        Ok(Wish { credentials: args.credentials(None, env)?, ..wish(work, open_repo(&root)?.as_ref())? })
    })
}

/// Fails if the edits would carry work of the user's into gen's commit, or overwrite it.
pub(super) fn require_committed(edits: &Edits, work: &dyn Tree, repo: Option<&Repo>, args: &ChangeArgs) -> Result<()> {
    let Some(repo) = repo.filter(|_| !args.no_commit && !args.dry_run) else { return Ok(()) };
    let head: &dyn Tree = &repo.head()?;
    let is_gens = |path: &str| [CONFIG_FILE, LOCK_FILE].contains(&path) || path.starts_with("keys/");
    let require = |path: &String| {
        let Some(now) = work.read(path)?.map(|bytes| tree::comparable(&bytes)) else { return Ok(()) };
        if !bundle::is_pristine(&now) && head.read(path)?.is_none_or(|bytes| tree::comparable(&bytes) != now) {
            return Err(Error::in_file(path, "gen must change this file, which has changes that are not committed")
                .hint("commit or stash them first, or pass `--no-commit`"));
        }
        Ok(())
    };
    let paths = edits.files.par_iter().map(|(path, _)| path).filter(|path| !is_gens(path));
    paths.map(require).find_first(Result::is_err).unwrap_or(Ok(()))
}
