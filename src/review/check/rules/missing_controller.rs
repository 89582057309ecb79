//! Objects of a controller that the cluster's FluxInstance does not install.

use std::collections::BTreeMap;

use super::{Check, Rule};
use crate::analysis::Unit;
use crate::base::diag::{Error, Severity};
use crate::format::yaml::Node;
use crate::k8s::object::{Id, kinds};
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "missing-controller",
    severity: Severity::Error,
    page: include_str!("missing_controller.md"),
    checks: &[Check::Cluster(check)],
};

const BY_DEFAULT: [&str; 4] =
    ["source-controller", "kustomize-controller", "helm-controller", "notification-controller"];

fn controller_of(object: &Node) -> Option<&'static str> {
    let kind = Id::of(object).gvk;
    Some(match (kind.group, kind.kind) {
        (kinds::HELM_GROUP, _) => "helm-controller",
        ("notification.toolkit.fluxcd.io", _) => "notification-controller",
        ("image.toolkit.fluxcd.io", "ImageUpdateAutomation") => "image-automation-controller",
        ("image.toolkit.fluxcd.io", _) => "image-reflector-controller",
        ("source.extensions.fluxcd.io", _) => "source-watcher",
        _ => return None,
    })
}

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let Some(instance) = &cluster.graph.instance else { return };
    let listed = instance.get("components").filter(|listed| !listed.is_empty());
    let is_installed = |name: &str| match listed {
        Some(listed) => listed.has_unknown() || listed.items().iter().any(|component| component.text() == name),
        None => BY_DEFAULT.contains(&name),
    };
    let mut lacking: BTreeMap<&str, Vec<&Node>> = BTreeMap::new();
    // A ResourceSet that waits for a CRD is meant to do nothing without it.
    let applies =
        |unit: &&Unit| !unit.is_remote() && unit.depends_on().all(|awaited| awaited.key.kind != kinds::CRD.kind);
    let objects = cluster.graph.units.iter().filter(applies).flat_map(|unit| &unit.objects);
    for object in objects.filter(|object| cluster.apis.crd(Id::of(object).gvk.group_kind()).is_none()) {
        let absent = controller_of(object).filter(|name| !is_installed(name));
        absent.into_iter().for_each(|name| lacking.entry(name).or_default().push(object));
    }
    for (name, objects) in lacking {
        let message = format!("the {} needs {name}, which the FluxInstance does not install", Id::of(objects[0]));
        let error = Error::at(&objects[0].span, message).hint(match listed {
            Some(listed) => format!("list it under `components`, at {}", listed.span),
            // A list replaces the default, so one with this controller alone would remove the others.
            None => format!("add `components: [{}, {name}]`, at {}", BY_DEFAULT.join(", "), instance.span),
        });
        found.report_all(Severity::Error, error, objects[1..].iter().map(|object| object.span.clone()));
    }
}
