//! Runs recipes: gathers a kustomization's resources and bases, then generates, applies components and transforms.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rayon::prelude::*;

use super::builder::{Builder, LeftOut};
use super::config::Config;
use super::file::Text;
use super::generate::Generated;
use super::origin::{self, Origin};
use super::recipe::Recipe;
use super::resource::Resource;
use super::schemas::Schemas;
use super::set::Resources;
use super::transform::Transformer;
use super::vars::{self, Var};
use super::{defaults, manifests, plugin, remote};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{Kind, path};
use crate::format::yaml::{Located, Node};
use crate::k8s::object::{Gvk, Id};

const MAX_NESTED_BASES: usize = 100;
/// How often one build may enter a kustomization. Bases that each include the next one twice would go on for ever.
const MAX_VISITS: usize = 100_000;
/// Fewer entries than this are not worth starting threads for.
const PARALLEL_FROM: usize = 12;

/// The objects so far, with the settings that travel upwards with them.
pub(super) struct Layer<'a> {
    pub(super) set: Resources<'a>,
    config: Option<Arc<Config>>,
    pub(super) vars: Vec<Located<Var>>,
    pub(super) left_out: Vec<LeftOut>,
}

impl<'a> Layer<'a> {
    fn new(schemas: &'a Schemas) -> Self {
        Self { set: Resources::new(schemas), config: None, vars: Vec::new(), left_out: Vec::new() }
    }

    pub(super) fn config(&self) -> Arc<Config> {
        self.config.as_ref().unwrap_or(defaults::config()).clone()
    }

    /// Passes a step that has found no object to change, if that may be in a resource that is left out.
    fn unless_left_out(&self, step: Result<()>) -> Result<()> {
        step.or_else(|error| if error.lacks_object() && !self.left_out.is_empty() { Ok(()) } else { Err(error) })
    }

    fn absorb(&mut self, mut other: Self) -> Result<()> {
        self.set.attempts.append(&mut other.set.attempts);
        self.set.extend(other.set.into_vec())?;
        self.vars.extend(other.vars);
        self.left_out.extend(other.left_out);
        other.config.map_or(Ok(()), |config| Config::extend(&mut self.config, &config))
    }
}

/// Where a value must come from an object that may be left out, nothing can be built.
pub(super) fn excused(error: Error, left_out: &[LeftOut]) -> Error {
    match left_out.first().filter(|_| error.lacks_object()) {
        Some(first) => first.reason.clone().note(format!("the rest needs it: {}", error.message())),
        None => error,
    }
}

/// A kustomization being run, and the way that led to it.
struct Frame<'a> {
    recipe: &'a Recipe,
    parent: Option<&'a Frame<'a>>,
    /// The folder as seen from the top one, if `buildMetadata` wants origins.
    origin_dir: Option<String>,
    /// An entry of `bases` on that way.
    base: Option<&'a Span>,
}

impl Frame<'_> {
    fn origin_path(&self, entry: &str) -> Option<String> {
        Some(origin::join(self.origin_dir.as_ref()?, entry))
    }

    fn builtin_origin(&self, kind: &str) -> Option<Arc<Origin>> {
        let id = Id { gvk: Gvk { kind, ..Gvk::default() }, namespace: "", name: "" };
        Some(Arc::new(Origin::plugin(self.origin_path(&self.recipe.file_name)?, id)))
    }
}

/// One build.
pub(super) struct Run<'a, 't> {
    builder: &'a Builder<'t>,
    schemas: Schemas,
    parallel: bool,
    needs_order: AtomicBool,
    visits: AtomicUsize,
}

impl<'a, 't> Run<'a, 't> {
    pub(super) fn new(builder: &'a Builder<'t>, parallel: bool) -> Self {
        Self { builder, schemas: Schemas::default(), parallel, needs_order: false.into(), visits: 0.into() }
    }

    /// A base chose the schema, which holds for all that follows it. The result is void unless bases ran in order.
    pub(super) fn needs_order(&self) -> bool {
        self.needs_order.load(Ordering::Relaxed)
    }

    pub(super) fn top(&self, recipe: &Recipe) -> Result<Layer<'_>> {
        recipe.openapi.iter().try_for_each(|choice| self.schemas.choose(choice))?;
        let frame = Frame {
            recipe,
            parent: None,
            base: None,
            origin_dir: (!recipe.build_metadata.is_empty()).then(String::new),
        };
        self.run(&frame, Layer::new(&self.schemas))
    }

    fn run<'r>(&'r self, frame: &Frame<'_>, mut layer: Layer<'r>) -> Result<Layer<'r>> {
        let recipe = frame.recipe;
        let loader = self.builder.loader(&recipe.dir);
        self.gather(frame, &recipe.resources, &mut layer)?;
        Config::extend(&mut layer.config, &recipe.config).map_err(|error| error.or_at(&recipe.span))?;

        let mut generate = |mut generated: Generated, origin: Option<Arc<Origin>>| {
            generated.resource.history.origin = origin;
            let added = generated.add_to(&mut layer.set);
            layer.unless_left_out(added)
        };
        for (kind, generated) in &recipe.generated {
            generate(generated.clone(), frame.builtin_origin(kind))?;
        }
        for (config, origin) in self.plugins(frame, &recipe.generators)? {
            generate(plugin::generator(loader, config)?, origin)?;
        }
        for entry in &recipe.components {
            layer = match loader.locate(entry)? {
                (dir, Kind::Dir) => self.enter(frame, entry, &dir, Some(layer))?,
                _ => {
                    return Err(
                        Error::at(&entry.span, format!("`{}` is a file", **entry)).hint("name the component's folder")
                    );
                }
            };
        }

        let (config, earlier_attempts) = (layer.config(), layer.set.attempts.len());
        // The files of a bootstrap that is still to come are empty.
        let lacks_objects = !layer.left_out.is_empty() || layer.set.iter().next().is_none();
        for (kind, step) in &recipe.steps {
            let done = transform(&mut layer.set, step, &config, frame.builtin_origin(kind));
            let done = if matches!(step, Transformer::Replacements(_)) { done } else { layer.unless_left_out(done) };
            done.map_err(|error| excused(error.or_at(&recipe.span), &layer.left_out))?;
        }
        for (settings, origin) in self.plugins(frame, &recipe.transformers)? {
            let span = settings.span.clone();
            transform(&mut layer.set, &plugin::transformer(loader, settings)?, &config, origin)
                .map_err(|error| excused(error.or_at(&span), &layer.left_out))?;
        }
        for attempt in &mut layer.set.attempts[earlier_attempts..] {
            attempt.has_matched |= lacks_objects;
            attempt.is_in_component = recipe.is_component;
        }
        for (settings, _) in self.plugins(frame, &recipe.validators)? {
            let span = settings.span.clone();
            validate(&mut layer.set, &plugin::transformer(loader, settings)?, &config)
                .map_err(|error| error.or_at(&span))?;
        }
        recipe.vars.iter().try_for_each(|var| vars::bind(var, &mut layer.set))?;
        layer.vars.extend(recipe.vars.iter().cloned());
        vars::require_unique(&layer.vars)?;
        Ok(layer)
    }

    /// Adds files and bases to a layer.
    fn gather<'r>(&'r self, frame: &Frame<'_>, entries: &[Text], layer: &mut Layer<'r>) -> Result<()> {
        let mut absorb =
            |entry: &Text, part: Result<Layer<'r>>| layer.absorb(part?).map_err(|error| error.or_at(&entry.span));
        if self.parallel && entries.len() >= PARALLEL_FROM {
            let parts: Vec<_> = entries.par_iter().map(|entry| self.resource(frame, entry)).collect();
            entries.iter().zip(parts).try_for_each(|(entry, part)| absorb(entry, part))?;
        } else {
            entries.iter().try_for_each(|entry| absorb(entry, self.resource(frame, entry)))?;
        }
        if entries.is_empty() { Ok(()) } else { layer.set.require_unique() }
    }

    fn resource(&self, frame: &Frame<'_>, entry: &Text) -> Result<Layer<'_>> {
        let loader = self.builder.loader(&frame.recipe.dir);
        let found = match loader
            .locate(entry)
            .map_err(|error| if loader.under_flux { error.unless_transient() } else { error })
        {
            Err(reason) if loader.under_flux && reason.is_not_built() && remote::is_remote(entry) => {
                let left_out = vec![LeftOut { url: entry.value.clone(), reason }];
                return Ok(Layer { left_out, ..Layer::new(&self.schemas) });
            }
            found => found?,
        };
        match found {
            (dir, Kind::Dir) => self.enter(frame, entry, &dir, None),
            (file, _) => self.objects(
                self.builder.manifests(&file).map_err(|error| listed_at(error, entry))?.iter().cloned(),
                frame.origin_path(entry),
            ),
        }
    }

    fn objects(&self, nodes: impl IntoIterator<Item = Node>, origin_path: Option<String>) -> Result<Layer<'_>> {
        let origin = origin_path.map(|path| Arc::new(Origin::file(path)));
        let mut layer = Layer::new(&self.schemas);
        layer.set.extend(nodes.into_iter().map(|node| {
            let mut resource = Resource::new(node);
            resource.history.origin = origin.clone();
            resource
        }))?;
        if !self.parallel {
            // This looks up each kind, which decides whether a later custom schema replaces the built-in one.
            layer.set.require_unique()?;
        }
        Ok(layer)
    }

    /// Runs a base on a new layer, or a component on the layer that is given.
    fn enter<'r>(&'r self, parent: &Frame<'_>, entry: &Text, dir: &str, onto: Option<Layer<'r>>) -> Result<Layer<'r>> {
        let refuse =
            |problem: &str, hint: &str| Err(Error::at(&entry.span, format!("`{}` {problem}", **entry)).hint(hint));
        let ancestors = || std::iter::successors(Some(parent), |frame| frame.parent);
        if entry.starts_with('/') {
            return refuse("is an absolute path", "write it relative to this file's folder");
        }
        if ancestors().any(|frame| path::is_within(&frame.recipe.dir, dir)) {
            return refuse(
                "makes a cycle: it is, or holds, a folder that is being built",
                "move the base to a folder beside its overlays",
            );
        }
        if ancestors().count() >= MAX_NESTED_BASES || self.visits.fetch_add(1, Ordering::Relaxed) >= MAX_VISITS {
            return refuse(
                &format!("is past the limit of {MAX_NESTED_BASES} nested bases, or of {MAX_VISITS} in all"),
                "flatten the overlays",
            );
        }
        let recipe = self.builder.recipe(dir).map_err(|error| listed_at(error, entry))?;
        match (recipe.is_component, onto.is_some()) {
            (true, false) => return refuse("is a Component", "list it under `components`"),
            (false, true) => {
                return refuse("is not a Component", "list it under `resources`, or give it `kind: Component`");
            }
            _ => {}
        }
        match &recipe.openapi {
            Some(_) if self.parallel && !self.schemas.is_chosen() => self.needs_order.store(true, Ordering::Relaxed),
            Some(choice) => self.schemas.choose(choice)?,
            None => {}
        }
        let base = parent.base.or(parent.recipe.bases.iter().find(|base| **base == entry.span));
        if let Some((base, input)) = base.zip(recipe.encrypted_input.as_ref()) {
            return Err(Error::at(
                base,
                "Flux decrypts no generator's input below `bases`, so a Secret would hold ciphertext",
            )
            .note(format!("the input is named at {input}"))
            .hint("list the folder under `resources`"));
        }
        let frame = Frame { recipe: &recipe, parent: Some(parent), base, origin_dir: parent.origin_path(entry) };
        self.run(&frame, onto.unwrap_or_else(|| Layer::new(&self.schemas))).map_err(|error| listed_at(error, entry))
    }

    /// The configurations of plugins: first those written inline, then those in files and bases.
    fn plugins(&self, frame: &Frame<'_>, entries: &[Text]) -> Result<Vec<(Node, Option<Arc<Origin>>)>> {
        let mut layer = Layer::new(&self.schemas);
        let mut paths = Vec::new();
        for entry in entries {
            match manifests::from_text(entry, &entry.content) {
                Err(_) if !entry.trim().contains('\n') => paths.push(entry.clone()),
                inline => layer.absorb(self.objects(inline?, frame.origin_path(&frame.recipe.file_name))?)?,
            }
        }
        self.gather(frame, &paths, &mut layer)?;
        layer.left_out.pop().map_or(Ok(()), |left_out| Err(left_out.reason))?;
        let with_origin = |Resource { node, history, .. }| {
            let origin =
                history.origin.map(|origin: Arc<Origin>| Arc::new(Origin::plugin(origin.path.clone(), Id::of(&node))));
            (node, origin)
        };
        Ok(layer.set.into_vec().into_iter().map(with_origin).collect())
    }
}

/// Adds one link to the chain of kustomizations that led to an error.
fn listed_at(error: Error, entry: &Text) -> Error {
    let error = error.or_at(&entry.span);
    if *error.span() == entry.span || entry.span.line().is_none() {
        error
    } else {
        error.note(format!("reached from {}", entry.span))
    }
}

fn transform(set: &mut Resources<'_>, step: &Transformer, config: &Config, origin: Option<Arc<Origin>>) -> Result<()> {
    step.apply(set, config)?;
    // kustomize credits a step to every object, changed or not, and counts each image as a step.
    let times = if let Transformer::Images(rules, _) = step { rules.len() } else { 1 };
    for origin in origin.iter().cycle().take(times) {
        for history in set.iter_mut().map(|resource| &mut resource.history) {
            match history.origin {
                Some(_) => history.transformations.push(origin.clone()),
                None => history.origin = Some(origin.clone()),
            }
        }
    }
    Ok(())
}

/// A validator is a transformer that may change nothing but the label `validated-by`.
fn validate(set: &mut Resources<'_>, step: &Transformer, config: &Config) -> Result<()> {
    let state = |resource: &Resource| (resource.node.clone(), resource.former_ids().count());
    let before: Vec<(Node, usize)> = set.iter().map(state).collect();
    step.apply(set, config)?;
    let mut after: Vec<(Node, usize)> = set.iter().map(state).collect();
    for (object, _) in &mut after {
        if object.dig_mut(&["metadata", "labels"]).and_then(|labels| labels.remove("validated-by")).is_some() {
            super::edit::stringify(object, "labels");
        }
    }
    match before.len() == after.len() && before.iter().zip(&after).all(|(a, b)| a.1 == b.1 && a.0.same_data(&b.0)) {
        true => Ok(()),
        false => Err(Error::new("the validator changes objects").hint("list it under `transformers`")),
    }
}
