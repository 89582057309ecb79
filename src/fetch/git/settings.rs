//! The user's own settings for one clone. They are in its git directory, where no commit can change them.

use git2::{Config, ConfigLevel, ErrorCode};

use super::{Repo, unreadable};
use crate::base::diag::{Error, Result};

impl Repo {
    /// Not the global file: a cluster's name means something else in each repository.
    fn own_settings(&self) -> Result<Config> {
        self.inner.config().and_then(|all| all.open_level(ConfigLevel::Local)).map_err(unreadable)
    }

    /// The kube context that the user has chosen for a cluster.
    pub(crate) fn own_context(&self, cluster: &str) -> Option<String> {
        self.own_settings().ok()?.get_string(&context_key(cluster)).ok().filter(|name| !name.is_empty())
    }

    pub(crate) fn set_own_context(&self, cluster: &str, context: Option<&str>) -> Result<()> {
        let (mut settings, key) = (self.own_settings()?, context_key(cluster));
        let written = match context {
            Some(name) => settings.set_str(&key, name),
            None => {
                settings.remove(&key).or_else(|cause| (cause.code() == ErrorCode::NotFound).then_some(()).ok_or(cause))
            }
        };
        written.map_err(|cause| {
            Error::new(format!("cannot change this clone's git settings: {}", cause.message()))
                .hint("check that you may write `.git/config`; if a `config.lock` is beside it and no git command is running, remove that")
        })
    }
}

fn context_key(cluster: &str) -> String {
    format!("gen.{cluster}.context")
}
