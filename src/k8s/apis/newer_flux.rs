//! The schemas that a later Flux has in another shape than the built-in one, and not merely with more fields.

use super::Flux;
use crate::format::yaml::Node;
use crate::k8s::object::kinds::OCI_REPOSITORY;
use crate::k8s::object::{Crd, Gvk};
use crate::k8s::schema::flux_crd;

const SPEC: [&str; 2] = ["properties", "spec"];

/// `crd` is the built-in one. `None` if its schema does for the object.
pub(super) fn schema(flux: &Flux, crd: Crd<'_>, object: &Node) -> Option<Node> {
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
