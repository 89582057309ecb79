//! Name prefixes and suffixes.

use crate::base::diag::Result;
use crate::engine::kustomize::edit;
use crate::engine::kustomize::fieldspec::{self, Create, FieldSpec};
use crate::engine::kustomize::file::Text;
use crate::engine::kustomize::set::Resources;
use crate::format::yaml::Tag;
use crate::k8s::object::Gvk;

/// Kinds whose names mean something to Kubernetes.
fn keeps_its_name(gvk: Gvk<'_>) -> bool {
    matches!(
        (gvk.group, gvk.kind),
        (_, "CustomResourceDefinition" | "Namespace") | ("apiregistration.k8s.io", "APIService")
    )
}

pub(super) fn add_affix(set: &mut Resources<'_>, affix: &Text, in_front: bool, specs: &[FieldSpec]) -> Result<()> {
    let schemas = set.schemas;
    for resource in set.iter_mut() {
        for spec in specs {
            let original = resource.original_id(schemas).gvk;
            if keeps_its_name(original) || !original.passes(spec.gvk()) {
                continue;
            }
            if spec.path == "metadata/name" && !affix.is_empty() {
                let history = &mut resource.history;
                if in_front { &mut history.prefixes } else { &mut history.suffixes }.push(affix.as_str().into());
                resource.remember_id(schemas);
            }
            fieldspec::visit_all([spec], &mut resource.node, Create::Scalar, &mut |field| {
                let name = if in_front { [affix, field.spelling()] } else { [field.spelling(), affix] }.concat();
                let span = field.span.clone();
                edit::assign(field, &name, Tag::Open, &span)
            })?;
        }
    }
    Ok(())
}
