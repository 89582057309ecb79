//! What the commands that talk to a cluster share: their flags, and how they tell which cluster it is.

use std::path::PathBuf;
use std::time::Duration;

use super::location::Location;
use super::terminal;
use crate::analysis::Options;
use crate::analysis::config::Config;
use crate::base::diag::{Error, Result, shell_word};
use crate::base::process::Environment;
use crate::live::cluster::{self, Client, Connection, Context};

const LONGEST_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct ConnectArgs {
    /// The kubeconfig [default: the files in KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kube context [default: the one set with `gen cluster context`; without one, or with `--kubeconfig`, the
    /// current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Run kubectl on this node through ssh; `--kubeconfig` and `--context` then refer to the node's files
    #[arg(long, value_name = "USER@HOST")]
    ssh: Option<String>,
    /// Use the kind cluster of this name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["kubeconfig", "context", "ssh"], value_parser = super::kind::name)]
    kind: Option<String>,
    /// How long to wait in all, such as 90s or 10m [default: 5m, and 20s for a server that does not answer]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(super) timeout: Option<Duration>,
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let written = text.parse::<jiff::SignedDuration>().ok().and_then(|span| span.try_into().ok());
    let parsed = text.parse().map(Duration::from_secs).ok().or(written);
    parsed
        .filter(|time| !time.is_zero() && *time <= LONGEST_TIMEOUT)
        .ok_or("write a time of up to a week, such as 90s or 10m".to_owned())
}

impl ConnectArgs {
    /// The context of the cluster that is meant, unless a flag says where to go.
    pub(super) fn context(&self, location: &Location, env: &Environment) -> Result<Option<Context>> {
        if self.kubeconfig.is_some() || self.context.is_some() || self.ssh.is_some() || self.kind.is_some() {
            return Ok(None);
        }
        let repository = location.repository(env)?;
        let config = Config::load_any(&repository.work_tree()?)?;
        let mut names: Vec<String> = config
            .iter()
            .flat_map(|config| config.clusters.keys().chain(config.entry_points.keys()))
            .cloned()
            .collect();
        if names.is_empty() && location.cluster.is_none() {
            // With `--path`, a command works in a repository in which no cluster can be found.
            let found = repository.analysis(&Options::default()).and_then(|analysis| analysis.clusters());
            names.extend(found.into_iter().flatten().map(|entry| entry.name));
        }
        let cluster = location.cluster.as_ref().or(names.first().filter(|_| names.len() == 1));
        Ok(cluster.and_then(|cluster| Context::of(&repository, config.as_ref(), cluster)))
    }

    /// For a command that only reads the cluster, and sends it no secret.
    pub(super) fn connect(&self, location: &Location, env: &Environment) -> Result<Client> {
        self.connect_through(self.context(location, env)?.as_ref(), env)
    }

    /// For a command that changes the cluster or takes keys from it, where the repository must not choose the server.
    pub(super) fn connect_as_chosen(&self, location: &Location, env: &Environment) -> Result<Client> {
        match self.context(location, env)? {
            Some(context) if !context.is_own => {
                Err(context.unconfirmed(Error::new("this command needs a context that you have chosen yourself")))
            }
            context => self.connect_through(context.as_ref(), env),
        }
    }

    pub(super) fn connect_through(&self, context: Option<&Context>, env: &Environment) -> Result<Client> {
        if let Some(Context { cluster, name, .. }) = context {
            terminal::progress(&format!("connecting to the cluster {cluster} through the context {name}"));
        }
        self.through(context, env, |text| terminal::note(text))
    }

    /// `notify` tells the user why the command takes longer.
    pub(super) fn through(
        &self,
        context: Option<&Context>,
        env: &Environment,
        notify: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Client> {
        let timeout = self.timeout;
        if let Some(name) = &self.kind {
            return super::kind::program(env).connect(name, timeout);
        }
        let connection = Connection {
            given: None,
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone().or(context.map(|context| context.name.clone())),
            ssh: self.ssh.clone(),
            timeout,
        };
        Client::connect(&connection, env, notify).map_err(|error| match context {
            Some(Context { cluster, .. }) => error.note(format!(
                "`gen cluster context {} CONTEXT --mine` gives the cluster another context, for you alone",
                shell_word(cluster)
            )),
            None => error,
        })
    }
}

/// gen.yaml, and the name of its cluster that `client` leads to.
pub(super) fn managed(client: &Client, location: &Location, env: &Environment) -> Result<(Config, String)> {
    cluster::identify_managed(client, &location.repository(env)?, location.cluster.as_deref())
}
