//! Plays through the start of a new cluster, to find what waits in a circle.
//!
//! Flux retries for ever, so the order of attempts does not matter. A unit passes three stages, each once all that it needs
//! is there. Wherever gen is unsure, a need counts as met.

use foldhash::{HashMap, HashSet};

use super::ClusterContext;
use crate::analysis::{Applied, Graph, Unit, Use};
use crate::base::diag::Span;
use crate::engine::flux;
use crate::format::yaml::Node;
use crate::k8s::object::{Gvk, ObjectKey, kinds};
use crate::k8s::references::{Need, known_text};

#[derive(Clone, Copy)]
enum Stage {
    /// It has its inputs, and has applied what goes first: CRDs, Namespaces, ClusterRoles and classes.
    Started,
    /// All its other objects have passed their dry run together.
    Applied,
    Ready,
}

const STAGES: usize = 3;

/// One stage of one unit.
type Step = usize;

fn step(unit: usize, stage: Stage) -> Step {
    unit * STAGES + stage as usize
}

#[derive(Clone)]
pub(super) enum Cause<'a> {
    /// Its own earlier stage.
    Own,
    /// It does not exist until the other applies it.
    Definition,
    /// A `dependsOn`, with its place.
    Dependency(Span),
    /// `wait` or a health check.
    Health,
    /// An object, with the place that needs it.
    Object(ObjectKey, &'a Span),
}

/// One unit's wait for another, by their positions.
pub(super) struct Wait<'a> {
    pub(super) unit: usize,
    pub(super) on: usize,
    pub(super) cause: Cause<'a>,
}

struct Requirement<'a> {
    of: Step,
    /// It is met once any of these is reached.
    any: Vec<Step>,
    cause: Cause<'a>,
}

struct Model<'a> {
    graph: &'a Graph,
    requirements: Vec<Requirement<'a>>,
}

/// Each is a circle of waits.
pub(super) fn deadlocks<'a>(cluster: &ClusterContext<'a>) -> Vec<Vec<Wait<'a>>> {
    let mut model = Model { graph: cluster.graph, requirements: Vec::new() };
    let mut by_user: HashMap<*const Node, Vec<&Use<'a>>> = HashMap::default();
    cluster.uses.iter().for_each(|one| by_user.entry(one.user.object).or_default().push(one));
    let uses = |object: &Node| by_user.get(&std::ptr::from_ref(object)).into_iter().flatten().copied();
    for (position, unit) in cluster.graph.units.iter().enumerate() {
        let definition = cluster.graph.find(&unit.key).into_iter().flat_map(uses);
        let (others, inputs): (Vec<&Use<'a>>, Vec<&Use<'a>>) =
            definition.partition(|one| one.link.need == Need::ToWork);
        // The root is started by hand, with all that this takes.
        if unit.parent.is_some() {
            let sources = inputs.iter().filter(|one| one.link.target.group_kind().group == kinds::SOURCE_GROUP);
            let of_sources = sources.filter_map(|one| cluster.graph.find(&one.link.target)).flat_map(uses);
            model.add_start(position, inputs.iter().copied().chain(of_sources));
        }
        model.add(step(position, Stage::Applied), vec![step(position, Stage::Started)], Cause::Own);
        model.add(step(position, Stage::Ready), vec![step(position, Stage::Applied)], Cause::Own);
        if unit.is_remote() {
            continue;
        }
        model.add_dry_run(position, cluster);
        for one in
            others.iter().filter(|one| unit.release().is_some() && one.link.target.group_kind() == kinds::NAMESPACE)
        {
            model.add_object(step(position, Stage::Applied), &one.link.target, &one.link.place.span);
        }
        if waits_for_all(unit) {
            let is_awaited = |object: &&Node| {
                !flux::is_ignored(object) && object.kind() != "CronJob" && object.text_at(&["spec", "replicas"]) != "0"
            };
            for object in unit.objects.iter().filter(is_awaited) {
                model.add_health(position, object, uses(object));
            }
        } else if unit.is_kustomization() {
            // All that it names besides its inputs are health checks.
            for one in others {
                model.add_object(step(position, Stage::Ready), &one.link.target, &one.link.place.span);
                cluster
                    .graph
                    .find(&one.link.target)
                    .into_iter()
                    .for_each(|object| model.add_health(position, object, uses(object)));
            }
        }
    }
    model.circles()
}

fn waits_for_all(unit: &Unit) -> bool {
    match unit.release() {
        Some(_) => !unit.definition.is_true(&["spec", "install", "disableWait"]),
        None => unit.definition.is_true(&["spec", "wait"]),
    }
}

/// Whether an object says that it is not ready while it lacks something.
fn keeps_unready(object: &Node, need: Need) -> bool {
    match Gvk::of(object).group {
        kinds::SOURCE_GROUP => need == Need::ToStart && object.text_at(&["spec", "type"]) != "oci",
        group if group.ends_with(kinds::FLUX_DOMAIN) => false,
        "external-secrets.io" | "cert-manager.io" => need == Need::ToWork,
        _ => need == Need::ToStart,
    }
}

impl<'a> Model<'a> {
    fn add(&mut self, of: Step, any: Vec<Step>, cause: Cause<'a>) {
        self.requirements.extend((!any.is_empty()).then_some(Requirement { of, any, cause }));
    }

    /// The step with which `origin` brings an object of a kind, for a step of the unit `user`.
    fn bringing(&self, origin: Applied<'a>, kind: &str, user: usize) -> Step {
        let (graph, unit) = (self.graph, &self.graph.units[origin.unit]);
        let own = || graph.position(&ObjectKey::of(origin.object));
        if let Some(release) = (kind == "Namespace" && origin.object.is(kinds::HELM_RELEASE)).then(own).flatten() {
            return step(release, Stage::Started);
        }
        let kind = origin.object.kind();
        let is_definition =
            matches!(kind, "CustomResourceDefinition" | "Namespace" | "ClusterRole") || kind.ends_with("Class");
        let goes_first = match unit.release() {
            Some(_) => unit.is_from_crds(origin.object) || (origin.unit == user && is_definition),
            None => is_definition || unit.spec("steps").is_some(),
        };
        step(origin.unit, if goes_first { Stage::Started } else { Stage::Applied })
    }

    fn add_object(&mut self, of: Step, key: &ObjectKey, place: &'a Span) {
        let presence = self.graph.presence(key);
        if !presence.is_given && self.graph.external(key).is_none() {
            let any = presence.origins().map(|origin| self.bringing(origin, &key.kind, of / STAGES)).collect();
            self.add(of, any, Cause::Object(key.clone(), place));
        }
    }

    fn add_start<'u>(&mut self, position: usize, inputs: impl Iterator<Item = &'u Use<'a>>)
    where
        'a: 'u,
    {
        let (graph, start) = (self.graph, step(position, Stage::Started));
        let unit = &graph.units[position];
        let appliers =
            graph.find_all(&unit.key).map(|origin| self.bringing(origin, &unit.key.kind, position)).collect();
        self.add(start, appliers, Cause::Definition);
        // A ResourceSet may wait for no more than that an object exists.
        for needed in unit.depends_on().filter(|needed| needed.known && unit.resource_set().is_none()) {
            let ready = graph.position(&needed.key).map(|other| step(other, Stage::Ready));
            self.add(start, ready.into_iter().collect(), Cause::Dependency(needed.span));
        }
        let is_dependency = |one: &Use<'_>| graph.position(&one.link.target).is_some();
        for one in inputs.filter(|one| one.link.need != Need::Probably && !is_dependency(one)) {
            self.add_object(start, &one.link.target, &one.link.place.span);
        }
    }

    /// The server must have the CRD and the Namespace of each object.
    fn add_dry_run(&mut self, position: usize, cluster: &ClusterContext<'a>) {
        let (unit, applied) = (&self.graph.units[position], step(position, Stage::Applied));
        let needs_crds = unit.release().is_none_or(|release| !release.may_ask_for_apis);
        let (mut kinds_seen, mut namespaces_seen) = (HashSet::default(), HashSet::default());
        // The steps of a ResourceSet wait for each other.
        for object in unit.objects.iter().filter(|object| !flux::is_ignored(object) && unit.spec("steps").is_none()) {
            let kind = Gvk::of(object).group_kind();
            let is_fluxs = || kind.group.ends_with("fluxcd.io") || kind.group == kinds::OPERATOR_GROUP;
            if let Some(crd) = cluster.apis.crd(kind).filter(|_| needs_crds && !is_fluxs() && kinds_seen.insert(kind)) {
                let key = ObjectKey::in_group(kinds::CRD, "", crd.0.name());
                self.add_object(applied, &key, &object.get("kind").unwrap_or(object).span);
            }
            let field = object.dig(&["metadata", "namespace"]).filter(|field| !namespaces_seen.contains(field.text()));
            if let Some((field, name)) = field.and_then(|field| Some((field, known_text(field)?)))
                && cluster.apis.is_namespaced(object) == Some(true)
            {
                namespaces_seen.insert(name);
                self.add_object(applied, &ObjectKey::in_group(kinds::NAMESPACE, "", name), &field.span);
            }
        }
    }

    /// What it takes for an object that a unit waits for to be healthy.
    fn add_health<'u>(&mut self, position: usize, object: &Node, uses: impl Iterator<Item = &'u Use<'a>>)
    where
        'a: 'u,
    {
        let ready = step(position, Stage::Ready);
        let is_unit = [kinds::KUSTOMIZATION, kinds::HELM_RELEASE].into_iter().any(|kind| object.is(kind));
        match is_unit.then(|| self.graph.position(&ObjectKey::of(object))).flatten() {
            // Helm's usual wait does not look at custom resources.
            Some(other) if other != position && self.graph.units[position].release().is_none() => {
                self.add(ready, vec![step(other, Stage::Ready)], Cause::Health);
            }
            Some(_) => {}
            None => uses
                .filter(|one| keeps_unready(object, one.link.need))
                .for_each(|one| self.add_object(ready, &one.link.target, &one.link.place.span)),
        }
    }

    /// For each step that is never reached, the first requirement that it lacks.
    fn stuck(&self) -> Vec<Option<&Requirement<'a>>> {
        let steps = self.graph.units.len() * STAGES;
        let (mut lacking, mut meets) = (vec![0usize; steps], vec![Vec::new(); steps]);
        for (number, requirement) in self.requirements.iter().enumerate() {
            lacking[requirement.of] += 1;
            requirement.any.iter().for_each(|&other| meets[other].push(number));
        }
        let mut is_met = vec![false; self.requirements.len()];
        let mut reached: Vec<Step> = (0..steps).filter(|&step| lacking[step] == 0).collect();
        while let Some(step) = reached.pop() {
            for &number in meets[step].iter().filter(|&&number| !std::mem::replace(&mut is_met[number], true)) {
                let of = self.requirements[number].of;
                lacking[of] -= 1;
                reached.extend((lacking[of] == 0).then_some(of));
            }
        }
        let mut stuck = vec![None; steps];
        for (requirement, _) in self.requirements.iter().zip(is_met).filter(|(_, is_met)| !is_met) {
            stuck[requirement.of].get_or_insert(requirement);
        }
        stuck
    }

    fn circles(&self) -> Vec<Vec<Wait<'a>>> {
        let stuck = self.stuck();
        let (mut visitor, mut circles) = (vec![None; stuck.len()], Vec::new());
        for start in 0..stuck.len() {
            let (mut trail, mut at) = (Vec::<&Requirement<'a>>::new(), start);
            while let Some(requirement) = stuck[at].filter(|_| visitor[at].is_none()) {
                visitor[at] = Some(start);
                trail.push(requirement);
                at = requirement.any[0];
            }
            if visitor[at] == Some(start) {
                let wait = |one: &Requirement<'a>| Wait {
                    unit: one.of / STAGES,
                    on: one.any[0] / STAGES,
                    cause: one.cause.clone(),
                };
                circles.push(trail.into_iter().skip_while(|one| one.of != at).map(wait).collect());
            }
        }
        circles
    }
}
