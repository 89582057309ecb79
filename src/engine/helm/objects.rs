//! What helm-controller does to a chart's objects: it chooses hooks, and runs post-renderers, which add its labels.

use std::sync::Arc;

use foldhash::HashSet;

use super::manifests::{self, is_hook};
use super::package::in_file;
use crate::base::diag::{Error, Result};
use crate::base::tree::Overlay;
use crate::engine::kustomize::{self, Attempt, Builder, Built, Options};
use crate::engine::template::Text;
use crate::engine::template::marks::Marks;
use crate::format::yaml::{self, Dialect, Node};
use crate::k8s::apis::{Behaviour, Flux};
use crate::k8s::object::Id;
use crate::k8s::object::kinds::HELM_GROUP;

/// An object, with the template that made it.
pub(super) type Made = (Text, Node);

/// The objects that are applied, and then the hooks that run.
pub(super) fn finish(
    made: Vec<Made>,
    release: &Node,
    flux: &Flux,
    marks: &Marks,
    attempts: &mut Vec<Attempt>,
) -> Result<Vec<Node>> {
    let by_default = match flux.version {
        // Whatever one of the versions takes must pass.
        None => "separate",
        Some(_) if flux.has(Behaviour::HooksPostRendered) => "combined",
        Some(_) => "nohooks",
    };
    let strategy = release.given(&["spec", "postRenderStrategy"]).unwrap_or(by_default);
    let (hooks, others): (Vec<Made>, Vec<Made>) =
        made.into_iter().partition(|(_, object)| strategy != "combined" && is_hook(object));
    let mut all = post_render(others, release, marks, attempts)?;
    let as_helm_reads = |hooks: Vec<Made>| -> Result<Vec<Node>> {
        let read = |(file, mut hook): Made| {
            yaml::normalize(&mut hook, Dialect::Legacy).map(|()| hook).map_err(in_output(&file))
        };
        hooks.into_iter().map(read).collect()
    };
    all.extend(match strategy {
        "separate" if flux.version.is_none() => post_render(hooks.clone(), release, marks, attempts).or_else(|_| {
            as_helm_reads(hooks).map(|hooks| hooks.into_iter().map(|hook| labelled(hook, release)).collect())
        })?,
        "separate" => post_render(hooks, release, marks, attempts)?,
        _ => as_helm_reads(hooks)?,
    });
    all.retain(|object| !is_hook(object) || is_run(object, release));
    manifests::sort(&mut all);
    all.sort_by_key(is_hook);
    Ok(all)
}

/// For a fault in what a template has printed, whose lines are not those of the template.
pub(super) fn in_output(file: &Text) -> impl Fn(Error) -> Error {
    move |error| in_file(&format!("the output of {file}"))(error.without_place())
}

fn is_run(hook: &Node, release: &Node) -> bool {
    if !manifests::is_test(hook) {
        return manifests::has_known_events(hook) && !release.is_true(&["spec", "install", "disableHooks"]);
    }
    let (excluded, included): (Vec<&Node>, Vec<&Node>) =
        release.list_at(&["spec", "test", "filters"]).iter().partition(|filter| filter.is_true(&["exclude"]));
    let is_among = |filters: &[&Node]| filters.iter().any(|filter| filter.text_at(&["name"]) == hook.name());
    release.is_true(&["spec", "test", "enable"]) && !is_among(&excluded) && (included.is_empty() || is_among(&included))
}

/// Every release goes through kustomize, if only for its labels.
fn post_render(made: Vec<Made>, release: &Node, marks: &Marks, attempts: &mut Vec<Attempt>) -> Result<Vec<Node>> {
    let (mut objects, mut seen) = (Vec::with_capacity(made.len()), HashSet::default());
    for (file, mut object) in made {
        yaml::normalize(&mut object, Dialect::Modern).map_err(in_output(&file))?;
        let id = Id::of(&object);
        let namespace = if id.namespace.is_empty() { "default" } else { id.namespace };
        let identity = [object.api_version(), object.kind(), namespace, id.name].join(" ");
        if marks.find(identity.as_bytes()).next().is_none() && !seen.insert(identity) {
            return Err(in_output(&file)(Error::new(format!("the chart makes the {id} twice")))
                .hint("give one of them another name, or switch it off"));
        }
        objects.push(object);
    }
    for renderer in release.list_at(&["spec", "postRenderers"]).iter().filter_map(|renderer| renderer.get("kustomize"))
    {
        objects = kustomize(objects, renderer, attempts)?;
    }
    for object in &mut objects {
        for field in ["labels", "annotations"] {
            let common = release.dig(&["spec", "commonMetadata", field]).map(Node::entries).unwrap_or_default();
            common.iter().for_each(|entry| set(object, field, &entry.key.text, entry.value.text()));
        }
    }
    Ok(objects.into_iter().map(|object| labelled(object, release)).collect())
}

/// With the labels that name its HelmRelease.
pub(super) fn labelled(mut object: Node, release: &Node) -> Node {
    for key in ["name", "namespace"] {
        set(&mut object, "labels", &format!("{HELM_GROUP}/{key}"), release.text_at(&["metadata", key]));
    }
    object
}

fn set(object: &mut Node, field: &str, key: &str, value: &str) {
    let entries = object.get_or_insert("metadata", Node::null).get_or_insert(field, Node::null);
    // A field of the wrong type is left for validation to find.
    if entries.is_map() || entries.is_null() {
        entries.set(key, Node::string(value));
    }
}

fn kustomize(objects: Vec<Node>, renderer: &Node, attempts: &mut Vec<Attempt>) -> Result<Vec<Node>> {
    const FILE: &str = "(the chart's objects)";
    if objects.is_empty() {
        return Ok(objects);
    }
    let (text, nothing) = (kustomize::print_all(objects)?, Overlay::default());
    let tree = Overlay::new(&nothing, [(FILE.to_owned(), Some(text.as_bytes()))]);
    let given = ["patches", "images"].into_iter().filter_map(|field| Some((field, renderer.get(field)?.clone())));
    let kustomization =
        Node::map([("resources", Node::list([Node::string(FILE)]))].into_iter().chain(given)).at(&renderer.span);
    let builder = Builder::new(Arc::new(tree), Options { keep_order: true, ..Options::default() });
    let Built { mut objects, attempts: own, .. } = builder.build_with("", kustomization)?;
    attempts.extend(own);
    objects.iter_mut().try_for_each(|object| yaml::normalize(object, Dialect::Modern))?;
    Ok(objects)
}
