//! Sources and values that Flux's objects name, and that nothing provides.

use super::rules::{MISSING_SOURCE, MISSING_VALUES};
use super::{Report, Site};
use crate::analysis::{Graph, State, Unit};
use crate::diag::{Error, Gap, Severity, nearest};
use crate::object;
use crate::object::{HelmRelease, Key, Reference, ValuesReference, kinds};
use crate::yaml::Node;

pub(super) fn check(site: &Site<'_>, report: &mut Report) {
    let graph = site.graph;
    // Any source named flux-system is built from the checkout, but Flux looks for it in one namespace.
    let lacks_source = |unit: &&Unit| {
        let key = unit.source().key;
        let is_misplaced = key.name == "flux-system" && key.namespace != graph.root().source().key.namespace;
        matches!(unit.state, State::NoSource) || (is_misplaced && !has_source(graph, &key))
    };
    let mut sources: Vec<Reference> = graph.kustomizations().filter(lacks_source).map(Unit::source).collect();
    for unit in graph.releases() {
        let release = HelmRelease(&unit.definition);
        sources.extend(release.sources().filter(|source| !has_source(graph, &source.key)));
        release.values_from().for_each(|from| check_values(site, &from, report));
        *if unit.is_built() { &mut report.counts.rendered } else { &mut report.counts.charts } += 1;
    }
    for source in sources.iter().filter(|source| source.known) {
        absent(graph, source, MISSING_SOURCE, Severity::Error, report);
    }
}

fn has_source(graph: &Graph, key: &Key) -> bool {
    let generates = |generator: &Node| {
        generator.list_at(&["spec", "artifacts"]).iter().any(|artifact| artifact.text_at(&["name"]) == key.name)
    };
    graph.find(key).is_some()
        || *key == graph.root().source().key
        || (key.kind == "ExternalArtifact" && graph.of_kind(kinds::ARTIFACT_GENERATOR).any(generates))
}

fn check_values(site: &Site<'_>, from: &ValuesReference<'_>, report: &mut Report) {
    let (values, wanted) = (&from.object, from.values_key());
    if values.optional || !values.known {
        return;
    }
    match site.graph.find(&values.key) {
        Some(found) if !object::data_values(found).any(|(_, key, _)| key == wanted) => {
            let error = Error::at(values.span, format!("the {} has no key `{wanted}`", values.key.kind))
                .note(format!("it is defined at {}", found.span));
            report.error(MISSING_VALUES, error.hint("set `valuesKey` to one of its keys"));
        }
        Some(_) => {}
        None if is_made_in_cluster(site, &values.key) => {}
        // Secrets are often created by hand, so the absence of one proves less.
        None => absent(
            site.graph,
            values,
            MISSING_VALUES,
            if values.key.kind == "Secret" { Severity::Warning } else { Severity::Error },
            report,
        ),
    }
}

/// Whether something else than Flux is there to make the object.
fn is_made_in_cluster(site: &Site<'_>, key: &Key) -> bool {
    let in_bootstrap = |dir: String| {
        site.tree.exists(&format!("{dir}/secrets/{}/{}.sops.yaml", key.namespace, key.name)).unwrap_or(false)
    };
    site.graph.has_producer_for(key) || site.cluster.is_some_and(|cluster| in_bootstrap(cluster.bootstrap_dir()))
}

fn absent(graph: &Graph, reference: &Reference, rule: &'static str, severity: Severity, report: &mut Report) {
    let key = &reference.key;
    if graph.is_partial() {
        return report
            .not_checked
            .push(Gap::new(format!("whether the {key} exists"), "which is not in what was built").at(reference.span));
    }
    let others: Vec<Key> = graph.of_kind(key.group_kind()).map(Key::of).collect();
    let hint = match (
        others.iter().find(|other| other.name == key.name),
        nearest(&key.name, others.iter().map(|other| other.name.as_str())),
    ) {
        (Some(elsewhere), _) => format!("there is one in the namespace {}", elsewhere.namespace),
        (None, Some(name)) if name.strip_prefix(key.name.as_str()).is_some_and(|hash| hash.len() == 11) => {
            format!(
                "`{name}` has a hash suffix; add a `nameReference` for this field under `configurations`, or disable the suffix"
            )
        }
        (None, Some(name)) => format!("did you mean `{name}`?"),
        (None, None) => "add it, or correct the reference".to_owned(),
    };
    report.add(
        rule,
        severity,
        Error::at(reference.span, format!("nothing in the cluster's build is the {} {}", key.kind, key.name))
            .note(format!("it is looked for in the namespace {}", key.namespace))
            .hint(hint),
    );
}
