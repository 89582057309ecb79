//! CosmosFullNodes whose replicas are not those that have keys.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::k8s::object::{ObjectKey, kinds};
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "node-key-replicas",
    severity: Severity::Error,
    page: include_str!("node_key_replicas.md"),
    checks: &[Check::Cluster(check)],
};

/// A replica without a key of gen's gets a random one. A key without a replica is only unused, as it must be for a
/// moment when keys are added before their replicas.
fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    for keys in cluster.settings.iter().flat_map(|settings| &settings.node_keys) {
        let Some(node) = cluster.graph.find(&ObjectKey::new(kinds::COSMOS_FULL_NODE.kind, &keys.namespace, &keys.name))
        else {
            continue;
        };
        for (path, setting, wanted) in [
            (&["spec", "replicas"][..], "replicas", keys.replicas),
            (&["spec", "ordinals", "start"], "ordinalStart", keys.ordinal_start),
        ] {
            let field = node.dig(path);
            if let Some(actual) =
                field.map_or(Some(0), |field| field.text().parse::<u32>().ok()).filter(|actual| *actual != wanted)
            {
                let message = format!(
                    "`{}` is {actual}, but gen.yaml has `{setting}: {wanted}` for the node keys of {}",
                    path.join("."),
                    keys.name
                );
                let is_surplus = setting == "replicas" && actual < wanted;
                found.report_as(
                    if is_surplus { Severity::Warning } else { Severity::Error },
                    Error::at(&field.unwrap_or(node).span, message).hint("make the two equal, and run `gen render`"),
                );
            }
        }
    }
}
