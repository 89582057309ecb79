//! What a schema says of one place in an object: how its list is keyed, and which spellings mean the same.

use serde_json::Value as Json;

use crate::format::yaml::{self, Node};
use crate::k8s::apis::Schema;
use crate::k8s::object::{self};
use crate::k8s::schema;

/// Defaults that people often spell out, which the built-in schemas do not record.
const DEFAULTS: [(&str, &str, &str); 5] = [
    ("core.v1.ContainerPort", "protocol", "TCP"),
    ("core.v1.ServicePort", "protocol", "TCP"),
    ("core.v1.ServiceSpec", "type", "ClusterIP"),
    ("core.v1.Secret", "type", "Opaque"),
    ("networking.v1.NetworkPolicyPort", "protocol", "TCP"),
];
/// Types that are there whether they are written or not. For others, such as `emptyDir`, `{}` says something.
const ALWAYS_THERE: [&str; 3] = ["meta.v1.ObjectMeta", "core.v1.ResourceRequirements", "apps.v1.DeploymentStrategy"];

/// The default is a place that no schema describes, where every spelling counts.
#[derive(Clone, Copy, Default)]
pub(super) struct FieldSchema<'a> {
    schema: Option<&'a Node>,
    /// The built-in definition that this place is, or lies in.
    definition: &'a str,
    is_builtin: bool,
    is_root: bool,
    default: Option<&'static str>,
    /// This is the image of a container.
    is_image: bool,
}

impl<'a> FieldSchema<'a> {
    /// That of a whole object.
    pub(super) fn of(schema: Option<Schema<'a>>) -> Self {
        match schema {
            Some(Schema::Builtin(definition)) => Self::builtin(definition),
            Some(Schema::Custom(schema)) => Self { schema: Some(schema), is_root: true, ..Self::default() },
            Some(Schema::File(_)) | None => Self { is_root: true, ..Self::default() },
        }
    }

    fn builtin(definition: &'a str) -> Self {
        Self { schema: schema::definition(definition), definition, is_builtin: true, ..Self::default() }
    }

    fn below(self, schema: Option<&'a Node>) -> Self {
        match schema.map_or("", |schema| schema.text_at(&["$ref"])) {
            "" => Self { schema, is_builtin: self.is_builtin, ..Self::default() },
            definition => Self::builtin(definition),
        }
    }

    pub(super) fn is_known(self) -> bool {
        self.schema.is_some()
    }

    pub(super) fn field(self, key: &str) -> Self {
        if self.is_root && key == "metadata" {
            return Self::builtin("meta.v1.ObjectMeta");
        }
        let any_key = || self.schema?.get("additionalProperties").filter(|schema| schema.is_map());
        let default = DEFAULTS.iter().find(|row| (row.0, row.1) == (self.definition, key)).map(|row| row.2);
        let is_image = (self.definition, key) == ("core.v1.Container", "image");
        Self {
            default,
            is_image,
            ..self.below(self.schema.and_then(|schema| schema.dig(&["properties", key])).or_else(any_key))
        }
    }

    pub(super) fn item(self) -> Self {
        self.below(self.schema.and_then(|schema| schema.get("items")))
    }

    fn list(self, key: &str) -> &'a [Node] {
        self.schema.map(|schema| schema.list_at(&[key])).unwrap_or_default()
    }

    /// The fields that identify an item of this list.
    pub(super) fn merge_keys(self) -> Vec<&'a str> {
        self.list("x-kubernetes-list-map-keys").iter().map(Node::text).collect()
    }

    pub(super) fn is_set(self) -> bool {
        self.schema.is_some_and(|schema| schema.text_at(&["x-kubernetes-list-type"]) == "set")
    }

    /// Whether a rule of the CRD forbids any change here.
    pub(super) fn is_fixed(self) -> bool {
        let rules = self.list("x-kubernetes-validations").iter().map(|rule| rule.text_at(&["rule"]).replace(' ', ""));
        rules.into_iter().any(|rule| rule == "self==oldSelf" || rule == "oldSelf==self")
    }

    /// Whether the server stores the same with this value as without it.
    pub(super) fn is_nothing(self, value: &Json) -> bool {
        let Some(schema) = self.schema else { return false };
        match value {
            Json::Null => schema.text_at(&["nullable"]) != "true",
            Json::String(text) if self.default == Some(text) => true,
            Json::Array(items) if self.is_builtin => items.is_empty(),
            Json::Object(entries) if self.is_builtin && schema.get("additionalProperties").is_some() => {
                entries.is_empty()
            }
            Json::Object(entries) if ALWAYS_THERE.contains(&self.definition) => {
                entries.iter().all(|(key, value)| self.field(key).is_nothing(value))
            }
            _ => schema.get("default").is_some_and(|default| yaml::to_json(default) == *value),
        }
    }

    /// Whether the schema itself names this value, as a choice or as the default.
    pub(super) fn is_listed(self, value: &Json) -> bool {
        self.is_nothing(value) || self.list("enum").iter().any(|choice| yaml::to_json(choice) == *value)
    }

    /// Whether this is a number, a quantity, a duration or an image, in a field that is meant for one.
    pub(super) fn is_harmless(self, value: &Json) -> bool {
        let is_duration = || value.as_str().is_some_and(|text| text.parse::<jiff::SignedDuration>().is_ok());
        self.is_image
            || self.definition == "api.resource.Quantity"
            || (value.is_number() && self.schema.is_some_and(|schema| schema.get("type").is_some()))
            || (self.schema.is_some_and(|schema| schema.get("pattern").is_some()) && is_duration())
    }

    /// Whether these are two spellings of one quantity.
    pub(super) fn is_same_amount(self, a: &Json, b: &Json) -> bool {
        self.definition == "api.resource.Quantity" && amount(a).is_some_and(|a| Some(a) == amount(b))
    }
}

pub(super) fn amount(value: &Json) -> Option<f64> {
    value.as_f64().or_else(|| object::quantity(value.as_str()?))
}
