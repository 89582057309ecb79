//! A kustomization file made ready to run: its patches and generator inputs are read, and its steps are in order.

use std::sync::Arc;

use super::config::Config;
use super::file::{Kustomization, Text};
use super::generate::Generated;
use super::loader::Loader;
use super::patch::Patch;
use super::schemas::Choice;
use super::sort::SortOptions;
use super::transform::{Image, Namespace, Replacement, Transformer};
use super::vars::Var;
use crate::base::diag::{Result, Span};
use crate::format::yaml::{Located, Node, Strictness};

/// A generator or transformer, with the name of the plugin that does its job in kustomize.
pub(super) type Named<T> = (&'static str, T);

pub(super) struct Recipe {
    pub(super) dir: String,
    pub(super) file_name: String,
    pub(super) span: Span,
    pub(super) is_component: bool,
    pub(super) openapi: Option<Choice>,
    pub(super) resources: Vec<Text>,
    /// Under Flux, the entries of `resources` that were written as `bases`.
    pub(super) bases: Vec<Span>,
    /// Under Flux, an input of a `secretGenerator` that is a SOPS file.
    pub(super) encrypted_input: Option<Span>,
    pub(super) config: Arc<Config>,
    pub(super) generated: Vec<Named<Generated>>,
    pub(super) generators: Vec<Text>,
    pub(super) components: Vec<Text>,
    pub(super) steps: Vec<Named<Transformer>>,
    pub(super) transformers: Vec<Text>,
    pub(super) validators: Vec<Text>,
    pub(super) vars: Vec<Located<Var>>,
    pub(super) sort_options: Option<Located<SortOptions>>,
    pub(super) build_metadata: Vec<String>,
}

impl Recipe {
    pub(super) fn compile(loader: Loader<'_>, file_name: &str, node: Node, strictness: Strictness) -> Result<Self> {
        let span = node.span.clone();
        let mut file = Kustomization::from_node(loader, node, strictness)?;
        let mut generated = Vec::new();
        for (plugin, kind, entries) in [
            ("ConfigMapGenerator", "ConfigMap", &file.config_map_generator),
            ("SecretGenerator", "Secret", &file.secret_generator),
        ] {
            for args in entries {
                generated.push((plugin, Generated::new(loader, kind, args, &file.generator_options)?));
            }
        }
        let secrets = file.secret_generator.iter().filter(|_| loader.under_flux);
        let inputs: Vec<Option<Span>> = secrets.map(|args| args.encrypted_input(loader)).collect::<Result<_>>()?;
        let bases = file.bases.iter().filter(|_| loader.under_flux).map(|entry| entry.span.clone()).collect();
        file.resources.append(&mut file.bases);
        Ok(Self {
            dir: loader.dir.to_owned(),
            file_name: file_name.to_owned(),
            span,
            is_component: file.is_component(),
            openapi: Choice::load(loader, &file.openapi)?,
            config: Config::load(loader, &file.configurations, &file.crds)?,
            generated,
            bases,
            encrypted_input: inputs.into_iter().flatten().next(),
            steps: steps(loader, &mut file)?,
            resources: file.resources,
            generators: file.generators,
            components: file.components,
            transformers: file.transformers,
            validators: file.validators,
            vars: file.vars,
            sort_options: file.sort_options,
            build_metadata: file.build_metadata,
        })
    }
}

/// Takes the fields that transform, in the order in which kustomize applies them.
fn steps(loader: Loader<'_>, file: &mut Kustomization) -> Result<Vec<Named<Transformer>>> {
    use std::mem::take;
    let given = |text: &mut Text| Some(take(text)).filter(|text| !text.is_empty());
    let mut steps = Vec::new();
    if let Some(first) = file.patches_strategic_merge.first() {
        let patch = Patch::strategic(loader, &file.patches_strategic_merge, &first.span)?;
        steps.push(("PatchStrategicMergeTransformer", Transformer::Patch(patch)));
    }
    for args in take(&mut file.patches) {
        steps.push(("PatchTransformer", Transformer::Patch(Patch::either(loader, args)?)));
    }
    let namespace = given(&mut file.namespace).map(|name| Namespace { name, ..Namespace::default() });
    steps.extend(namespace.map(|namespace| ("NamespaceTransformer", Transformer::Namespace(namespace, None))));
    steps.extend(
        given(&mut file.name_prefix)
            .map(|prefix| ("PrefixTransformer", Transformer::Affixes(Some(prefix), None, None))),
    );
    steps.extend(
        given(&mut file.name_suffix)
            .map(|suffix| ("SuffixTransformer", Transformer::Affixes(None, Some(suffix), None))),
    );
    if !file.labels.is_empty() || !file.common_labels.is_empty() {
        steps.extend(take(&mut file.labels).into_iter().map(|args| ("LabelTransformer", Transformer::Labels(args))));
        steps.push(("LabelTransformer", Transformer::CommonLabels(take(&mut file.common_labels), None)));
    }
    if !file.common_annotations.is_empty() {
        steps.push(("AnnotationsTransformer", Transformer::Annotations(take(&mut file.common_annotations), None)));
    }
    for args in take(&mut file.patches_json6902) {
        steps.push(("PatchJson6902Transformer", Transformer::Patch(Patch::json(loader, args)?)));
    }
    steps.extend(
        take(&mut file.replicas).into_iter().map(|args| ("ReplicaCountTransformer", Transformer::Replicas(args, None))),
    );
    let images: Vec<Image> =
        take(&mut file.images).into_iter().chain(take(&mut file.image_tags)).map(Image::new).collect::<Result<_>>()?;
    if !images.is_empty() {
        steps.push(("ImageTagTransformer", Transformer::Images(images, None)));
    }
    if !file.replacements.is_empty() {
        steps.push((
            "ReplacementTransformer",
            Transformer::Replacements(Replacement::load(loader, take(&mut file.replacements))?),
        ));
    }
    Ok(steps)
}
