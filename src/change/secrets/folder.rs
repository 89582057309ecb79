//! The repository or plain folder that holds a Secret or a SOPS file.

use std::path::{Path, PathBuf};

use crate::analysis::Repository;
use crate::analysis::config::{CONFIG_FILE, Config};
use crate::base::diag::{Error, Result};
use crate::base::tree::Tree;
use crate::change::plan::secrets::SecretName;
use crate::fetch::git::{self, WorkTree};
use crate::format::sops::RULES_FILE;

pub(crate) enum Target {
    Secret(SecretName),
    /// By its path from the folder's root.
    File(String),
}

impl std::fmt::Display for Target {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Secret(secret) => write!(out, "the secret {secret}"),
            Self::File(path) => out.write_str(path),
        }
    }
}

pub(crate) struct Folder<'a> {
    pub(super) repository: Repository,
    work_tree: WorkTree,
    /// Those that the user has named.
    pub(super) clusters: &'a [String],
}

impl<'a> Folder<'a> {
    /// A repository with a gen.yaml.
    pub(crate) fn managed(repository: Repository, clusters: &'a [String]) -> Result<Self> {
        let folder = Self::of(repository, clusters)?;
        if !Config::manages(folder.work_tree()) {
            return Err(folder.repository.no_config().note(
                "without one, name the Secret's file: `gen secret set FILE KEY`, `gen secret create --path FILE` and \
                 `gen secret encrypt FILE` work in any repository",
            ));
        }
        folder.repository.require_config(folder.work_tree()).map(|_| folder)
    }

    /// Any repository.
    pub(crate) fn of(repository: Repository, clusters: &'a [String]) -> Result<Self> {
        Ok(Self { work_tree: repository.work_tree()?, repository, clusters })
    }

    /// The repository around a file that need not exist yet, or else a folder above it; and the file's path from there.
    /// `named` is absolute, and `file` is as the user wrote it.
    pub(crate) fn around(named: &Path, file: &Path) -> Result<(Self, String)> {
        let real = named.ancestors().find_map(|part| Some((part.canonicalize().ok()?, named.strip_prefix(part).ok()?)));
        let refusal = || {
            Error::new(format!("{} cannot be a SOPS file", file.display()))
                .hint("name a file, and not a folder; its path must be UTF-8, and outside `.git`")
        };
        let (real, rest) = real.ok_or_else(refusal)?;
        let dir = if real.is_dir() { real.as_path() } else { real.parent().unwrap_or(&real) };
        let has = |name: &str| dir.ancestors().find(|dir| dir.join(name).is_file());
        let root = git::find_root(dir).or_else(|| has(CONFIG_FILE)).or_else(|| has(RULES_FILE)).unwrap_or(dir);
        let full: PathBuf = real.components().chain(rest.components()).collect();
        let path = full.strip_prefix(root).ok().and_then(Path::to_str);
        let path = path.filter(|path| !full.is_dir() && !path.split('/').any(|part| part == ".." || part == ".git"));
        let path = path.ok_or_else(refusal)?;
        Ok((Self::of(Repository::at(root), &[])?, path.to_owned()))
    }

    pub(crate) fn root(&self) -> &Path {
        self.repository.root()
    }

    pub(crate) fn work_tree(&self) -> &dyn Tree {
        &self.work_tree
    }
}
