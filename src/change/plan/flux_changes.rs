//! What a later Flux does otherwise with the files that a cluster has.

use crate::analysis::{Graph, Unit};
use crate::base::diag::abridged;
use crate::engine::flux::Remark;
use crate::k8s::apis::{Behaviour, Flux, FluxVersion};
use crate::k8s::schema::minor_of;

/// Notes for the user. `kubernetes` is the version that gen.yaml names.
pub(super) fn notes(graph: &Graph, version: FluxVersion, kubernetes: Option<&str>) -> Vec<String> {
    let later = Flux { version: Some(version), ..graph.flux.clone() };
    let gains = |behaviour| later.has(behaviour) && !graph.flux.has(behaviour);
    let mut notes = Vec::new();
    if let Some((supported, minor)) = version.kubernetes().zip(kubernetes.and_then(minor_of))
        && !supported.contains(&minor)
    {
        let (first, last) = supported.into_inner();
        notes.push(format!("{version} is made for Kubernetes 1.{first} to 1.{last}, and gen.yaml names 1.{minor}"));
    }
    let note = |unit: &Unit, what: &str| format!("{}: {version} {what} the {}", unit.definition.span, unit.key);
    for unit in &graph.units {
        for remark in unit.remarks.iter().filter(|_| gains(Behaviour::StrictSubstitution)) {
            if let Remark::Unset { name, span, is_in_description: false, .. } = remark {
                notes.push(format!("{span}: the variable `{name}` is not set, so {version} fails the {}", unit.key));
            }
        }
        if gains(Behaviour::ImagesMerged) && unit.is_kustomization() && unit.spec("images").is_some() {
            notes.push(note(unit, "keeps what kustomization.yaml sets for an image, besides the `images` of"));
        }
        let has_default_post_rendering =
            unit.spec("postRenderers").is_some() && unit.spec("postRenderStrategy").is_none();
        if gains(Behaviour::HooksPostRendered) && has_default_post_rendering {
            notes.push(note(unit, "also passes hooks through the `postRenderers` of"));
        }
    }
    if gains(Behaviour::Helm4) && graph.releases().next().is_some() {
        notes.push(format!("{version} renders charts with Helm 4, and no longer with Helm 3"));
    }
    abridged(notes.into_iter()).collect()
}
