//! Follows a cluster's units from its root.
//!
//! A unit may need a source, variables or values that another one applies, so the walk goes in rounds. Kustomizations go
//! first, since a chart may ask which CRDs the cluster has. Whatever is still missing when no round makes progress is
//! taken to exist only in the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock, PoisonError};

use foldhash::{HashMap, HashSet};

use super::config::External;
use super::entry::objects_of;
use super::graph::Declared;
use super::releases::Inputs;
use super::sources::Sources;
use super::unit::{State, Unit, UnitKind};
use super::{Analysis, EntryPoint, Graph, Secrets, installation};
use crate::base::diag::{Error, Span};
use crate::base::sides::Sides;
use crate::engine::flux::{Remark, Selection};
use crate::engine::kustomize::Built;
use crate::format::yaml::{self, Dialect, Node};
use crate::k8s::apis::{Behaviour, Flux};
use crate::k8s::object::{GroupKind, Kustomization, ObjectKey, kinds, names};
use crate::k8s::references::PartKind;
use crate::k8s::schema::minor_of;

const MAX_DEPTH: usize = 50;
const MAX_KUSTOMIZATIONS: usize = 20_000;
/// How many HelmReleases there may be below others.
const MAX_NESTED_RELEASES: usize = 500;

pub(super) struct Walk<'w, 'a> {
    pub(super) analysis: &'w Analysis<'a>,
    pub(super) entry: &'w EntryPoint,
    pub(super) secrets: Secrets<'w>,
    pub(super) sources: Sources<'w, 'a>,
    pub(super) graph: Graph,
    /// What kustomize has built for the Kustomizations that still wait for their variables, by position.
    pub(super) built: HashMap<usize, Built>,
    pub(super) hindsight: &'w Hindsight,
    /// The cluster with a key if this walk has none, and the other way round.
    pub(super) counterpart: OnceLock<Graph>,
    /// The HelmReleases that were found since the last round of charts.
    found: Vec<Unit>,
    /// The positions of the HelmReleases that have not had their round.
    waiting_releases: Vec<usize>,
    /// The same of ResourceSets.
    pub(super) waiting_sets: Vec<usize>,
    /// Its ResourceSets count too.
    kustomizations: usize,
    nested_releases: usize,
}

/// What an earlier walk has found only after it had built the Kustomizations that depend on it.
#[derive(Default)]
pub(super) struct Hindsight {
    /// Sources of variables among the objects of charts.
    pub(super) chart_variables: Vec<Node>,
    /// A webhook or a policy may add variables to any Kustomization.
    pub(super) has_mutator: bool,
}

impl Hindsight {
    fn of(graph: &Graph) -> Self {
        Self { chart_variables: chart_variables(graph), has_mutator: graph.admission_gap.is_some() }
    }

    fn is_empty(&self) -> bool {
        self.chart_variables.is_empty() && !self.has_mutator
    }
}

pub(super) fn without_charts(
    analysis: &Analysis<'_>,
    entry: &EntryPoint,
    secrets: Secrets<'_>,
    has_mutator: bool,
) -> Graph {
    Walk::start(analysis, entry, secrets, &Hindsight { has_mutator, ..Hindsight::default() }).finish()
}

pub(super) fn one(analysis: &Analysis<'_>, entry: &EntryPoint, secrets: Secrets<'_>) -> Graph {
    let run = |hindsight: &Hindsight| {
        let mut walk = Walk::start(analysis, entry, secrets, hindsight);
        while analysis.renders_charts()
            && let due @ [_, ..] = &walk.take_due_releases()[..]
        {
            walk.render_releases(due);
        }
        walk.finish()
    };
    let graph = run(&Hindsight::default());
    let found = Hindsight::of(&graph);
    if found.is_empty() { graph } else { run(&found) }
}

/// One cluster on the sides that have it. A release is rendered only if its inputs differ, if it may hold other units, or if it
/// may use something that the head has lost.
pub(super) fn two(sides: Sides<Option<(&Analysis<'_>, &EntryPoint)>>, secrets: Secrets<'_>) -> Sides<Option<Graph>> {
    // A change that switches charts off must not hide itself.
    let renders_charts = sides.iter().flatten().any(|(analysis, _)| analysis.renders_charts());
    let run = |hindsight: &Sides<Hindsight>| {
        let mut walks = sides.zip(hindsight.as_ref()).par_map(|(side, hindsight)| {
            side.map(|(analysis, entry)| Walk::start(analysis, entry, secrets, hindsight))
        });
        if renders_charts {
            render_changed_releases(&mut walks);
        }
        walks.map(|walk| {
            walk.map(|mut walk| {
                walk.record_inputs();
                walk.finish()
            })
        })
    };
    let graphs = run(&Sides::default());
    let found = graphs.as_ref().map(|graph| graph.as_ref().map(Hindsight::of).unwrap_or_default());
    if found.iter().all(Hindsight::is_empty) { graphs } else { run(&found) }
}

fn render_changed_releases(walks: &mut Sides<Option<Walk<'_, '_>>>) {
    let (mut inputs, mut wanted) = (Sides::<BTreeMap<ObjectKey, Inputs>>::default(), BTreeSet::<ObjectKey>::new());
    loop {
        let due = walks.as_mut().map(|walk| walk.as_mut().map(Walk::take_due_releases).unwrap_or_default());
        if due.iter().all(Vec::is_empty) {
            return;
        }
        walks.as_ref().zip(due.as_ref()).zip(inputs.as_mut()).map(|((walk, due), inputs)| {
            inputs.extend(walk.iter().flat_map(|walk| walk.release_inputs(due)));
        });
        if let Sides { base: Some(base), head: Some(head) } = &*walks {
            let lost = lost_inputs(&base.graph, &head.graph);
            let users =
                due.head.iter().map(|&position| &head.graph.units[position]).filter(|unit| head.may_use(unit, &lost));
            wanted.extend(users.map(|unit| unit.key.clone()));
        }
        for (key, own) in inputs.iter().flatten() {
            if own.may_hold_units || inputs.base.get(key) != inputs.head.get(key) {
                wanted.insert(key.clone());
            }
        }
        let render = |walk: &mut Option<Walk<'_, '_>>, mut due: Vec<usize>, own: &BTreeMap<ObjectKey, Inputs>| {
            let Some(walk) = walk else { return };
            due.retain(|&position| wanted.contains(&walk.graph.units[position].key));
            for &position in &due {
                let unit = &mut walk.graph.units[position];
                unit.inputs = own.get(&unit.key).map(|inputs| inputs.digests.clone());
            }
            for &position in &due {
                let Unit { key, kind: UnitKind::HelmRelease(release), .. } = &mut walk.graph.units[position] else {
                    continue;
                };
                release.is_held_back = inputs
                    .base
                    .get(key)
                    .zip(inputs.head.get(key))
                    .is_some_and(|(base, head)| head.waits_for_version(base));
            }
            walk.render_releases(&due)
        };
        walks.as_mut().zip(due).zip(inputs.as_ref()).par_map(|((walk, due), own)| render(walk, due, own));
    }
}

/// What a pod could name that the base has, and that the head lacks or has with fewer keys.
fn lost_inputs(base: &Graph, head: &Graph) -> Vec<ObjectKey> {
    let kinds = ["Secret", "ConfigMap", "PersistentVolumeClaim", "ServiceAccount"].map(GroupKind::parse);
    let mut all: Vec<ObjectKey> = kinds.into_iter().flat_map(|kind| base.keys_of_kind(kind)).collect();
    // A generated name changes with its data, and kustomize takes its users along.
    all.retain(|key| {
        let [before, now] = [base, head].map(|graph| graph.parts(&graph.presence(key), PartKind::Key));
        let has_fewer = before
            .zip(now)
            .is_some_and(|(before, now)| !HashSet::from_iter(now).is_superset(&HashSet::from_iter(before)));
        names::without_hash(&key.name).is_none() && (has_fewer || !head.has(key))
    });
    all
}

/// The objects of charts that a Kustomization was built without, although it takes variables from them.
fn chart_variables(graph: &Graph) -> Vec<Node> {
    let remarks = graph.kustomizations().flat_map(|unit| &unit.remarks);
    let missed =
        remarks.filter_map(|remark| if let Remark::Unknown { source } = remark { Some(&source.key) } else { None });
    let found = missed.filter_map(|key| graph.find_with_unit(key));
    found
        .filter(|(_, unit)| graph.upwards(unit).any(|unit| unit.release().is_some()))
        .map(|(object, _)| object.clone())
        .collect()
}

impl<'w, 'a> Walk<'w, 'a> {
    /// Follows the Kustomizations as far as they go without a chart.
    fn start(
        analysis: &'w Analysis<'a>,
        entry: &'w EntryPoint,
        secrets: Secrets<'w>,
        hindsight: &'w Hindsight,
    ) -> Self {
        let supposed = Flux { version: entry.flux, ..Flux::default() };
        let mut walk = Self::start_with(analysis, entry, secrets, hindsight, supposed);
        let mut flux = installation::of_graph(&walk.graph, entry);
        flux.version = flux.version.or_else(|| analysis.flux_in_files());
        let has_images = walk.graph.units.iter().any(|unit| unit.spec("images").is_some());
        if has_images && flux.has(Behaviour::ImagesMerged) != walk.graph.flux.has(Behaviour::ImagesMerged) {
            return Self::start_with(analysis, entry, secrets, hindsight, flux);
        }
        walk.graph.flux = flux;
        walk.graph.kubernetes = entry.kubernetes.as_deref().and_then(minor_of);
        walk
    }

    fn finish(mut self) -> Graph {
        self.doubt_sets_with_late_artifacts();
        let mut graph = self.graph;
        let instance = installation::instances(&graph, self.entry).next().cloned();
        graph.instance = instance;
        graph.admission_gap = graph.find_admission_gap();
        (graph.artifacts, graph.managed_namespaces) = self.sources.products(&graph);
        graph.source_faults = self.sources.faults.into_inner().unwrap_or_else(PoisonError::into_inner);
        let leak = |remark: &Remark| {
            if let Remark::Leaked { value, span, .. } = remark { Some((span.clone(), value.clone())) } else { None }
        };
        let leaked: Arc<[(Span, String)]> =
            graph.units.iter().flat_map(|unit| &unit.remarks).filter_map(leak).collect();
        graph.units.iter_mut().for_each(|unit| unit.leaked = leaked.clone());
        graph
    }

    /// Begins anew at another definition of the root.
    fn restart(&mut self, root: Unit) {
        let old = std::mem::replace(&mut self.graph, Graph::new(&self.entry.name, root));
        (self.graph.flux, self.graph.declared) = (old.flux, old.declared);
        (self.waiting_releases, self.waiting_sets, self.kustomizations) = (Vec::new(), Vec::new(), 1);
    }

    fn start_with(
        analysis: &'w Analysis<'a>,
        entry: &'w EntryPoint,
        secrets: Secrets<'w>,
        hindsight: &'w Hindsight,
        flux: Flux,
    ) -> Self {
        let mut walk = Self {
            analysis,
            entry,
            secrets,
            sources: Sources::new(analysis, entry, secrets),
            graph: Graph::new(&entry.name, root(entry.definition().clone(), entry.is_assumed)),
            built: HashMap::default(),
            hindsight,
            counterpart: OnceLock::new(),
            found: Vec::new(),
            waiting_releases: Vec::new(),
            waiting_sets: Vec::new(),
            kustomizations: 1,
            nested_releases: 0,
        };
        (walk.graph.flux, walk.graph.declared) = (flux, declared(analysis, entry));
        walk.take_up_own_definition();
        walk.follow_kustomizations();
        // A root that substitutes in its own definition ends up as the result.
        let first = walk.graph.root();
        let is_changed = |own: &&Node| first.spec("postBuild").is_some() && !has_same_spec(own, &first.definition);
        if let Some(own) = walk.graph.find(&first.key).filter(is_changed).cloned() {
            walk.restart(root(own, false));
            walk.follow_kustomizations();
        }
        walk
    }

    /// The root applies its own definition, perhaps with patches, and from then on that one holds.
    fn take_up_own_definition(&mut self) {
        self.build_ready();
        let is_own = |object: &&Node| {
            object.is(kinds::KUSTOMIZATION)
                && Kustomization(object).path() == self.entry.path()
                && (self.entry.is_assumed || ObjectKey::of(object) == self.graph.root().key)
        };
        let (objects, source) =
            (self.built.get(&0).map_or(&[][..], |built| &built.objects), self.graph.root().source().key);
        let source = objects.iter().find(|object| object.kind() == source.kind && ObjectKey::of(object) == source);
        // What the root's source leaves out is gone for the root too.
        let leaves_out = source.is_some_and(|source| Selection::of(source).narrows(self.analysis.tree()));
        self.sources.of_root = source.cloned();
        if let Some(mut own) = objects.iter().find(is_own).cloned()
            && yaml::normalize(&mut own, Dialect::Legacy).is_ok()
        {
            if !has_same_spec(&own, self.entry.definition()) {
                self.built.clear();
            }
            self.restart(root(own, false));
        }
        if leaves_out {
            self.built.clear();
        }
    }

    /// Goes on until no Kustomization or ResourceSet is left that can be built, and then adds the HelmReleases that were found.
    pub(super) fn follow_kustomizations(&mut self) {
        loop {
            self.build_ready();
            let has_variables = |position: &usize| {
                self.graph.units[*position].variable_sources().all(|source| self.graph.find(&source.key).is_some())
            };
            let mut ready: Vec<usize> = self.built.keys().copied().filter(has_variables).collect();
            if ready.is_empty() {
                if self.render_sets(self.built.is_empty()) {
                    continue;
                }
                ready = self.built.keys().copied().collect();
            }
            if ready.is_empty() {
                break;
            }
            ready.sort_unstable();
            self.finish_kustomizations(&ready);
            ready.into_iter().for_each(|position| self.enter(position));
        }
        self.found.sort_by_key(|unit| unit.parent);
        for unit in std::mem::take(&mut self.found) {
            let is_waiting = matches!(unit.state, State::NotRendered);
            self.waiting_releases.extend(self.graph.add(unit).filter(|_| is_waiting));
        }
    }

    /// Records the objects of a unit that has been built, and the units among them.
    pub(super) fn enter(&mut self, position: usize) {
        let above = || self.graph.upwards(&self.graph.units[position]);
        let (depth, is_below_chart) = (above().count(), above().any(|unit| unit.release().is_some()));
        for mut child in self.graph.index(position) {
            self.kustomizations += usize::from(child.release().is_none() && self.graph.unit(&child.key).is_none());
            self.nested_releases += usize::from(is_below_chart && child.release().is_some());
            let limit = match child.kind {
                UnitKind::Kustomization | UnitKind::ResourceSet(_)
                    if depth > MAX_DEPTH || self.kustomizations > MAX_KUSTOMIZATIONS =>
                {
                    Some(format!("{MAX_KUSTOMIZATIONS} Kustomizations"))
                }
                UnitKind::HelmRelease(_)
                    if is_below_chart && (depth > MAX_DEPTH || self.nested_releases > MAX_NESTED_RELEASES) =>
                {
                    Some(format!("{MAX_NESTED_RELEASES} HelmReleases below others"))
                }
                _ => None,
            };
            if let Some(limit) = limit {
                let message = format!("the graph is past the limit of {MAX_DEPTH} levels, or of {limit}");
                let hint = format!("check for a {} that applies renamed copies of itself", child.key.kind);
                child.state = State::Failed(Error::at(&child.definition.span, message).hint(hint));
            }
            match child.kind {
                UnitKind::Kustomization => drop(self.graph.add(child)),
                UnitKind::ResourceSet(_) => {
                    let is_waiting = matches!(child.state, State::NotRendered);
                    self.waiting_sets.extend(self.graph.add(child).filter(|_| is_waiting));
                }
                UnitKind::HelmRelease(_) => self.found.push(child),
            }
        }
    }

    /// The HelmReleases whose round it is: those that have all that they need, or else all that are left.
    fn take_due_releases(&mut self) -> Vec<usize> {
        let waiting = std::mem::take(&mut self.waiting_releases);
        let (due, later): (Vec<usize>, Vec<usize>) =
            waiting.into_iter().partition(|&position| self.has_inputs(position));
        if due.is_empty() {
            return later;
        }
        self.waiting_releases = later;
        due
    }
}

fn declared(analysis: &Analysis<'_>, entry: &EntryPoint) -> Declared {
    let has_variables = !entry.variables.is_empty() || !analysis.options.variables.is_empty();
    let Some(config) = analysis.config() else { return Declared { has_variables, ..Declared::default() } };
    let is_own = |external: &&External| external.clusters.as_ref().is_none_or(|names| names.contains(&entry.name));
    let files = analysis.settings_of(entry).and_then(|cluster| cluster.bootstrap_files(analysis.tree()).ok());
    let objects = files.iter().flatten().flat_map(|file| objects_of(analysis.tree(), file));
    Declared {
        externals: config.external.iter().filter(is_own).cloned().collect(),
        bootstrap_secrets: objects.map(|object| ObjectKey::of(&object)).collect(),
        has_variables,
        references: config.references.clone(),
        producers: config.producers.clone(),
    }
}

fn root(definition: Node, is_assumed: bool) -> Unit {
    Unit { is_assumed, ..Unit::new(UnitKind::Kustomization, definition, None) }
}

fn has_same_spec(a: &Node, b: &Node) -> bool {
    a.get("spec").zip(b.get("spec")).is_some_and(|(a, b)| a.same_data(b))
}
