//! `dependsOn` of Kustomizations and HelmReleases: targets that are absent, and waits that never end.

use std::collections::BTreeMap;

use super::rules::{DEPENDENCY_CYCLE, MISSING_DEPENDENCY};
use super::{Report, Site};
use crate::diag::{Error, Gap, Span, nearest};
use crate::object::{Key, Reference};

/// For each object, what it waits for, and where that is written.
type Waits = BTreeMap<Key, Vec<(Key, Span)>>;

pub(super) fn check(site: &Site<'_>, report: &mut Report) {
    let graph = site.graph;
    let units = graph.kustomizations().chain(graph.releases());
    let mut waits: Waits = units.clone().map(|unit| (unit.key.clone(), Vec::new())).collect();
    for unit in units {
        let key = &unit.key;
        for target in unit.depends_on().filter(|target| target.known) {
            if waits.contains_key(&target.key) {
                waits.entry(key.clone()).or_default().push((target.key, target.span));
            } else if graph.is_partial() {
                report.not_checked.push(
                    Gap::new(format!("whether the {} exists", target.key), "which is not in what was built")
                        .at(target.span),
                );
            } else {
                report.error(MISSING_DEPENDENCY, missing(&target, &waits));
            }
        }
    }
    // With `wait`, a Kustomization is ready only once those that it applies are.
    for unit in graph.kustomizations() {
        if let Some((parent, wait)) =
            graph.parent(unit).and_then(|parent| Some((parent, parent.kustomization().wait()?)))
        {
            waits.entry(parent.key.clone()).or_default().push((unit.key.clone(), wait.span));
        }
    }
    cycles(&waits, report);
}

fn missing(target: &Reference, waits: &Waits) -> Error {
    let same_kind = || waits.keys().filter(|key| key.kind == target.key.kind);
    let hint = match (
        same_kind().find(|key| key.name == target.key.name),
        nearest(&target.key.name, same_kind().map(|key| key.name.as_str())),
    ) {
        (Some(elsewhere), _) => {
            format!("there is one in another namespace: write `namespace: {}`", elsewhere.namespace)
        }
        (None, Some(name)) => format!("did you mean `{name}`?"),
        (None, None) => "add it, or remove the dependency".to_owned(),
    };
    Error::at(
        target.span,
        format!("this waits for ever for the {} {}, which the cluster does not have", target.key.kind, target.key.name),
    )
    .hint(hint)
}

/// Reports each cycle that a depth-first search closes.
fn cycles(waits: &Waits, report: &mut Report) {
    let mut visited = foldhash::HashSet::default();
    for start in waits.keys() {
        let mut trail: Vec<(&Key, usize)> = visited.insert(start).then_some((start, 0)).into_iter().collect();
        let mut on_trail: foldhash::HashSet<&Key> = trail.iter().map(|(key, _)| *key).collect();
        while let Some((key, next)) = trail.last_mut() {
            let Some((target, span)) = waits[*key].get(*next) else {
                on_trail.remove(*key);
                trail.pop();
                continue;
            };
            *next += 1;
            if on_trail.contains(target) {
                let names: Vec<&str> = trail
                    .iter()
                    .skip_while(|(key, _)| *key != target)
                    .map(|(key, _)| key.name.as_str())
                    .chain([target.name.as_str()])
                    .collect();
                let error = Error::at(
                    *span,
                    format!("these {}s wait for each other for ever: {}", target.kind, names.join(" -> ")),
                );
                report.error(
                    DEPENDENCY_CYCLE,
                    error.hint("remove one `dependsOn`, or the `wait` of a Kustomization that applies the next one"),
                );
            } else if visited.insert(target) {
                on_trail.insert(target);
                trail.push((target, 0));
            }
        }
    }
}
