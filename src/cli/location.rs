//! Which repository and cluster a command is about.

use std::path::{Path, PathBuf};

use crate::analysis::Repository;
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::fetch::git::GitUrl;

#[derive(clap::Args)]
pub(super) struct Location {
    /// The repository [default: the one around the working directory]
    #[arg(long, global = true, value_name = "PATH")]
    pub(super) repo: Option<PathBuf>,
    /// The cluster [default: the only one; commands that check, list or render take all]
    #[arg(id = "cluster", long, global = true, value_name = "NAME")]
    pub(super) clusters: Vec<String>,
    /// The same, if exactly one is named.
    #[arg(skip)]
    pub(super) cluster: Option<String>,
}

impl Location {
    /// The same repository, with these clusters named.
    pub(super) fn with_clusters(&self, names: &[String]) -> Self {
        let mut clusters = names.to_vec();
        clusters.sort();
        clusters.dedup();
        let cluster = clusters.first().filter(|_| clusters.len() == 1).cloned();
        Self { repo: self.repo.clone(), clusters, cluster }
    }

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

    pub(super) fn repository(&self, env: &Environment) -> Result<Repository> {
        Ok(Repository::around(&self.start(env)?, self.repo.is_some()))
    }

    pub(super) fn root(&self, env: &Environment) -> Result<PathBuf> {
        Ok(self.repository(env)?.root().to_owned())
    }
}
