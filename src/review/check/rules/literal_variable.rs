//! Variables of the cluster in objects that Flux does not substitute.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{Check, Rule};
use crate::analysis::{Graph, Unit};
use crate::base::diag::{Error, Severity, Span};
use crate::engine::flux;
use crate::format::yaml::{Node, Tag};
use crate::k8s::object::{self, GroupKind, Pods, kinds};
use crate::k8s::references::PartKind;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "literal-variable",
    severity: Severity::Warning,
    page: include_str!("literal_variable.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let defined = defined(cluster.graph);
    let is_judged = |unit: &Unit| unit.is_kustomization() && !unit.substitutes && !defined.is_empty();
    for validated in cluster.validated.iter().filter(|validated| is_judged(validated.unit)) {
        let (unit, mut places) = (validated.unit, BTreeMap::<&str, Vec<&Span>>::new());
        let refused: HashSet<&Span> = validated.faults.iter().map(|fault| fault.error.span()).collect();
        for object in unit.objects.iter().filter(|object| !is_left_alone(object)) {
            let mut texts = Vec::new();
            scalars(object, &mut texts);
            let with_variables =
                texts.iter().filter(|text| text.text().contains("${") && !refused.contains(&text.span));
            for (text, name) in with_variables.flat_map(|&text| variables(text.text()).map(move |name| (text, name))) {
                if defined.contains_key(name)
                    && !is_image(object, text)
                    && !is_for_later(object, text)
                    && !sets_itself(object, &texts, name)
                {
                    places.entry(name).or_default().push(&text.span);
                }
            }
        }
        for (name, places) in places {
            let error = Error::at(places[0], format!("nothing substitutes `${{{name}}}` here, so it stays as text"))
                .note(format!("the {} has no variables, and the cluster sets this one at {}", unit.key, defined[name]))
                .hint("give that Kustomization a `postBuild`; or, to keep the text, annotate the object with `kustomize.toolkit.fluxcd.io/substitute: disabled`");
            found.report_all(RULE.severity, error, places.into_iter().cloned());
        }
    }
}

/// The variables that any Kustomization has, each with a place that sets it.
fn defined(graph: &Graph) -> HashMap<&str, &Span> {
    let (mut all, mut seen) = (HashMap::default(), HashSet::default());
    for unit in graph.kustomizations() {
        let inline = unit.definition.dig(&["spec", "postBuild", "substitute"]).map(Node::entries).unwrap_or_default();
        all.extend(inline.iter().map(|entry| (entry.key.text.as_str(), &entry.value.span)));
        for source in unit.variable_sources().filter(|source| seen.insert(source.key.clone())) {
            let presence = graph.presence(&source.key);
            let Some(origin) = presence.origins().next() else { continue };
            all.extend(
                graph.parts(&presence, PartKind::Key).into_iter().flatten().map(|key| (key, &origin.object.span)),
            );
        }
    }
    all
}

/// A ResourceSet's templates hold Kustomizations of their own, and a CRD has only examples.
fn is_left_alone(object: &Node) -> bool {
    flux::has_switch(object, "substitute", "disabled")
        || object.is(kinds::RESOURCE_SET)
        || object.is(kinds::CRD)
        || object::is_secret(object) && object.get("stringData").is_none()
}

fn scalars<'n>(node: &'n Node, all: &mut Vec<&'n Node>) {
    all.extend(node.scalar().filter(|scalar| scalar.tag == Tag::Str).map(|_| node));
    node.children().for_each(|child| scalars(child, all));
}

fn variables(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.match_indices("${").filter(|(at, _)| !text[..*at].ends_with('$'));
    starts.filter_map(|(at, _)| text[at + 2..].split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next())
}

/// That is for `invalid-image`.
fn is_image(object: &Node, text: &Node) -> bool {
    let pods = Pods::HOLDERS
        .into_iter()
        .find(|(kind, _)| object.is(GroupKind::parse(kind)))
        .and_then(|(_, path)| object.dig(path));
    let mut containers = pods.into_iter().flat_map(|pods| Pods(pods).containers());
    containers.any(|container| container.get("image").is_some_and(|image| std::ptr::eq(image, text)))
}

/// A Kustomization with variables substitutes what its patches and the like put into its objects.
fn is_for_later(object: &Node, text: &Node) -> bool {
    let holds = |field: &Node| {
        let mut all = Vec::new();
        scalars(field, &mut all);
        all.iter().any(|own| std::ptr::eq(*own, text))
    };
    let passed_on = ["patches", "images", "targetNamespace", "namePrefix", "nameSuffix"];
    object.is(kinds::KUSTOMIZATION) && passed_on.iter().filter_map(|field| object.spec(field)).any(holds)
}

/// Whether the object has an environment variable of that name, or a script that sets one.
fn sets_itself(object: &Node, texts: &[&Node], name: &str) -> bool {
    fn has_key(node: &Node, name: &str) -> bool {
        let own = node.get(name).filter(|value| !value.text().contains("${"));
        own.is_some() || node.children().any(|child| has_key(child, name))
    }
    let assignment = format!("{name}=");
    let assigns =
        |text: &str| text.match_indices(&assignment).any(|(at, _)| !text[at..][assignment.len()..].starts_with('$'));
    has_key(object, name) || texts.iter().any(|text| text.text() == name || assigns(text.text()))
}
