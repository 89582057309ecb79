//! The way from a request to a commit, and on to a pull request; and the requests of the commands that change files.

pub(crate) mod apps;
pub(crate) mod bootstrap;
mod branch;
pub(crate) mod ci;
pub(crate) mod clusters;
pub(crate) mod deliver;
pub(crate) mod init;
pub(crate) mod keys;
mod make;
mod merge;
mod options;
pub(crate) mod plan;
mod prepare;
mod publish;
pub(crate) mod recipients;
mod request;
pub(crate) mod root;
pub(crate) mod schemas;
pub(crate) mod secrets;
mod steps;
pub(crate) mod summary;
pub(crate) mod workloads;

use std::path::PathBuf;

use secrecy::SecretString;

pub(crate) use self::merge::Resolved;
pub(crate) use self::options::ChangeOptions;
pub(crate) use self::request::{ChangeRequest, Scope};
use crate::analysis::Repository;
use crate::analysis::config::{CONFIG_FILE, Config, Lock};
use crate::base::diag::{Error, Output, Result};
use crate::base::process::Environment;
use crate::base::tree::Tree;
use crate::change::plan::Plan;
use crate::fetch::git::{self, Repo};
use crate::format::keys::Keyring;

/// Makes changes in one repository, in the way that the user has asked for.
pub(crate) struct Changer<'a> {
    pub(crate) root: PathBuf,
    /// The one that the user has named.
    pub(crate) cluster: Option<&'a str>,
    pub(crate) options: ChangeOptions,
    pub(crate) keyring: Keyring,
    pub(crate) env: &'a Environment,
    pub(crate) output: &'a dyn Output,
}

/// Says what a command wants, given the files that the change starts from, and their git repository.
type Requester<'a> = dyn Fn(&dyn Tree, Option<&Repo>) -> Result<ChangeRequest> + 'a;

/// A validated plan, with what is needed to carry it out and to tell of it.
pub(crate) struct Change {
    pub(crate) plan: Plan,
    pub(crate) config: Config,
    pub(crate) old_lock: Lock,
    pub(crate) cluster: Option<String>,
    /// A line for each file.
    pub(crate) listing: String,
    /// The branch that is checked out afterwards.
    pub(crate) branch: Option<String>,
    pub(crate) is_pushed: bool,
    /// The repository has a gen.yaml.
    is_managed: bool,
    report: String,
    new_key: Option<SecretString>,
    message: String,
}

impl Changer<'_> {
    /// Makes the files match gen.yaml.
    pub(crate) fn render(&self) -> Result<Change> {
        let only = self.cluster.map(str::to_owned);
        self.amend_in(Scope::Render, &|_, _| {
            Ok(ChangeRequest { only: only.clone(), ..ChangeRequest::new("Render gen.yaml", <_>::default()) })
        })
    }

    /// Carries out a request in a repository that gen manages.
    pub(crate) fn amend(&self, request: &Requester<'_>) -> Result<Change> {
        self.amend_in(Scope::Files(&[]), request)
    }

    fn amend_in(&self, scope: Scope<'_>, request: &Requester<'_>) -> Result<Change> {
        self.make(scope, &|work| {
            let repository = self.repository();
            // A render of nothing but settings has nothing to do.
            if !(Config::manages(work) || (matches!(scope, Scope::Render) && work.exists(CONFIG_FILE)?)) {
                return Err(repository.no_config());
            }
            self.require_git()?;
            let credentials = self.options.credentials(None, self.env)?;
            Ok(ChangeRequest { credentials, ..request(work, repository.git()?)? })
        })
    }

    /// As it is now, since a change may make it, or switch its branch.
    fn repository(&self) -> Repository {
        Repository::at(&self.root)
    }

    fn is_under_git(&self) -> bool {
        git::find_root(&self.root) == Some(&self.root)
    }

    /// For the commands that should not make a repository.
    fn require_git(&self) -> Result<()> {
        if !self.is_under_git() && !self.options.dry_run {
            return Err(Error::new(format!("{} is not the top of a git repository", self.root.display())).hint(
                "run the command in a git clone of the repository; for a new one, run `git init` in that folder",
            ));
        }
        Ok(())
    }
}
