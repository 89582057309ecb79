//! What happens once, after the top layer: hash suffixes, name references, vars, order, and the build's own metadata.

use super::builder::Options;
use super::fieldspec::FieldSpec;
use super::file::{Pairs, Text};
use super::layer::Layer;
use super::recipe::Recipe;
use super::resource::Resource;
use super::{edit, generate, manifests, origin, references, sort, transform, vars};
use crate::base::diag::Result;
use crate::format::yaml::Node;
use crate::k8s::object::Gvk;

/// Annotations of kustomize's own tooling, which it never prints.
const INTERNAL: [&str; 3] = ["config.kubernetes.io/path", "config.kubernetes.io/index", "config.k8s.io/id"];
const INTERNAL_GROUP: &str = "internal.config.kubernetes.io/";
const INTERNAL_NAMES: [&str; 16] = [
    "previousKinds",
    "previousNames",
    "previousNamespaces",
    "prefixes",
    "suffixes",
    "allowNameChange",
    "allowKindChange",
    "refBy",
    "generatorBehavior",
    "needsHashSuffix",
    "path",
    "index",
    "seqindent",
    "id",
    "annotations-migration-resource-id",
    "helm-generated",
];

pub(super) fn finish(mut layer: Layer<'_>, recipe: &Recipe, options: Options) -> Result<Vec<Node>> {
    let config = layer.config();
    let set = &mut layer.set;
    let wants = |option: &str| recipe.build_metadata.iter().any(|listed| listed == option);
    generate::add_hashes(set)?;
    references::follow_renamings(set, &config.name_reference)?;
    vars::resolve(&layer.vars, set, &config.var_reference)?;
    for resource in set.iter_mut() {
        manifests::require_identity(&resource.node)?;
        let local = resource.node.dig(&["metadata", "annotations", "config.kubernetes.io/local-config"]);
        if local.is_some_and(|value| value.text() != "false") {
            resource.node = Node::null();
        }
    }
    set.require_unique()?;
    if options.managed_by_label || wants("managedByLabel") {
        let value =
            Text { value: "kustomize-v5.8.1".to_owned(), span: recipe.span.clone(), content: recipe.span.clone() };
        let label = Pairs::from([("app.kubernetes.io/managed-by".to_owned(), value)]);
        transform::set_pairs(set, &label, &[FieldSpec::new(Gvk::default(), "metadata/labels", true)])?;
    }
    let wanted = [wants("originAnnotations"), wants("transformerAnnotations")];
    let mut objects: Vec<Node> = layer.set.into_vec().into_iter().map(|resource| annotate(resource, wanted)).collect();
    sort::sort(&mut objects, recipe.sort_options.as_ref(), options.keep_order)?;
    Ok(objects)
}

/// Settles an object's annotations. `wanted` tells whether its origin and its transformations are among them.
fn annotate(Resource { mut node, history, .. }: Resource, wanted: [bool; 2]) -> Node {
    edit::stringify(&mut node, "annotations");
    let span = node.span.clone();
    let texts = if wanted.contains(&true) { origin::annotations(&history) } else { [None, None] };
    let Some(metadata) = node.get_mut("metadata") else { return node };
    let mut annotations = metadata.remove("annotations").unwrap_or_else(|| Node::map([]).at(&span));
    if let crate::format::yaml::Value::Map(entries) = &mut annotations.value {
        let is_internal = |key: &str| {
            INTERNAL.contains(&key)
                || key.strip_prefix(INTERNAL_GROUP).is_some_and(|name| INTERNAL_NAMES.contains(&name))
        };
        entries.retain(|entry| !is_internal(&entry.key.text));
    }
    for ((key, text), wanted) in [origin::ORIGIN, origin::TRANSFORMATIONS].into_iter().zip(texts).zip(wanted) {
        match text {
            _ if !wanted => drop(annotations.remove(key)),
            Some(text) => annotations.set(key, Node::string(&text).at(&span)),
            None => {}
        }
    }
    if !annotations.is_empty() {
        metadata.set("annotations", annotations);
    }
    node
}
