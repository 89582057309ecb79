//! A round of ResourceSets.

use serde_json::Value as Json;

use super::Graph;
use super::config::Config;
use super::unit::{State, Unit, UnitKind};
use super::walk::Walk;
use crate::base::diag::{Error, Gap, Reach};
use crate::engine::flux::Remark;
use crate::engine::resource_set::{self, Artifact, Cluster, PROVIDER};
use crate::format::yaml::Node;
use crate::k8s::object::{self, ObjectKey};
use crate::k8s::redact::credential;

struct InGraph<'g>(&'g Graph, &'g Unit, Option<&'g Config>, &'g [Artifact]);

impl Cluster for InGraph<'_> {
    fn find(&self, key: &ObjectKey) -> Option<&Node> {
        self.0.find(key)
    }

    fn providers(&self) -> Vec<&Node> {
        self.0.of_kind(PROVIDER).collect()
    }

    fn artifacts(&self) -> &[Artifact] {
        self.3
    }

    fn samples(&self, provider: &ObjectKey) -> Option<Vec<Json>> {
        let all = &self.2?.inputs;
        let samples =
            all.get(&format!("{}/{}", provider.namespace, provider.name)).or(all.get(provider.name.as_str()))?;
        Some(samples.iter().cloned().map(Json::Object).collect())
    }

    fn secret_variable(&self, name: &str) -> Option<String> {
        self.0.secret_variable(self.1, name)
    }
}

/// The order in which sets have their turn, since an earlier one may yield what a later one takes.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Turn {
    /// It has all that it takes from other objects.
    Now,
    LacksObjects,
    /// Any generator that is still to come may add to its inputs.
    TakesArtifacts,
    LacksArtifacts,
}

impl Walk<'_, '_> {
    /// None, unless a provider asks for them.
    fn artifacts(&self) -> Vec<Artifact> {
        match self.graph.of_kind(PROVIDER).any(resource_set::takes_artifacts) {
            true => self.sources.labelled_artifacts(&self.graph),
            false => Vec::new(),
        }
    }

    /// A generator may turn up below the very set whose provider selects its artifacts.
    pub(super) fn doubt_sets_with_late_artifacts(&mut self) {
        let artifacts = self.artifacts();
        for position in 0..self.graph.units.len() {
            let unit = &self.graph.units[position];
            let has_more = |(key, count): &&(ObjectKey, usize)| {
                let now = |provider| resource_set::select(provider, &artifacts).artifacts.len();
                self.graph.find(key).is_some_and(|provider| now(provider) != *count)
            };
            let counts = unit.resource_set().filter(|_| unit.is_built()).map_or(&[][..], |set| &set.artifact_counts);
            let Some((key, _)) = counts.iter().find(has_more) else { continue };
            let why = format!("the {key} also selects artifacts whose generator gen has found only after the set");
            let doubt = Error::not_built(&unit.definition.span, why)
                .hint("move that ArtifactGenerator out of what the set applies, into a Kustomization that does not come from the set");
            let gaps = doubt.into_gap(&unit.key, Reach::Objects).into_iter().collect();
            self.graph.units[position].state = State::Partial(gaps);
        }
    }

    /// Renders the waiting sets that have all that they take from other objects, or with `is_last` the next ones even if
    /// none has. It says whether there was one.
    pub(super) fn render_sets(&mut self, is_last: bool) -> bool {
        if self.waiting_sets.is_empty() {
            return false;
        }
        let (mut all, artifacts) = (Vec::new(), self.artifacts());
        for &position in &self.waiting_sets {
            let (graph, unit) = (&self.graph, &self.graph.units[position]);
            let cluster = InGraph(graph, unit, self.analysis.config(), &artifacts);
            let result = resource_set::render(&unit.definition, &cluster, self.secrets.in_templates());
            let from = unit.definition.list_at(&["spec", "inputsFrom"]);
            let has_provider = |entry: &Node| {
                graph.find(&ObjectKey::in_group(PROVIDER, &unit.key.namespace, entry.text_at(&["name"]))).is_some()
            };
            let mut copied = result.iter().flat_map(|rendered| &rendered.objects).filter_map(resource_set::copy_source);
            let turn = match result.as_ref().ok().filter(|rendered| !rendered.artifact_counts.is_empty()) {
                Some(rendered) if rendered.doubts.is_empty() => Turn::TakesArtifacts,
                Some(_) => Turn::LacksArtifacts,
                None if from.iter().all(has_provider) && copied.all(|source| graph.find(&source).is_some()) => {
                    Turn::Now
                }
                None => Turn::LacksObjects,
            };
            all.push((turn, position, result));
        }
        let due = all.iter().map(|(turn, ..)| *turn).min().filter(|_| is_last).unwrap_or(Turn::Now);
        let (done, later): (Vec<_>, Vec<_>) = all.into_iter().partition(|(turn, ..)| *turn == due);
        self.waiting_sets = later.into_iter().map(|(_, position, _)| position).collect();
        let has_any = !done.is_empty();
        for (_, position, result) in done {
            let leaks = result.iter().flat_map(|rendered| leaks(&self.graph, position, &rendered.objects)).collect();
            let unit = &mut self.graph.units[position];
            unit.remarks = leaks;
            let place = unit.definition.span.clone();
            unit.state = match result {
                Ok(mut rendered) => {
                    let as_gap = |doubt: Error| doubt.into_gap(&unit.key, Reach::Objects).ok();
                    let mut gaps: Vec<Gap> = rendered.doubts.drain(..).filter_map(as_gap).collect();
                    unit.objects = std::mem::take(&mut rendered.objects);
                    unit.kind = UnitKind::ResourceSet(rendered);
                    match gaps.len() {
                        0 => State::Built,
                        1 if unit.objects.is_empty() => State::NotBuilt(gaps.remove(0)),
                        _ => State::Partial(gaps),
                    }
                }
                Err(error) => State::left_out(error.or_at(&place), &unit.key, Reach::Objects),
            };
            self.enter(position);
        }
        has_any
    }
}

/// The inputs that git holds in clear, and that are credentials in the Secrets of a set.
fn leaks(graph: &Graph, position: usize, objects: &[Node]) -> Vec<Remark> {
    let secrets =
        objects.iter().filter(|object| object::is_secret(object) && resource_set::copy_source(object).is_none());
    let texts = |secret| {
        let text =
            move |(field, key, value)| Some((key, String::from_utf8(object::data_bytes(secret, field, value)?).ok()?));
        object::data_values(secret).filter_map(text)
    };
    let filled: Vec<(&str, String)> = secrets.flat_map(texts).collect();
    let set = &graph.units[position].definition;
    let providers = graph.of_kind(PROVIDER).filter(|provider| provider.namespace() == set.namespace());
    let mut pending: Vec<&Node> =
        providers.filter_map(|provider| provider.spec("defaultValues")).chain(set.spec("inputs")).collect();
    let mut leaks = Vec::new();
    while let Some(node) = pending.pop().filter(|_| !filled.is_empty()) {
        pending.extend(node.children());
        for entry in node.entries().iter().filter(|entry| !entry.value.text().is_empty() && !entry.value.has_unknown())
        {
            let (name, value) = (entry.key.text.as_str(), entry.value.text());
            let fills = |(key, text): &(&str, String)| {
                text.split_once(value).is_some_and(|around| credential::fills_secret(name, value, key, around.into()))
            };
            let leak =
                || Remark::Leaked { name: name.to_owned(), value: value.to_owned(), span: entry.value.span.clone() };
            leaks.extend(filled.iter().any(fills).then(leak));
        }
    }
    leaks
}
