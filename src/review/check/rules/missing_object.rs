//! Objects that others name, and that nothing applies or makes.

use foldhash::HashSet;

use super::{Check, Rule};
use crate::analysis::config::Cluster;
use crate::analysis::{Graph, Use};
use crate::base::diag::{Gap, Severity};
use crate::base::tree::path;
use crate::engine::flux;
use crate::k8s::object::{Gvk, Kustomization, ObjectKey, kinds};
use crate::k8s::references::{self, Need, known_text};
use crate::review::check::absent::{self, Mention};
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "missing-object",
    severity: Severity::Warning,
    page: include_str!("missing_object.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let graph = cluster.graph;
    for unit in graph.units.iter().filter(|unit| unit.is_remote() && !unit.objects.is_empty()) {
        let subject = format!("what the objects of the {} refer to", unit.key);
        found.gap(Gap::new(subject, "since they go to another cluster").at(&unit.definition.span));
    }
    let is_absent = |one: &&Use<'_>| one.link.need != Need::AsInput && !graph.has(&one.link.target);
    let mention = |one: &Use<'_>| Mention {
        user: ObjectKey::of(one.user.object),
        target: one.link.target.clone(),
        place: one.link.place.span.clone(),
        excuse: excuse(graph, one),
    };
    // A chart may name what only some clusters have, or may name something else with the values that gen lacks.
    let matters = |one: &&Use<'_>| {
        !cluster.is_of_chart(one.user.unit, &one.link.place.span)
            || (one.link.need == Need::ToStart && graph.units[one.user.unit].is_built())
    };
    let (mut namespaces, mut others): (Vec<Mention>, Vec<Mention>) =
        (cluster.uses.iter().filter(is_absent).filter(matters))
            .map(mention)
            .partition(|mention| mention.target.group_kind() == kinds::NAMESPACE);
    namespaces.extend(absent_namespaces(cluster));
    let reported = absent::report(cluster, namespaces, RULE.severity, &absent::not_in_build, found);
    // What is in the wrong namespace finds nothing there, for that one cause.
    let reported: HashSet<&str> = reported.iter().map(|key| key.name.as_str()).collect();
    others.retain(|mention| !reported.contains(&*mention.target.namespace));
    absent::report(cluster, others, RULE.severity, &absent::not_in_build, found);
}

fn excuse(graph: &Graph, one: &Use<'_>) -> Option<&'static str> {
    let is_for_variables =
        || Kustomization(one.user.object).variable_sources().any(|source| source.key == one.link.target);
    match one.link.need {
        Need::Probably => Some("gen cannot tell whether this field must name an object of the build"),
        _ => (graph.has_given_variables() && is_for_variables())
            .then_some("gen was given variables that only the cluster has"),
    }
}

/// The first object of each unit in each.
fn absent_namespaces(cluster: &ClusterContext<'_>) -> Vec<Mention> {
    let mut mentions = Vec::new();
    for unit in cluster.graph.units.iter().filter(|unit| !unit.is_remote()) {
        let mut seen = HashSet::default();
        for object in &unit.objects {
            let Some(field) = object.dig(&["metadata", "namespace"]) else { continue };
            let Some(name) = known_text(field).filter(|name| !seen.contains(name)) else { continue };
            let is_namespaced = cluster.apis.is_namespaced(object);
            if flux::is_ignored(object)
                || !is_namespaced.unwrap_or(!references::is_global(Gvk::of(object).group_kind()))
            {
                continue;
            }
            seen.insert(name);
            let target = ObjectKey::in_group(kinds::NAMESPACE, "", name);
            if !cluster.graph.has(&target) {
                let is_gens = |settings: &Cluster| {
                    object.span.name().is_some_and(|file| path::is_within(file, &settings.secrets_dir()))
                };
                let excuse =
                    cluster.settings.is_some_and(is_gens).then_some("`gen secret` may have been told that it exists");
                mentions.push(Mention { user: ObjectKey::of(object), target, place: field.span.clone(), excuse });
            }
        }
    }
    mentions
}
