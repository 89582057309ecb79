//! The repository or plain folder that holds a Secret or a SOPS file, and how the file is found there.

use std::path::{Path, PathBuf};

use crate::analysis::Repository;
use crate::analysis::config::{CONFIG_FILE, Config, Lock};
use crate::base::diag::{Error, Result};
use crate::base::tree::Tree;
use crate::change::plan::secrets::{SecretName, Store};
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
    /// The one that the user has named.
    cluster: Option<&'a str>,
}

impl<'a> Folder<'a> {
    /// A repository with a gen.yaml.
    pub(crate) fn managed(repository: Repository, cluster: Option<&'a str>) -> Result<Self> {
        Ok(Self { work_tree: repository.managed()?.0, repository, cluster })
    }

    /// The repository around a file that need not exist yet, or else a folder above it; and the file's path from there.
    /// `named` is absolute, and `file` is as the user wrote it.
    pub(crate) fn around(named: &Path, file: &Path, cluster: Option<&'a str>) -> Result<(Self, String)> {
        let real = named.ancestors().find_map(|part| Some((part.canonicalize().ok()?, named.strip_prefix(part).ok()?)));
        let (real, rest) =
            real.ok_or_else(|| Error::new(format!("cannot open {}", file.display())).hint("check the path"))?;
        let dir = if real.is_dir() { real.as_path() } else { real.parent().unwrap_or(&real) };
        let has = |name: &str| dir.ancestors().find(|dir| dir.join(name).is_file());
        let root = git::find_root(dir).or_else(|| has(CONFIG_FILE)).or_else(|| has(RULES_FILE)).unwrap_or(dir);
        let full: PathBuf = real.components().chain(rest.components()).collect();
        let path = full.strip_prefix(root).ok().and_then(Path::to_str);
        let path = path.filter(|path| !full.is_dir() && !path.split('/').any(|part| part == ".." || part == ".git"));
        let path = path.ok_or_else(|| {
            Error::new(format!("{} cannot be a SOPS file", file.display())).hint("name a file, with a path in UTF-8")
        })?;
        let repository = Repository::at(root);
        Ok((Self { work_tree: repository.work_tree()?, repository, cluster }, path.to_owned()))
    }

    pub(crate) fn root(&self) -> &Path {
        self.repository.root()
    }

    pub(crate) fn work_tree(&self) -> &dyn Tree {
        &self.work_tree
    }

    /// Calls `use_it` with the folder of secrets of the cluster that is meant.
    pub(super) fn in_store<T>(
        &self,
        work: &dyn Tree,
        bootstrap: bool,
        use_it: impl FnOnce(Store<'_>) -> Result<T>,
    ) -> Result<T> {
        let config: &Config = &self.repository.require_config(work)?;
        use_it(Store { work, config, cluster: config.one(self.cluster)?, bootstrap })
    }

    /// The file of a target that must exist.
    pub(crate) fn find(&self, work: &dyn Tree, target: &Target, bootstrap: bool) -> Result<String> {
        let secret = match target {
            Target::File(path) if work.exists(path)? => return Ok(path.clone()),
            Target::File(path) => return Err(Error::in_file(path, "there is no such file").hint("check the path")),
            Target::Secret(secret) => secret,
        };
        self.in_store(work, bootstrap, |store| {
            let hint = match (work.exists(&store.path(secret))?, work.exists(&store.other().path(secret))?) {
                (true, _) => return Ok(store.path(secret)),
                (false, true) if bootstrap => "leave out `--bootstrap`: it is one that Flux applies",
                (false, true) => "pass `--bootstrap`: it is one of those",
                (false, false) => {
                    store.require_free(secret, &Lock::load(work)?)?;
                    "`gen secret list` shows those that there are"
                }
            };
            Err(Error::new(format!("the cluster {} has no secret {secret}", store.cluster.name))
                .for_lack_of(store.path(secret))
                .hint(hint))
        })
    }

    /// Whether a Secret is to be read in bootstrap/: on request, or because it is only there.
    pub(crate) fn is_in_bootstrap(&self, target: &Target, asked: bool) -> bool {
        let is_in = |bootstrap: bool| self.find(self.work_tree(), target, bootstrap).is_ok();
        asked || (!is_in(false) && is_in(true))
    }
}
