//! A round of HelmReleases: their values and charts, and the objects that these render to.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::unit::{InputDigests, State, Unit, UnitKind, absent, unknown_setting};
use super::walk::Walk;
use super::{Graph, Secrets};
use crate::base::diag::{Error, Reach, Result};
use crate::base::digest::sha256;
use crate::engine::helm::{Chart, Job, Lookup, Masking, Objects, Renderer, Values};
use crate::format::yaml::{self, Node, Tag};
use crate::k8s::apis::Apis;
use crate::k8s::object::kinds::{self, FLUX_DOMAIN};
use crate::k8s::object::{self, HelmRelease, ObjectKey, Reference};
use crate::k8s::redact;
use crate::k8s::schema::KUBERNETES_MINOR;

/// What a release is rendered from, as far as that is known without a download or a key.
#[derive(PartialEq)]
pub(super) struct Inputs {
    pub(super) digests: InputDigests,
    /// Its chart's version and digest, if Flux ships a change to the chart only with a new version.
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

type Prepared = Result<(Arc<Chart>, Values)>;

/// The object that an entry of `valuesFrom` names; `None` if Flux goes on without it.
fn values_source<'g>(graph: &'g Graph, source: &Reference) -> Result<Option<&'g Node>> {
    match graph.find(&source.key) {
        None if source.optional && source.known && !graph.is_partial() && !graph.has_producer_for(&source.key) => {
            Ok(None)
        }
        None => Err(absent(source)),
        found => Ok(found),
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

/// What a chart may ask for, as `GROUP/VERSION` and `GROUP/VERSION/KIND`.
fn capabilities(apis: &Apis<'_>) -> Vec<String> {
    let both = apis.served().flat_map(|gvk| [format!("{}/{}", gvk.api_version(), gvk.kind), gvk.api_version()]);
    // helm reads the flag as a line of CSV.
    both.filter(|api| !api.contains([',', '"', '\n', '\0'])).collect::<BTreeSet<_>>().into_iter().collect()
}

impl Walk<'_, '_> {
    fn kubernetes(&self) -> String {
        self.entry.kubernetes.clone().unwrap_or_else(|| format!("1.{KUBERNETES_MINOR}"))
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

    pub(super) fn release_inputs(&self, positions: &[usize]) -> Vec<(ObjectKey, Inputs)> {
        let graph = &self.graph;
        let cluster = sha256(json!([self.kubernetes(), capabilities(&graph.apis())]).to_string());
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
                    versioned_chart = origin.follows_version().then(|| [chart.version.clone(), chart.digest.clone()]);
                    mentions_flux = chart.mentions_flux;
                    chart.digest.clone()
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

    /// Renders the releases at `positions`, and follows what they hold. It fails only if there is no helm.
    pub(super) fn render_releases(&mut self, positions: &[usize]) -> Result<()> {
        let Some(helm) = self.analysis.options.helm.as_deref().filter(|_| !positions.is_empty()) else {
            let off = || Error::not_built(&<_>::default(), "charts are switched off").hint("pass `--helm`");
            positions.iter().for_each(|&position| record(&mut self.graph.units[position], Err(off())));
            return Ok(());
        };
        helm.require()?;
        self.walk_counterpart(positions);
        let mut results = self.render(positions, helm);
        let rendered = results.iter().flatten().flat_map(|objects| &objects.all);
        let crds: Vec<Node> = rendered.filter(|object| object.is(kinds::CRD)).cloned().collect();
        let apis = Apis::new(self.graph.of_kind(kinds::CRD).chain(&crds));
        for (result, &position) in results.iter_mut().zip(positions) {
            result
                .iter_mut()
                .for_each(|objects| add_namespaces(objects, &self.graph.units[position].definition, &apis));
        }
        for (result, &position) in results.into_iter().zip(positions) {
            record(&mut self.graph.units[position], result);
            self.enter(position);
        }
        self.follow_kustomizations();
        Ok(())
    }

    fn walk_counterpart(&self, positions: &[usize]) {
        let needs_key =
            || positions.iter().any(|&position| has_secret_values(&self.graph, &self.graph.units[position]));
        let secrets = match self.secrets {
            Secrets::Fingerprinted(_, Some(keyring)) if needs_key() => Secrets::RevealedIfPossible(keyring),
            Secrets::Revealed(_) | Secrets::RevealedIfPossible(_) => Secrets::Redacted,
            Secrets::Redacted | Secrets::Fingerprinted(..) => return,
        };
        self.counterpart.get_or_init(|| self.analysis.graph_without_charts(self.entry, secrets));
    }

    fn render(&self, positions: &[usize], helm: &dyn Renderer) -> Vec<Result<Objects>> {
        let (graph, kubernetes) = (&self.graph, &self.kubernetes());
        let prepare = |units: &[&Unit]| -> Vec<Prepared> {
            units.par_iter().with_max_len(1).map(|unit| self.prepare(&unit.definition)).collect()
        };
        let wanted: Vec<&Unit> = positions.iter().map(|&position| &graph.units[position]).collect();
        let (prepared, mut crds) = (prepare(&wanted), Vec::new());
        let due = jobs(&wanted, &prepared, kubernetes);
        if due.iter().flatten().any(Job::asks_for_apis) {
            // A chart may look for the CRDs of another.
            let is_other = |(position, unit): &(usize, &Unit)| {
                matches!(unit.state, State::NotRendered) && positions.binary_search(position).is_err()
            };
            let others: Vec<&Unit> = graph.units.iter().enumerate().filter(is_other).map(|(_, unit)| unit).collect();
            let (prepared, known) = (prepare(&others), capabilities(&graph.apis()));
            let more = jobs(&others, &prepared, kubernetes);
            let providers =
                due.par_iter().chain(&more).with_max_len(1).flatten().filter(|job| job.chart.may_define_crds);
            let rendered = providers.filter_map(|job| job.render(helm, &known, Masking::default()).ok());
            crds = rendered.flat_map_iter(|objects| objects.all).filter(|object| object.is(kinds::CRD)).collect();
        }
        let apis = capabilities(&Apis::new(graph.of_kind(kinds::CRD).chain(&crds)));
        let hide = |node: &mut Node| match self.secrets {
            Secrets::Fingerprinted(fingerprints, _) => {
                fingerprints.hide(node);
                node.scalar_mut().into_iter().for_each(|scalar| scalar.tag = Tag::Unknown);
            }
            _ => redact::mark_unknown(node),
        };
        let masking = Masking {
            nondeterministic: matches!(self.secrets, Secrets::Fingerprinted(..)),
            secrets: self.secrets.revealing_keyring().is_none().then_some(&hide),
        };
        due.into_par_iter().with_max_len(1).map(|job| job?.render(helm, &apis, masking)).collect()
    }

    fn prepare(&self, release: &Node) -> Prepared {
        let settings = release.get("spec").map(Node::entries).unwrap_or_default().iter();
        let mut settings = settings.filter(|entry| entry.key.text != "values").map(|entry| &entry.value);
        if let Some(unknown) = settings.find(|field| field.has_unknown()).or(release.unknown_name()) {
            return Err(unknown_setting(unknown, "it"));
        }
        let own = (&self.graph, release);
        let other = self.counterpart.get().and_then(|graph| Some((graph, graph.find(&ObjectKey::of(release))?)));
        let (decrypted, encrypted) =
            if self.secrets.revealing_keyring().is_some() { (own, other) } else { (other.unwrap_or(own), Some(own)) };
        fn lookup<'g>((graph, release): (&'g Graph, &'g Node)) -> (&'g Node, Box<Lookup<'g>>) {
            (release, Box::new(move |source| values_source(graph, source)))
        }
        let (decrypted, encrypted) = (lookup(decrypted), encrypted.map(lookup));
        let values = Values::gather(
            decrypted.0,
            &decrypted.1,
            encrypted.as_ref().map(|(release, lookup)| (*release, &**lookup)),
        )?;
        Ok((self.chart(&self.chart_origin(release)?)?, values))
    }
}

fn jobs<'j>(units: &[&'j Unit], prepared: &'j [Prepared], kubernetes: &'j str) -> Vec<Result<Job<'j>>> {
    let job = |(unit, prepared): (&&'j Unit, &'j Prepared)| {
        let (chart, values) = prepared.as_ref().map_err(Error::clone)?;
        Ok(Job { release: &unit.definition, chart, values, kubernetes })
    };
    units.iter().zip(prepared).map(job).collect()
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

fn record(unit: &mut Unit, rendered: Result<Objects>) {
    let place = unit.definition.span.clone();
    match (rendered, &mut unit.kind) {
        (Ok(objects), UnitKind::HelmRelease(release)) => {
            (release.crds, unit.objects, unit.state) = (objects.crds, objects.all, State::Built)
        }
        (Ok(_), _) => {}
        (Err(error), _) => {
            unit.state = match error.or_at(&place).into_gap(&unit.key, Reach::ChartObjects) {
                Ok(gap) => State::NotBuilt(gap),
                Err(error) => State::Failed(error.moved_to(&place)),
            };
        }
    }
}
