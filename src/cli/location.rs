//! Which repository and cluster a command is about.

use std::path::{Path, PathBuf};

use crate::config::{CONFIG_FILE, Config};
use crate::diag::{Error, Result};
use crate::git::{self, GitUrl};
use crate::process::Environment;
use crate::tree::Tree;

#[derive(clap::Args)]
pub(super) struct Location {
    /// The repository [default: the one around the working directory]
    #[arg(long, global = true, value_name = "PATH")]
    pub(super) repo: Option<PathBuf>,
    /// The cluster [default: the only one, or all for a command that can take several]
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) cluster: Option<String>,
}

impl Location {
    /// `--repo`, if it is a URL.
    pub(super) fn url(&self) -> Option<&str> {
        self.repo.as_deref().filter(|path| !path.exists())?.to_str().filter(|text| GitUrl::looks_remote(text))
    }

    /// The folder that was named, or the working directory. Paths that a command takes start here.
    pub(super) fn start(&self, env: &Environment) -> Result<PathBuf> {
        if self.url().is_some() {
            return Err(Error::new("only `gen bootstrap` takes a URL for `--repo`")
                .hint("clone the repository, and name its folder"));
        }
        let named = self.repo.as_deref().unwrap_or(Path::new("."));
        env.cwd().join(named).canonicalize().map_err(|cause| Error::io("open", named, &cause))
    }

    /// The top of the repository, which need not be under git.
    pub(super) fn root(&self, env: &Environment) -> Result<PathBuf> {
        let start = self.start(env)?;
        let has_config = |dir: &&Path| dir.join(CONFIG_FILE).is_file();
        let named = Some(start.as_path()).filter(|dir| self.repo.is_some() && has_config(dir));
        Ok(named
            .or_else(|| git::find_root(&start))
            .or_else(|| start.ancestors().find(has_config))
            .unwrap_or(&start)
            .to_owned())
    }
}

pub(super) fn no_config(root: &Path) -> Error {
    Error::new(format!("there is no gen.yaml in {}", root.display()))
        .hint("pass `--repo`, or start one with `gen bootstrap`")
}

pub(super) fn require_config(tree: &dyn Tree, root: &Path) -> Result<Config> {
    Config::load(tree)?.ok_or_else(|| no_config(root))
}
