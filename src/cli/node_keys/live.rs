//! `gen node-keys verify` and `migrate`.

use serde_json::json;

use crate::analysis::config::{self, Cluster, Lock};
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::change::{ChangeRequest, plan};
use crate::cli::change::ChangeArgs;
use crate::cli::connect::{self, ConnectArgs};
use crate::cli::location::Location;
use crate::cli::table::{Format, table};
use crate::cli::{Outcome, terminal};
use crate::live::cluster::Client;
use crate::live::cluster::node_keys::{self, Patch, Replica};

pub(super) fn verify(
    set: Option<&str>,
    format: Format,
    args: &ConnectArgs,
    location: &Location,
    env: &Environment,
) -> Result<Outcome> {
    let client = args.connect(location, env)?;
    let (config, name) = connect::managed(&client, location, env)?;
    let lock = Lock::load(&location.repository(env)?.work_tree()?)?;
    report(&client, config.one(Some(&name))?, &lock, set, format)
}

fn report(client: &Client, cluster: &Cluster, lock: &Lock, set: Option<&str>, format: Format) -> Result<Outcome> {
    let ids = lock.clusters.get(&cluster.name).map(|entry| entry.node_keys.clone()).unwrap_or_default();
    let mut replicas: Vec<Replica> = Vec::new();
    for keys in plan::node_keys::choose(cluster, set)? {
        replicas.extend(node_keys::verify(client, keys, &ids)?);
    }
    let row = |replica: &Replica| {
        let verdict = match (&replica.problem, &replica.live_id, replica.is_peer) {
            (Some(problem), Some(live), _) if replica.id != replica.live_id => format!("{problem}: {live}"),
            (Some(problem), ..) => problem.clone(),
            (None, _, Some(_)) => "ok".to_owned(),
            (None, _, None) => "ok; no `status.peers` to compare with".to_owned(),
        };
        [replica.node.clone(), replica.id.clone().unwrap_or_default(), verdict]
    };
    terminal::data(match format {
        Format::Text => table(&replicas.iter().map(row).collect::<Vec<_>>()),
        Format::Json => format!("{:#}\n", json!({"cluster": cluster.name, "nodes": replicas})),
    })?;
    Ok(if replicas.iter().any(|replica| replica.problem.is_some()) { Outcome::Findings } else { Outcome::Success })
}

pub(super) fn migrate(
    set: &str,
    change: &ChangeArgs,
    args: &ConnectArgs,
    location: &Location,
    env: &Environment,
) -> Result<Outcome> {
    let (namespace, app) = set.split_once('/').ok_or_else(|| {
        Error::new("the name of the CosmosFullNode lacks its namespace")
            .hint("write NAMESPACE/NAME, such as `cosmos/hub`")
    })?;
    config::require_name("namespace", namespace).and(config::require_name("node", app))?;
    let (client, changer) = (args.connect_as_chosen(location, env)?, change.changer(location, env)?);
    let (_, name) = connect::managed(&client, location, env)?;
    let keys = node_keys::old_keys(&client, namespace, app)?;
    // Git comes first: once Flux applies these ConfigMaps, it would put back whatever other key git had.
    let made = changer.amend(&|work, _| {
        Ok(ChangeRequest::of_edits(
            format!("Carry over the node keys of {set}"),
            plan::node_keys::import(work, Some(&name), &keys, &changer.keyring)?,
        ))
    })?;
    for key in &keys {
        let outcome = match node_keys::restore(&client, app, key, changer.options.dry_run)? {
            Patch::Needed if changer.options.dry_run => "would be patched",
            Patch::Needed => "patched",
            Patch::Done => "has the key already",
            Patch::NotOwned => "left alone, as the operator does not own it yet; run this again once it does",
        };
        terminal::report(&format!("ConfigMap {}: {outcome}\n", key.node))?;
    }
    if changer.options.dry_run {
        return Ok(Outcome::Success);
    }
    let outcome = report(&client, made.config.one(Some(&name))?, &made.plan.lock, Some(set), Format::Text)?;
    terminal::note(format!(
        "{}nothing was deleted; remove the old Secrets yourself once `gen node-keys verify` passes under the new operator",
        if made.is_pushed { "" } else { "push the commit, or Flux may put other keys back; " }
    ));
    Ok(outcome)
}
