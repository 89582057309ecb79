//! What kustomize takes from an OpenAPI v2 document: which lists merge by which keys, and which kinds have no namespace.

use std::sync::LazyLock;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::base::diag::{Error, Result};

/// References may chain this far, which also ends a cycle of them.
const MAX_REFERENCES: usize = 32;

#[derive(Default)]
pub(crate) struct OpenApi {
    definitions: HashMap<String, Schema>,
    /// By kind, then by apiVersion.
    kinds: HashMap<String, HashMap<String, Kind>>,
}

#[derive(Default)]
struct Kind {
    definition: Option<String>,
    namespaced: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Schema {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    properties: HashMap<String, Schema>,
    additional_properties: Option<Nested>,
    items: Option<Nested>,
    #[serde(rename = "x-kubernetes-patch-strategy")]
    strategy: String,
    #[serde(rename = "x-kubernetes-patch-merge-key")]
    merge_key: Option<String>,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    list_keys: Option<Vec<String>>,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Json,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Nested {
    Schema(Box<Schema>),
    Other(serde::de::IgnoredAny),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    definitions: HashMap<String, Schema>,
    paths: HashMap<String, Json>,
}

/// Whether kustomize's own table knows a kind as namespaced; `None` if it does not know the kind.
pub(crate) fn builtin_scope(api_version: &str, kind: &str) -> Option<bool> {
    static SCOPES: LazyLock<HashMap<(&str, &str), bool>> = LazyLock::new(|| {
        let row = |line: &'static str| {
            let mut cells = line.split('\t');
            Some(((cells.next()?, cells.next()?), cells.next()? == "Namespaced"))
        };
        include_str!("data/scopes.tsv").lines().filter_map(row).collect()
    });
    let scopes: &HashMap<(&str, &str), bool> = &SCOPES;
    scopes.get(&(api_version, kind)).copied()
}

impl OpenApi {
    /// The Kubernetes v1.21.2 schema that kustomize bundles, cut down to the ways to lists that merge.
    pub(crate) fn builtin() -> &'static Self {
        static BUILTIN: LazyLock<OpenApi> = LazyLock::new(|| {
            let mut api = OpenApi::default();
            api.add_builtin();
            api
        });
        &BUILTIN
    }

    /// A user's document, on top of the built-in one or instead of it.
    pub(crate) fn custom(document: Json, with_builtin: bool) -> Result<Self> {
        let document = serde_json::from_value(document).map_err(|cause| {
            Error::new(format!("not an OpenAPI v2 document: {cause}")).hint("`kustomize openapi fetch` prints one")
        })?;
        let mut api = Self::default();
        if with_builtin {
            api.add_builtin();
        }
        api.add(document);
        Ok(api)
    }

    fn add_builtin(&mut self) {
        self.add(serde_json::from_str(include_str!("data/merge-keys.json")).expect("the generated data is valid"));
    }

    fn add(&mut self, document: Document) {
        for (name, schema) in &document.definitions {
            for kind in schema.kinds.as_array().into_iter().flatten() {
                self.kind_mut(kind).definition = Some(name.clone());
            }
        }
        for (path, operations) in &document.paths {
            if let Some(kind) = operations.pointer("/get/x-kubernetes-group-version-kind") {
                *self.kind_mut(kind).namespaced.get_or_insert(false) |= path.contains("namespaces/{namespace}");
            }
        }
        self.definitions.extend(document.definitions);
    }

    fn kind_mut(&mut self, kind: &Json) -> &mut Kind {
        let [group, version, kind] = ["group", "version", "kind"].map(|key| kind[key].as_str().unwrap_or(""));
        let api_version = if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") };
        self.kinds.entry(kind.to_owned()).or_default().entry(api_version).or_default()
    }

    pub(crate) fn scope(&self, api_version: &str, kind: &str) -> Option<bool> {
        self.kinds.get(kind)?.get(api_version)?.namespaced
    }

    pub(crate) fn merge_schema(&self, api_version: &str, kind: &str) -> Option<MergeSchema<'_>> {
        let name = self.kinds.get(kind)?.get(api_version)?.definition.as_ref()?;
        Some(MergeSchema { api: self, schema: self.definitions.get(name)? })
    }
}

/// The schema of one place in an object.
#[derive(Clone, Copy)]
pub(crate) struct MergeSchema<'a> {
    api: &'a OpenApi,
    schema: &'a Schema,
}

impl<'a> MergeSchema<'a> {
    pub(crate) fn field(self, name: &str) -> Option<Self> {
        match self.schema.properties.get(name) {
            Some(schema) => self.resolved(schema),
            None => self.nested(self.schema.additional_properties.as_ref()?),
        }
    }

    pub(crate) fn item(self) -> Option<Self> {
        self.nested(self.schema.items.as_ref()?)
    }

    /// For a list that merges, the keys that identify an item; none if its items are scalars.
    pub(crate) fn merge_keys(self) -> Option<&'a [String]> {
        let keys = self.schema.list_keys.as_deref().unwrap_or(self.schema.merge_key.as_slice());
        self.schema.strategy.split(',').any(|strategy| strategy == "merge").then_some(keys)
    }

    fn nested(self, nested: &'a Nested) -> Option<Self> {
        if let Nested::Schema(schema) = nested { self.resolved(schema) } else { None }
    }

    fn resolved(self, mut schema: &'a Schema) -> Option<Self> {
        for _ in 0..MAX_REFERENCES {
            let Some(reference) = &schema.reference else { return Some(Self { schema, ..self }) };
            schema = self.api.definitions.get(reference.strip_prefix("#/definitions/")?)?;
        }
        None
    }
}
