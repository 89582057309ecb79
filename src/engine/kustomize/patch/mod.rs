//! Patches in their three spellings: `patches`, `patchesStrategicMerge` and `patchesJson6902`.

mod json;
mod list;
mod merge;

use serde::Deserialize;

use self::json::JsonPatch;
use super::attempt::{Attempt, AttemptKind};
use super::builder::Input;
use super::file::Text;
use super::loader::Loader;
use super::resource::{History, Resource, effective_id};
use super::schemas::Schemas;
use super::select::{Selector, WrittenSelector};
use super::set::Resources;
use super::{edit, manifests};
use crate::base::diag::{Error, Result, Span, nearest};
use crate::base::pattern::Pattern;
use crate::base::tree;
use crate::format::yaml::{Located, Node, Tag};
use crate::k8s::object::Id;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PatchArgs {
    path: Text,
    pub(super) patch: Text,
    target: Option<Located<WrittenSelector>>,
    options: PatchOptions,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PatchOptions {
    allow_name_change: bool,
    allow_kind_change: bool,
}

pub(super) enum Patch {
    /// Each document finds its own object by ID.
    Merge(Vec<Node>, PatchOptions),
    MergeInto(Box<Located<Selector>>, Node, PatchOptions),
    /// The flag is whether the object's ID is remembered, so that references follow a renaming.
    Json(Box<Located<Selector>>, JsonPatch, bool),
}

impl PatchArgs {
    /// The patch's text, and the place that its lines count from.
    fn text(&self, loader: Loader<'_>, span: &Span) -> Result<(String, Span)> {
        match (self.patch.trim(), self.path.as_str()) {
            ("", "") => Err(Error::at(span, "the entry has neither `patch` nor `path`").hint("add one")),
            ("", _) => {
                let (bytes, file) = loader.input(&self.path, Some(Input::Patch(&self.path)))?;
                Ok((tree::decode(&bytes, &file)?.into_owned(), file))
            }
            (inline, "") => {
                let skipped = self.patch[..self.patch.len() - self.patch.trim_start().len()].matches('\n').count();
                Ok((inline.to_owned(), self.patch.content.below(skipped)))
            }
            _ => Err(Error::at(span, "the entry has both `patch` and `path`").hint("keep one")),
        }
    }
}

impl Patch {
    /// An entry of `patches`, whose content decides its type.
    pub(super) fn either(loader: Loader<'_>, args: Located<PatchArgs>) -> Result<Self> {
        let (text, start) = args.text(loader, &args.span)?;
        let PatchArgs { target, options, .. } = args.value;
        let target = target.map(WrittenSelector::checked).transpose()?;
        let mut documents = match manifests::from_text(&text, &start) {
            Ok(documents) => documents,
            Err(error) => {
                let operations = JsonPatch::parse(&text, &start)?.ok_or(error)?;
                let target = target.ok_or_else(|| {
                    Error::at(&args.span, "a JSON patch needs a `target`")
                        .hint("add one, such as `target: {kind: Deployment, name: web}`")
                })?;
                return Ok(Self::Json(Box::new(target), operations, true));
            }
        };
        match target {
            Some(_) if documents.len() > 1 => {
                Err(Error::at(&args.span, "a patch with a `target` may hold only one document")
                    .hint("give each document an entry of its own, or remove the `target`"))
            }
            Some(target) if !documents.is_empty() => {
                Ok(Self::MergeInto(Box::new(target), flatten_metadata(documents.remove(0)), options))
            }
            _ => Ok(Self::Merge(documents, options)),
        }
    }

    /// `patchesStrategicMerge`, where each entry is a patch or the path of one.
    pub(super) fn strategic(loader: Loader<'_>, entries: &[Text], span: &Span) -> Result<Self> {
        let mut documents = Vec::new();
        for entry in entries {
            documents.extend(match manifests::from_text(entry, &entry.content) {
                Err(_) if !entry.trim().contains('\n') => {
                    let (bytes, file) = loader.bytes(entry)?;
                    manifests::parse_manifests(&bytes, &file)?
                }
                inline => inline?,
            });
        }
        if documents.is_empty() {
            return Err(Error::at(span, "the strategic merge patches are all empty").hint("remove them"));
        }
        Ok(Self::Merge(documents.into_iter().map(flatten_metadata).collect(), PatchOptions::default()))
    }

    /// An entry of `patchesJson6902`.
    pub(super) fn json(loader: Loader<'_>, args: Located<PatchArgs>) -> Result<Self> {
        let (text, start) = if args.path.is_empty() && !args.patch.is_empty() {
            (args.patch.value.clone(), args.patch.content.clone())
        } else {
            args.text(loader, &args.span)?
        };
        let target = args.value.target.map(WrittenSelector::checked).transpose()?;
        let Some(target) = target.filter(|target| !matches!(target.name, Pattern::Any)) else {
            return Err(Error::at(&args.span, "an entry of `patchesJson6902` needs a `target` with a `name`")
                .hint("add it, or move the entry to `patches`"));
        };
        match JsonPatch::parse(&text, &start)? {
            Some(operations) if !operations.is_empty() => Ok(Self::Json(Box::new(target), operations, false)),
            _ => Err(Error::at(&args.span, "the patch is not a list of operations")
                .hint("start each one with `- op:`; a strategic merge patch belongs under `patches`")),
        }
    }

    pub(super) fn apply(&self, set: &mut Resources<'_>) -> Result<()> {
        let schemas = set.schemas;
        match self {
            Self::Merge(documents, options) => {
                // The others are still applied, for a build that can do without the object.
                let mut unmatched = Ok(());
                for patch in documents {
                    match find_target(set, patch) {
                        Ok(position) => {
                            set.update(position, |resource| merge_into(resource, patch, *options, schemas))?
                        }
                        Err(error) if error.lacks_object() => unmatched = unmatched.and(Err(error)),
                        Err(error) => return Err(error),
                    }
                }
                unmatched
            }
            Self::MergeInto(target, patch, options) => {
                let mut patch = patch.clone();
                targets(target, set).into_iter().try_for_each(|position| {
                    let version = set.get(position).node.get("apiVersion").cloned();
                    patch.set("apiVersion", version.unwrap_or_else(edit::blank));
                    set.update(position, |resource| merge_into(resource, &patch, *options, schemas))
                })
            }
            Self::Json(target, operations, remember) => targets(target, set).into_iter().try_for_each(|position| {
                set.update(position, |resource| {
                    if *remember {
                        resource.remember_id(schemas);
                    }
                    operations.apply(resource)
                })
            }),
        }
    }
}

fn targets(target: &Located<Selector>, set: &mut Resources<'_>) -> Vec<usize> {
    let selected = target.select(set);
    set.attempts.push(Attempt::new(AttemptKind::Patch, &target.span, !selected.is_empty()));
    selected
}

/// Except in `patches` without a target, kustomize rewrites a patch's labels and annotations as strings, null too.
fn flatten_metadata(mut patch: Node) -> Node {
    edit::stringify(&mut patch, "labels");
    edit::stringify(&mut patch, "annotations");
    patch
}

fn find_target(set: &mut Resources<'_>, patch: &Node) -> Result<usize> {
    let id = Id::of(patch);
    match set.find_id(effective_id(patch, set.schemas))[..] {
        [position] => Ok(position),
        [] => {
            let same_kind: Vec<&Node> =
                set.iter().map(|resource| &resource.node).filter(|node| Id::of(node).gvk.kind == id.gvk.kind).collect();
            let name = nearest(id.name, same_kind.iter().map(|node| Id::of(node).name));
            let error = Error::at(&patch.span, format!("the patch is for {id}, which is not in the build"))
                .for_lack_of_object();
            Err(match same_kind.iter().find(|node| Some(Id::of(node).name) == name) {
                Some(node) => error
                    .note(format!("the nearest is {} ({}) at {}", Id::of(node), node.api_version(), node.span))
                    .hint("make the patch's apiVersion, name and namespace equal the object's"),
                None => error.hint("list the object under `resources`, or remove the patch"),
            })
        }
        _ => Err(Error::at(&patch.span, format!("the patch for {id} matches several objects"))
            .hint("use the current name of the object that you mean, with its prefix and suffix, or give the patch a `target`")),
    }
}

fn merge_into(resource: &mut Resource, patch: &Node, options: PatchOptions, schemas: &Schemas) -> Result<()> {
    if options.allow_name_change || options.allow_kind_change {
        resource.remember_id(schemas);
    }
    let kept = |path: &[&str]| {
        resource.node.dig(path).map(|node| (node.text().to_owned(), node.span.clone())).unwrap_or_default()
    };
    let (kind, name, namespace) = (kept(&["kind"]), kept(&["metadata", "name"]), kept(&["metadata", "namespace"]));
    let span = resource.node.span.clone();
    merge::merge_object(&mut resource.node, patch, schemas.merge_keys())
        .map_err(|error| error.note(format!("while patching the {} {} of {span}", kind.0, name.0)))?;
    if resource.is_deleted() {
        return Ok(());
    }
    if drops_annotations(patch) {
        resource.history = History::default();
    }
    if !options.allow_kind_change {
        edit::put(&mut resource.node, "kind", &kind.0, Tag::Open, &kind.1)?;
    }
    for (key, (text, span)) in
        [("namespace", namespace)].into_iter().chain((!options.allow_name_change).then_some(("name", name)))
    {
        edit::set_metadata(&mut resource.node, key, &text)?;
        resource.node.dig_mut(&["metadata", key]).into_iter().for_each(|field| field.span = span.clone());
    }
    Ok(())
}

fn drops_annotations(patch: &Node) -> bool {
    let levels = [Some(patch), patch.get("metadata"), patch.dig(&["metadata", "annotations"])];
    levels
        .into_iter()
        .flatten()
        .any(|level| level.is_null() || matches!(level.text_at(&["$patch"]), "replace" | "delete"))
}
