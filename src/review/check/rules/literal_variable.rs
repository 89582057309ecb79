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
            texts.retain(|text| text.text().contains("${") && !refused.contains(&text.span));
            if texts.is_empty() {
                continue;
            }
            let (left_out, mut own) = (left_out(object), HashSet::default());
            own_names(object, &mut own);
            for text in texts.into_iter().filter(|&text| !left_out.contains(&std::ptr::from_ref(text))) {
                for name in variables(text.text()).filter(|name| defined.contains_key(name) && !own.contains(name)) {
                    places.entry(name).or_default().push(&text.span);
                }
            }
        }
        for (name, places) in places {
            let error = Error::at(places[0], format!("nothing substitutes `${{{name}}}` here, so it stays as text"))
                .note(format!("the {} has no variables, and the cluster sets this one at {}", unit.key, defined[name]))
                .hint("set it in that Kustomization's `postBuild` too; or, to keep the text, annotate the object with `kustomize.toolkit.fluxcd.io/substitute: disabled`");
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

/// The names that an object gives a value itself: in a container's environment, or in a script.
fn own_names<'n>(node: &'n Node, names: &mut HashSet<&'n str>) {
    let takes = |value: &Node, name: &str| variables(value.text()).any(|own| own == name);
    let name = node.text_at(&["name"]);
    names.extend(node.get("value").or(node.get("valueFrom")).filter(|value| !takes(value, name)).map(|_| name));
    names.extend(
        node.entries()
            .iter()
            .filter(|entry| !takes(&entry.value, &entry.key.text))
            .map(|entry| entry.key.text.as_str()),
    );
    let text = node.text();
    for (at, _) in text.match_indices('=').filter(|(at, _)| !text[at + 1..].trim_start_matches('"').starts_with("${")) {
        names.extend(text[..at].rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next());
    }
    let words = || text.split([' ', ';', '\n']);
    names.extend(
        words().zip(words().skip(1)).filter(|(word, _)| matches!(*word, "for" | "read" | "-r")).map(|(_, name)| name),
    );
    node.children().for_each(|child| own_names(child, names));
}

/// The texts that are not for this rule: an image is for `invalid-image`, and a command may take any name from `envFrom`.
/// A Kustomization with variables substitutes what its patches and the like put into its objects.
fn left_out(object: &Node) -> HashSet<*const Node> {
    let holder = Pods::HOLDERS.into_iter().find(|(kind, _)| object.is(GroupKind::parse(kind)));
    let mut texts = Vec::new();
    for container in holder.and_then(|(_, path)| object.dig(path)).into_iter().flat_map(|pods| Pods(pods).containers())
    {
        let fields: &[&str] =
            if container.get("envFrom").is_some() { &["image", "command", "args"] } else { &["image"] };
        fields.iter().filter_map(|field| container.get(field)).for_each(|field| scalars(field, &mut texts));
    }
    let passed_on = ["patches", "images", "targetNamespace", "namePrefix", "nameSuffix"].into_iter();
    let passed_on = passed_on.filter_map(|field| object.spec(field)).filter(|_| object.is(kinds::KUSTOMIZATION));
    passed_on.for_each(|field| scalars(field, &mut texts));
    texts.into_iter().map(std::ptr::from_ref).collect()
}
