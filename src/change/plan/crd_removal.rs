//! Keeps a change from deleting one of Flux's CRDs while the cluster has objects of its kind, which would go with it.

use std::collections::BTreeSet;

use super::draft::{Draft, Problem};
use super::installed::Installed;
use crate::analysis::config::{Cluster, Config, Manifests};
use crate::analysis::{Graph, planned_graph};
use crate::base::diag::{Error, Result, Span, abridged};
use crate::base::tree::{self, Overlay};
use crate::format::yaml::Node;
use crate::k8s::apis::Apis;
use crate::k8s::object::{Gvk, ObjectKey, kinds};

/// Groups and kinds.
pub(super) type Kinds = BTreeSet<(String, String)>;

pub(super) fn defined_by(apis: &Apis<'_>) -> Kinds {
    apis.custom_kinds().into_iter().map(|kind| (kind.group.to_owned(), kind.kind.to_owned())).collect()
}

/// A file that cannot be parsed is for the build to report.
fn kinds_in(bytes: Option<&[u8]>) -> Option<Kinds> {
    let installed = Installed::parse(&tree::comparable(bytes?), &Span::default()).ok()?;
    Some(defined_by(&installed.apis()))
}

/// Judges the cluster's `gotk-components.yaml` as the plan leaves it.
pub(super) fn plan(draft: &mut Draft<'_>, config: &Config, cluster: &Cluster) -> Result<()> {
    let (file, trees) = (cluster.components_file(), [draft.work(), draft.inputs.committed]);
    let may_change = match cluster.flux.manifests {
        Manifests::Builtin => draft.plan.writes.contains_key(&file) || draft.plan.commits.contains(&file),
        Manifests::Vendored => trees[0].read(&file)? != trees[1].read(&file)?,
        Manifests::External => false,
    };
    if !may_change {
        return Ok(());
    }
    let Some(kept) = kinds_in(draft.read(&file)?.as_deref()) else { return Ok(()) };
    let mut removed = Kinds::new();
    for tree in trees {
        removed.extend(&kinds_in(tree.read(&file)?.as_deref()).unwrap_or_default() - &kept);
    }
    if removed.is_empty() {
        return Ok(());
    }
    // Objects that have left the work tree alone are still in the commit that this one follows.
    let planned = draft.read(&file)?;
    let graphs = trees.map(|tree| {
        let rendered = draft.plan.applied_to(tree);
        planned_graph(&Overlay::new(&rendered, [(file.clone(), planned.as_deref())]), config, cluster)
    });
    let verdict = graphs
        .iter()
        .try_for_each(|graph| require_unused(graph, &removed))
        .and_then(|()| if draft.inputs.force { Ok(()) } else { require_built(&graphs[0], &removed) });
    let place = config.locate(&["clusters", &cluster.name, "flux", "components"]);
    if draft.attempt(Problem::Stale, verdict.map_err(|error| error.or_at(&place))).is_some() {
        let releases = graphs[0].of_kind(kinds::HELM_RELEASE).next();
        draft.plan.notes.extend(releases.map(|_| {
            format!(
                "gen has not rendered the charts of the cluster {}; any {} that one holds is deleted too",
                cluster.name,
                names(&removed)
            )
        }));
    }
    Ok(())
}

fn names(kinds: &Kinds) -> String {
    kinds.iter().map(|(_, kind)| kind.as_str()).collect::<Vec<_>>().join(" or ")
}

/// A CRD that the cluster gets from another file stays.
fn deleted(graph: &Graph, removed: &Kinds) -> Kinds {
    removed - &defined_by(&graph.apis())
}

/// `graph` is the cluster after the change that takes the CRDs of the `removed` kinds out of Flux's manifests.
pub(super) fn require_unused(graph: &Graph, removed: &Kinds) -> Result<()> {
    let deleted = deleted(graph, removed);
    let is_lost = |object: &&Node| {
        let gvk = Gvk::of(object);
        deleted.iter().any(|(group, kind)| (gvk.group, gvk.kind) == (group, kind))
    };
    let lost: Vec<String> = graph
        .objects()
        .filter(is_lost)
        .map(|object| format!("{}: the {}", object.span, ObjectKey::of(object)))
        .collect();
    if lost.is_empty() {
        return Ok(());
    }
    let error =
        Error::new(format!("Flux would delete CRDs of the cluster {}, and these objects with them", graph.name));
    Err(abridged(lost.into_iter()).fold(error, Error::note).hint(
        "keep their controller among the components; or remove the objects, commit, and let Flux prune them first",
    ))
}

fn require_built(graph: &Graph, removed: &Kinds) -> Result<()> {
    let deleted = deleted(graph, removed);
    let units = graph.unbuilt().filter(|unit| !unit.is_remote());
    let unbuilt: Vec<String> =
        units.map(|unit| format!("{}: the {} was not built", unit.definition.span, unit.key)).collect();
    if deleted.is_empty() || unbuilt.is_empty() {
        return Ok(());
    }
    let error = Error::new(format!(
        "Flux would delete every {} of the cluster {}, and gen cannot tell whether there is one",
        names(&deleted),
        graph.name
    ));
    Err(abridged(unbuilt.into_iter())
        .fold(error, Error::note)
        .hint("look for them with `kubectl get KIND --all-namespaces`; if there is none to keep, pass `--force`"))
}
