//! Kustomizations that are valid, but do something that their author hardly meant.

use super::{Check, Rule};
use crate::analysis::{Graph, State, Unit};
use crate::base::diag::{Error, Severity};
use crate::base::tree::path;
use crate::k8s::object::{Kustomization, ObjectKey, Source, kinds};
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "surprising-spec",
    severity: Severity::Error,
    page: include_str!("surprising_spec.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let root = cluster.graph.root();
    let copies =
        cluster.graph.objects().filter(|object| object.is(kinds::KUSTOMIZATION) && ObjectKey::of(object) == root.key);
    let is_same_folder = |copy: Kustomization<'_>| {
        let is_pushed = Source::is_pushed(&copy.source().key.kind);
        copy.path() == root.path() || (is_pushed && root.path().ends_with(&format!("/{}", copy.path())))
    };
    for copy in copies.filter(|copy| !is_same_folder(Kustomization(copy))) {
        let field = copy.dig(&["spec", "path"]).unwrap_or(copy);
        if !field.has_unknown() && !field.text().contains("${") {
            let error = Error::at(
                &field.span,
                format!(
                    "this takes over the root Kustomization {}, and points it away from the cluster's folder",
                    root.key.name
                ),
            );
            found.report(
                error
                    .note("Flux would then prune all that the root applies now, itself included")
                    .hint("give it another name, or correct its path"),
            );
        }
    }
    let installs_flux = root
        .objects
        .iter()
        .any(|object| object.is(kinds::KUSTOMIZATION) && Kustomization(object).path() == root.path());
    for field in ["targetNamespace", "namePrefix", "nameSuffix"]
        .into_iter()
        .filter_map(|field| root.spec(field))
        .filter(|field| installs_flux && field.text() != root.key.namespace)
    {
        let error = Error::at(&field.span, "on the root Kustomization, this also moves or renames Flux's own objects");
        found.report(error.hint("remove it here, and set it on the Kustomizations of your apps"));
    }
    cluster.graph.kustomizations().for_each(|unit| check_unit(cluster, unit, found));
    check_suspended_sources(cluster.graph, found);
}

fn check_suspended_sources(graph: &Graph, found: &mut Findings<'_>) {
    let sources =
        graph.kustomizations().filter(|unit| !unit.is_suspended()).filter_map(|unit| graph.find(&unit.source().key));
    for suspend in sources.filter(|source| source.is_suspended()).filter_map(|source| source.spec("suspend")) {
        let error = Error::at(
            &suspend.span,
            "on a new cluster this source never gets its files, so what needs it never starts",
        );
        found.warn(error.hint("remove `suspend` here; to hold back updates, pin its `ref`, or run `flux suspend source` on the live cluster"));
    }
}

fn check_unit(cluster: &ClusterContext<'_>, unit: &Unit, found: &mut Findings<'_>) {
    let is_on = |field: &str| unit.spec(field).is_some_and(|value| value.text() == "true");
    let mut warn = |field: &str, message: &str, hint: &str| {
        found.warn(Error::at(&unit.spec(field).unwrap_or(&unit.definition).span, message).hint(hint))
    };
    if is_on("wait") && unit.spec("healthChecks").is_some_and(|checks| !checks.is_empty()) {
        warn("healthChecks", "Flux ignores `healthChecks` when `wait` is on", "keep one of the two");
    }
    // A folder that is kept empty on purpose says so with a .gitkeep, or with a kustomization of its own.
    let is_deliberate = || {
        [".gitkeep", ".keep", "kustomization.yaml"]
            .iter()
            .any(|name| cluster.tree.exists(&path::child(&unit.path(), name)).unwrap_or(true))
    };
    if matches!(unit.state, State::Built)
        && unit.objects.is_empty()
        && is_on("prune")
        && !unit.is_assumed
        && !is_deliberate()
    {
        warn(
            "path",
            "this path builds to nothing, so Flux prunes all that the Kustomization has applied",
            "check the path; Flux reads only `.yaml` and `.yml` files there, and a submodule only with `recurseSubmodules`. If it is meant to be empty, add a `.gitkeep`",
        );
    }
}
