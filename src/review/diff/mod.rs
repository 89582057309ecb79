//! What a change does to each cluster: two trees go in, and a report comes out.

mod charts;
mod dangers;
mod field_schema;
mod fields;
mod format;
pub(crate) mod live;
mod live_values;
mod objects;
mod pairs;
mod prune;
mod releases;
mod report;
mod side;
#[cfg(test)]
mod tests;
mod versions;
mod writers;

use std::collections::BTreeSet;
use std::fmt::Display;

use rayon::prelude::*;

use self::dangers::{ClusterDiff, deletions, gate, identities, workloads};
pub(crate) use self::format::{Heading, danger_lines, findings, json, markdown, markdown_cell, text};
pub(crate) use self::live::{Observation, Origin, Rejection};
use self::objects::Delta;
pub(crate) use self::prune::PruneOutcome;
pub(crate) use self::report::Report;
use self::report::{Danger, DangerKind, Differences};
use self::side::Side;
use crate::analysis::config::{Cluster, Lock};
use crate::analysis::{Analysis, ClusterPair, Comparison, EntryPoint, Graph, Options, Reverted, Secrets, workload};
use crate::base::diag::{Cause, Gap, Result};
use crate::base::sides::Sides;
use crate::base::tree::{Overlay, Tree, path};
use crate::format::keys::Keyring;
use crate::k8s::redact::Fingerprints;
use crate::review::check::Checker;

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

/// `keyring` opens the files that differ, to tell which values really do.
pub(crate) fn compare(comparison: &Comparison<'_>, keyring: Option<&Keyring>, checker: &Checker<'_>) -> Result<Report> {
    let (trees, fingerprints) = (comparison.trees(), Fingerprints::new());
    let context = Context { keyring, fingerprints };
    // A damaged gen.lock is for `gen check` to report. The keys' own objects are compared all the same.
    let locks = trees.map(Lock::load).transpose().ok();
    let reverted = Reverted::new(&comparison.analyses.base, &comparison.analyses.head)?;
    let compare_cluster = |cluster: &ClusterPair| {
        let secrets = Secrets::Fingerprinted(fingerprints, keyring);
        let mut parts = vec![compare_graphs(&comparison.graphs(cluster, secrets), &context, Sender::Flux)];
        let mut hidden = Vec::new();
        if let Some(reverted) = &reverted {
            let graphs = comparison.graphs_under(reverted, cluster, secrets);
            hidden = gate::hidden_changes(&compare_graphs(&graphs, &context, Sender::Flux), &parts[0]);
        }
        if let Some(settings) = comparison.settings_of(cluster) {
            parts.extend(compare_outside_flux(trees, settings, &context)?);
        }
        let known = locks
            .as_ref()
            .map(|locks| identities::in_lock(&cluster.name, &locks.base, &locks.head))
            .unwrap_or_default();
        // gen.lock says more of a key than its object does.
        let has_new_key = known.iter().any(|danger| danger.kind == DangerKind::Key);
        for part in &mut parts {
            part.dangers.retain(|danger| {
                let is_known = known.iter().any(|better| better.subject == danger.subject);
                !(is_known || (has_new_key && danger.kind == DangerKind::Key))
            });
        }
        parts[0].dangers.extend(known);
        Ok((parts.into_iter().map(|part| (Some(cluster.name.clone()), part)).collect(), hidden))
    };
    let (by_cluster, hidden): (Vec<Vec<_>>, Vec<Vec<_>>) =
        comparison.clusters.par_iter().map(compare_cluster).collect::<Result<_>>()?;
    let mut parts: Vec<_> = by_cluster.into_iter().flatten().collect();
    let mut dangers = identities::recipients(trees.base, trees.head, &comparison.changed);
    let found: Vec<_> = parts.iter().flat_map(|(_, part)| &part.dangers).chain(&dangers).collect();
    let hidden = Vec::from_iter(hidden.into_iter().flatten().collect::<BTreeSet<String>>());
    let loosened = gate::find(comparison, checker, &found, reverted.as_ref().map(|reverted| (reverted, hidden)))?;
    dangers.extend(loosened);
    let store = comparison.analyses.head.options().store.as_ref();
    let gaps = store.iter().flat_map(|store| store.gaps()).map(|gap| gap.with_cause(Cause::Unbuilt)).collect();
    parts.push((None, Differences { dangers, gaps, ..Differences::default() }));
    let mut report = Report::new(parts);
    comparison.analyses.base.config().into_iter().for_each(|config| report.ignore(&config.diff.ignore));
    Ok(report)
}

struct Context<'a> {
    keyring: Option<&'a Keyring>,
    fingerprints: Fingerprints,
}

/// What `gen apply` and `gen workload apply` send.
fn compare_outside_flux(trees: Sides<&dyn Tree>, cluster: &Cluster, context: &Context<'_>) -> Result<Vec<Differences>> {
    let bootstrap = trees.map(|tree| cluster.bootstrap_files(tree).map(|files| as_graph(tree, "bootstrap", &files)));
    let mut parts = vec![compare_graphs(&bootstrap.transpose()?, context, Sender::Apply)];
    let (parent, mut for_cse) = (cluster.workloads_dir(), BTreeSet::new());
    for &tree in trees.iter() {
        for dir in tree.list(&parent)?.iter().map(|(name, _)| path::child(&parent, name)) {
            for_cse
                .extend(workload::Topology::rendered(tree, &dir)?.filter(workload::Topology::is_for_cse).map(|_| dir));
        }
    }
    for dir in for_cse {
        let file = [workload::rendered_file(&dir)];
        let graphs = trees.map(|tree| as_graph(tree, &dir, &file).filter(|_| tree.exists(&file[0]).unwrap_or(false)));
        parts.push(compare_graphs(&graphs, context, Sender::Cse));
    }
    Ok(parts)
}

/// The objects in some files, as if Flux applied a folder with nothing else.
fn as_graph(tree: &dyn Tree, dir: &str, files: &[String]) -> Option<Graph> {
    let only = Overlay::taking(Overlay::default(), tree, &files.iter().map(|file| (file.clone(), true)).collect());
    let analysis = Analysis::without_config(&only, Options::default());
    (!files.is_empty())
        .then(|| analysis.graph_without_charts(&EntryPoint::at(&only, dir, "bootstrap"), Secrets::Redacted))
}

fn compare_graphs(graphs: &Sides<Option<Graph>>, context: &Context<'_>, sender: Sender) -> Differences {
    let Sides { base: old, head: new } = &graphs.as_ref().map(|graph| Side::new(graph.as_ref(), context.fingerprints));
    let pairs = &pairs::pair(old, new);
    let deltas = objects::compare(pairs, old, new, context.keyring);
    let diff = ClusterDiff { old, new, pairs, deltas: &deltas };
    let mut dangers = dangers::find(&diff);
    dangers
        .retain(|danger| sender == Sender::Flux || !matches!(danger.kind, DangerKind::Deletion | DangerKind::Orphan));
    dangers.extend(workloads::find(&diff));
    let mut versions = versions::of_charts(pairs, old, new);
    versions.extend(deltas.iter().flat_map(versions::of_images));
    let notes = |delta: &Delta<'_>| match (delta.pair.old, delta.pair.new) {
        _ if sender == Sender::Cse => vec!["of a workload with `via: cse`, which Flux does not apply".to_owned()],
        (_, None) if sender == Sender::Apply => vec!["leaves bootstrap/, and stays in the cluster".to_owned()],
        _ if sender == Sender::Apply => vec!["in bootstrap/, which `gen apply` sends".to_owned()],
        (Some(applied), None) => {
            let waits = new.counterpart(applied.unit).and_then(objects::wait_note);
            [deletions::outcome(applied.object, applied.unit, &diff).note()].into_iter().chain(waits).collect()
        }
        _ => Vec::new(),
    };
    let notes: Vec<Vec<String>> = deltas.iter().map(notes).collect();
    let changes = deltas.into_iter().zip(notes).map(|(delta, notes)| delta.into_change(notes)).collect();
    let gaps = side::gaps(old, new);
    let not_compared = |(gap, _): &(Gap, bool)| {
        Danger::new(
            DangerKind::NotCompared,
            &gap.subject,
            "is reached by the change, and gen cannot tell what that does",
        )
    };
    dangers.extend(gaps.iter().filter(|(_, is_danger)| *is_danger && old.graph.is_some()).map(not_compared));
    let gaps = gaps.into_iter().map(|(gap, _)| gap).collect();
    Differences { dangers, versions, changes, gaps, has_new_failure: side::has_new_failure(old, new) }
}
