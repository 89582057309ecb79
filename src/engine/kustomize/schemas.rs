//! The OpenAPI schema in force during one build.
//!
//! In kustomize it is a global: the first `openapi` field that the build meets holds from then on, in every folder.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value as Json;

use super::file::Pairs;
use super::loader::Loader;
use crate::base::diag::{Error, Result};
use crate::format::yaml::{self, Located, Node};
use crate::k8s::schema::{self, OpenApi};

/// What an `openapi` field asks for.
pub(super) enum Choice {
    Builtin,
    Custom(Located<Json>),
}

impl Choice {
    pub(super) fn load(loader: Loader<'_>, field: &Pairs) -> Result<Option<Self>> {
        match (field.get("path"), field.get("version")) {
            (Some(path), None) => {
                let value = yaml::to_json(&loader.settings(path)?);
                Ok(Some(Self::Custom(Located { value, span: path.span.clone(), content: path.span.clone() })))
            }
            (Some(_), Some(version)) => {
                Err(Error::at(&version.span, "`openapi` has both `path` and `version`").hint("keep one"))
            }
            (None, Some(version)) if **version == "v1.21.2" => Ok(Some(Self::Builtin)),
            (None, Some(version)) if !version.is_empty() => {
                Err(Error::at(&version.span, format!("kustomize has no schema for Kubernetes {}", **version))
                    .hint("write `v1.21.2`, or give a schema file as `path`"))
            }
            (None, _) => Ok(None),
        }
    }
}

#[derive(Default)]
pub(super) struct Schemas {
    chosen: OnceLock<Option<OpenApi>>,
    /// Once kustomize has needed its own schema, a custom one adds to it instead of replacing it.
    builtin_needed: AtomicBool,
}

impl Schemas {
    pub(super) fn is_chosen(&self) -> bool {
        self.chosen.get().is_some()
    }

    pub(super) fn choose(&self, choice: &Choice) -> Result<()> {
        if !self.is_chosen() {
            let custom = match choice {
                Choice::Builtin => None,
                Choice::Custom(document) => Some(
                    OpenApi::custom(document.value.clone(), self.builtin_needed.load(Ordering::Relaxed))
                        .map_err(|error| error.or_at(&document.span))?,
                ),
            };
            self.chosen.get_or_init(|| custom);
        }
        Ok(())
    }

    fn custom(&self) -> Option<&OpenApi> {
        let custom = self.chosen.get().and_then(Option::as_ref);
        if custom.is_none() && !self.builtin_needed.load(Ordering::Relaxed) {
            self.builtin_needed.store(true, Ordering::Relaxed);
        }
        custom
    }

    pub(super) fn merge_keys(&self) -> &OpenApi {
        self.custom().unwrap_or_else(|| OpenApi::builtin())
    }

    /// A kind that no schema knows counts as namespaced.
    pub(super) fn is_cluster_scoped(&self, object: &Node) -> bool {
        let (api_version, kind) = (object.api_version(), object.kind());
        schema::builtin_scope(api_version, kind).or_else(|| self.custom()?.scope(api_version, kind)) == Some(false)
    }
}
