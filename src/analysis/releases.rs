//! A round of HelmReleases: their values and charts, and the objects that these render to.

use std::sync::Arc;

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::unit::{InputDigests, State, Unit, UnitKind, absent, unknown_setting};
use super::walk::Walk;
use super::{Graph, Secrets};
use crate::base::diag::{Error, Reach, Result};
use crate::base::digest::sha256;
use crate::engine::helm::{Build, Chart, Cluster, Job, Objects, Rendered, UnusedValue, Values};
use crate::engine::stand_ins::SecretValues;
use crate::format::yaml::{self, Node};
use crate::k8s::apis::Apis;
use crate::k8s::object::kinds::{self, FLUX_DOMAIN};
use crate::k8s::object::{self, HelmRelease, ObjectKey, Reference};

/// So many charts are fetched at once.
const DOWNLOADS: usize = 8;

/// What a release is rendered from, as far as that is known without a download or a key.
#[derive(PartialEq)]
pub(super) struct Inputs {
    pub(super) digests: InputDigests,
    /// What Flux tells its chart from another by, and its digest, if Flux ships a change to it only with a new version.
    versioned_chart: Option<[String; 2]>,
    /// Its values, or a chart that is at hand, name one of Flux's groups.
    pub(super) may_hold_units: bool,
}

impl Inputs {
    /// Whether the chart was edited since `earlier` and has kept its version.
    pub(super) fn waits_for_version(&self, earlier: &Self) -> bool {
        let both = self.versioned_chart.as_ref().zip(earlier.versioned_chart.as_ref());
        both.is_some_and(|([version, digest], [old_version, old_digest])| {
            version == old_version && digest != old_digest
        })
    }
}

/// What is known of a release once its chart has run.
struct Outcome {
    chart: Option<Arc<Chart>>,
    rendered: Rendered,
    unused_values: Vec<UnusedValue>,
}

/// A HelmRelease in a graph.
struct InGraph<'g>(&'g Graph, &'g Unit);

impl Build for InGraph<'_> {
    fn release(&self) -> &Node {
        &self.1.definition
    }

    fn source(&self, source: &Reference) -> Result<Option<&Node>> {
        let graph = self.0;
        let may_exist =
            || graph.is_partial() || graph.production().has(&source.key) || graph.external(&source.key).is_some();
        match graph.find(&source.key) {
            None if source.optional && source.known && !may_exist() => Ok(None),
            None => Err(absent(source)),
            Some(found) if object::has_unknown_data(found) => Err(absent(source)),
            found => Ok(found),
        }
    }

    fn secret_variable(&self, name: &str) -> Option<String> {
        self.0.secret_variable(self.1, name)
    }
}

/// The objects of a release's `valuesFrom` that the graph has.
fn values_sources<'g>(graph: &'g Graph, unit: &'g Unit) -> impl Iterator<Item = Option<&'g Node>> {
    HelmRelease(&unit.definition).values_from().map(|from| graph.find(&from.object.key))
}

/// Whether a key may tell more of a release's values.
fn has_secret_values(graph: &Graph, unit: &Unit) -> bool {
    unit.definition.has_unknown()
        || values_sources(graph, unit).flatten().any(|source| source.has_unknown() || object::is_secret(source))
}

impl Walk<'_, '_> {
    fn cluster(&self, apis: &Apis<'_>) -> Cluster<'_> {
        Cluster::new(self.entry.kubernetes.as_deref(), &self.graph.flux, apis)
    }

    /// Whether the graph has every object that a release cannot do without.
    pub(super) fn has_inputs(&self, position: usize) -> bool {
        let release = HelmRelease(&self.graph.units[position].definition);
        let values = release.values_from().map(|from| from.object).filter(|object| !object.optional);
        let is_at_hand =
            |source: &Reference| self.sources.is_given(source) || self.sources.is_own(&source.key, &self.graph);
        values
            .chain(release.sources().filter(|source| !is_at_hand(source)))
            .all(|needed| self.graph.find(&needed.key).is_some())
    }

    /// Whether its chart is at hand, and could name one of some objects.
    pub(super) fn may_use(&self, unit: &Unit, objects: &[ObjectKey]) -> bool {
        let namespace = HelmRelease(&unit.definition).target_namespace();
        objects.iter().any(|key| key.namespace == namespace) && self.chart_of(&unit.definition).is_ok()
    }

    pub(super) fn release_inputs(&self, positions: &[usize]) -> Vec<(ObjectKey, Inputs)> {
        let graph = &self.graph;
        let cluster = sha256(self.cluster(&graph.apis()).describe());
        let data = |object: &Node| {
            object::data_values(object).map(|(_, key, value)| json!([key, value.text()])).collect::<Json>()
        };
        let of_release = |&position: &usize| {
            let unit = &graph.units[position];
            let variables = graph
                .parent(unit)
                .into_iter()
                .filter(|_| has_secret_values(graph, unit))
                .flat_map(Unit::variable_sources);
            let (mut versioned_chart, mut mentions_flux) = (None, false);
            let chart = self.chart_origin(&unit.definition).and_then(|origin| match origin.address() {
                Some(address) => Ok(address.to_owned()),
                None => self.chart(&origin).map(|chart| {
                    let known_by = || {
                        json!([
                            chart.name(),
                            chart.version,
                            origin.values_files().iter().map(Node::text).collect::<Json>()
                        ])
                        .to_string()
                    };
                    let digest = chart.digest();
                    versioned_chart = origin.follows_version().then(|| [known_by(), digest.clone()]);
                    mentions_flux = chart.mentions_flux();
                    digest
                }),
            });
            let sources: Vec<_> = values_sources(graph, unit).map(|source| source.map(data)).collect();
            let values = json!([HelmRelease(&unit.definition).values().map(yaml::to_json), sources]).to_string();
            let rest = json!([cluster, chart.unwrap_or_else(|error| error.message().to_owned())]);
            let named: Vec<&Node> = values_sources(graph, unit)
                .flatten()
                .chain(variables.filter_map(|source| graph.find(&source.key)))
                .collect();
            let digests = InputDigests::new(named.into_iter().chain([&unit.definition]), &rest);
            let may_hold_units = mentions_flux || values.contains(&format!("{FLUX_DOMAIN}/v"));
            (unit.key.clone(), Inputs { digests, versioned_chart, may_hold_units })
        };
        positions.par_iter().map(of_release).collect()
    }

    /// Renders the releases at `positions`, and follows what they hold.
    pub(super) fn render_releases(&mut self, positions: &[usize]) {
        if positions.is_empty() {
            return;
        }
        let mut outcomes = self.render(positions);
        let crds: Vec<Node> = crds_among(&outcomes).map(outline).collect();
        let apis = Apis::new(self.graph.of_kind(kinds::CRD).chain(&crds));
        for (outcome, &position) in outcomes.iter_mut().zip(positions) {
            let release = &self.graph.units[position].definition;
            outcome.rendered.objects.iter_mut().for_each(|objects| add_namespaces(objects, release, &apis));
        }
        for (outcome, &position) in outcomes.into_iter().zip(positions) {
            record(&mut self.graph.units[position], outcome);
            self.enter(position);
        }
        self.follow_kustomizations();
    }

    fn render(&self, positions: &[usize]) -> Vec<Outcome> {
        let graph = &self.graph;
        let wanted: Vec<&Unit> = positions.iter().map(|&position| &graph.units[position]).collect();
        let render_all = |units: &[&Unit], cluster: &Cluster<'_>| -> Vec<Outcome> {
            units.par_iter().with_max_len(1).map(|unit| self.render_one(unit, cluster)).collect()
        };
        if let Secrets::Fingerprinted(_, Some(keyring)) = self.secrets
            && wanted.iter().any(|unit| has_secret_values(graph, unit))
        {
            self.counterpart(Secrets::RevealedIfPossible(keyring));
        }
        self.fetch_charts(&wanted);
        let first = self.cluster(&graph.apis());
        let mut outcomes = render_all(&wanted, &first);
        // A chart may look for the CRDs of another, or for its own.
        let is_custom = |api: &[u8]| api.split(|byte| *byte == b'/').next().is_some_and(|group| group.contains(&b'.'));
        if outcomes.iter().flat_map(|outcome| &outcome.rendered.missed_apis).any(|api| is_custom(api)) {
            let is_other = |(position, unit): &(usize, &Unit)| {
                matches!(unit.state, State::NotRendered) && positions.binary_search(position).is_err()
            };
            let mut others: Vec<&Unit> =
                graph.units.iter().enumerate().filter(is_other).map(|(_, unit)| unit).collect();
            self.fetch_charts(&others);
            others.retain(|unit| self.chart_of(&unit.definition).is_ok_and(|chart| chart.may_define_crds()));
            let others = render_all(&others, &first);
            let all = self
                .cluster(&Apis::new(graph.of_kind(kinds::CRD).chain(crds_among(&outcomes)).chain(crds_among(&others))));
            outcomes.par_iter_mut().zip(&wanted).with_max_len(1).for_each(|(outcome, unit)| {
                if outcome.rendered.missed_apis.iter().any(|api| all.serves(api)) {
                    *outcome = self.render_one(unit, &all);
                }
            });
            self.hide_secrets_in_errors(&mut outcomes, &wanted, &all);
        } else {
            self.hide_secrets_in_errors(&mut outcomes, &wanted, &first);
        }
        outcomes
    }

    /// Fills the cache of charts. A download mostly waits, so it takes no thread from those that compute.
    fn fetch_charts(&self, units: &[&Unit]) {
        if self.analysis.options.store.as_ref().is_some_and(|store| store.may_fetch()) {
            let origins: Vec<_> = units.iter().filter_map(|unit| self.chart_origin(&unit.definition).ok()).collect();
            let pending = std::sync::Mutex::new(origins.iter().filter(|origin| origin.address().is_some()));
            let next = || pending.lock().ok()?.next();
            std::thread::scope(|scope| {
                for _ in 0..DOWNLOADS.min(origins.len()) {
                    scope.spawn(|| std::iter::from_fn(next).for_each(|origin| drop(self.chart(origin))));
                }
            });
        }
    }

    fn counterpart(&self, secrets: Secrets<'_>) -> &Graph {
        self.counterpart
            .get_or_init(|| super::walk::without_charts(self.analysis, self.entry, secrets, self.hindsight.has_mutator))
    }

    fn chart_of(&self, release: &Node) -> Result<Arc<Chart>> {
        let settings = release.get("spec").map(Node::entries).unwrap_or_default().iter();
        let is_input = |field: &str| !matches!(field, "values" | "interval" | "timeout" | "dependsOn");
        let mut settings = settings.filter(|entry| is_input(&entry.key.text)).map(|entry| &entry.value);
        match settings.find(|field| field.has_unknown()).or(release.unknown_name()) {
            Some(unknown) => Err(unknown_setting(unknown, "it")),
            None => self.chart(&self.chart_origin(release)?),
        }
    }

    fn render_one(&self, unit: &Unit, cluster: &Cluster<'_>) -> Outcome {
        let secrets = self.secrets.in_templates();
        let opened = self.counterpart.get().filter(|_| matches!(secrets, SecretValues::Comparable(_)));
        let opened = opened.and_then(|graph| Some(InGraph(graph, graph.unit(&unit.key)?)));
        let values = Values::gather(&InGraph(&self.graph, unit), opened.as_ref().map(|opened| opened as _), secrets);
        self.render_with(&unit.definition, values, cluster)
    }

    fn render_with(&self, release: &Node, values: Result<Values>, cluster: &Cluster<'_>) -> Outcome {
        match values.and_then(|values| Ok((self.chart_of(release)?, values))) {
            Ok((chart, values)) => {
                let job = Job {
                    release,
                    chart: &chart,
                    values: &values,
                    cluster,
                    caches: &self.analysis.options.helm_caches,
                };
                let is_judged = !matches!(self.secrets, Secrets::Revealed(_));
                let (rendered, unused_values) =
                    (job.render(), if is_judged { job.unused_values() } else { Vec::new() });
                Outcome { chart: Some(chart), rendered, unused_values }
            }
            Err(error) => Outcome {
                chart: None,
                rendered: Rendered { objects: Err(error), missed_apis: Vec::new() },
                unused_values: Vec::new(),
            },
        }
    }

    /// A chart's error may repeat a secret that it was given, so the one for stand-ins takes its place.
    fn hide_secrets_in_errors(&self, outcomes: &mut [Outcome], units: &[&Unit], cluster: &Cluster<'_>) {
        for (outcome, unit) in outcomes.iter_mut().zip(units).filter(|_| matches!(self.secrets, Secrets::Revealed(_))) {
            let (Some(_), Err(error)) = (&outcome.chart, &mut outcome.rendered.objects) else { continue };
            let masked = self.counterpart(Secrets::Redacted);
            let same = masked.unit(&unit.key);
            if same.is_some_and(|same| !has_secret_values(masked, same)) {
                continue;
            }
            let again = same.and_then(|same| {
                let values = Values::gather(&InGraph(masked, same), None, SecretValues::StandIns);
                self.render_with(&same.definition, values, cluster).rendered.objects.err()
            });
            *error = again.filter(|again| !again.is_not_built()).unwrap_or_else(|| {
                Error::new("its chart fails, and the message is not shown, since it may hold a secret value")
                    .hint("run `gen check`, which renders without secrets and shows the message; if the chart passes there, a secret value is the cause")
            });
        }
    }
}

fn crds_among(outcomes: &[Outcome]) -> impl Iterator<Item = &Node> + Clone {
    let rendered = outcomes.iter().flat_map(|outcome| &outcome.rendered.objects);
    rendered.flat_map(|objects| &objects.all).filter(|object| object.is(kinds::CRD))
}

/// A CRD without its versions, whose schemas are large.
fn outline(crd: &Node) -> Node {
    let part = |field: &'static str| Some((field, crd.spec(field)?.clone()));
    Node::map([("spec", Node::map(["group", "names", "scope"].into_iter().filter_map(part)))])
}

/// Gives the objects that name no namespace that of their release, as Helm does when it applies them.
fn add_namespaces(objects: &mut Objects, release: &Node, apis: &Apis<'_>) {
    let namespace = Node::string(HelmRelease(release).target_namespace()).at(&release.span);
    for object in objects.all.iter_mut().filter(|object| object.namespace().is_empty()) {
        if apis.is_namespaced(object).unwrap_or(!object.kind().starts_with("Cluster")) {
            object.get_or_insert("metadata", Node::null).set("namespace", namespace.clone());
        }
    }
}

fn record(unit: &mut Unit, Outcome { chart, rendered, unused_values }: Outcome) {
    let UnitKind::HelmRelease(release) = &mut unit.kind else { return };
    release.may_ask_for_apis = chart.as_ref().is_some_and(|chart| chart.may_ask_for_apis());
    (release.chart_name, release.unused_values) = (chart.map(|chart| chart.name().to_owned()), unused_values);
    let place = &unit.definition.span;
    let as_gap = |error: Error| error.or_at(place).into_gap(&unit.key, Reach::ChartObjects);
    unit.state = match rendered.objects {
        Ok(objects) => {
            (release.crds, release.gaps, unit.objects) = (objects.crds, objects.gaps, objects.all);
            unit.attempts = objects.attempts;
            let doubt = objects.doubt.and_then(|doubt| as_gap(doubt).ok());
            doubt.map_or(State::Built, |gap| State::Partial(vec![gap.reaching(Reach::OtherChartObjects)]))
        }
        Err(error) => as_gap(error).map_or_else(State::Failed, State::NotBuilt),
    };
}
