//! Tells what a change did, and what to do next.

use std::fmt::Write;

use similar::TextDiff;

use super::{Change, ChangeOptions};
use crate::analysis::config::{CONFIG_FILE, Cluster, LOCK_FILE};
use crate::base::diag::{BOLD, Result, shell_word};
use crate::base::tree::{self, Tree};
use crate::change::plan::{self, Plan};

/// A line for each file. A dry run adds the changes to files that cannot hold a secret.
pub(super) fn files(plan: &Plan, work: &dyn Tree, committed: &dyn Tree, options: &ChangeOptions) -> Result<String> {
    let paths: std::collections::BTreeSet<&String> =
        plan.writes.keys().chain(plan.commits.iter().filter(|_| !options.no_commit)).collect();
    let (mut lines, mut diffs) = (String::new(), String::new());
    for path in paths {
        let (was_there, stays) = match plan.writes.get(path) {
            Some(text) => (work.exists(path)?, text.is_some()),
            None => (committed.exists(path)?, work.exists(path)?),
        };
        let verb = if !stays {
            "delete"
        } else if was_there {
            "update"
        } else {
            "create"
        };
        let _ = writeln!(lines, "  {verb}  {path}");
        if let (true, Some(Some(new))) = (options.dry_run && was_there, plan.writes.get(path)) {
            let (old, new) =
                (tree::comparable(&work.read(path)?.unwrap_or_default()), tree::comparable(new.as_bytes()));
            if plan::is_pristine(&old) || [CONFIG_FILE, LOCK_FILE, ".sops.yaml"].contains(&path.as_str()) {
                let _ = write!(diffs, "\n{}", TextDiff::from_lines(&old, &new).unified_diff().header(path, path));
            }
        }
    }
    Ok(lines + &diffs)
}

/// `commit` says where the commit is, if one was made.
pub(super) fn outcome(change: &Change, commit: Option<&str>, options: &ChangeOptions) -> String {
    let heading = match commit {
        _ if change.listing.is_empty() => return "Nothing to change.\n".to_owned(),
        Some(place) => format!("Committed {place}:"),
        None if options.dry_run => "Would change, but this is a dry run:".to_owned(),
        None => "Written, and not committed:".to_owned(),
    };
    format!("{BOLD}{heading}{BOLD:#}\n{}", change.listing)
}

/// The node IDs and the deploy key of the bootstrapped cluster, and the new ones of the others.
pub(crate) fn identities(change: &Change) -> String {
    let mut out = String::new();
    for (name, cluster) in &change.config.clusters {
        let Some(lock) = change.plan.lock.clusters.get(name) else { continue };
        let old = change.old_lock.clusters.get(name).filter(|_| change.cluster.as_ref() != Some(name));
        let nodes = cluster
            .node_keys
            .iter()
            .flat_map(|keys| keys.nodes())
            .filter(|node| old.is_none_or(|old| !old.node_keys.contains_key(node)));
        let rows: Vec<(String, &String)> =
            nodes.filter_map(|node| lock.node_keys.get(&node).map(|id| (node, id))).collect();
        if let Some(width) = rows.iter().map(|(node, _)| node.len()).max() {
            let _ = writeln!(out, "\n{BOLD}Node IDs of {name}:{BOLD:#}");
            out.extend(rows.iter().map(|(node, id)| format!("  {node:width$}  {id}\n")));
        }
        if let Some(key) = lock
            .git
            .as_ref()
            .filter(|_| old.is_none_or(|old| old.git != lock.git))
            .and_then(|git| git.deploy_key.as_ref())
        {
            let _ = writeln!(
                out,
                "\n{BOLD}Deploy key of {name}, to register with the git server for reading:{BOLD:#}\n{key}"
            );
        }
    }
    out
}

/// What is left to do until the commit is on the remote, on the branch that Flux follows.
fn publishing_step(change: &Change, has_origin: bool, options: &ChangeOptions) -> Option<Vec<String>> {
    let followed = change.config.branch();
    let review = change.branch.as_deref().filter(|branch| *branch != followed);
    if change.is_pushed {
        return review.map(|branch| vec![format!("Merge {branch} into {followed}, which Flux follows.")]);
    }
    let push = if options.no_commit { "Commit and push" } else { "Push" };
    let heading = match review {
        Some(branch) => format!("{push} it, and merge {branch} into {followed}, which Flux follows:"),
        None => format!("{push} it. Flux follows the branch {followed}:"),
    };
    let url = change.config.url().filter(|_| !has_origin);
    let add_remote = url.map(|url| format!("git remote add origin {}", shell_word(&url.to_string())));
    Some([heading].into_iter().chain(add_remote).chain(["git push -u origin HEAD".to_owned()]).collect())
}

/// `dir` is the repository as seen from the working directory.
pub(super) fn next_steps(
    change: &Change,
    cluster: &Cluster,
    dir: &str,
    has_origin: bool,
    options: &ChangeOptions,
) -> String {
    let mut steps: Vec<Vec<String>> = Vec::new();
    let mut add = |lines: &[&str]| steps.push(lines.iter().map(|line| (*line).to_owned()).collect());
    if dir != "." {
        add(&["Go to the repository:", &format!("cd {}", shell_word(dir))]);
    }
    let has_credentials = change.plan.lock.clusters.get(&cluster.name).is_some_and(|lock| lock.git.is_some());
    match change.config.url() {
        None => add(&[
            "Tell Flux where to pull from. Until then there is no GitRepository:",
            &format!("gen bootstrap --cluster {} --url URL", cluster.name),
        ]),
        Some(url) if url.is_https() && !has_credentials => {
            add(&[
                "If the repository is private, give Flux a token that can read it:",
                &format!("gen key git-credential --cluster {} < token.txt", cluster.name),
            ]);
        }
        Some(_) => {}
    }
    steps.extend(publishing_step(change, has_origin, options));
    steps.push(vec![
        "Install Flux and its keys in the live cluster:".to_owned(),
        format!("gen apply --cluster {}", cluster.name),
    ]);
    let numbered = steps.iter().zip(1..).map(|(lines, number)| format!("  {number}. {}\n", lines.join("\n       ")));
    format!("\n{BOLD}Next:{BOLD:#}\n{}", numbered.collect::<String>())
}
