//! The way from edits to a commit, for the commands that look after a repository that gen manages.

use std::collections::BTreeSet;
use std::path::Path;

use super::change::{self, Change, ChangeArgs, Scope, Wish};
use super::location::{self, Location};
use crate::bundle::Edits;
use crate::bundle::keys::{OutOfReach, Scene};
use crate::config::CONFIG_FILE;
use crate::diag::Result;
use crate::git::{self, Repo};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::tree::{Kind, Tree};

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
    keyring: &Keyring,
    env: &Environment,
    wish: &Wisher<'_>,
) -> Result<Change> {
    commit_in(Scope::Files(&[]), location, args, keyring, env, wish)
}

pub(super) fn commit_in(
    scope: Scope<'_>,
    location: &Location,
    args: &ChangeArgs,
    keyring: &Keyring,
    env: &Environment,
    wish: &Wisher<'_>,
) -> Result<Change> {
    let root = location.root(env)?;
    change::make(&root, scope, args, keyring, env, &|work| {
        if !work.exists(CONFIG_FILE)? {
            return Err(location::no_config(&root));
        }
        change::require_repository(&root, args)?;
        Ok(Wish { credentials: args.credentials(None, env)?, ..wish(work, open_repo(&root)?.as_ref())? })
    })
}

/// Calls `use_it` with what a change of recipients works on. With `is_on_head`, `work` holds the committed files.
pub(super) fn in_scene<T>(
    work: &dyn Tree,
    repo: Option<&Repo>,
    keyring: &Keyring,
    skipped: Option<&[String]>,
    is_on_head: bool,
    use_it: impl FnOnce(&Scene<'_>) -> Result<T>,
) -> Result<T> {
    let mut files: BTreeSet<String> = files(work, repo)?.into_iter().collect();
    let Some(repo) = repo else {
        return use_it(&Scene { work, files: &Vec::from_iter(files), keyring, skipped, out_of_reach: None });
    };
    let (work_tree, mut uncommitted, mut in_submodules): (&dyn Tree, _, _) =
        (&repo.work_tree()?, Vec::new(), Vec::new());
    for (file, is_committed) in repo.uncommitted()? {
        if is_on_head && work_tree.kind(&file)? == Some(Kind::File) {
            uncommitted.push(file.clone());
        }
        // The commit has it, whatever the index and `.gitignore` say by now.
        files.extend((is_committed && work.kind(&file)? == Some(Kind::File)).then_some(file));
    }
    repo.submodules()?.iter().try_for_each(|dir| work_tree.files(dir).map(|found| in_submodules.extend(found)))?;
    let out_of_reach = Some(OutOfReach { work_tree, uncommitted: &uncommitted, in_submodules: &in_submodules });
    use_it(&Scene { work, files: &Vec::from_iter(files), keyring, skipped, out_of_reach })
}
