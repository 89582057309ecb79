//! Built-in plugins, as `generators`, `transformers` and `validators` configure them.

use serde::Deserialize;

use super::fieldspec::FieldSpecs;
use super::file::{Metadata, Pairs, Text};
use super::generate::{Generated, GeneratorArgs, GeneratorOptions};
use super::loader::Loader;
use super::patch::{Patch, PatchArgs};
use super::transform::{
    Image, ImageArgs, Namespace, Replacement, ReplacementArgs, ReplicaArgs, Subjects, Transformer, ValueAdd,
};
use crate::base::diag::{Error, Result};
use crate::format::yaml::{self, Dialect, Located, Node, Strictness};
use crate::k8s::object::Id;

/// Reads the fields that a plugin knows. kustomize ignores the others.
macro_rules! settings {
    ($config:expr, { $($field:ident: $type:ty),+ }) => {{
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Settings { $($field: $type),+ }
        yaml::decode::<Settings>($config, Strictness::Lenient)?
    }};
}

/// The plugin's kind, once its configuration is plain data.
fn builtin_kind(loader: Loader<'_>, config: &mut Node) -> Result<String> {
    let id = Id::of(config);
    if config.api_version() != "builtin" || id.gvk.kind == "HelmChartInflationGenerator" {
        return Err(loader.refuse_code(&config.span, format_args!("the plugin {id} runs code")).hint(
            "Flux runs no plugins either; commit the plugin's output instead, but no decrypted Secret: \
                 list its SOPS file under `resources`, and set `decryption` on the Flux Kustomization",
        ));
    }
    let kind = id.gvk.kind.to_owned();
    yaml::normalize(config, Dialect::Modern).map(|()| kind)
}

fn unknown(config: &Node, role: &str) -> Error {
    Error::at(&config.span, format!("kustomize has no built-in {role} `{}`", config.kind()))
        .hint("check the kind, and whether it belongs under `generators` or `transformers`")
}

pub(super) fn generator(loader: Loader<'_>, mut config: Node) -> Result<Generated> {
    let kind = match builtin_kind(loader, &mut config)?.as_str() {
        "ConfigMapGenerator" => "ConfigMap",
        "SecretGenerator" => "Secret",
        "IAMPolicyGenerator" => return workload_identity(&config),
        _ => return Err(unknown(&config, "generator")),
    };
    let args: GeneratorArgs = yaml::decode(&config, Strictness::Lenient)?;
    let value = args.for_plugin(kind, settings!(&config, { metadata: Metadata }).metadata);
    Generated::new(
        loader,
        kind,
        &Located { value, span: config.span.clone(), content: config.span },
        &GeneratorOptions::default(),
    )
}

fn workload_identity(config: &Node) -> Result<Generated> {
    if config.text_at(&["cloud"]) != "gke" {
        return Err(Error::at(&config.span, "IAMPolicyGenerator knows only one cloud").hint("write `cloud: gke`"));
    }
    let [name, project] = ["name", "projectId"].map(|key| config.text_at(&["serviceAccount", key]));
    let account = Node::string(&format!("{name}@{project}.iam.gserviceaccount.com"));
    let names = ["name", "namespace"]
        .into_iter()
        .filter_map(|key| Some((key, config.dig(&["kubernetesService", key])?.clone())));
    let metadata = Node::map(names.chain([("annotations", Node::map([("iam.gke.io/gcp-service-account", account)]))]));
    let object = [("apiVersion", Node::string("v1")), ("kind", Node::string("ServiceAccount")), ("metadata", metadata)];
    Ok(Generated::plain(Node::map(object).at(&config.span)))
}

pub(super) fn transformer(loader: Loader<'_>, mut config: Node) -> Result<Transformer> {
    let kind = builtin_kind(loader, &mut config)?;
    let config = &config;
    let given = settings!(config, { field_specs: Option<FieldSpecs> }).field_specs;
    let specs = Some(given.clone().unwrap_or_default());
    Ok(match kind.as_str() {
        "AnnotationsTransformer" => {
            Transformer::Annotations(settings!(config, { annotations: Pairs }).annotations, specs)
        }
        "LabelTransformer" => Transformer::CommonLabels(settings!(config, { labels: Pairs }).labels, specs),
        "HashTransformer" => Transformer::Hash,
        "ImageTagTransformer" => Transformer::Images(
            vec![Image::new(settings!(config, { image_tag: Located<ImageArgs> }).image_tag)?],
            specs,
        ),
        "NamespaceTransformer" => {
            let read = settings!(config, { metadata: Metadata, unset_only: bool, set_role_binding_subjects: Subjects });
            let namespace = Namespace {
                name: read.metadata.namespace,
                unset_only: read.unset_only,
                subjects: read.set_role_binding_subjects,
            };
            Transformer::Namespace(namespace, specs)
        }
        "PatchTransformer" => Transformer::Patch(Patch::either(loader, yaml::decode(config, Strictness::Lenient)?)?),
        "PatchJson6902Transformer" => {
            let mut args: Located<PatchArgs> = yaml::decode(config, Strictness::Lenient)?;
            args.value.patch = settings!(config, { json_op: Text }).json_op;
            Transformer::Patch(Patch::json(loader, args)?)
        }
        "PatchStrategicMergeTransformer" => {
            let mut read = settings!(config, { paths: Vec<Text>, patches: Option<Text> });
            read.paths.extend(read.patches);
            Transformer::Patch(Patch::strategic(loader, &read.paths, &config.span)?)
        }
        "PrefixTransformer" | "SuffixTransformer" | "PrefixSuffixTransformer" => {
            if given.is_none() {
                return Err(Error::at(&config.span, "the transformer has no `fieldSpecs`")
                    .hint("add `- path: metadata/name` there"));
            }
            let read = settings!(config, { prefix: Text, suffix: Text });
            Transformer::Affixes(
                kind.contains("Prefix").then_some(read.prefix),
                kind.contains("Suffix").then_some(read.suffix),
                specs,
            )
        }
        "ReplacementTransformer" => Transformer::Replacements(Replacement::load(
            loader,
            settings!(config, { replacements: Vec<Located<ReplacementArgs>> }).replacements,
        )?),
        "ReplicaCountTransformer" => {
            Transformer::Replicas(settings!(config, { replica: Located<ReplicaArgs> }).replica, specs)
        }
        "ValueAddTransformer" => Transformer::ValueAdd(ValueAdd::load(loader, config)?),
        _ => return Err(unknown(config, "transformer")),
    })
}
