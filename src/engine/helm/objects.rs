//! From what helm printed to what helm-controller applies: post-renderers, and labels.

use std::sync::Arc;

use crate::base::diag::{Result, Span};
use crate::base::tree::Overlay;
use crate::engine::kustomize::{self, Builder, Options};
use crate::format::yaml::{self, Dialect, Node};
use crate::k8s::object;
use crate::k8s::object::kinds::{self, HELM_GROUP};

const SOURCE: &str = "---\n# Source: ";

pub(crate) struct Objects {
    pub(crate) all: Vec<Node>,
    /// So many of the first come from `crds/`.
    pub(crate) crds: usize,
}

pub(crate) fn is_hook(object: &Node) -> bool {
    object.dig(&["metadata", "annotations", "helm.sh/hook"]).is_some()
}

/// Whether a path such as `charts/db/crds/a.yaml` is in the `crds/` of a chart or a subchart.
pub(super) fn is_in_crds(path: &str) -> bool {
    path.split('/').step_by(2).find(|part| *part != "charts") == Some("crds")
}

/// Every part of them has the place of the release.
pub(super) fn read(printed: &str, release: &Node) -> Result<Objects> {
    let (mut crds, mut objects) = (Vec::new(), Vec::new());
    let printed = format!("\n{printed}");
    for part in printed.split(&format!("\n{SOURCE}")).skip(1) {
        let (source, text) = part.split_once('\n').unwrap_or((part, ""));
        let parsed =
            object::parse_manifests(format!("{text}\n").as_bytes(), &Span::default()).and_then(|mut parsed| {
                // Kubernetes' own reader takes `yes` for true, and the last of two equal keys.
                parsed.iter_mut().try_for_each(|object| yaml::normalize(object, Dialect::Legacy)).map(|()| parsed)
            });
        let parsed = parsed.map_err(|error| error.about(source).without_place())?;
        match source.split_once('/').is_some_and(|(_, path)| is_in_crds(path)) {
            true => crds.extend(parsed.into_iter().filter(|object| object.is(kinds::CRD))),
            false => objects.extend(parsed),
        }
    }
    let spares_hooks = release.text_at(&["spec", "postRenderStrategy"]) == "nohooks";
    let hooks: Vec<Node> = objects.extract_if(.., |object| spares_hooks && is_hook(object)).collect();
    for renderer in release.list_at(&["spec", "postRenderers"]).iter().filter_map(|renderer| renderer.get("kustomize"))
    {
        objects = post_render(objects, renderer)?;
    }
    for object in &mut objects {
        for field in ["labels", "annotations"] {
            let common = release.dig(&["spec", "commonMetadata", field]).map(Node::entries).unwrap_or_default();
            common.iter().for_each(|entry| set(object, field, &entry.key.text, entry.value.text()));
        }
    }
    let count = crds.len();
    let mut all = [crds, objects].into_iter().flatten().collect::<Vec<_>>();
    for object in &mut all {
        ["name", "namespace"]
            .into_iter()
            .for_each(|key| set(object, "labels", &format!("{HELM_GROUP}/{key}"), release.text_at(&["metadata", key])));
    }
    all.extend(hooks);
    all.iter_mut().for_each(|object| object.for_each_mut(&mut |node| node.span = release.span.clone()));
    Ok(Objects { all, crds: count })
}

fn set(object: &mut Node, field: &str, key: &str, value: &str) {
    let entries = object.get_or_insert("metadata", Node::null).get_or_insert(field, Node::null);
    // A field of the wrong type is left for validation to find.
    if entries.is_map() || entries.is_null() {
        entries.set(key, Node::string(value));
    }
}

fn post_render(objects: Vec<Node>, renderer: &Node) -> Result<Vec<Node>> {
    const FILE: &str = "(the chart's objects)";
    if objects.is_empty() {
        return Ok(objects);
    }
    let (text, nothing) = (kustomize::print_all(objects)?, Overlay::default());
    let tree = Overlay::new(&nothing, [(FILE.to_owned(), Some(text.as_bytes()))]);
    let given = ["patches", "images"].into_iter().filter_map(|field| Some((field, renderer.get(field)?.clone())));
    let kustomization =
        Node::map([("resources", Node::list([Node::string(FILE)]))].into_iter().chain(given)).at(&renderer.span);
    let mut objects = Builder::new(Arc::new(tree), Options { keep_order: true, ..Options::default() })
        .build_with("", kustomization)?
        .objects;
    objects.iter_mut().try_for_each(|object| yaml::normalize(object, Dialect::Modern))?;
    Ok(objects)
}
