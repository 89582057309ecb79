//! A repository with a work tree.

use std::path::{Path, PathBuf};

use git2::{Repository, RepositoryInitOptions, RepositoryState};

use super::revision::Revision;
use super::unreadable;
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::base::tree::{Kind, Tree, path};

const DEFAULT_BRANCH: &str = "main";

pub(crate) struct Repo {
    root: PathBuf,
    pub(super) inner: Repository,
}

/// The top of the work tree that holds `dir`.
pub(crate) fn find_root(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|above| above.join(".git").is_file() || above.join(".git/HEAD").exists())
}

impl Repo {
    /// `root` is the top of the work tree, absolute and free of links.
    pub(crate) fn open(root: &Path) -> Result<Self> {
        Ok(Self { root: root.to_owned(), inner: Repository::open(root).map_err(unreadable)? })
    }

    /// Makes a repository, with the hooks of the user's template if there is one.
    pub(crate) fn init(root: &Path, branch: Option<&str>) -> Result<Self> {
        let inner =
            Repository::init_opts(root, RepositoryInitOptions::new().initial_head(branch.unwrap_or(DEFAULT_BRANCH)))
                .map_err(|cause| {
                    Error::new(format!("cannot make a git repository in {}: {}", root.display(), cause.message()))
                })?;
        Ok(Self { root: root.to_owned(), inner })
    }

    pub(crate) fn clone(url: &str, into: &Path, env: &Environment) -> Result<()> {
        let clone = super::command(env).args(["clone", "--quiet", "--origin", "origin", "--", url]).args([into]);
        super::run(clone, b"", "clone the repository").map_err(|error| {
            error.hint("check the URL and your access; the repository must exist, but may be empty")
        })?;
        let repo = Repository::open(into).map_err(unreadable)?;
        // An empty remote is a new repository, whatever name its server would give the first branch.
        if repo.references().map_err(unreadable)?.next().is_none() {
            repo.set_head(&format!("refs/heads/{DEFAULT_BRANCH}")).map_err(unreadable)?;
        }
        Ok(())
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// The git directory of this work tree.
    pub(crate) fn git_dir(&self) -> &Path {
        self.inner.path()
    }

    /// The files of the current commit; none before the first.
    pub(crate) fn head(&self) -> Result<Revision> {
        Revision::open(&self.root, self.head_id()?)
    }

    /// The files of any revision that git can name, or of the remote's branch of that name.
    pub(crate) fn revision(&self, name: &str) -> Result<Revision> {
        self.files_at(self.commit_named(name)?)
    }

    /// The files of the work tree that git tracks, or would track once added.
    pub(crate) fn files(&self, work: &dyn Tree) -> Result<Vec<String>> {
        let index = self.inner.index().map_err(unreadable)?;
        let mut tracked = foldhash::HashSet::default();
        for entry in index.iter() {
            let file = String::from_utf8_lossy(&entry.path);
            path::upwards(&file).all(|path| tracked.insert(path.to_owned()));
        }
        let is_nested = |dir: &str| work.kind(&path::child(dir, ".git")).is_ok_and(|kind| kind.is_some());
        work.files_where("", &|path, kind| {
            (*kind != Kind::Dir || !is_nested(path))
                && (tracked.contains(path) || !self.inner.is_path_ignored(path).unwrap_or(false))
        })
    }

    pub(super) fn head_id(&self) -> Result<Option<git2::Oid>> {
        match self.inner.head() {
            Ok(head) => Ok(head.target()),
            Err(cause) if cause.code() == git2::ErrorCode::UnbornBranch => Ok(None),
            Err(cause) => Err(unreadable(cause)),
        }
    }

    /// The branch that is checked out, even if it has no commit yet.
    pub(crate) fn branch(&self) -> Option<String> {
        self.points_to("HEAD", "refs/heads/")
    }

    fn points_to(&self, reference: &str, prefix: &str) -> Option<String> {
        Some(self.inner.find_reference(reference).ok()?.symbolic_target().ok()??.strip_prefix(prefix)?.to_owned())
    }

    /// The branch that reviews are merged into, as far as the repository tells.
    pub(crate) fn main_branch(&self) -> Option<String> {
        let usual = [DEFAULT_BRANCH, "master"];
        let exists = |name: &&str| {
            ["heads", "remotes/origin"]
                .iter()
                .any(|side| self.inner.find_reference(&format!("refs/{side}/{name}")).is_ok())
        };
        self.points_to("refs/remotes/origin/HEAD", "refs/remotes/origin/")
            .or_else(|| self.branch().filter(|branch| usual.contains(&branch.as_str())))
            .or_else(|| usual.into_iter().find(exists).map(str::to_owned))
            .or_else(|| self.branch())
    }

    /// The URL of `origin` as it is written, without the user's `insteadOf` rewriting, which Flux would not share.
    pub(crate) fn origin(&self) -> Option<String> {
        self.inner.config().ok()?.get_string("remote.origin.url").ok()
    }

    /// Fails while a merge, a rebase or the like waits to be finished.
    pub(crate) fn require_idle(&self) -> Result<()> {
        match self.inner.state() {
            RepositoryState::Clean => Ok(()),
            _ => Err(Error::new("git is in the middle of a merge, rebase or similar operation")
                .hint("finish or abort it, or pass `--no-commit`; `git status` tells more")),
        }
    }
}
