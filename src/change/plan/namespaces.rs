//! The cluster's Namespaces: what creates each, and the file with those that gen does.

use std::collections::BTreeSet;

use serde_json::json;

use super::draft::{Draft, Problem};
use super::templates;
use super::workloads::CREDENTIALS;
use crate::analysis::config::{Cluster, Config, Manifests, Via, Workload};
use crate::analysis::{Graph, State, planned_graph};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{Overlay, Tree, path};
use crate::engine::flux::{self, Artifact};
use crate::format::sops::any_text;
use crate::format::yaml::Node;
use crate::k8s::object;
use crate::k8s::object::{HelmRelease, Id, ObjectKey, kinds};

/// The namespaces that every cluster has.
const BUILT_IN: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];

/// What in a cluster's build creates a Namespace.
pub(super) enum Creator {
    /// What is written at this place.
    Known(Span),
    /// Perhaps a part that was not built, for this reason.
    Perhaps(Error),
    Nothing,
}

/// Whether the cluster has a Namespace by its settings alone.
pub(super) fn is_declared(cluster: &Cluster, name: &str) -> bool {
    name == cluster.flux.namespace || BUILT_IN.contains(&name) || cluster.namespaces.iter().any(|listed| listed == name)
}

pub(super) fn creator(graph: &Graph, name: &str) -> Creator {
    let is_installed_there = |release: &&Node| HelmRelease(release).creates_namespace(name);
    let releases = graph.of_kind(kinds::HELM_RELEASE).filter(|release| release.spec("kubeConfig").is_none());
    let own = graph.of_kind(kinds::NAMESPACE).find(|object| Id::of(object).name == name);
    let managed = graph.managed_namespaces.iter().find(|managed| managed.name == name);
    let own = own.or_else(|| graph.find(&managed?.generator));
    if let Some(object) = own.or_else(|| releases.clone().find(is_installed_there)) {
        return Creator::Known(object.span.clone());
    }
    let unbuilt = graph.kustomizations().filter(|unit| !unit.is_remote()).find_map(|unit| match &unit.state {
        State::Failed(error) => Some(error.clone()),
        _ => unit.gap().map(|gap| gap.to_error()),
    });
    let has_unknown_name = |object: &&Node| object.dig(&["metadata", "name"]).is_some_and(Node::has_unknown);
    // Any chart could hold any Namespace, but one that does is given its name.
    let names_it = |release: &&Node| {
        HelmRelease(release)
            .values()
            .is_some_and(|values| any_text(values, &|text| text == name) || has_key(values, name))
    };
    let mut unread = graph.of_kind(kinds::RESOURCE_SET).chain(graph.of_kind(kinds::NAMESPACE).filter(has_unknown_name));
    let unread = unread.next().or_else(|| releases.clone().find(names_it));
    let unread =
        unread.map(|object| Error::not_built(&object.span, format_args!("what the {} yields", ObjectKey::of(object))));
    unbuilt.or(unread).map_or(Creator::Nothing, Creator::Perhaps)
}

fn has_key(node: &Node, key: &str) -> bool {
    node.get(key).is_some() || node.children().any(|child| has_key(child, key))
}

/// Plans the file, after all the cluster's others, and returns its path. It leaves out the Namespaces that the root
/// builds anyway, since a duplicate would stop the root.
pub(super) fn plan(draft: &mut Draft<'_>, config: &Config, cluster: &Cluster) -> Result<String> {
    let file = format!("{}/gen/namespaces.yaml", cluster.path);
    let applied = cluster.workloads.values().filter(|workload| workload.via == Via::Flux);
    let of_workloads = applied.map(|workload| Workload::namespace_of(&workload.name));
    let mut names: BTreeSet<String> = cluster.namespaces.iter().cloned().chain(of_workloads).collect();
    // A removed workload's token may stay, and a Secret without its namespace would stop all the others.
    let secrets = cluster.secrets_dir();
    for (name, _) in draft.work().list(&secrets)?.into_iter().filter(|(name, _)| name.ends_with("-ns")) {
        names.extend(draft.work().exists(&format!("{secrets}/{name}/{CREDENTIALS}.sops.yaml"))?.then_some(name));
    }
    names.remove(cluster.flux.namespace.as_str());
    if !names.is_empty() {
        let held = root_objects(draft, cluster, &file)?;
        for id in held.iter().map(Id::of).filter(|id| (id.gvk.group, id.gvk.kind) == ("", "Namespace")) {
            names.remove(id.name);
        }
    }
    draft.generate(&file, &templates::render("namespaces", &json!({"names": names, "keep": true}))?)?;
    if (draft.plan.writes.contains_key(&file) || draft.plan.commits.contains(&file)) && !draft.inputs.force {
        let unneeded = require_dropped_unused(draft, config, cluster, &file, &names);
        draft.attempt(Problem::Stale, unneeded);
    }
    Ok(file)
}

/// One object without its Namespace stops its whole bundle on a new cluster.
fn require_dropped_unused(
    draft: &Draft<'_>,
    config: &Config,
    cluster: &Cluster,
    file: &str,
    kept: &BTreeSet<String>,
) -> Result<()> {
    let start = if draft.inputs.will_commit { draft.inputs.committed } else { draft.work() };
    let before = start.read(file)?.and_then(|bytes| object::parse_manifests(&bytes, &Span::default()).ok());
    let before = before.unwrap_or_default();
    let dropped: Vec<&str> =
        before.iter().map(|object| Id::of(object).name).filter(|name| !kept.contains(*name)).collect();
    if dropped.is_empty() {
        return Ok(());
    }
    let planned: &dyn Tree = &draft.plan.applied_to(draft.work());
    let paths = draft.plan.commits.iter().chain(draft.plan.writes.keys());
    let changes = paths.map(|path| Ok((path.clone(), planned.exists(path)?))).collect::<Result<_>>()?;
    let after: &dyn Tree = &Overlay::taking(start, planned, &changes);
    let graph = planned_graph(after, config, cluster);
    for name in dropped.into_iter().filter(|name| !is_declared(cluster, name)) {
        let secret =
            after.files(&path::child(&cluster.secrets_dir(), name))?.into_iter().find(|file| path::is_yaml(file));
        let keys = cluster.node_keys.iter().find(|keys| keys.namespace == name && keys.replicas > 0);
        if let Some(user) = secret.or(keys.map(|keys| format!("the node keys of {}", keys.name)))
            && matches!(creator(&graph, name), Creator::Nothing)
        {
            return Err(Error::at(
                &config.locate(&["clusters", &cluster.name, "namespaces"]),
                format!("nothing would create the Namespace {name}, which is needed for {user}"),
            )
            .note("if a change of yours mends that, pass `--no-commit`, and commit both together")
            .hint(
                "list it in `namespaces`, or first remove what needs it; if something else creates it, pass `--force`",
            ));
        }
    }
    Ok(())
}

fn root_objects(draft: &Draft<'_>, cluster: &Cluster, own_file: &str) -> Result<Vec<Node>> {
    let planned = draft.plan.applied_to(draft.work());
    // The built-in components are most of the work of a build, and hold no Namespace but Flux's own.
    let components = (cluster.flux.manifests == Manifests::Builtin).then(|| cluster.components_file());
    let without_own =
        Overlay::new(&planned, components.into_iter().chain([own_file.to_owned()]).map(|file| (file, Some(&b""[..]))));
    let builder = flux::builder(Artifact::new(&without_own, <_>::default()), None);
    // A root that cannot be built here, such as one with a remote base, is judged by the files in its folder.
    flux::build_path(&builder, &cluster.path, None).map(|built| built.objects).or_else(|_| {
        let files = builder.tree().files(&cluster.path)?.into_iter().filter(|file| path::is_yaml(file));
        Ok(files.filter_map(|file| builder.manifests(&file).ok()).flat_map(|objects| objects.to_vec()).collect())
    })
}
