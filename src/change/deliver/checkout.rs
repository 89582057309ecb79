//! A checkout as a change sees it. The commit that gen makes holds HEAD and the plan, and nothing else of the work tree.

use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::analysis::config::{CONFIG_FILE, Config, LOCK_FILE};
use crate::base::diag::{Error, Result, abridged, git_path};
use crate::base::tree::{self, Overlay, Tree, path};
use crate::change::plan::{self, Plan};

#[derive(Clone, Copy)]
pub(crate) struct Checkout<'a> {
    /// With the files that a sparse checkout leaves out.
    pub(crate) work_tree: &'a dyn Tree,
    pub(crate) head: &'a dyn Tree,
    /// The paths at which the two may differ, each with whether HEAD has a file there.
    pub(crate) uncommitted: &'a BTreeMap<String, bool>,
}

fn text(tree: &dyn Tree, path: &str) -> Result<Option<String>> {
    Ok(tree.read(path)?.map(|bytes| tree::comparable(&bytes)))
}

impl<'a> Checkout<'a> {
    /// The files of HEAD, but those at the paths `except` as the work tree has them. Unlike HEAD itself, it has the
    /// files of submodules, and the line ends of the checkout.
    pub(crate) fn committed(&self, except: &[String]) -> Overlay<'a> {
        self.with_head_at(|path| !except.contains(path) || self.is_deleted(path))
    }

    /// The work tree, and the files that were deleted from it without a commit.
    pub(crate) fn undeleted(&self) -> Overlay<'a> {
        self.with_head_at(|path| self.is_deleted(path))
    }

    fn with_head_at(&self, test: impl Fn(&String) -> bool) -> Overlay<'a> {
        let paths = self.uncommitted.iter().filter(|(path, _)| test(path)).map(|(path, has)| (path.clone(), *has));
        Overlay::taking(self.work_tree, self.head, &paths.collect())
    }

    fn is_deleted(&self, path: &str) -> bool {
        self.uncommitted.get(path) == Some(&true) && self.work_tree.kind(path).is_ok_and(|kind| kind.is_none())
    }

    /// Whether the work tree has other content at a path than HEAD has.
    fn is_changed(&self, path: &str) -> Result<bool> {
        let may_differ = self.uncommitted.contains_key(path) || self.head.kind(path)?.is_none();
        Ok(may_differ && text(self.work_tree, path)? != text(self.head, path)?)
    }

    /// Whether the uncommitted changes of gen.yaml are about one operator, by name or by key, and about nothing else.
    pub(crate) fn drafts_only_operator(&self, who: &str) -> bool {
        let load = |tree: &dyn Tree| Config::load(tree).ok().flatten();
        let both =
            self.uncommitted.contains_key(CONFIG_FILE).then(|| load(self.head).zip(load(self.work_tree))).flatten();
        both.is_some_and(|(committed, drafted)| committed.equals_but_for_operator(&drafted, who))
    }

    /// Fails where a change that is made on HEAD would be encrypted to other keys than the user now means. `named` are
    /// the files that it takes from the work tree.
    pub(crate) fn require_committed_keys(&self, named: &[String]) -> Result<()> {
        let is_pending = |file: &str| Ok::<_, Error>(self.is_changed(file)? && !self.is_deleted(file));
        if is_pending(LOCK_FILE)? {
            return Err(Error::in_file(LOCK_FILE, "an earlier change of gen's is written, but not committed").hint(
                "commit it with `gen render`, or yourself with `git add` and `git commit`; or pass `--no-commit`",
            ));
        }
        if !is_pending(CONFIG_FILE)? || named.iter().any(|file| file == CONFIG_FILE) {
            return Ok(());
        }
        let drafted = Config::load(self.work_tree)?;
        // `gen render` commits only a gen.yaml that has clusters to render.
        let hint = match drafted.as_ref().is_some_and(|config| !config.clusters.is_empty()) {
            true => "run `gen render` first",
            false => "commit it first: `git add gen.yaml && git commit`",
        };
        let (Some(drafted), Ok(Some(committed))) = (drafted, Config::load(self.head)) else {
            return Err(Error::in_file(CONFIG_FILE, "the file is not committed as it is now").hint(hint));
        };
        let differs = |name: &&String| {
            let (before, now) =
                (committed.operators_of(&committed.clusters[*name]), drafted.operators_of(&drafted.clusters[*name]));
            before != now
        };
        match drafted.clusters.keys().filter(|name| committed.clusters.contains_key(*name)).find(differs) {
            Some(name) => Err(Error::in_file(
                CONFIG_FILE,
                format!("the operators of the cluster {name} have changes that are not committed"),
            )
            .hint("undo or stash that edit; operators are changed with `gen key add` and `gen key remove`")),
            None => Ok(()),
        }
    }

    /// Fails if writing these files would overwrite or commit changes of the user's.
    pub(crate) fn require_unchanged<'p>(
        &self,
        writes: impl Iterator<Item = (&'p String, &'p Option<String>)>,
    ) -> Result<()> {
        let require = |(path, new): (&String, &Option<String>)| {
            if !self.is_changed(path)? {
                return Ok(());
            }
            match text(self.work_tree, path)? {
                now if now == new.as_ref().map(|new| tree::comparable(new.as_bytes())) => Ok(()),
                Some(now) if plan::is_pristine(&now) => Ok(()),
                Some(_) => {
                    Err(Error::in_file(path, "gen must change this file, which has changes that are not committed")
                        .hint("commit or discard them first, or pass `--no-commit`"))
                }
                None => Ok(()),
            }
        };
        writes.collect::<Vec<_>>().into_par_iter().map(require).find_first(Result::is_err).unwrap_or(Ok(()))
    }

    /// Fails if a plan would put something else in the place of a file that git has and the work tree lacks. The file of
    /// a key is exempt while gen.lock is there, since that says whether the key stays or is given up.
    pub(crate) fn require_none_replaced(&self, plan: &Plan) -> Result<()> {
        for (path, new) in plan.writes.iter().filter(|(path, _)| self.is_deleted(path)) {
            let is_key = matches!(
                path.split('/').collect::<Vec<_>>()[..],
                ["bootstrap", _, _] | ["bundles", _, "node-keys", ..]
            );
            let new = new.as_ref().map(|new| tree::comparable(new.as_bytes()));
            if new.is_some() && new != text(self.head, path)? && !(is_key && self.work_tree.exists(LOCK_FILE)?) {
                self.require_not_deleted(path)?;
            }
        }
        Ok(())
    }

    /// Fails if HEAD has the file, which the work tree lacks. What gen has generated can be generated again.
    pub(crate) fn require_not_deleted(&self, path: &str) -> Result<()> {
        match text(self.head, path)? {
            Some(committed) if !plan::is_pristine(&committed) => {
                Err(Error::in_file(path, "gen must change this file, which git has but the work tree lacks")
                    .hint(format!("restore it with `git checkout HEAD -- {}`, or commit its deletion", git_path(path))))
            }
            _ => Ok(()),
        }
    }

    /// Adds to an error the uncommitted files that it may be about, since the user sees those and gen did not.
    pub(crate) fn explain(&self, error: Error, seen: &[String]) -> Error {
        let is_named = |file: &&String| {
            let is_lacking = error.lacking().is_some_and(|lacking| path::is_within(file, lacking));
            *file == CONFIG_FILE || error.span().name() == Some(file) || is_lacking
        };
        let unseen = self.uncommitted.keys().filter(is_named).filter(|file| !seen.contains(file));
        let files: Vec<String> = unseen.filter(|file| self.is_changed(file).unwrap_or(false)).cloned().collect();
        if files.is_empty() {
            return error;
        }
        let listed: Vec<String> = abridged(files.into_iter()).collect();
        error.note(format!("this command works on what is committed, without your changes to {}", listed.join(", ")))
    }
}
