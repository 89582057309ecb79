//! What a change does to each cluster: two trees go in, and a report comes out.

mod charts;
mod dangers;
mod fate;
mod fields;
mod format;
pub(crate) mod live;
mod objects;
mod pairs;
mod redact;
mod releases;
mod report;
mod shape;
mod side;
mod veil;
mod versions;
mod writers;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use self::dangers::{Scene, deletions, identities, workloads};
pub(crate) use self::fate::Fate;
pub(crate) use self::format::{Heading, json, markdown, text};
pub(crate) use self::live::{Observation, Origin, Rejection};
use self::objects::Delta;
pub(crate) use self::report::{Cause, Report};
use self::report::{DangerKind, Differences};
use self::side::Side;
use crate::config::Lock;
use crate::diag::Result;
use crate::flux::{Entry, Graph, Settings, Walker};
use crate::keys::Keyring;
use crate::tree::{Overlay, Tree};
use crate::workload;

/// What to compare. Each array holds the base's, then the head's.
pub(crate) struct Subject<'a> {
    pub(crate) trees: [&'a dyn Tree; 2],
    pub(crate) settings: [&'a Settings<'a>; 2],
    /// The paths that differ, each with whether the head has a file there.
    pub(crate) changed: &'a BTreeMap<String, bool>,
    pub(crate) clusters: &'a [Cluster],
    /// Opens the files that differ, to tell which values really do.
    pub(crate) keyring: Option<&'a Keyring<'a>>,
}

/// One cluster, on the sides that have it.
pub(crate) struct Cluster {
    pub(crate) name: String,
    pub(crate) entries: [Option<Entry>; 2],
    /// The files that `gen apply` sends.
    pub(crate) bootstrap: [Vec<String>; 2],
    /// The folders of what `gen workload apply` sends, on either side.
    pub(crate) cse_workloads: BTreeSet<String>,
}

/// What takes objects from git to where they run.
#[derive(Clone, Copy, PartialEq)]
enum Sender {
    Flux,
    Apply,
    Cse,
}

/// Text from the repository inside a sentence. It stays text in Markdown too.
fn quoted(text: impl Display) -> String {
    format!("`{}`", text.to_string().replace('`', "'").replace(['\n', '\r'], " "))
}

/// Fails only if releases are to be rendered and there is no helm.
pub(crate) fn compare(subject: &Subject<'_>) -> Result<Report> {
    let [old_tree, new_tree] = subject.trees;
    let walkers = [0, 1].map(|side| Walker::new(subject.trees[side], subject.settings[side]));
    // A damaged gen.lock is for `gen check` to report. The keys' own objects are compared all the same.
    let locks = Lock::load(old_tree).ok().zip(Lock::load(new_tree).ok());
    let walk = |entries: &[Option<Entry>; 2]| {
        let side = |side: usize| entries[side].as_ref().map(|entry| walkers[side].walk(entry));
        let (mut old, mut new) = rayon::join(|| side(0), || side(1));
        releases::render([&mut old, &mut new], entries, &walkers, subject).map(|()| (old, new))
    };
    let releases = AtomicUsize::new(0);
    let compare_cluster = |cluster: &Cluster| {
        let graphs = walk(&cluster.entries)?;
        releases.fetch_add(graphs.1.as_ref().map_or(0, |graph| graph.releases().len()), Ordering::Relaxed);
        let mut parts = vec![compare_graphs(graphs, subject, Sender::Flux)];
        let [old, new] = [0, 1].map(|side| as_graph(subject.trees[side], "bootstrap", &cluster.bootstrap[side]));
        parts.push(compare_graphs((old, new), subject, Sender::Apply));
        for dir in &cluster.cse_workloads {
            let file = [workload::rendered_file(dir)];
            let side = |tree: &dyn Tree| as_graph(tree, dir, &file).filter(|_| tree.exists(&file[0]).unwrap_or(false));
            parts.push(compare_graphs((side(old_tree), side(new_tree)), subject, Sender::Cse));
        }
        let known = locks.as_ref().map(|(old, new)| identities::in_lock(&cluster.name, old, new)).unwrap_or_default();
        // gen.lock says more of a key than its object does.
        let has_new_key = known.iter().any(|danger| danger.kind == DangerKind::Key);
        for part in &mut parts {
            part.dangers.retain(|danger| {
                let is_known = known.iter().any(|better| better.subject == danger.subject);
                !(is_known || (has_new_key && danger.kind == DangerKind::Key))
            });
        }
        parts[0].dangers.extend(known);
        Ok(parts.into_iter().map(|part| (Some(cluster.name.clone()), part)).collect())
    };
    let by_cluster: Vec<Vec<_>> = subject.clusters.par_iter().map(compare_cluster).collect::<Result<_>>()?;
    let mut parts: Vec<_> = by_cluster.into_iter().flatten().collect();
    let dangers = identities::recipients(old_tree, new_tree, subject.changed);
    parts.push((None, Differences { dangers, ..Differences::default() }));
    // The process is about to end, which frees what was read faster than dropping it would.
    std::mem::forget(walkers);
    Ok(Report { releases: releases.into_inner(), ..Report::new(parts) })
}

/// The objects in some files, as if Flux applied a folder with nothing else.
fn as_graph(tree: &dyn Tree, dir: &str, files: &[String]) -> Option<Graph> {
    let (nothing, settings) = (Overlay::default(), Settings::default());
    let only = Overlay::taking(&nothing, tree, &files.iter().map(|file| (file.clone(), true)).collect());
    (!files.is_empty()).then(|| Walker::new(&only, &settings).walk(&Entry::at(&only, dir, "bootstrap")))
}

fn compare_graphs(graphs: (Option<Graph>, Option<Graph>), subject: &Subject<'_>, sender: Sender) -> Differences {
    let (old, new) = (&Side::new(graphs.0.as_ref()), &Side::new(graphs.1.as_ref()));
    let pairs = &pairs::pair(old, new);
    let deltas = objects::compare(pairs, old, new, subject.keyring);
    let scene = Scene { old, new, pairs, deltas: &deltas };
    let mut dangers = dangers::find(&scene);
    dangers
        .retain(|danger| sender == Sender::Flux || !matches!(danger.kind, DangerKind::Deletion | DangerKind::Orphan));
    dangers.extend(workloads::find(&scene));
    let mut versions = versions::of_charts(pairs, old, new);
    versions.extend(deltas.iter().flat_map(versions::of_images));
    let notes = |delta: &Delta<'_>| match (delta.pair.old, delta.pair.new) {
        _ if sender == Sender::Cse => vec!["of a workload with `via: cse`, which Flux does not apply".to_owned()],
        (_, None) if sender == Sender::Apply => vec!["leaves bootstrap/, and stays in the cluster".to_owned()],
        _ if sender == Sender::Apply => vec!["in bootstrap/, which `gen apply` sends".to_owned()],
        (Some(held), None) => vec![deletions::fate(held.object, held.unit, &scene).note()],
        _ => Vec::new(),
    };
    let notes: Vec<Vec<String>> = deltas.iter().map(notes).collect();
    let changes = deltas.into_iter().zip(notes).map(|(delta, notes)| delta.into_change(notes)).collect();
    Differences { dangers, versions, changes, gaps: side::gaps(old, new, subject.changed) }
}
