//! Moves objects into a namespace.

use serde::Deserialize;

use crate::base::diag::Result;
use crate::engine::kustomize::edit;
use crate::engine::kustomize::fieldspec::{self, Create, FieldSpec};
use crate::engine::kustomize::file::Text;
use crate::engine::kustomize::schemas::Schemas;
use crate::engine::kustomize::set::Resources;
use crate::format::yaml::{Node, Tag};
use crate::k8s::object::Gvk;

#[derive(Default)]
pub(in crate::engine::kustomize) struct Namespace {
    pub(in crate::engine::kustomize) name: Text,
    pub(in crate::engine::kustomize) unset_only: bool,
    pub(in crate::engine::kustomize) subjects: Subjects,
}

/// Which subjects of a role binding move along.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::engine::kustomize) enum Subjects {
    #[default]
    #[serde(alias = "")]
    DefaultOnly,
    AllServiceAccounts,
    None,
}

fn is_binding(kind: &str) -> bool {
    matches!(kind, "RoleBinding" | "ClusterRoleBinding")
}

impl Namespace {
    pub(super) fn apply(&self, set: &mut Resources<'_>, specs: &[FieldSpec]) -> Result<()> {
        if self.name.is_empty() {
            return Ok(());
        }
        let schemas = set.schemas;
        for resource in set.iter_mut() {
            resource.remember_id(schemas);
            self.move_object(&mut resource.node, specs, schemas)?;
        }
        set.require_unique()
            .map_err(|error| error.note(format!("both are moved to one namespace at {}", self.name.span)))
    }

    pub(super) fn move_object(&self, object: &mut Node, specs: &[FieldSpec], schemas: &Schemas) -> Result<()> {
        if !schemas.is_cluster_scoped(object) {
            self.fill(object.get_or_insert("metadata", Node::null).get_or_insert("namespace", edit::blank))?;
        }
        let gvk = Gvk::of(object);
        let (binds, is_core) = (is_binding(gvk.kind), (gvk.group, gvk.version) == ("", "v1"));
        if let Some(subjects) = object.get_mut("subjects").filter(|_| binds) {
            self.move_subjects(subjects)?;
        }
        let applies = |spec: &&FieldSpec| match spec.path.as_str() {
            "metadata/namespace" => false,
            "metadata/name" => is_core,
            "subjects/namespace" => !(binds && is_binding(&spec.kind)),
            _ => true,
        };
        fieldspec::visit_all(specs.iter().filter(applies), object, Create::Scalar, &mut |field| self.fill(field))
    }

    fn move_subjects(&self, subjects: &mut Node) -> Result<()> {
        let (key, wanted) = match self.subjects {
            Subjects::DefaultOnly => ("name", "default"),
            Subjects::AllServiceAccounts => ("kind", "ServiceAccount"),
            Subjects::None => return Ok(()),
        };
        if !subjects.is_list() && !subjects.is_null() {
            return Err(edit::wrong_type(subjects, "a list of subjects"));
        }
        let mut moving = subjects.items_mut().iter_mut().filter(|subject| subject.text_at(&[key]) == wanted);
        moving.try_for_each(|subject| self.fill(subject.get_or_insert("namespace", edit::blank)))
    }

    fn fill(&self, field: &mut Node) -> Result<()> {
        if self.unset_only && !field.text().is_empty() {
            return Ok(());
        }
        edit::assign(field, &self.name, Tag::Str, &self.name.span)
    }
}
