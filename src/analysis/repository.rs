//! A repository on the disk, which need not be under git.

use std::path::{Path, PathBuf};

use super::entry::{self, SYNC_FILE};
use super::{Analysis, Options};
use crate::analysis::config::{CONFIG_FILE, Config};
use crate::base::diag::{Error, Result};
use crate::base::tree::{Cached, Tree, path};
use crate::fetch::git::{self, Repo, WorkTree};

pub(crate) struct Repository {
    root: PathBuf,
    /// `None` for a plain folder.
    git: Option<Result<Repo>>,
}

impl Repository {
    pub(crate) fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), git: (git::find_root(root) == Some(root)).then(|| Repo::open(root)) }
    }

    /// The one around a folder. If the user has named the folder, a gen.yaml in it makes it the top.
    pub(crate) fn around(start: &Path, is_named: bool) -> Self {
        let has_config = |dir: &&Path| dir.join(CONFIG_FILE).is_file();
        let named = Some(start).filter(|dir| is_named && has_config(dir));
        Self::at(
            named.or_else(|| git::find_root(start)).or_else(|| start.ancestors().find(has_config)).unwrap_or(start),
        )
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// `None` for a plain folder. It fails for a git repository that cannot be opened.
    pub(crate) fn git(&self) -> Result<Option<&Repo>> {
        self.git.as_ref().map(|opened| opened.as_ref().map_err(Error::clone)).transpose()
    }

    /// For work to which a git repository that cannot be opened is still a folder of files.
    pub(crate) fn readable_git(&self) -> Option<&Repo> {
        self.git().ok().flatten()
    }

    pub(crate) fn work_tree(&self) -> Result<WorkTree> {
        self.readable_git().map_or_else(|| Ok(WorkTree::of_folder(&self.root)), Repo::work_tree)
    }

    /// The files of `work` that git tracks, or would.
    pub(crate) fn files(&self, work: &dyn Tree) -> Result<Vec<String>> {
        self.readable_git().map_or_else(|| work.files(""), |repo| repo.files(work))
    }

    /// The work tree and its gen.yaml, which it must have.
    pub(crate) fn managed(&self) -> Result<(WorkTree, Config)> {
        let work = self.work_tree()?;
        self.require_config(&work).map(|config| (work, config))
    }

    /// The gen.yaml of one version of its files.
    pub(crate) fn require_config(&self, files: &dyn Tree) -> Result<Config> {
        Config::load(files)?.ok_or_else(|| self.no_config())
    }

    pub(crate) fn no_config(&self) -> Error {
        Error::new(format!("there is no gen.yaml with a cluster in {}", self.root.display()))
            .hint(super::config::NO_CLUSTER_HINT)
    }

    /// Adds to the user's options what git says of the repository.
    pub(crate) fn complete(&self, options: &Options) -> Options {
        let git = self.readable_git();
        Options {
            location: self.root.display().to_string(),
            urls: git.and_then(Repo::origin).into_iter().collect(),
            revision: git.and_then(|repo| repo.head_commit().ok()?.full()),
            clone: git.map(|repo| repo.root().to_owned()),
            ..options.clone()
        }
    }

    /// That of the work tree.
    pub(crate) fn analysis(&self, options: &Options) -> Result<Analysis<'static>> {
        let analysis = Analysis::open(Cached::new(self.work_tree()?), self.complete(options))?;
        if analysis.config().is_some_and(|config| !config.clusters.is_empty()) {
            return Ok(analysis);
        }
        self.files(analysis.tree()).map(|files| analysis.listing(files))
    }

    /// That of the work tree as a push would carry it.
    pub(crate) fn carried_analysis(&self, options: &Options) -> Result<Analysis<'static>> {
        let analysis = Analysis::open(Cached::new(self.work_tree()?), self.complete(options))?;
        self.files(analysis.tree()).map(|files| analysis.carrying(files))
    }

    /// The path of a folder that is part of this repository, and no other checkout that merely lies in it.
    pub(crate) fn own_folder(&self, dir: &Path) -> Result<Option<String>> {
        let Some(folder) = dir.strip_prefix(&self.root).ok().and_then(Path::to_str) else { return Ok(None) };
        let files = self.files(&self.work_tree()?)?;
        Ok(files.iter().any(|file| path::is_within(file, folder)).then(|| folder.to_owned()))
    }

    /// The files of a commit, by any name that git knows; or, for `REV...`, of its merge base with HEAD.
    pub(crate) fn revision(&self, name: &str) -> Result<impl Tree + use<>> {
        let no_git =
            || Error::new("this is no git repository that gen can read").hint("run it in a clone, or pass `--repo`");
        let repo = self.readable_git().ok_or_else(no_git)?;
        repo.files_at(match name.strip_suffix("...") {
            Some(other) => repo.merge_base(repo.commit_named(other)?, repo.head_commit()?)?,
            None => repo.commit_named(name)?,
        })
    }

    /// The branch that the sync files of a repository without gen.yaml name.
    pub(crate) fn synced_branch(&self, files: &dyn Tree) -> Option<String> {
        entry::followed_branch(files, &self.readable_git()?.tracked_named(SYNC_FILE).ok()?)
    }

    /// The branch that Flux follows; empty if nothing tells.
    pub(crate) fn followed_branch(&self, files: &dyn Tree) -> Result<String> {
        let named =
            Config::load(files)?.map_or_else(|| self.synced_branch(files), |config| Some(config.branch().to_owned()));
        Ok(named.or_else(|| self.readable_git()?.main_branch()).unwrap_or_default())
    }
}
