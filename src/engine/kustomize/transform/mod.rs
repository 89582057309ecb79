//! The steps that change a layer's objects.

mod images;
mod names;
mod namespace;
mod replacement;
mod value_add;

use serde::Deserialize;

pub(super) use self::images::{Image, ImageArgs};
pub(super) use self::namespace::{Namespace, Subjects};
pub(super) use self::replacement::{Replacement, ReplacementArgs};
pub(super) use self::value_add::ValueAdd;
use super::config::Config;
use super::fieldspec::{self, Create, FieldSpec, FieldSpecs};
use super::file::{LabelArgs, Pairs, Text};
use super::patch::Patch;
use super::set::Resources;
use super::{edit, generate};
use crate::base::diag::{Error, Result, nearest};
use crate::format::yaml::{Located, Tag};
use crate::k8s::object::{Gvk, Id};

/// The field specs of a plugin. `None` stands for the layer's own.
pub(super) type OwnSpecs = Option<FieldSpecs>;

pub(super) enum Transformer {
    Patch(Patch),
    Namespace(Namespace, OwnSpecs),
    /// A prefix and a suffix.
    Affixes(Option<Text>, Option<Text>, OwnSpecs),
    Labels(Located<LabelArgs>),
    CommonLabels(Pairs, OwnSpecs),
    Annotations(Pairs, OwnSpecs),
    Replicas(Located<ReplicaArgs>, OwnSpecs),
    /// Several at once, so that each object is searched once.
    Images(Vec<Image>, OwnSpecs),
    Replacements(Vec<Replacement>),
    ValueAdd(ValueAdd),
    Hash,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ReplicaArgs {
    name: String,
    count: i64,
}

impl Transformer {
    pub(super) fn apply(&self, set: &mut Resources<'_>, config: &Config) -> Result<()> {
        let or = |own: &OwnSpecs, configured: &FieldSpecs| own.as_ref().unwrap_or(configured).clone();
        match self {
            Self::Patch(patch) => patch.apply(set),
            Self::Namespace(namespace, own) => namespace.apply(set, &or(own, &config.namespace)),
            Self::Affixes(prefix, suffix, own) => {
                prefix
                    .iter()
                    .try_for_each(|prefix| names::add_affix(set, prefix, true, &or(own, &config.name_prefix)))?;
                suffix.iter().try_for_each(|suffix| names::add_affix(set, suffix, false, &or(own, &config.name_suffix)))
            }
            Self::Labels(args) => {
                set_pairs(set, &args.pairs, &label_specs(args, config).map_err(|error| error.or_at(&args.span))?)
            }
            Self::CommonLabels(pairs, own) => set_pairs(set, pairs, &or(own, &config.common_labels)),
            Self::Annotations(pairs, own) => set_pairs(set, pairs, &or(own, &config.common_annotations)),
            Self::Replicas(args, own) => set_replicas(set, args, &or(own, &config.replicas)),
            Self::Images(rules, own) => images::apply(set, rules, &or(own, &config.images)),
            Self::Replacements(replacements) => replacements.iter().try_for_each(|replacement| replacement.apply(set)),
            Self::ValueAdd(addition) => addition.apply(set),
            Self::Hash => generate::add_hashes(set),
        }
    }
}

fn label_specs(args: &LabelArgs, config: &Config) -> Result<FieldSpecs> {
    let specs = fieldspec::merge(&args.fields.as_slice().into(), &config.labels)?;
    if args.include_selectors {
        return fieldspec::merge(&specs, &config.common_labels);
    }
    let specs = if args.include_templates { fieldspec::merge(&specs, &config.template_labels)? } else { specs };
    fieldspec::merge(&specs, &[FieldSpec::new(Gvk::default(), "metadata/labels", true)])
}

/// Sets labels or annotations.
pub(super) fn set_pairs(set: &mut Resources<'_>, pairs: &Pairs, specs: &[FieldSpec]) -> Result<()> {
    if pairs.is_empty() {
        return Ok(());
    }
    set.iter_mut().try_for_each(|resource| {
        fieldspec::visit_all(specs, &mut resource.node, Create::Map, &mut |map| {
            pairs.iter().try_for_each(|(key, value)| edit::put(map, key, value, Tag::Str, &value.span))
        })
    })
}

fn set_replicas(set: &mut Resources<'_>, args: &Located<ReplicaArgs>, specs: &[FieldSpec]) -> Result<()> {
    let schemas = set.schemas;
    let mut found = false;
    for spec in specs {
        let is_target = |id: Id<'_>| id.name == args.name && id.gvk.passes(spec.gvk());
        for position in set.find(Some(&args.name), None, |resource| resource.ids(schemas).any(is_target)) {
            found = true;
            set.update(position, |resource| {
                fieldspec::visit_all([spec], &mut resource.node, Create::Scalar, &mut |field| {
                    edit::assign(field, &args.count.to_string(), Tag::Int, &args.span)
                })
            })?;
        }
    }
    if found {
        return Ok(());
    }
    let scalable = set
        .iter()
        .map(|resource| Id::of(&resource.node))
        .filter(|id| specs.iter().any(|spec| id.gvk.passes(spec.gvk())));
    let hint = match nearest(&args.name, scalable.map(|id| id.name)) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!(
            "write the name of an object of one of these kinds: {}",
            specs.iter().map(|spec| spec.kind.as_str()).collect::<Vec<_>>().join(", ")
        ),
    };
    Err(Error::at(&args.span, format!("no object with replicas is named `{}`", args.name))
        .for_lack_of_object()
        .hint(hint))
}
