//! The flags of every command that changes files.

use std::path::PathBuf;

use super::location::Location;
use super::terminal::Terminal;
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::change::{ChangeOptions, Changer};
use crate::format::keys::Keyring;

#[derive(Clone, clap::Args)]
pub(super) struct ChangeArgs {
    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Write the files, but do not commit them
    #[arg(long)]
    no_commit: bool,
    /// Commit on this branch, and create it if needed. The branch that Flux follows stays the same
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Push the branch
    #[arg(long)]
    push: bool,
    /// Push the branch, and open a pull request that shows what its merge does
    #[arg(long)]
    pr: bool,
    /// The branch that Flux follows [default: the one in gen.yaml, or the repository's main branch]
    #[arg(long, value_name = "NAME")]
    sync_branch: Option<String>,
    /// Overwrite files that were edited by hand, or override an error whose hint suggests this flag
    #[arg(long)]
    force: bool,
    /// The commit message
    #[arg(short, long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    message: Option<String>,
    /// Where to find the host keys of an SSH git server [default: ~/.ssh/known_hosts]
    #[arg(long, value_name = "FILE")]
    known_hosts: Option<PathBuf>,
}

impl ChangeArgs {
    /// For the repository that the global flags name.
    pub(super) fn changer<'a>(&self, location: &'a Location, env: &'a Environment) -> Result<Changer<'a>> {
        Ok(self.changer_at(location.root(env)?, location, env))
    }

    pub(super) fn changer_at<'a>(&self, root: PathBuf, location: &'a Location, env: &'a Environment) -> Changer<'a> {
        let (cluster, keyring) = (location.cluster.as_deref(), Keyring::new(env));
        Changer { root, cluster, options: self.options(), keyring, env, output: &Terminal }
    }

    pub(super) fn options(&self) -> ChangeOptions {
        let Self { dry_run, no_commit, branch, push, pr, sync_branch, force, message, known_hosts } = self.clone();
        ChangeOptions { dry_run, no_commit, branch, push, pr, sync_branch, force, message, known_hosts }
    }
}
