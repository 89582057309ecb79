//! Keeps a change of `flux.namespace` from deleting the user's objects in the old namespace, which Flux prunes.

use super::draft::{Draft, Problem};
use super::installed::Installed;
use crate::analysis::config::{Cluster, Config, Manifests};
use crate::analysis::planned_graph;
use crate::base::diag::{Error, Result, abridged};
use crate::base::tree::path;
use crate::format::yaml::Node;
use crate::k8s::object::ObjectKey;

pub(super) fn plan(draft: &mut Draft<'_>, config: &Config, cluster: &Cluster) -> Result<()> {
    let (file, committed) = (cluster.components_file(), draft.inputs.committed);
    if !draft.plan.commits.contains(&file) || cluster.flux.manifests != Manifests::Builtin || draft.inputs.force {
        return Ok(());
    }
    let before = committed.text(&file)?.and_then(|text| Installed::parse(&text, &committed.span(&file)).ok());
    let old = before.and_then(|before| Some(ObjectKey::of(before.controller("kustomize-controller")?).namespace));
    let Some(old) = old.filter(|old| *old != cluster.flux.namespace) else { return Ok(()) };
    let own_dirs = [cluster.flux_dir(), path::child(&cluster.path, "gen"), cluster.bundles_dir()];
    let is_lost = |object: &&Node| {
        ObjectKey::of(object).namespace == old
            && object.span.name().is_some_and(|file| !own_dirs.iter().any(|dir| path::is_within(file, dir)))
    };
    let graph = planned_graph(committed, config, cluster);
    let lost: Vec<String> = graph
        .objects()
        .filter(is_lost)
        .map(|object| format!("{}: the {}", object.span, ObjectKey::of(object)))
        .collect();
    if !lost.is_empty() {
        let error = Error::at(
            &config.locate(&["clusters", &cluster.name, "flux", "namespace"]),
            format!("a running Flux would prune the Namespace {old}, with these objects and what they have applied"),
        );
        let hint = "keep the namespace; or, if no cluster runs from here or you have run `flux uninstall` in it, pass `--force`";
        draft.plan.problems.push((Problem::Stale, abridged(lost.into_iter()).fold(error, Error::note).hint(hint)));
    }
    Ok(())
}
