//! Kinds whose CRD is not in the build.

use std::collections::BTreeMap;

use super::{Check, Rule};
use crate::base::diag::{Error, Gap, Severity, is_misspelling};
use crate::format::yaml::Node;
use crate::k8s::apis::Lookup;
use crate::k8s::object::{GroupKind, Gvk, ObjectKey, kinds};
use crate::k8s::references::{OF_OBJECTS, PRODUCERS};
use crate::k8s::schema;
use crate::review::check::{ClusterContext, Findings, absent};

pub(crate) const RULE: Rule = Rule {
    id: "unknown-kind",
    severity: Severity::Warning,
    page: include_str!("unknown_kind.md"),
    checks: &[Check::Cluster(check)],
};

/// So many kinds without a CRD are compared with the known ones.
const MAX_COMPARED: usize = 2000;

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let mut by_kind: BTreeMap<GroupKind<'_>, Vec<&Node>> = BTreeMap::new();
    let is_known =
        |object: &&Node| ["apiVersion", "kind"].iter().all(|key| !object.get(key).is_some_and(Node::has_unknown));
    for object in cluster.graph.objects().filter(|object| cluster.apis.is_namespaced(object).is_none()).filter(is_known)
    {
        by_kind.entry(Gvk::of(object).group_kind()).or_default().push(object);
    }
    if by_kind.is_empty() {
        return;
    }
    let known = known_kinds(cluster, &by_kind);
    for (&kind, objects) in by_kind.iter().take(MAX_COMPARED) {
        let is_in_catalog = match cluster.apis.look_up(objects[0]) {
            Lookup::Unknown(_) => false,
            Lookup::InCatalog(_) => true,
            _ => continue,
        };
        let crd = ObjectKey::in_group(kinds::CRD, "", &format!("{}.{}", cluster.apis.plural(kind), kind.group));
        let field = |name: &str| objects[0].get(name).unwrap_or(objects[0]).span.clone();
        let message = format!("nothing in the cluster's build defines the kind {} in `{}`", kind.kind, kind.group);
        let near =
            known.iter().filter(|_| !is_in_catalog && !known.contains(&kind)).find_map(|&other| slip(kind, other));
        match (cluster.graph.external(&crd), near) {
            (Some(external), _) => found.declared(external, RULE.severity, Error::at(&field("kind"), message)),
            (None, Some((name, hint))) => {
                let places = objects.iter().filter_map(|object| Some(object.get(name)?.span.clone()));
                let severity = if kind.group.contains('.') { RULE.severity } else { Severity::Error };
                found.report_all(severity, Error::at(&field(name), message).hint(hint), places);
            }
            // Without a schema, that gap says as much.
            (None, None) if is_in_catalog => {
                let gap = Gap::new(format!("whether the cluster has the {crd}"), "which is not in what was built");
                found.gap(
                    gap.at(&field("kind"))
                        .remedy("run `gen schema pull`; or, if the cluster has it, say so in gen.yaml:")
                        .setting(absent::declaration(&crd)),
                );
            }
            (None, None) => {}
        }
    }
}

/// Those of Kubernetes, Flux, the cluster's CRDs and the tables, and those that several objects have.
fn known_kinds<'a>(cluster: &ClusterContext<'a>, used: &BTreeMap<GroupKind<'a>, Vec<&Node>>) -> Vec<GroupKind<'a>> {
    let builtin = schema::builtin_kinds().map(|(version, kind)| Gvk::new(version, kind).group_kind());
    let of_flux = schema::flux_kinds().map(|(group, kind)| GroupKind { group, kind });
    let listed = OF_OBJECTS.iter().map(|(kinds, _)| *kinds).chain(PRODUCERS.iter().map(|row| row.kinds));
    let named = OF_OBJECTS.iter().flat_map(|(_, rows)| *rows).map(|row| row.names);
    let alerts = "PrometheusRule.monitoring.coreos.com";
    let listed = listed.chain(named).chain([alerts]).flat_map(|kinds| kinds.split(' ')).map(GroupKind::parse);
    let common = used.iter().filter(|(_, objects)| objects.len() > 2).map(|(kind, _)| *kind);
    let mut all: Vec<GroupKind<'a>> = builtin.chain(of_flux).chain(listed).collect();
    all.extend(cluster.apis.custom_kinds());
    let common: Vec<_> =
        common.filter(|&kind| all.iter().all(|&other| slip(kind, other).is_none())).take(MAX_COMPARED).collect();
    all.extend(common);
    all
}

/// The field that differs from that of a known kind by a slip, and the hint.
fn slip(typed: GroupKind<'_>, known: GroupKind<'_>) -> Option<(&'static str, String)> {
    // Every group of a CRD has a dot.
    let is_near_group = || is_misspelling(typed.group, known.group) || !typed.group.contains('.');
    let is_near_kind = || is_misspelling(typed.kind, known.kind) && !is_sibling(typed.kind, known.kind);
    match (typed.group == known.group, typed.kind == known.kind) {
        (true, false) if is_near_kind() => Some(("kind", format!("did you mean `{}`?", known.kind))),
        (false, true) if is_near_group() && known.group.is_empty() => {
            Some(("apiVersion", "did you mean `v1`?".to_owned()))
        }
        (false, true) if is_near_group() => Some(("apiVersion", format!("did you mean the group `{}`?", known.group))),
        _ => None,
    }
}

/// Kinds such as VMCluster and VLCluster differ in a capital or a digit, on purpose.
fn is_sibling(one: &str, other: &str) -> bool {
    let words = |kind: &str| kind.replace(|c: char| !c.is_ascii_lowercase(), "");
    words(one) == words(other) && one.len() == other.len() && !one.eq_ignore_ascii_case(other)
}
