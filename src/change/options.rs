//! How a change is to be delivered.

use std::path::{Path, PathBuf};

use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::base::tree;
use crate::change::plan::{Credentials, Token};
use crate::fetch::git;

/// Each is the flag of the same name.
#[derive(Clone)]
pub(crate) struct ChangeOptions {
    pub(crate) dry_run: bool,
    pub(crate) no_commit: bool,
    pub(crate) branch: Option<String>,
    pub(crate) push: bool,
    pub(crate) pr: bool,
    pub(crate) sync_branch: Option<String>,
    pub(crate) force: bool,
    pub(crate) message: Option<String>,
    pub(crate) known_hosts: Option<PathBuf>,
}

impl ChangeOptions {
    pub(super) fn credentials(&self, token: Option<Token>, env: &Environment) -> Result<Credentials> {
        let read = |path: &Path| Ok::<_, Error>((path.display().to_string(), tree::read_text(path)?));
        let known_hosts = match &self.known_hosts {
            Some(path) => Some(read(path)?),
            // Most runs need no host key, so an unreadable default file counts as none.
            None => env.path("HOME").and_then(|home| read(&home.join(".ssh/known_hosts")).ok()),
        };
        Ok(Credentials { known_hosts, replace_host_keys: self.known_hosts.is_some(), token, ..Credentials::default() })
    }

    pub(super) fn pushes(&self) -> bool {
        self.push || self.pr
    }

    /// Checks what can be checked without the repository.
    pub(super) fn validate(&self) -> Result<()> {
        for (flag, name) in [("--branch", &self.branch), ("--sync-branch", &self.sync_branch)] {
            if let Some(name) = name.as_ref().filter(|name| !git::is_branch_name(name)) {
                return Err(Error::in_file(flag, format!("`{}` is not a valid branch name", name.escape_debug()))
                    .hint("use a name such as `main` or `scale-hub`"));
            }
        }
        let need_commit = [("--pr", self.pr), ("--push", self.push), ("--branch", self.branch.is_some())];
        match need_commit.into_iter().find(|(_, given)| *given && self.no_commit) {
            Some((flag, _)) => Err(Error::new(format!("`{flag}` needs a commit, and `--no-commit` makes none"))
                .hint("leave one of the two out")),
            None => Ok(()),
        }
    }
}
