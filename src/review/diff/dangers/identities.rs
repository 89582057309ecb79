//! Changes to who can decrypt, to a cluster's keys, and to node IDs.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::ClusterDiff;
use crate::analysis::config::{ClusterLock, Lock};
use crate::base::tree::{self, Tree, path};
use crate::format::sops::{CreationRules, Format, RULES_FILE, SopsFile, ciphertext};
use crate::review::diff::quoted;
use crate::review::diff::report::{Danger, DangerKind, Edit, Field, Name};

type Readers = BTreeSet<String>;

/// What the two versions of gen.lock say of one cluster.
pub(in crate::review::diff) fn in_lock(cluster: &str, old: &Lock, new: &Lock) -> Vec<Danger> {
    let Some((old, new)) = old.clusters.get(cluster).zip(new.clusters.get(cluster)) else { return Vec::new() };
    let mut dangers = Vec::new();
    if old.key != new.key && !old.key.is_empty() {
        let (from, to) = (quoted(&old.key), quoted(&new.key));
        let message =
            format!("changes from {from} to {to}; run `gen apply --keys-only --cluster {cluster}` before the merge");
        dangers.push(Danger::new(DangerKind::Key, "the cluster's SOPS key", message));
    }
    let deploy_key = |lock: &ClusterLock| lock.git.as_ref().map(|git| (git.server.clone(), git.deploy_key.clone()));
    if deploy_key(old).is_some() && deploy_key(old) != deploy_key(new) {
        let message = format!(
            "changes; the git server must know the new one, and `gen apply --keys-only --cluster {cluster}` gives it to the cluster"
        );
        dangers.push(Danger::new(DangerKind::Key, "the cluster's git credential", message));
    }
    for (node, id) in &old.node_keys {
        let message = match new.node_keys.get(node) {
            Some(same) if same == id => continue,
            Some(other) => format!("changes its node ID from {} to {}", quoted(id), quoted(other)),
            None => format!("gives up its node ID {}", quoted(id)),
        };
        dangers.push(Danger::new(DangerKind::NodeId, format!("node {node}"), message));
    }
    dangers
}

/// Keys that change in their objects, which gen.lock may not know of.
pub(super) fn node_keys(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    let changed = diff.deltas.iter().filter(|delta| delta.pair.both().is_some());
    changed.filter_map(|delta| in_fields(&delta.pair.name, &delta.fields)).collect()
}

pub(in crate::review::diff) fn in_fields(name: &Name, fields: &[Field]) -> Option<Danger> {
    let changed = fields.iter().filter(|field| matches!(field.edit, Edit::Changed | Edit::Removed));
    let keys: Vec<&str> = changed.filter_map(|field| field.path.strip_prefix("data[\"")?.strip_suffix("\"]")).collect();
    if keys.contains(&"node_key.json") {
        let node = format!("node {}/{}", name.namespace, name.name);
        return Some(Danger::new(DangerKind::NodeId, node, "has another key on each side, and so another node ID"));
    }
    let is_decryption_key = |key: &&str| name.kind == "Secret" && (key.ends_with(".asc") || key.ends_with(".agekey"));
    let keys: Vec<String> = keys.into_iter().filter(is_decryption_key).map(str::to_owned).collect();
    (!keys.is_empty()).then(|| Danger::new(DangerKind::Key, name, "changes or loses a decryption key").with(keys))
}

/// Who can open a file; `None` if it is absent or not encrypted.
fn readers(tree: &dyn Tree, file: &str) -> Option<Readers> {
    let text = tree::comparable(&tree.read(file).ok()??);
    let format = Format::detect(text.as_bytes()).or(ciphertext::is_in(&text).then(|| Format::of(file)))?;
    Some(SopsFile::parse(&text, format, &tree.span(file)).ok()?.readers())
}

/// The changed recipients of files and of the rules for new ones, whether Flux applies the files or not.
pub(in crate::review::diff) fn recipients(
    old: &dyn Tree,
    new: &dyn Tree,
    changed: &BTreeMap<String, bool>,
) -> Vec<Danger> {
    let both = |(file, _): (&String, _)| (file.clone(), readers(old, file), readers(new, file));
    let files: Vec<(String, Option<Readers>, Option<Readers>)> = changed.par_iter().map(both).collect();
    // A file that moves mostly keeps its name.
    let mut gone: BTreeMap<&str, Vec<&Readers>> = BTreeMap::new();
    for (file, before, _) in files.iter().filter(|(file, ..)| !changed[file]) {
        gone.entry(path::file_name(file)).or_default().extend(before);
    }
    let mut dangers = Vec::new();
    let mut by_change: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (file, before, after) in files.iter().filter(|(file, ..)| changed[file]) {
        let moved =
            gone.get(path::file_name(file)).filter(|all| after.as_ref().is_some_and(|after| !all.contains(&after)));
        match (before.as_ref().or(moved.and_then(|all| all.first().copied())), after) {
            (Some(before), Some(after)) if before != after => {
                by_change.entry(describe(before, after)).or_default().push(file.clone())
            }
            (Some(_), None) => {
                dangers.push(Danger::new(DangerKind::Recipients, file, "is no longer encrypted, or is damaged"))
            }
            _ => {}
        }
        if path::file_name(file) == RULES_FILE {
            dangers.extend(changed_rules(old, new, file));
        }
    }
    dangers.extend(by_change.into_iter().map(|(change, files)| {
        match &files[..] {
            [file] => Danger::new(DangerKind::Recipients, file, format!("changes its recipients: {change}")),
            _ => Danger::new(
                DangerKind::Recipients,
                format!("{} files", files.len()),
                format!("change their recipients: {change}"),
            )
            .with(files),
        }
    }));
    dangers
}

fn changed_rules(old: &dyn Tree, new: &dyn Tree, file: &str) -> Vec<Danger> {
    let [old, new] = [old, new].map(|tree| {
        let rules = tree.text(file).ok().flatten().and_then(|text| CreationRules::parse(&text, &tree.span(file)).ok());
        rules.map(|rules| rules.readers()).unwrap_or_default()
    });
    let differing = old.iter().filter_map(|(pattern, before)| {
        new.get(pattern).filter(|after| *after != before).map(|after| describe(before, after))
    });
    let danger = |change: String| {
        Danger::new(DangerKind::Recipients, file, format!("changes the recipients of new files: {change}"))
    };
    differing.collect::<BTreeSet<_>>().into_iter().map(danger).collect()
}

fn describe(old: &Readers, new: &Readers) -> String {
    let part = |verb: &str, these: &Readers, those: &Readers| {
        let names: Vec<String> = these.difference(those).map(quoted).collect();
        (!names.is_empty()).then(|| format!("{verb} {}", names.join(", ")))
    };
    [part("adds", new, old), part("removes", old, new)].into_iter().flatten().collect::<Vec<_>>().join("; ")
}
