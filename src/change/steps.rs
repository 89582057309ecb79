//! What is left to do after a change of keys, and what a leaver may still know.

use crate::analysis::config::{Cluster, Config, Lock};
use crate::base::diag::{BOLD, Result, abridged};
use crate::base::tree::{Tree, path};
use crate::change::plan::git_credential_path;
use crate::change::plan::keys::Rekeyed;

/// True after a plain commit, `--push` and `--pr` alike.
const PUBLISH: &str = "Get the commit onto the branch that Flux follows, unless it is there already.";

/// A heading, and below it a list whose items have commands or paths on further lines.
fn section(heading: &str, items: &[Vec<String>], numbered: bool) -> String {
    if items.is_empty() {
        return String::new();
    }
    let item = |(lines, number): (&Vec<String>, usize)| {
        let mark = if numbered { format!("{number}.") } else { "-".to_owned() };
        let lines: Vec<String> = lines.iter().map(|line| line.replace(char::is_control, "\u{fffd}")).collect();
        format!("  {mark} {}\n", lines.join("\n       "))
    };
    format!("\n{BOLD}{heading}{BOLD:#}\n{}", items.iter().zip(1..).map(item).collect::<String>())
}

pub(super) fn next(steps: &[Vec<String>]) -> String {
    section("Next:", steps, true)
}

pub(super) fn list(heading: &str, items: impl IntoIterator<Item = String>) -> String {
    section(heading, &items.into_iter().map(|item| vec![item]).collect::<Vec<_>>(), false)
}

pub(super) fn item(text: &str, details: impl IntoIterator<Item = String>) -> Vec<String> {
    [text.to_owned()].into_iter().chain(details).collect()
}

pub(super) fn apply_keys(cluster: &String) -> String {
    format!("gen apply --keys-only --cluster {cluster}")
}

fn capped(files: &[&String]) -> Vec<String> {
    abridged(files.iter().map(|file| (*file).clone())).collect()
}

pub(super) fn after_rekeying(rekeyed: &Rekeyed, leaver: Option<&str>, work: &dyn Tree) -> Result<String> {
    let clusters = &rekeyed.rotated;
    let steps = [
        item(
            "From this commit, before it reaches the branch that Flux follows, give the cluster its keys:",
            clusters.iter().map(apply_keys),
        ),
        item(PUBLISH, None),
        item("Drop the earlier keys, and merge that too:", ["gen key rotate --finish".to_owned()]),
        item("Remove them from the live cluster too:", clusters.iter().map(apply_keys)),
    ];
    let mut report = if clusters.is_empty() { String::new() } else { next(&steps) };
    let mut exposed = Vec::new();
    if !rekeyed.skipped.is_empty() {
        let skipped = item(
            "These still have their old recipients, now and after any change:",
            capped(&rekeyed.skipped.iter().collect::<Vec<_>>()),
        );
        exposed.push(skipped);
    }
    let Some(leaver) = leaver else { return Ok(report + &section("Skipped:", &exposed, false)) };
    exposed.insert(
        0,
        item("Their access to the git server, and to the clusters, which hold the new keys. Revoke it first.", None),
    );
    let (config, lock) = (Config::require(work)?, Lock::load(work)?);
    let mut secrets: Vec<&String> = rekeyed.reencrypted.iter().collect();
    for cluster in clusters.iter().map(|name| &config.clusters[name]) {
        exposed.extend(identities(cluster, &lock));
        let node_keys = format!("{}/node-keys", cluster.bundles_dir());
        secrets.retain(|file| **file != git_credential_path(cluster) && !path::is_within(file, &node_keys));
    }
    if !secrets.is_empty() {
        exposed.push(item("The tokens and passwords in these files. Replace each where it was issued, and store it with `gen secret`:", capped(&secrets)));
    }
    report +=
        &section(&format!("Still exposed, since {} can read git's history:", leaver.escape_debug()), &exposed, false);
    Ok(report)
}

/// The git credential and the node keys, each with the command that replaces it.
fn identities(cluster: &Cluster, lock: &Lock) -> Vec<Vec<String>> {
    let (name, mut items) = (&cluster.name, Vec::new());
    let Some(entry) = lock.clusters.get(name) else { return items };
    items.extend(entry.git.as_ref().map(|git| match git.server.starts_with("ssh:") {
        true => item(&format!("The deploy key of {name}:"), [format!("gen key rotate --deploy-key --cluster {name}")]),
        false => item(&format!("The git token of {name}:"), [format!("gen key git-credential --cluster {name}")]),
    }));
    if !entry.node_keys.is_empty() {
        let commands: Vec<String> =
            entry.node_keys.keys().map(|node| format!("gen node-keys rotate --cluster {name} {node}")).collect();
        items.push(item(
            &format!("The node keys of {name}. A new key changes the node's ID:"),
            capped(&commands.iter().collect::<Vec<_>>()),
        ));
    }
    items
}

pub(super) fn after_finishing(clusters: &[String]) -> String {
    if clusters.is_empty() {
        return String::new();
    }
    next(&[
        item(PUBLISH, None),
        item("Remove the earlier keys from the live cluster too:", clusters.iter().map(apply_keys)),
    ])
}

pub(super) fn after_new_deploy_key(cluster: &Cluster) -> String {
    next(&[
        item("Register the new key with the git server.", None),
        item("Give it to the cluster:", [apply_keys(&cluster.name)]),
        item("Delete the old key from the git server.", None),
    ])
}

/// `is_first` says that Flux has so far pulled without a credential, as far as the repository knows.
pub(super) fn after_new_token(cluster: &Cluster, is_first: bool) -> String {
    match is_first && cluster.needs_git_url() {
        true => next(&[
            item(PUBLISH, None),
            item(
                "Give the cluster the token, and the source that names it:",
                [format!("gen apply --cluster {}", cluster.name)],
            ),
        ]),
        false => next(&[
            item("Give it to the cluster:", [apply_keys(&cluster.name)]),
            item(
                "After Flux's next pull, see that its source is ready:",
                [format!("gen status --cluster {}", cluster.name)],
            ),
            item("Revoke the old token at the git server.", None),
        ]),
    }
}

pub(super) fn after_retiring(cluster: &Cluster, lock: &Lock) -> String {
    let git = lock.clusters.get(&cluster.name).and_then(|entry| entry.git.as_ref());
    let revoke = git.map(|git| match &git.deploy_key {
        Some(key) => item("Delete its deploy key from the git server:", [key.clone()]),
        None => item("Revoke its token at the git server, once no other cluster pulls with it.", None),
    });
    let steps = [
        Some(item(&format!("{PUBLISH} The cluster keeps running, and its Flux fails on the missing folder."), None)),
        revoke,
        Some(item("Shut the cluster down. It still has its Secrets, and a key that opens git's history.", None)),
        Some(item(
            "Revoke the tokens and passwords that it had. If another cluster uses one of them, replace it there first.",
            None,
        )),
    ];
    next(&steps.into_iter().flatten().collect::<Vec<_>>())
}
