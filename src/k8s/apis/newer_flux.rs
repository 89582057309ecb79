//! The schemas that a later Flux has in another shape than the built-in one, and not merely with more fields.

use super::{Behaviour, Flux};
use crate::format::yaml::Node;
use crate::k8s::object::kinds::OCI_REPOSITORY;
use crate::k8s::object::{Crd, Gvk};
use crate::k8s::schema::flux_crd;

const SPEC: [&str; 2] = ["properties", "spec"];

/// `crd` is the built-in one. `None` if its schema does for the object.
pub(super) fn schema(flux: &Flux, crd: Crd<'_>, object: &Node) -> Option<Node> {
    let Gvk { kind, version, .. } = Gvk::of(object);
    let mut schema = reshaped(flux, crd, object);
    let mut edit = |path: &str, change: &dyn Fn(&mut Node)| {
        schema = schema.take().or_else(|| crd.schema(version).cloned());
        schema.as_mut().and_then(|schema| part_at(schema, path)).into_iter().for_each(change);
    };
    for (path, values) in flux.newer_values(kind) {
        let Some(used) = values_at(object, path).into_iter().find(|value| values.contains(&value.text())) else {
            continue;
        };
        edit(path, &|field| {
            let all = field.list_at(&["enum"]).iter().cloned().chain(values.iter().map(|value| Node::string(value)));
            field.set("enum", Node::list(all.collect::<Vec<_>>()));
        });
        match used.text() {
            "generic-oidc" => edit("spec", &|spec| make_optional(spec, "secretRef")),
            // The one rule of a GitRepository keeps `serviceAccountName` to the providers that had use for it.
            "aws" => edit("spec", &|spec| drop(spec.remove("x-kubernetes-validations"))),
            _ => {}
        }
    }
    let lacks_kind = object.list_at(&["spec", "healthCheckExprs"]).iter().any(|check| check.get("kind").is_none());
    if lacks_kind && (flux.version.is_none() || flux.has(Behaviour::HealthChecksByGroup)) {
        edit("spec.healthCheckExprs[]", &|check| make_optional(check, "kind"));
    }
    schema
}

/// `path` has `[]` for an item of a list.
fn part_at<'s>(schema: &'s mut Node, path: &str) -> Option<&'s mut Node> {
    path.split('.').try_fold(schema, |schema, step| match step.strip_suffix("[]") {
        Some(list) => schema.dig_mut(&["properties", list, "items"]),
        None => schema.dig_mut(&["properties", step]),
    })
}

fn values_at<'n>(object: &'n Node, path: &str) -> Vec<&'n Node> {
    path.split('.').fold(vec![object], |nodes, step| match step.strip_suffix("[]") {
        Some(list) => nodes.into_iter().flat_map(|node| node.list_at(&[list])).collect(),
        None => nodes.into_iter().filter_map(|node| node.get(step)).collect(),
    })
}

fn make_optional(schema: &mut Node, field: &str) {
    let others = schema.list_at(&["required"]).iter().filter(|name| name.text() != field);
    schema.set("required", Node::list(others.cloned().collect::<Vec<_>>()));
}

/// The schema of a version or a form of the object that the built-in CRD lacks.
fn reshaped(flux: &Flux, crd: Crd<'_>, object: &Node) -> Option<Node> {
    let Gvk { kind, version, .. } = Gvk::of(object);
    let has = |path: &str| flux.may_have_field(kind, path);
    let edited = |version: &str, edit: &dyn Fn(&mut Node) -> Option<()>| {
        let mut schema = crd.schema(version)?.clone();
        edit(schema.dig_mut(&["properties", "spec", "properties"])?).map(|()| schema)
    };
    match (kind, version) {
        ("Alert", "v1") => edited("v1beta3", &|fields| fields.remove("summary").map(drop)),
        ("Provider", "v1") => edited("v1beta3", &|fields| fields.remove("interval").map(drop)),
        // A name may hold the captures of the pattern.
        ("ArtifactGenerator", _) if object.spec("pathPattern").is_some() && has("spec.pathPattern") => {
            edited(version, &|fields| {
                fields.dig_mut(&["artifacts", "items", "properties", "name"])?.remove("pattern").map(drop)
            })
        }
        // The controller makes an OCIRepository of the chart's `spec`.
        ("HelmRelease", _)
            if object.text_at(&["spec", "chart", "kind"]) == OCI_REPOSITORY.kind && has("spec.chart.kind") =>
        {
            edited(version, &|fields| {
                let source = Crd(flux_crd(OCI_REPOSITORY.group, OCI_REPOSITORY.kind)?);
                let mut spec = source.schema("v1")?.dig(&SPEC)?.clone();
                spec.set("required", Node::list([Node::string("url")]));
                fields.dig_mut(&["chart", "properties"])?.set("spec", spec);
                Some(())
            })
        }
        _ => None,
    }
}
