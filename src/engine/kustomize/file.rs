//! The fields of a kustomization file, as written.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::fieldspec::FieldSpec;
use super::generate::{GeneratorArgs, GeneratorOptions};
use super::loader::Loader;
use super::patch::PatchArgs;
use super::sort::SortOptions;
use super::transform::{ImageArgs, ReplacementArgs, ReplicaArgs};
use super::vars::Var;
use crate::base::diag::{Error, Result};
use crate::format::yaml::{self, Dialect, Located, Node, Strictness};

pub(super) type Text = Located<String>;
pub(super) type Pairs = BTreeMap<String, Text>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Kustomization {
    api_version: Text,
    kind: Text,
    #[serde(rename = "metadata")]
    _metadata: Metadata,
    pub(super) openapi: Pairs,
    pub(super) name_prefix: Text,
    pub(super) name_suffix: Text,
    pub(super) namespace: Text,
    pub(super) common_labels: Pairs,
    pub(super) labels: Vec<Located<LabelArgs>>,
    pub(super) common_annotations: Pairs,
    pub(super) patches_strategic_merge: Vec<Text>,
    pub(super) patches_json6902: Vec<Located<PatchArgs>>,
    pub(super) patches: Vec<Located<PatchArgs>>,
    pub(super) images: Vec<Located<ImageArgs>>,
    pub(super) image_tags: Vec<Located<ImageArgs>>,
    pub(super) replacements: Vec<Located<ReplacementArgs>>,
    pub(super) replicas: Vec<Located<ReplicaArgs>>,
    pub(super) vars: Vec<Located<Var>>,
    pub(super) sort_options: Option<Located<SortOptions>>,
    pub(super) resources: Vec<Text>,
    pub(super) components: Vec<Text>,
    pub(super) crds: Vec<Text>,
    pub(super) bases: Vec<Text>,
    pub(super) config_map_generator: Vec<Located<GeneratorArgs>>,
    pub(super) secret_generator: Vec<Located<GeneratorArgs>>,
    #[serde(rename = "helmGlobals")]
    _helm_globals: IgnoredAny,
    helm_charts: Vec<Located<serde_json::Value>>,
    helm_chart_inflation_generator: Vec<Located<serde_json::Value>>,
    pub(super) generator_options: GeneratorOptions,
    pub(super) configurations: Vec<Text>,
    pub(super) generators: Vec<Text>,
    pub(super) transformers: Vec<Text>,
    pub(super) validators: Vec<Text>,
    pub(super) build_metadata: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Metadata {
    pub(super) name: String,
    pub(super) namespace: Text,
    #[serde(rename = "labels")]
    _labels: Pairs,
    #[serde(rename = "annotations")]
    _annotations: Pairs,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LabelArgs {
    pub(super) pairs: Pairs,
    pub(super) include_selectors: bool,
    pub(super) include_templates: bool,
    pub(super) fields: Vec<FieldSpec>,
}

impl Kustomization {
    pub(super) fn from_node(loader: Loader<'_>, mut node: Node, strictness: Strictness) -> Result<Self> {
        yaml::normalize(&mut node, Dialect::Legacy)?;
        let file: Self = yaml::decode(&node, strictness).map_err(|error| match node.get("spec") {
            Some(spec) if node.api_version().starts_with("kustomize.toolkit.fluxcd.io/") => {
                Error::at(&spec.span, "this is a Flux Kustomization, in the file name that kustomize keeps for its own")
                    .hint("rename the file, for example to `ks.yaml`")
            }
            _ => error,
        })?;
        if !node.entries().iter().any(|entry| says_something(&entry.key.text, &entry.value)) {
            return Err(
                Error::at(&node.span, "the kustomization is empty").hint("list its files, or write `resources: []`")
            );
        }
        let version = match file.kind.as_str() {
            "" | "Kustomization" => "kustomize.config.k8s.io/v1beta1",
            "Component" => "kustomize.config.k8s.io/v1alpha1",
            other => {
                return Err(Error::at(&file.kind.span, format!("unknown kind `{other}`"))
                    .hint("write `Kustomization` or `Component`"));
            }
        };
        if !file.api_version.is_empty() && *file.api_version != version {
            return Err(Error::at(
                &file.api_version.span,
                format!("the apiVersion `{}` does not go with this kind", *file.api_version),
            )
            .hint(format!("write `{version}`")));
        }
        match file.helm_charts.iter().chain(&file.helm_chart_inflation_generator).next() {
            Some(chart) => {
                let name = chart["name"].as_str().or(chart["chartName"].as_str()).unwrap_or("");
                Err(loader
                    .refuse_code(&chart.span, format_args!("the chart `{name}` in `helmCharts` needs helm"))
                    .hint("Flux does not inflate charts either; use a HelmRelease, or `kustomize build --enable-helm`"))
            }
            None => Ok(file),
        }
    }

    pub(super) fn is_component(&self) -> bool {
        *self.kind == "Component"
    }
}

/// An empty list counts, unless it is in a deprecated field, which kustomize folds into its successor first.
fn says_something(key: &str, value: &Node) -> bool {
    match key.to_ascii_lowercase().as_str() {
        "apiversion" | "kind" => false,
        "bases" | "imagetags" | "helmchartinflationgenerator" => !value.is_empty(),
        _ => value.scalar().is_none() || !value.text().is_empty(),
    }
}
