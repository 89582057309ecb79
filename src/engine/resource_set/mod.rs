//! The objects of a ResourceSet, as Flux Operator would apply them. What it does is taken from its manual.

mod annotations;
mod artifacts;
mod inputs;
mod templates;
#[cfg(test)]
mod tests;

use foldhash::HashMap;
use serde_json::Value as Json;

pub(crate) use self::annotations::{copy_source, has_switch, is_kept};
pub(crate) use self::artifacts::{Artifact, select, takes_artifacts};
pub(crate) use self::inputs::PROVIDER;
use self::templates::Template;
use crate::base::diag::{Error, Result};
use crate::engine::stand_ins::{self, SecretValues, StandIns};
use crate::engine::template::{Dialect, Run, Templates, Value};
use crate::format::yaml::Node;
use crate::k8s::object::{Id, ObjectKey};

/// So many objects may come of one set.
const MAX_OBJECTS: usize = 50_000;

/// What a set needs to know of the build of its cluster.
pub(crate) trait Cluster {
    fn find(&self, key: &ObjectKey) -> Option<&Node>;
    /// All ResourceSetInputProviders.
    fn providers(&self) -> Vec<&Node>;
    /// Its ExternalArtifacts.
    fn artifacts(&self) -> &[Artifact];
    /// The inputs that the user has given for a provider.
    fn samples(&self, provider: &ObjectKey) -> Option<Vec<Json>>;
    /// The value of a secret variable of the Kustomization that applies the set. It may be ciphertext.
    fn secret_variable(&self, name: &str) -> Option<String>;
}

#[derive(Default)]
pub(crate) struct Rendered {
    pub(crate) objects: Vec<Node>,
    /// For each object, which input it was made for, such as `the input 2 (tenant: apps)`. It is empty if there is none.
    pub(crate) inputs: Vec<String>,
    /// Why it may have other objects too.
    pub(crate) doubts: Vec<Error>,
    /// Some of its inputs are samples.
    pub(crate) has_samples: bool,
    /// Its providers that select ExternalArtifacts, each with how many it has found.
    pub(crate) artifact_counts: Vec<(ObjectKey, usize)>,
    /// Objects that are dropped for an earlier one of their name, although they differ from it.
    pub(crate) shadowed: Vec<Error>,
}

pub(crate) fn render(set: &Node, cluster: &dyn Cluster, secrets: SecretValues) -> Result<Rendered> {
    let variables = |name: &str| cluster.secret_variable(name);
    let mut stand_ins = StandIns::new(secrets, &variables);
    let mut rendered = Rendered::default();
    let inputs = inputs::gather(set, cluster, &mut stand_ins, &mut rendered)?;
    let (mut all, mut templates) = (Templates::default(), Vec::new());
    for (step, holder) in steps(set)?.into_iter().enumerate() {
        let one_each = holder.list_at(&["resources"]).iter().map(|object| (object, true));
        for (node, is_object) in one_each.chain(holder.get("resourcesTemplate").map(|text| (text, false))) {
            templates.push((step, Template::new(node, is_object, templates.len(), &mut stand_ins, &mut all)?));
        }
    }
    let mut run = Run::new(Dialect::RESOURCE_SET, all, stand_ins.marks);
    let mut seen: HashMap<String, (usize, usize)> = HashMap::default();
    // `resources` beat `resourcesTemplate`, whatever the input.
    for ((step, template), input) in
        templates.iter().flat_map(|template| inputs.iter().map(move |input| (template, input)))
    {
        run.inputs = Value::from_json(&input.data);
        let for_input = |error: Error| {
            if input.name.is_empty() { error } else { error.note(format!("this is for {}", input.name)) }
        };
        for mut object in template.objects(&mut run).map_err(for_input)? {
            if has_switch(&object, "reconcile", "disabled") {
                continue;
            }
            annotations::finish(&mut object, set, cluster, &mut run.marks);
            let identity = format!("{} {}", object.api_version(), Id::of(&object));
            stand_ins::mark(&mut object, &run.marks, secrets);
            match seen.get(&identity) {
                Some((first, _)) if first != step => {
                    let error = Error::at(&object.span, format!("two steps of the set have the {}", Id::of(&object)));
                    return Err(error.hint("keep it in one of them"));
                }
                Some((_, first)) if rendered.objects[*first].same_data(&object) => {}
                Some(_) => {
                    let message = format!(
                        "the set makes the {} twice, in different forms, and applies only one",
                        Id::of(&object)
                    );
                    rendered.shadowed.push(
                        for_input(Error::at(&object.span, message))
                            .hint("give it another name for each input, for example with `<< inputs.id >>`"),
                    );
                }
                None if rendered.objects.len() == MAX_OBJECTS => {
                    return Err(
                        Error::new(format!("the set is past the limit of {MAX_OBJECTS} objects")).hint("split it")
                    );
                }
                None => {
                    seen.insert(identity, (*step, rendered.objects.len()));
                    rendered.objects.push(object);
                    rendered.inputs.push(input.name.clone());
                }
            }
        }
    }
    let guess = || Error::not_built(&set.span, "its templates take a branch by a value that gen does not have");
    rendered.doubts.extend(run.has_guessed.then(guess));
    Ok(rendered)
}

/// The parts of a set that hold templates.
fn steps(set: &Node) -> Result<Vec<&Node>> {
    let has_templates =
        |holder: &&Node| ["resources", "resourcesTemplate"].iter().any(|field| holder.get(field).is_some());
    match (set.get("spec").filter(has_templates), set.spec("steps")) {
        (Some(spec), None) => Ok(vec![spec]),
        (None, Some(steps)) => Ok(steps.items().iter().collect()),
        (None, None) => {
            Err(Error::at(&set.span, "the set has no templates")
                .hint("set `resources`, `resourcesTemplate` or `steps`"))
        }
        (Some(_), Some(steps)) => {
            Err(Error::at(&steps.span, "the set has `steps`, and templates outside them")
                .hint("move those into a step"))
        }
    }
}
