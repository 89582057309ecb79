//! `gen node-keys`.

mod live;

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use super::change::ChangeArgs;
use super::connect::ConnectArgs;
use super::input::read_input;
use super::location::Location;
use super::table::{Format, table};
use super::{Outcome, terminal};
use crate::analysis::config::{Config, Lock};
use crate::base::diag::{Result, Span};
use crate::base::process::Environment;
use crate::base::tree::{self};
use crate::change::plan::node_keys;
use crate::change::{ChangeRequest, summary};

/// Work with the peer-to-peer identities of CometBFT nodes
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen node-keys list\n  gen node-keys import cosmos/hub-0 node_key.json")]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print every node ID; this needs no key
    #[command(after_help = "Example:\n  gen node-keys list --cluster prod --format json")]
    List {
        /// The form of the list
        #[arg(long, default_value = "text")]
        format: Format,
    },
    /// Print the replicas' addresses inside the cluster, as a value for `persistent_peers`
    #[command(after_help = "Example:\n  gen node-keys peers cosmos/hub")]
    Peers {
        /// The nodes [default: all of the cluster's]
        #[arg(value_name = "NS/NAME")]
        set: Option<String>,
    },
    /// Give a replica a new key, and so a new node ID
    #[command(after_help = "Example:\n  gen node-keys rotate cosmos/hub-1")]
    Rotate {
        /// The replica
        #[arg(value_name = "NS/NAME-N")]
        node: String,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Import existing keys byte for byte, so that the nodes keep their IDs
    #[command(
        override_usage = "gen node-keys import [OPTIONS] [NS/NAME-N] <FILE>...",
        after_help = "Examples:\n  gen node-keys import cosmos/hub-0 node_key.json\n  \
            kubectl -n cosmos get secret hub-node-key-0 hub-node-key-1 -o yaml | gen node-keys import -"
    )]
    Import {
        /// A replica's name and its node_key.json, or manifests of ConfigMaps or of `<app>-node-key-<n>` Secrets;
        /// `-` is standard input
        #[arg(value_name = "FILE", required = true)]
        words: Vec<String>,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Compare the node IDs in git with the live ConfigMaps and `status.peers`; this needs no key
    #[command(after_help = "Example:\n  gen node-keys verify cosmos/hub --context prod")]
    Verify {
        /// The nodes [default: all of the cluster's]
        #[arg(value_name = "NS/NAME")]
        set: Option<String>,
        /// The form of the report
        #[arg(long, default_value = "text")]
        format: Format,
        #[command(flatten)]
        connect: ConnectArgs,
    },
    /// Keep node IDs across cosmos-operator's move from Secrets to ConfigMaps
    ///
    /// It reads the old Secrets, commits their keys, patches the ConfigMaps that the operator owns, and verifies. It
    /// deletes nothing. Stop the old operator first, since it would drop the keys again.
    #[command(after_help = "Example:\n  gen node-keys migrate cosmos/hub --context prod --push")]
    Migrate {
        /// The CosmosFullNode
        #[arg(value_name = "NS/NAME")]
        set: String,
        #[command(flatten)]
        change: ChangeArgs,
        #[command(flatten)]
        connect: ConnectArgs,
    },
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let cluster = location.cluster.as_deref();
    let change = match &args.command {
        Command::List { format } => return list(&read(location, env)?, cluster, *format),
        Command::Peers { set } => return peers(&read(location, env)?, cluster, set.as_deref()),
        Command::Verify { set, format, connect } => {
            return live::verify(set.as_deref(), *format, connect, location, env);
        }
        Command::Migrate { set, change, connect } => return live::migrate(set, change, connect, location, env),
        Command::Rotate { node, change } => change.changer(location, env)?.amend(&|work, _| {
            Ok(ChangeRequest::of_edits(
                format!("Rotate the node key of {node}"),
                node_keys::rotate(work, cluster, node)?,
            ))
        })?,
        Command::Import { words, change } => {
            let found = find_keys(words)?;
            let changer = change.changer(location, env)?;
            changer.amend(&|work, _| {
                Ok(ChangeRequest::of_edits(
                    "Import node keys",
                    node_keys::import(work, cluster, &found, &changer.keyring)?,
                ))
            })?
        }
    };
    terminal::report(&summary::identities(&change)).map(|()| Outcome::Success)
}

fn read(location: &Location, env: &Environment) -> Result<(Config, Lock)> {
    let (tree, config) = location.repository(env)?.managed()?;
    Ok((config, Lock::load(&tree)?))
}

fn list((config, lock): &(Config, Lock), cluster: Option<&str>, format: Format) -> Result<Outcome> {
    let (mut rows, mut nodes) = (Vec::new(), Vec::new());
    for cluster in config.select(cluster)? {
        let in_use: BTreeSet<String> = cluster.node_keys.iter().flat_map(|keys| keys.nodes()).collect();
        let mut ids: Vec<_> = lock.clusters.get(&cluster.name).into_iter().flat_map(|entry| &entry.node_keys).collect();
        // hub-2 comes before hub-10.
        ids.sort_by_key(|(node, _)| (node.trim_end_matches(|c: char| c.is_ascii_digit()), node.len(), *node));
        for (node, id) in ids {
            let is_used = in_use.contains(node);
            rows.push([cluster.name.as_str(), node, id, if is_used { "" } else { "retired" }].map(str::to_owned));
            nodes.push(json!({"cluster": cluster.name, "node": node, "id": id, "retired": !is_used}));
        }
    }
    terminal::data(match format {
        Format::Text => table(&rows),
        Format::Json => format!("{:#}\n", json!({"nodes": nodes})),
    })?;
    Ok(Outcome::Success)
}

fn peers((config, lock): &(Config, Lock), cluster: Option<&str>, set: Option<&str>) -> Result<Outcome> {
    terminal::data(node_keys::peers_of(config.one(cluster)?, lock, set)?.join(",") + "\n").map(|()| Outcome::Success)
}

/// The replica may stand before its file or after it.
fn find_keys(words: &[String]) -> Result<Vec<node_keys::Found>> {
    let is_file = |word: &str| word == "-" || Path::new(word).exists() || !node_keys::is_replica(word);
    let (node, files) = match words {
        [node, file] | [file, node] if !is_file(node) => (Some(node.as_str()), std::slice::from_ref(file)),
        files => (None, files),
    };
    let mut found = Vec::new();
    for file in files {
        let (name, bytes) = read_input(Path::new(file))?;
        found.extend(node_keys::found_in(&tree::decode(&bytes, &Span::file(&name))?, &Span::file(&name), node)?);
    }
    Ok(found)
}
