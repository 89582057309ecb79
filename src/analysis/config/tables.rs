//! What a team adds to the tables of references and of producers. The comments are the descriptions in `gen schema`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;
use crate::base::diag::{Error, Result};
use crate::k8s::object::GroupKind;
use crate::k8s::references::{Need, Producer, Row, Wants};
use crate::k8s::schema;

/// A field of a custom kind that names another object.
#[derive(Clone, Deserialize, JsonSchema, PartialEq)]
#[serde(deny_unknown_fields)]
pub(crate) struct CustomReference {
    /// The kind that has the field, as KIND.GROUP.
    pub(crate) kind: String,
    /// The way to the name, such as `spec.auth.secretRef.name`. A list on the way stands for each of its items.
    field: String,
    /// The kind that it names, such as `Secret` or `Deployment.apps`.
    names: String,
    /// The field beside the name that names a key of the Secret or ConfigMap.
    key: Option<String>,
    /// The field beside the name that names a port of the Service.
    port: Option<String>,
}

/// A kind whose objects have others made in the cluster.
#[derive(Clone, Deserialize, JsonSchema, PartialEq)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct CustomProducer {
    /// As KIND.GROUP.
    kind: String,
    /// The kind that is made, such as `Secret`. Without it, the kind makes nothing.
    makes: Option<String>,
    /// Its name, such as `{metadata.name}-login`, where `*` stands for any text; `{metadata.name}` by default.
    name: Option<String>,
    /// It is made in other namespaces too.
    #[serde(default)]
    all_namespaces: bool,
}

impl CustomReference {
    pub(crate) fn row(&self) -> Row<'_> {
        let wants = self.key.as_deref().map(Wants::KeyAt).or(self.port.as_deref().map(Wants::PortAt));
        Row { field: &self.field, names: &self.names, wants: wants.unwrap_or(Wants::Nothing), need: Need::ToWork }
    }

    fn validate(&self) -> Result<()> {
        [&self.kind, &self.names].into_iter().try_for_each(|kind| require_kind(kind))?;
        [&self.field].into_iter().chain(&self.key).chain(&self.port).try_for_each(|path| require_path(path))?;
        match (&self.key, &self.port, self.names.as_str()) {
            (None, None, _) | (Some(_), None, "Secret" | "ConfigMap") | (None, Some(_), "Service") => Ok(()),
            _ => Err(Error::new("`key` is only for a Secret or a ConfigMap, and `port` only for a Service")
                .hint("remove it, or correct `names`")),
        }
    }
}

impl CustomProducer {
    pub(crate) fn row(&self) -> Producer<'_> {
        let name = self.name.as_deref().unwrap_or("{metadata.name}");
        Producer::new(&self.kind, self.makes.as_deref().unwrap_or(""), name).everywhere(self.all_namespaces)
    }

    fn validate(&self) -> Result<()> {
        [&self.kind].into_iter().chain(&self.makes).try_for_each(|kind| require_kind(kind))?;
        let unclosed = || {
            Error::new("`name` has a `{` without its `}`")
                .hint("write it like `\"{metadata.name}-login\"`, with the quotes")
        };
        for part in self.name.iter().flat_map(|name| name.split('{').skip(1)) {
            part.split_once('}').ok_or_else(unclosed)?.0.split('|').try_for_each(require_path)?;
        }
        Ok(())
    }
}

fn require_kind(text: &str) -> Result<()> {
    let GroupKind { group, kind } = GroupKind::parse(text);
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
    match is_plain && !kind.is_empty() && (!group.is_empty() || schema::builtin_kind("v1", text).is_some()) {
        true => Ok(()),
        false => Err(Error::new(format!("`{text}` is not a kind with its group")).hint(
            "write it like `Widget.example.com` or `Deployment.apps`; `Secret` and the other core kinds need none",
        )),
    }
}

fn require_path(text: &str) -> Result<()> {
    let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "-_/".contains(c));
    match text.split('.').all(is_key) {
        true => Ok(()),
        false => Err(Error::new(format!("`{text}` is not the path of a field"))
            .hint("join its keys with `.`, and write nothing for the items of a list: `spec.users.secretName`")),
    }
}

pub(super) fn validate(config: &Config) -> Result<()> {
    let references = config.references.iter().map(CustomReference::validate).enumerate().map(|row| ("references", row));
    let producers = config.producers.iter().map(CustomProducer::validate).enumerate().map(|row| ("producers", row));
    references
        .chain(producers)
        .try_for_each(|(key, (index, result))| result.map_err(|error| error.or_at(&config.locate_item(&[key], index))))
}
