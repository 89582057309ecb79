//! The order of the output.

use std::cmp::Ordering;

use serde::Deserialize;

use crate::base::diag::{Error, Result};
use crate::format::yaml::{Located, Node};
use crate::k8s::object::{Gvk, Id};

const FIRST: [&str; 22] = [
    "Namespace",
    "ResourceQuota",
    "StorageClass",
    "CustomResourceDefinition",
    "ServiceAccount",
    "PodSecurityPolicy",
    "Role",
    "ClusterRole",
    "RoleBinding",
    "ClusterRoleBinding",
    "ConfigMap",
    "Secret",
    "Endpoints",
    "Service",
    "LimitRange",
    "PriorityClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];
const LAST: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SortOptions {
    order: String,
    legacy_sort_options: Option<Ranking>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ranking {
    order_first: Vec<String>,
    order_last: Vec<String>,
}

fn rank(kind: &str, first: &[impl AsRef<str>], last: &[impl AsRef<str>]) -> isize {
    match (
        last.iter().rposition(|listed| listed.as_ref() == kind),
        first.iter().rposition(|listed| listed.as_ref() == kind),
    ) {
        (Some(position), _) => position as isize + 1,
        (None, Some(position)) => position as isize - first.len() as isize,
        (None, None) => 0,
    }
}

fn or<'a>(text: &'a str, absent: &'a str) -> &'a str {
    if text.is_empty() { absent } else { text }
}

fn kind_key(gvk: Gvk<'_>) -> [&str; 5] {
    [or(gvk.group, "~G"), "_", or(gvk.version, "~V"), "_", or(gvk.kind, "~K")]
}

/// The default order of kinds.
pub(super) fn compare_kinds(a: Gvk<'_>, b: Gvk<'_>) -> Ordering {
    let bytes = |gvk| kind_key(gvk).into_iter().flat_map(str::bytes);
    if a == b {
        Ordering::Equal
    } else {
        rank(a.kind, &FIRST, &LAST).cmp(&rank(b.kind, &FIRST, &LAST)).then_with(|| bytes(a).cmp(bytes(b)))
    }
}

/// Sorts as the kustomization asks, or else in the default order unless `keep_order` is set.
pub(super) fn sort(objects: &mut [Node], options: Option<&Located<SortOptions>>, keep_order: bool) -> Result<()> {
    let ranking =
        match options.map(|options| (options.order.as_str(), &options.legacy_sort_options, options.span.clone())) {
            None if keep_order => return Ok(()),
            None => &None,
            Some(("fifo", None, _)) => return Ok(()),
            Some(("legacy", ranking, _)) => ranking,
            Some((_, _, span)) => {
                return Err(Error::at(&span, "`sortOptions` is not valid")
                    .hint("write `order: fifo`, or `order: legacy` with optional `legacySortOptions`"));
            }
        };
    objects.sort_by_cached_key(|object| {
        let Id { gvk, namespace, name } = Id::of(object);
        let rank = match ranking {
            Some(ranking) => rank(gvk.kind, &ranking.order_first, &ranking.order_last),
            None => rank(gvk.kind, &FIRST, &LAST),
        };
        // The core Namespace goes before other kinds of that name, although the core group goes last elsewhere.
        let is_core_namespace = rank != 0 && gvk.kind == "Namespace" && gvk.group.is_empty();
        (rank, !is_core_namespace, kind_key(gvk).concat(), [or(namespace, "~X"), "|", or(name, "~N")].concat())
    });
    Ok(())
}
