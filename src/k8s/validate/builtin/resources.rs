//! The rules of requests and limits, and of the quotas and ranges that bound them.

use crate::format::yaml::Node;
use crate::format::yaml::{Entry, Tag};
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::scalars::quantity;
use crate::k8s::validate::structure::Validator;

pub(super) const RESOURCE: Form = form(
    "is not a resource of a container",
    "use `cpu`, `memory`, `ephemeral-storage`, `hugepages-SIZE`, or a name with a domain such as `example.com/gpu`",
    |name| (QUALIFIED.test)(name) && (is_compute(name) || (name.contains('/') && !name.starts_with("requests."))),
);
const QUOTA: Form = form(
    "is not a resource with a quota",
    "use a name such as `requests.cpu`, `limits.memory`, `pods` or `count/deployments.apps`",
    |name| {
        let is_limit = matches!(name, "limits.cpu" | "limits.memory" | "limits.ephemeral-storage");
        let plain = name.strip_prefix("requests.").unwrap_or(name);
        (QUALIFIED.test)(name)
            && (name.contains('/') || is_limit || is_compute(plain) || name == "requests.storage" || is_count(name))
    },
);
const LIMIT: Form =
    form("is not a resource with a limit", "use `storage`", |name| name == "storage" || (QUOTA.test)(name));
const SHARED: Form = form("is not a resource of a whole pod", "use `cpu`, `memory` or `hugepages-SIZE`", |name| {
    is_compute(name) && name != "ephemeral-storage"
});
const LIMITED: Form = form("is not a kind of limit", "use `Container`, `Pod` or `PersistentVolumeClaim`", |text| {
    matches!(text, "Container" | "Pod" | "PersistentVolumeClaim") || (text.contains('/') && (QUALIFIED.test)(text))
});

/// For a mapping of a container's resources.
pub(super) const AMOUNTS: Rules =
    &[Keys("", &RESOURCE), NotNegative("*"), Code(check_whole), Code(check_pages), Warn(&[Code(check_bytes)])];
/// For the spec of a pod that has `resources` of its own.
pub(super) const OF_POD: Rules = &[
    Forbidden("resources.claims"),
    Keys("resources.limits resources.requests", &SHARED),
    If(Equals("os.name", "windows"), &[Forbidden("resources")]),
    If(Set("resources"), &[Code(check_shares)]),
];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "ResourceRequirements" => &[
            Inside("limits requests", AMOUNTS),
            Code(|node, validator| check_order(node, &["requests", "limits"], validator)),
            Code(check_guaranteed),
        ],
        "VolumeResourceRequirements" => &[Warn(&[Inside("limits requests", &[Code(check_bytes)])])],
        "ResourceQuotaSpec" => &[
            Inside("hard", &[Keys("", &QUOTA), NotNegative("*"), Code(check_whole)]),
            NotEmpty("scopes.*"),
            Code(check_scopes),
        ],
        "ScopedResourceSelectorRequirement" => &[
            If(
                Equals("scopeName", "Terminating|NotTerminating|BestEffort|NotBestEffort|CrossNamespacePodAffinity"),
                &[Among("operator", "Exists")],
            ),
            If(Equals("operator", "In|NotIn"), &[Required("values")]),
            If(Equals("operator", "Exists|DoesNotExist"), &[Forbidden("values")]),
        ],
        "LimitRangeSpec" => &[Distinct("limits.*.type")],
        "LimitRangeItem" => &[
            Is("type", &LIMITED),
            If(
                Equals("type", "Container|Pod"),
                &[Keys("min max default defaultRequest maxLimitRequestRatio", &RESOURCE)],
            ),
            If(
                Differs("type", "Container|Pod"),
                &[Keys("min max default defaultRequest maxLimitRequestRatio", &LIMIT)],
            ),
            If(Equals("type", "Pod"), &[Forbidden("default.* defaultRequest.*")]),
            If(Equals("type", "PersistentVolumeClaim"), &[AtLeastOne("min.storage max.storage")]),
            Code(|node, validator| check_order(node, &["min", "defaultRequest", "default", "max"], validator)),
            Code(check_ratios),
            Code(check_defaults),
        ],
        _ => return None,
    })
}

fn is_compute(name: &str) -> bool {
    matches!(name, "cpu" | "memory" | "ephemeral-storage") || name.starts_with("hugepages-")
}

fn is_count(name: &str) -> bool {
    matches!(name, "pods" | "services" | "services.nodeports" | "services.loadbalancers" | "secrets" | "configmaps")
        || matches!(name, "replicationcontrollers" | "resourcequotas" | "persistentvolumeclaims")
}

/// A resource that Kubernetes itself does not define, such as a GPU.
fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/") && !name.starts_with("requests.")
}

/// The known amounts in a mapping.
fn amounts(map: Option<&Node>) -> impl Iterator<Item = (&str, &Node, f64)> {
    let entries = map.map(Node::entries).unwrap_or_default().iter();
    let known = entries.filter(|Entry { key, value }| key.tag != Tag::Unknown && !rule::is_unknown(value));
    known.filter_map(|Entry { key, value }| Some((key.text.as_str(), value, quantity(value.text())?)))
}

fn amount(node: &Node, map: &str, name: &str) -> Option<f64> {
    quantity(node.dig(&[map, name]).filter(|value| !rule::is_unknown(value))?.text())
}

fn check_whole(map: &Node, validator: &mut Validator<'_>) {
    for (name, value, amount) in amounts(Some(map)) {
        if amount.fract() != 0.0 && (is_extended(name) || is_count(name)) {
            validator.fault(&value.span, name, "must be a whole number", "round it");
        }
    }
}

fn check_pages(map: &Node, validator: &mut Validator<'_>) {
    for (name, value, amount) in amounts(Some(map)) {
        let Some(size) = name.strip_prefix("hugepages-") else { continue };
        if quantity(size).is_none_or(|size| amount % size != 0.0) {
            validator.fault(&value.span, name, "is not a whole number of pages", "use a multiple of the page's size");
        }
    }
}

/// The containers must fit into the resources of their pod.
fn check_shares(pod: &Node, validator: &mut Validator<'_>) {
    let own = |list| pod.list_at(&["containers"]).iter().filter_map(move |it| it.dig(&["resources", list]));
    let of = |map: &Node, name| quantity(map.get(name).filter(|value| !rule::is_unknown(value))?.text());
    for (name, value, whole) in amounts(pod.dig(&["resources", "limits"])) {
        if own("limits").filter_map(|map| of(map, name)).any(|limit| limit > whole) {
            validator.fault(
                &value.span,
                &format!("resources.limits.{name}"),
                "is below that of a container",
                "raise it",
            );
        }
    }
    for (name, value, whole) in amounts(pod.dig(&["resources", "requests"])) {
        let thousandths = own("requests").filter_map(|map| of(map, name)).map(|amount| (amount * 1e3).round());
        if thousandths.sum::<f64>() > (whole * 1e3).round() {
            let below = format!("resources.requests.{name}");
            validator.fault(&value.span, &below, "is below the sum of the containers' requests", "raise it");
        }
    }
}

fn check_defaults(item: &Node, validator: &mut Validator<'_>) {
    for (name, value, request) in amounts(item.get("defaultRequest")) {
        let is_fixed = is_extended(name) || name.starts_with("hugepages-");
        if is_fixed && amount(item, "default", name).is_some_and(|limit| limit > request) {
            let below = format!("defaultRequest.{name}");
            validator.fault(&value.span, &below, "must equal its `default`", "make the two equal");
        }
    }
}

fn check_bytes(map: &Node, validator: &mut Validator<'_>) {
    for (name, value, amount) in amounts(Some(map)) {
        if amount.fract() != 0.0 && matches!(name, "memory" | "storage" | "ephemeral-storage") {
            let hint = match value.text().ends_with('m') {
                true => "`m` means a thousandth of a byte; write `M` or `Mi`",
                false => "write a whole number of a smaller unit",
            };
            validator.fault(&value.span, name, "is not a whole number of bytes", hint);
        }
    }
}

/// For each resource, the amounts in these mappings must not fall from one to the next.
fn check_order(node: &Node, maps: &[&str], validator: &mut Validator<'_>) {
    for (position, low) in maps.iter().enumerate() {
        for (name, value, own) in amounts(node.get(low)) {
            // The server rounds up to thousandths.
            let is_lower =
                |high: &&&str| amount(node, high, name).is_some_and(|it| (it * 1e3).ceil() < (own * 1e3).ceil());
            if let Some(high) = maps[position + 1..].iter().find(is_lower) {
                let (problem, hint) =
                    (format!("is above `{high}.{name}`"), format!("lower it, or raise `{high}.{name}`"));
                validator.fault(&value.span, &format!("{low}.{name}"), &problem, &hint);
            }
        }
    }
}

/// Huge pages and extended resources cannot be overcommitted.
fn check_guaranteed(node: &Node, validator: &mut Validator<'_>) {
    if node.has_unknown() {
        return;
    }
    let is_paged = |name: &str| name.starts_with("hugepages-");
    for (name, value, own) in amounts(node.get("requests")).filter(|(name, ..)| is_extended(name) || is_paged(name)) {
        if amount(node, "limits", name).is_none_or(|limit| limit > own) {
            let hint = format!("set `limits.{name}` to the same");
            validator.fault(&value.span, &format!("requests.{name}"), "must equal its limit", &hint);
        }
    }
    let all = || amounts(node.get("limits")).chain(amounts(node.get("requests")));
    if all().any(|(name, ..)| is_paged(name)) && !all().any(|(name, ..)| matches!(name, "cpu" | "memory")) {
        validator.fault(&node.span, "", "has huge pages, but neither `cpu` nor `memory`", "add one of them");
    }
}

fn check_ratios(item: &Node, validator: &mut Validator<'_>) {
    for (name, value, ratio) in amounts(item.get("maxLimitRequestRatio")) {
        let widest = amount(item, "max", name).zip(amount(item, "min", name)).map(|(most, least)| most / least);
        if ratio < 1.0 || widest.is_some_and(|widest| ratio > widest) {
            let below = format!("maxLimitRequestRatio.{name}");
            validator.fault(&value.span, &below, "is out of range", "use 1 or more, up to `max` divided by `min`");
        }
    }
}

fn check_scopes(spec: &Node, validator: &mut Validator<'_>) {
    for paths in ["scopes.*", "scopeSelector.matchExpressions.*.scopeName"] {
        let mut seen = Vec::new();
        rule::each(spec, paths, validator, &mut |node, validator| {
            let scope = node.text();
            let is_counted = |name: &str| match scope {
                _ if name.contains('/') => true,
                "BestEffort" => name == "pods",
                "VolumeAttributesClass" => matches!(name, "persistentvolumeclaims" | "requests.storage"),
                _ => matches!(name.rsplit('.').next(), Some("pods" | "cpu" | "memory")),
            };
            if let Some((name, ..)) = amounts(spec.get("hard")).find(|(name, ..)| !is_counted(name)) {
                let problem = format!("is a scope that does not apply to `{name}`");
                validator.fault(&node.span, "", &problem, "move that resource to a quota without this scope");
            } else if seen
                .iter()
                .any(|other: &&str| *other != scope && other.replace("Not", "") == scope.replace("Not", ""))
            {
                validator.fault(&node.span, "", "is the opposite of an earlier scope", "keep one of the two");
            }
            seen.push(scope);
        });
    }
}
