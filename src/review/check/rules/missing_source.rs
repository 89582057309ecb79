//! Sources that Kustomizations and HelmReleases name, and that nothing provides.

use super::{Check, Rule};
use crate::analysis::{Graph, State, Unit};
use crate::base::diag::Severity;
use crate::format::yaml::Node;
use crate::k8s::object::{HelmRelease, ObjectKey, kinds};
use crate::review::check::{ClusterContext, Findings, absent};

pub(crate) const RULE: Rule = Rule {
    id: "missing-source",
    severity: Severity::Error,
    page: include_str!("missing_source.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let graph = cluster.graph;
    // Any source named flux-system is built from the checkout, but Flux looks for it in one namespace.
    let lacks_source = |unit: &&Unit| {
        let key = unit.source().key;
        let is_misplaced = key.name == "flux-system" && key.namespace != graph.root().source().key.namespace;
        matches!(unit.state, State::NoSource) || (is_misplaced && !has_source(graph, &key))
    };
    let of_releases = graph.releases().flat_map(|unit| HelmRelease(&unit.definition).sources());
    let of_kustomizations = graph.kustomizations().filter(lacks_source).map(Unit::source);
    for source in of_kustomizations
        .chain(of_releases.filter(|source| !has_source(graph, &source.key)))
        .filter(|source| source.known)
    {
        absent::report(graph, &source, Severity::Error, found);
    }
}

fn has_source(graph: &Graph, key: &ObjectKey) -> bool {
    let generates = |generator: &Node| {
        generator.list_at(&["spec", "artifacts"]).iter().any(|artifact| artifact.text_at(&["name"]) == key.name)
    };
    graph.find(key).is_some()
        || *key == graph.root().source().key
        || (key.kind == "ExternalArtifact" && graph.of_kind(kinds::ARTIFACT_GENERATOR).any(generates))
}
