//! Permissions that get wider: roles that allow more, and bindings that reach more subjects.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;

use super::ClusterDiff;
use crate::k8s::redact::fingerprint;
use crate::review::diff::objects::Delta;
use crate::review::diff::quoted;
use crate::review::diff::report::{Danger, DangerKind, Name};

const GROUP: &str = "rbac.authorization.k8s.io";
/// A rule that spells out more permissions than this counts as new as a whole.
const MAX_PERMISSIONS: usize = 50_000;

pub(super) fn find(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    let wider = |delta: &Delta<'_>| match (delta.pair.name.group.as_str(), delta.pair.name.kind.as_str()) {
        (GROUP, "Role" | "ClusterRole") => role(delta, diff),
        (GROUP, "RoleBinding" | "ClusterRoleBinding") => binding(delta, diff),
        (group, "Kustomization" | "HelmRelease") if group.ends_with(".toolkit.fluxcd.io") => account(delta),
        _ => None,
    };
    diff.deltas.iter().filter(|delta| delta.pair.new.is_some()).filter_map(wider).collect()
}

fn items(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Json) -> String {
    fingerprint::shown(value).as_str().unwrap_or("").to_owned()
}

fn role(delta: &Delta<'_>, diff: &ClusterDiff<'_>) -> Option<Danger> {
    let name = &delta.pair.name;
    // The danger of a new binding lists what a new role allows.
    let binds_it = |other: &Delta<'_>| other.pair.old.is_none() && bound_role(other).as_ref() == Some(name);
    let labels = delta.new["metadata"]["labels"].as_object().into_iter().flatten();
    let aggregated: Vec<String> = labels
        .filter(|(key, value)| {
            key.contains("aggregate-to-") && *value == "true" && delta.old["metadata"]["labels"][key] != **value
        })
        .map(|(key, _)| format!("its rules are added to other roles by the label {key}"))
        .collect();
    let mut gains = gains(items(&delta.old["rules"]), items(&delta.new["rules"]));
    if delta.pair.old.is_none() && diff.deltas.iter().any(binds_it) {
        gains.clear();
    }
    let selectors = |role: &Json| items(&role["aggregationRule"]["clusterRoleSelectors"]).to_vec();
    let more_roles = selectors(&delta.new).into_iter().filter(|selector| !selectors(&delta.old).contains(selector));
    gains.extend(
        more_roles.map(|selector| format!("the rules of the roles that match {}", fingerprint::shown(&selector))),
    );
    gains.extend(aggregated);
    let message = if delta.pair.old.is_some() { "allows more" } else { "is new, and allows" };
    (!gains.is_empty()).then(|| Danger::new(DangerKind::Rbac, name, message).with(gains))
}

fn bound_role(binding: &Delta<'_>) -> Option<Name> {
    let reference = binding.new.get("roleRef").filter(|_| binding.pair.name.group == GROUP)?;
    let kind = text(&reference["kind"]);
    let namespace = if kind == "Role" { binding.pair.name.namespace.clone() } else { String::new() };
    Some(Name { namespace, kind, name: text(&reference["name"]), group: GROUP.to_owned() })
}

fn binding(delta: &Delta<'_>, diff: &ClusterDiff<'_>) -> Option<Danger> {
    let (name, role) = (&delta.pair.name, bound_role(delta)?);
    let subjects = |binding: &Json| -> BTreeSet<String> {
        let describe = |subject: &Json| {
            let (kind, own) = (text(&subject["kind"]), text(&subject["namespace"]));
            let namespace = if own.is_empty() { name.namespace.clone() } else { own };
            let namespace = if kind == "ServiceAccount" { namespace } else { String::new() };
            Name { namespace, kind, name: text(&subject["name"]), group: String::new() }.to_string()
        };
        items(&binding["subjects"]).iter().map(describe).collect()
    };
    let is_same_role = !delta.touches("roleRef.name") && !delta.touches("roleRef.kind");
    let had = if is_same_role { subjects(&delta.old) } else { BTreeSet::new() };
    let gainers: Vec<String> = subjects(&delta.new).difference(&had).map(quoted).collect();
    let place = if name.kind == "RoleBinding" { "in its namespace" } else { "in the whole cluster" };
    let message = format!("gives the {} to {}, {place}", quoted(&role), gainers.join(", "));
    let new_role = diff.deltas.iter().find(|other| other.pair.old.is_none() && other.pair.name == role);
    let allowed = new_role.map(|role| gains(&[], items(&role.new["rules"]))).unwrap_or_default();
    (!gainers.is_empty()).then(|| Danger::new(DangerKind::Rbac, name, message).with(allowed))
}

/// Flux acts as the account that an object names, and otherwise as itself.
fn account(delta: &Delta<'_>) -> Option<Danger> {
    let [old, new] = [&delta.old, &delta.new].map(|object| text(&object["spec"]["serviceAccountName"]));
    let other = if new.is_empty() { "Flux's own, which is cluster-admin by default".to_owned() } else { quoted(&new) };
    let message = format!("no longer acts as the account {}, but as {other}", quoted(&old));
    (!old.is_empty() && old != new).then(|| Danger::new(DangerKind::Rbac, &delta.pair.name, message))
}

struct Rule {
    verbs: Vec<String>,
    groups: Vec<String>,
    resources: Vec<String>,
    /// None means all.
    names: Vec<String>,
    urls: Vec<String>,
}

impl Rule {
    fn new(rule: &Json) -> Self {
        let [verbs, groups, resources, names, urls] =
            ["verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs"]
                .map(|field| items(&rule[field]).iter().map(text).collect());
        Self { verbs, groups, resources, names, urls }
    }

    fn allows(&self, verb: &str, group: &str, resource: &str, name: Option<&String>) -> bool {
        let any_parent = resource.split_once('/').map(|(_, part)| format!("*/{part}"));
        lists(&self.verbs, verb)
            && lists(&self.groups, group)
            && (lists(&self.resources, resource) || any_parent.is_some_and(|wanted| self.resources.contains(&wanted)))
            && (self.names.is_empty() || name.is_some_and(|name| self.names.contains(name)))
    }

    fn allows_url(&self, verb: &str, url: &str) -> bool {
        let covers = |own: &String| own == url || own.strip_suffix('*').is_some_and(|start| url.starts_with(start));
        lists(&self.verbs, verb) && self.urls.iter().any(covers)
    }
}

/// Rules by each group, resource and name that they list, so that few are looked at for one permission.
struct Index<'a> {
    by_part: [HashMap<&'a str, Vec<&'a Rule>>; 3],
    with_urls: Vec<&'a Rule>,
}

impl<'a> Index<'a> {
    fn new(rules: &'a [Rule]) -> Self {
        let mut by_part = <[HashMap<&str, Vec<&Rule>>; 3]>::default();
        for rule in rules {
            for (index, listed) in by_part.iter_mut().zip([&rule.groups, &rule.resources, &rule.names]) {
                let wide = listed.is_empty() || listed.iter().any(|one| one.starts_with('*'));
                listed
                    .iter()
                    .map(String::as_str)
                    .chain(wide.then_some("*"))
                    .for_each(|one| index.entry(one).or_default().push(rule));
            }
        }
        Self { by_part, with_urls: rules.iter().filter(|rule| !rule.urls.is_empty()).collect() }
    }

    fn allows(&self, verb: &str, group: &str, resource: &str, name: Option<&String>) -> bool {
        let wanted = self.by_part.iter().zip([group, resource, name.map_or("*", String::as_str)]);
        let candidates =
            wanted.map(|(index, part)| [part, "*"].map(|key| index.get(key).map_or(&[][..], Vec::as_slice)));
        let fewest = candidates.min_by_key(|[own, wide]| own.len() + wide.len());
        fewest.into_iter().flatten().flatten().any(|rule| rule.allows(verb, group, resource, name))
    }
}

fn lists(list: &[String], wanted: &str) -> bool {
    list.iter().any(|listed| listed == wanted || listed == "*")
}

/// What the new rules allow and the old ones do not, a line for each set of verbs.
fn gains(old: &[Json], new: &[Json]) -> Vec<String> {
    let (rules, unchanged): (Vec<Rule>, HashSet<&Json>) = (old.iter().map(Rule::new).collect(), old.iter().collect());
    let known = &Index::new(&rules);
    let mut verbs_on: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for rule in new.iter().filter(|rule| !unchanged.contains(rule)).map(Rule::new) {
        let mut gain = |verb: &str, target: String| verbs_on.entry(target).or_default().insert(verb.to_owned());
        let names: Vec<Option<&String>> =
            if rule.names.is_empty() { vec![None] } else { rule.names.iter().map(Some).collect() };
        let sizes = [rule.verbs.len(), rule.groups.len(), rule.resources.len(), names.len()];
        if sizes.into_iter().fold(1, usize::saturating_mul) > MAX_PERMISSIONS {
            gain(&rule.verbs.join(", "), rule.resources.join(", "));
            continue;
        }
        for verb in &rule.verbs {
            for url in rule.urls.iter().filter(|url| !known.with_urls.iter().any(|rule| rule.allows_url(verb, url))) {
                gain(verb, url.clone());
            }
            for (group, resource) in
                rule.groups.iter().flat_map(|group| rule.resources.iter().map(move |resource| (group, resource)))
            {
                for name in names.iter().filter(|name| !known.allows(verb, group, resource, **name)) {
                    let dot = if group.is_empty() { "" } else { "." };
                    gain(
                        verb,
                        format!(
                            "{resource}{dot}{group}{}",
                            name.map(|name| format!(" named {name}")).unwrap_or_default()
                        ),
                    );
                }
            }
        }
    }
    let mut targets_of: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (target, verbs) in verbs_on {
        targets_of.entry(Vec::from_iter(verbs).join(", ")).or_default().push(target);
    }
    targets_of.into_iter().map(|(verbs, targets)| format!("{verbs} on {}", targets.join(", "))).collect()
}
