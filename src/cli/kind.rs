//! `gen kind`.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use ipnet::IpNet;
use secrecy::ExposeSecret;

use super::table::Format;
use super::{Outcome, connect, terminal};
use crate::analysis::config;
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::k8s::object::names;
use crate::live::kind::{Kind, Settings};

/// Beyond this, the node's host name may not fit.
const MAX_NAME: usize = 50;

const EXAMPLES: &str = "\
Examples:
  gen kind create boot --docker-mounts --namespace capi-system
  gen kind kubeconfig boot > boot.kubeconfig
  gen kind list
  gen kind delete boot";

/// Run a temporary bootstrap cluster with kind
///
/// Your own kubeconfig is never touched: commands reach the cluster with `--kind NAME`.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a cluster of one node
    ///
    /// kind passes HTTP_PROXY, HTTPS_PROXY and NO_PROXY on to the node.
    #[command(after_help = EXAMPLES)]
    Create(CreateArgs),
    /// Print the kubeconfig of a cluster, which holds its administrator's key
    #[command(after_help = EXAMPLES)]
    Kubeconfig {
        /// The cluster
        #[arg(value_parser = name)]
        name: String,
    },
    /// List the kind clusters
    #[command(after_help = EXAMPLES)]
    List {
        /// The form of the list
        #[arg(long, default_value = "text")]
        format: Format,
    },
    /// Delete a cluster, after checking that it manages no Cluster API clusters
    #[command(after_help = EXAMPLES)]
    Delete {
        /// The cluster
        #[arg(value_parser = name)]
        name: String,
        /// Skip that check; the machines of any cluster that it manages are orphaned
        #[arg(long)]
        force: bool,
        /// How long to try its API server, such as 90s [default: 20s]
        #[arg(long, value_name = "TIME", value_parser = connect::duration)]
        timeout: Option<Duration>,
    },
}

#[derive(clap::Args)]
struct CreateArgs {
    /// The cluster
    #[arg(value_parser = name)]
    name: String,
    /// Mount the host's Docker socket, for Cluster API's Docker provider. It gives the node root on the host
    #[arg(long)]
    docker_mounts: bool,
    /// Publish a port of the node under the same number, on 127.0.0.1 unless an address is given
    #[arg(long, value_name = "[ADDRESS:]PORT", value_delimiter = ',', value_parser = port)]
    port: Vec<SocketAddr>,
    /// An environment variable for kind; if a name is repeated, the last value counts
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// The node's image [default: kind's]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// A namespace to create
    #[arg(long, value_name = "NAME")]
    namespace: Vec<String>,
    /// A host that the node reaches without the proxy, besides those in NO_PROXY
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    no_proxy: Vec<String>,
    /// The addresses of pods [default: kind's]
    #[arg(long, value_name = "SUBNET")]
    pod_cidr: Option<IpNet>,
    /// The addresses of services [default: kind's]
    #[arg(long, value_name = "SUBNET")]
    service_cidr: Option<IpNet>,
    /// Print kind's configuration, and create nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn name(text: &str) -> Result<String, String> {
    let is_valid = text.len() <= MAX_NAME && names::is_dns_subdomain(text);
    is_valid.then(|| text.to_owned()).ok_or(format!("use up to {MAX_NAME} lower-case letters, digits, `-` and `.`"))
}

fn port(text: &str) -> Result<SocketAddr, &'static str> {
    let address =
        text.parse::<u16>().map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse::<SocketAddr>());
    address
        .ok()
        .filter(|address| address.port() > 0)
        .ok_or("write a port from 1 to 65535, such as 8080 or 0.0.0.0:8080")
}

pub(super) fn program(env: &Environment) -> Kind<'_> {
    Kind { env, notify: |text| terminal::note(text) }
}

pub(super) fn run(args: &Args, env: &Environment) -> Result<Outcome> {
    let kind = program(env);
    match &args.command {
        Command::Create(args) => create(args, env)?,
        Command::Kubeconfig { name } => terminal::data(kind.kubeconfig(name)?.expose_secret())?,
        Command::List { format: Format::Text } => {
            terminal::data(kind.list()?.iter().map(|name| terminal::plain(name) + "\n").collect::<String>())?
        }
        Command::List { format: Format::Json } => {
            terminal::data(format!("{:#}\n", serde_json::json!({"clusters": kind.list()?})))?
        }
        Command::Delete { name, .. } if !kind.has(name)? => {
            terminal::report(&format!("There is no kind cluster {name}.\n"))?
        }
        Command::Delete { name, force, timeout } => {
            if !force {
                kind.require_idle(name, *timeout)?;
            }
            kind.delete(name)?;
            terminal::report(&format!("Deleted the kind cluster {name}.\n"))?;
        }
    }
    Ok(Outcome::Success)
}

fn create(args: &CreateArgs, env: &Environment) -> Result<()> {
    args.namespace.iter().try_for_each(|namespace| config::require_name("namespace", namespace))?;
    let (name, env, mut ports) = (&args.name, &environment(args, env)?, args.port.clone());
    ports.sort();
    ports.dedup();
    let settings = Settings {
        image: args.image.as_deref(),
        docker_mounts: args.docker_mounts,
        ports: &ports,
        pod_cidr: args.pod_cidr,
        service_cidr: args.service_cidr,
    };
    if args.dry_run {
        return terminal::data(settings.text());
    }
    terminal::progress(&format!("creating the kind cluster {name}"));
    let kind = program(env);
    kind.create(name, &settings)?;
    if !args.namespace.is_empty() {
        let made = kind.connect(name, None).and_then(|client| {
            Ok(args.namespace.iter().try_for_each(|namespace| client.ensure_namespace(namespace))?)
        });
        made.map_err(|cause| {
            Error::new(format!("the kind cluster {name} is running, but its namespaces were not made"))
                .caused_by(&cause)
                .hint(format!("create them with kubectl and the kubeconfig from `gen kind kubeconfig {name}`, or start over after `gen kind delete {name} --force`"))
        })?;
    }
    terminal::report(&format!("Created the kind cluster {name}. `gen apply --kind {name}` installs Flux there.\n"))
}

fn environment(args: &CreateArgs, env: &Environment) -> Result<Environment> {
    let mut env = env.clone();
    for pair in &args.env {
        let malformed =
            || Error::in_file("--env", "this is not a variable with a value").hint("write it as NAME=VALUE");
        let (name, value) = pair.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or_else(malformed)?;
        env = env.with_var(name, value);
    }
    if !args.no_proxy.is_empty() {
        let inherited = env.var("NO_PROXY").or(env.var("no_proxy")).unwrap_or("").split(',');
        let hosts: Vec<&str> =
            args.no_proxy.iter().map(String::as_str).chain(inherited).filter(|host| !host.is_empty()).collect();
        env = env.with_var("NO_PROXY", hosts.join(","));
    }
    Ok(env)
}
