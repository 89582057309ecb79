//! The field specs in force for a layer: the defaults, with what `configurations` and `crds` add.

use std::sync::Arc;

use compact_str::CompactString;
use serde::Deserialize;

use super::fieldspec::{self, FieldSpec, FieldSpecs};
use super::file::Text;
use super::loader::Loader;
use super::{defaults, sort};
use crate::base::diag::{Error, Result};
use crate::format::yaml::{self, Node, Strictness};
use crate::k8s::object::Gvk;

/// A schema may hold this many fields once its references are followed.
const MAX_CRD_FIELDS: usize = 1_000_000;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    pub(super) name_prefix: FieldSpecs,
    pub(super) name_suffix: FieldSpecs,
    pub(super) namespace: FieldSpecs,
    pub(super) common_labels: FieldSpecs,
    pub(super) labels: FieldSpecs,
    pub(super) template_labels: FieldSpecs,
    pub(super) common_annotations: FieldSpecs,
    pub(super) name_reference: Vec<Referent>,
    pub(super) var_reference: FieldSpecs,
    pub(super) images: FieldSpecs,
    pub(super) replicas: FieldSpecs,
}

/// A kind of object, and the fields that may hold the name of one.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Referent {
    group: CompactString,
    version: CompactString,
    kind: CompactString,
    pub(super) field_specs: FieldSpecs,
}

impl Referent {
    pub(super) fn new(Gvk { group, version, kind }: Gvk<'_>, field_specs: FieldSpecs) -> Self {
        Self { group: group.into(), version: version.into(), kind: kind.into(), field_specs }
    }

    pub(super) fn gvk(&self) -> Gvk<'_> {
        Gvk { group: &self.group, version: &self.version, kind: &self.kind }
    }
}

impl Config {
    /// The defaults with one kustomization's `configurations`, and then what its `crds` imply.
    pub(super) fn load(loader: Loader<'_>, configurations: &[Text], crds: &[Text]) -> Result<Arc<Self>> {
        let mut config = defaults::config().clone();
        for (entries, is_crd) in [(configurations, false), (crds, true)] {
            let Some(first) = entries.first() else { continue };
            let mut extra = Self::default();
            for entry in entries {
                let node = loader.settings(entry)?;
                let mut more =
                    if is_crd { Self::from_definitions(&node)? } else { yaml::decode(&node, Strictness::KnownFields)? };
                more.sort(None);
                extra = extra.merged(&more).map_err(|error| error.or_at(&entry.span))?;
            }
            config = Arc::new(config.merged(&extra).map_err(|error| error.or_at(&first.span))?);
        }
        Ok(config)
    }

    /// Adds `more` to a layer's configuration, which starts as `None`.
    pub(super) fn extend(config: &mut Option<Arc<Self>>, more: &Arc<Self>) -> Result<()> {
        match config {
            Some(known) if Arc::ptr_eq(known, more) => {}
            None if Arc::ptr_eq(more, defaults::config()) => *config = Some(more.clone()),
            _ => *config = Some(Arc::new(config.as_deref().unwrap_or(&Self::default()).merged(more)?)),
        }
        Ok(())
    }

    fn lists(&self) -> [&FieldSpecs; 10] {
        let Self {
            name_prefix,
            name_suffix,
            namespace,
            common_labels,
            labels,
            template_labels,
            common_annotations,
            var_reference,
            images,
            replicas,
            ..
        } = self;
        [
            name_prefix,
            name_suffix,
            namespace,
            common_labels,
            labels,
            template_labels,
            common_annotations,
            var_reference,
            images,
            replicas,
        ]
    }

    fn lists_mut(&mut self) -> [&mut FieldSpecs; 10] {
        let Self {
            name_prefix,
            name_suffix,
            namespace,
            common_labels,
            labels,
            template_labels,
            common_annotations,
            var_reference,
            images,
            replicas,
            ..
        } = self;
        [
            name_prefix,
            name_suffix,
            namespace,
            common_labels,
            labels,
            template_labels,
            common_annotations,
            var_reference,
            images,
            replicas,
        ]
    }

    fn merged(&self, other: &Self) -> Result<Self> {
        let mut merged = self.clone();
        for ((list, more), default) in merged.lists_mut().into_iter().zip(other.lists()).zip(defaults::config().lists())
        {
            *list = if list.is_empty() && Arc::ptr_eq(more, default) {
                more.clone()
            } else {
                fieldspec::merge(list, more)?
            };
        }
        for referent in &other.name_reference {
            match merged.name_reference.iter_mut().find(|known| known.gvk() == referent.gvk()) {
                Some(known) => known.field_specs = fieldspec::merge(&known.field_specs, &referent.field_specs)?,
                None => merged.name_reference.push(referent.clone()),
            }
        }
        merged.sort(Some(defaults::config()));
        Ok(merged)
    }

    /// Orders the specs by kind. The order decides which of two specs with one path survives the next merge.
    pub(super) fn sort(&mut self, sorted: Option<&Self>) {
        for (position, list) in self.lists_mut().into_iter().enumerate() {
            if sorted.is_none_or(|sorted| !Arc::ptr_eq(sorted.lists()[position], list)) {
                Arc::make_mut(list).sort_by(|a, b| sort::compare_kinds(a.gvk(), b.gvk()));
            }
        }
        self.name_reference.sort_by(|a, b| sort::compare_kinds(a.gvk(), b.gvk()));
    }

    /// Reads the `x-kubernetes-*` marks in a file of OpenAPI definitions, which is what `crds` lists despite its name.
    fn from_definitions(definitions: &Node) -> Result<Self> {
        if let Some(entry) = definitions.entries().iter().find(|entry| !entry.value.is_map() && !entry.value.is_null())
        {
            return Err(Error::at(&entry.value.span, "`crds` takes OpenAPI definitions by type name, not manifests")
                .hint(
                    "list a CustomResourceDefinition under `resources`, and its name references under `configurations`",
                ));
        }
        let mut marks = Marks { definitions, config: Self::default(), trail: Vec::new(), fields: 0 };
        for entry in definitions.entries() {
            let is_object =
                |fields: &Node| ["apiVersion", "kind", "metadata"].iter().all(|key| fields.get(key).is_some());
            if properties(&entry.value).is_some_and(is_object) {
                marks.collect(entry.key.text.rsplit('.').next().unwrap_or(""), &entry.key.text, "")?;
            }
        }
        Ok(marks.config)
    }
}

fn properties(definition: &Node) -> Option<&Node> {
    definition.get("Schema").or(definition.get("schema"))?.get("properties")
}

struct Marks<'a> {
    definitions: &'a Node,
    config: Config,
    /// The types being read, so that a recursive one ends.
    trail: Vec<&'a str>,
    fields: usize,
}

impl<'a> Marks<'a> {
    fn collect(&mut self, kind: &str, name: &'a str, above: &str) -> Result<()> {
        let Some(fields) = self.definitions.get(name).and_then(properties).filter(|_| !self.trail.contains(&name))
        else {
            return Ok(());
        };
        self.fields += fields.entries().len();
        if self.fields > MAX_CRD_FIELDS || self.trail.len() > yaml::MAX_DEPTH {
            return Err(Error::at(&fields.span, "the definitions expand past the limits on fields and nesting")
                .hint("list the fields under `configurations` instead"));
        }
        self.trail.push(name);
        for entry in fields.entries() {
            let path = format!("{above}{}", entry.key.text);
            let spec = |path: &str| [FieldSpec::new(Gvk { kind, ..Gvk::default() }, path, false)];
            let mark = |name: &str| entry.value.get(&format!("x-kubernetes-{name}")).map(Node::text);
            let Config { common_annotations, common_labels, name_prefix, name_reference, .. } = &mut self.config;
            for (name, list) in
                [("annotation", common_annotations), ("label-selector", common_labels), ("identity", name_prefix)]
            {
                if mark(name).is_some() {
                    *list = fieldspec::merge(list, &spec(&path))?;
                }
            }
            if let (Some(version), Some(kind)) = (mark("object-ref-api-version"), mark("object-ref-kind")) {
                let field = spec(&format!("{path}/{}", mark("object-ref-name-key").unwrap_or("name")));
                name_reference.push(Referent::new(Gvk { group: "", version, kind }, field.into()));
            }
            self.collect(kind, entry.value.text_at(&["$ref"]), &format!("{path}/"))?;
        }
        self.trail.pop();
        Ok(())
    }
}
