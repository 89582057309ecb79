//! Sources that Kustomizations and HelmReleases name, and that nothing provides.

use super::{Check, Rule};
use crate::analysis::{Graph, State, Unit};
use crate::base::diag::Severity;
use crate::k8s::object::{HelmRelease, ObjectKey, Reference, Source, kinds};
use crate::review::check::absent::Mention;
use crate::review::check::{ClusterContext, Findings, absent};

pub(crate) const RULE: Rule = Rule {
    id: "missing-source",
    severity: Severity::Error,
    page: include_str!("missing_source.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let graph = cluster.graph;
    // Any source named flux-system is built from the checkout, but Flux looks for one kind in one namespace.
    let root = graph.root();
    let lacks_source = |unit: &&Unit| {
        let (key, usual) = (unit.source().key, root.source().key);
        let is_misplaced = key.name == "flux-system" && (key.namespace != usual.namespace || !root.is_assumed);
        matches!(unit.state, State::NoSource) || is_misplaced
    };
    let of_kustomizations = graph.kustomizations().filter(lacks_source).map(|unit| (&unit.key, unit.source()));
    let of_releases =
        graph.releases().flat_map(|unit| HelmRelease(&unit.definition).sources().map(|source| (&unit.key, source)));
    let repositories = graph.of_kind(kinds::GIT_REPOSITORY).flat_map(|source| Source(source).includes());
    let copied = graph.of_kind(kinds::ARTIFACT_GENERATOR).flat_map(|generator| {
        generator.list_at(&["spec", "sources"]).iter().map(|source| Reference::new(source, "", generator.namespace()))
    });
    // helm-controller makes HelmCharts, which no build holds. The kind of an assumed root's source is a guess.
    let copied = copied
        .filter(|source| source.key.kind != "HelmChart" && !(root.is_assumed && source.key.name == "flux-system"));
    let parts = repositories.map(|(_, included)| included).chain(copied);
    let uses = of_kustomizations.chain(of_releases).chain(parts.map(|part| (&root.key, part)));
    let absent = uses.filter(|(_, source)| !has_source(graph, &source.key));
    let mentions = absent.filter_map(|(user, source)| Mention::of(user, source));
    absent::report(cluster, mentions, Severity::Error, &absent::not_in_build, found);
}

fn has_source(graph: &Graph, key: &ObjectKey) -> bool {
    graph.find(key).is_some() || *key == graph.root().source().key || graph.generates(key)
}
