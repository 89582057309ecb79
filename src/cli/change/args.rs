//! The flags of every command that changes files.

use std::path::{Path, PathBuf};

use crate::bundle::{Credentials, Token};
use crate::diag::{Error, Result};
use crate::process::Environment;
use crate::{git, tree};

#[derive(clap::Args)]
pub(in crate::cli) struct ChangeArgs {
    /// Show what would change, and write nothing
    #[arg(long)]
    pub(in crate::cli) dry_run: bool,
    /// Write the files, but do not commit them
    #[arg(long)]
    pub(in crate::cli) no_commit: bool,
    /// Switch to this branch, which is made if need be, and commit there. Flux does not start to follow it
    #[arg(long, value_name = "NAME")]
    pub(in crate::cli) branch: Option<String>,
    /// Push the branch
    #[arg(long)]
    push: bool,
    /// Push the branch, and open a pull request that shows what its merge does
    #[arg(long)]
    pub(super) pr: bool,
    /// The branch that Flux follows [default: the one in gen.yaml, or the repository's main branch]
    #[arg(long, value_name = "NAME")]
    pub(in crate::cli) sync_branch: Option<String>,
    /// Overwrite files that were edited by hand, or go on past a refusal that names this flag
    #[arg(long)]
    pub(in crate::cli) force: bool,
    /// The commit message
    #[arg(short, long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(super) message: Option<String>,
    /// Where to find the host keys of an SSH git server [default: ~/.ssh/known_hosts]
    #[arg(long, value_name = "FILE")]
    known_hosts: Option<PathBuf>,
}

impl ChangeArgs {
    pub(in crate::cli) fn credentials(&self, token: Option<Token>, env: &Environment) -> Result<Credentials> {
        let read = |path: &Path| Ok::<_, Error>((path.display().to_string(), tree::read_text(path)?));
        let known_hosts = match &self.known_hosts {
            Some(path) => Some(read(path)?),
            // Most runs need no host key, so an unreadable default file counts as none.
            None => env.path("HOME").and_then(|home| read(&home.join(".ssh/known_hosts")).ok()),
        };
        Ok(Credentials { known_hosts, replace_host_keys: self.known_hosts.is_some(), token, ..Credentials::default() })
    }

    pub(in crate::cli) fn pushes(&self) -> bool {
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
