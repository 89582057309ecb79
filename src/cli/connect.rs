//! What the commands that talk to a cluster share: their flags, and how they tell which cluster it is.

use std::path::PathBuf;
use std::time::Duration;

use super::location::Location;
use super::terminal;
use crate::analysis::config::Config;
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::live::cluster::{self, Client, Connection};

const LONGEST_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct ConnectArgs {
    /// The kubeconfig [default: the files in KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Go through ssh, and kubectl on that node; the kubeconfig and the context are then the node's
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
    pub(super) fn connect(&self, env: &Environment) -> Result<Client> {
        let timeout = self.timeout;
        if let Some(name) = &self.kind {
            return super::kind::program(env).connect(name, timeout);
        }
        let Self { kubeconfig, context, ssh, .. } = self;
        let connection = Connection {
            given: None,
            kubeconfig: kubeconfig.clone(),
            context: context.clone(),
            ssh: ssh.clone(),
            timeout,
        };
        Client::connect(&connection, env, |text| terminal::note(text))
    }
}

/// gen.yaml, and the name of its cluster that `client` leads to.
pub(super) fn managed(client: &Client, location: &Location, env: &Environment) -> Result<(Config, String)> {
    cluster::identify_managed(client, &location.repository(env)?, location.cluster.as_deref())
}
