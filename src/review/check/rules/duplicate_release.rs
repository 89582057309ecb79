//! HelmReleases that are one release to Helm.

use foldhash::HashMap;

use super::{Check, Rule};
use crate::analysis::Unit;
use crate::base::diag::{Error, Severity};
use crate::format::yaml::{self, Node};
use crate::k8s::object::HelmRelease;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "duplicate-release",
    severity: Severity::Error,
    page: include_str!("duplicate_release.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let is_known = |unit: &&Unit| {
        let fields = ["releaseName", "targetNamespace", "storageNamespace", "kubeConfig"];
        unit.definition.unknown_name().is_none()
            && !fields.iter().filter_map(|field| unit.spec(field)).any(Node::has_unknown)
    };
    let mut firsts: HashMap<_, &Unit> = HashMap::default();
    for unit in cluster.graph.releases().filter(is_known).filter(|unit| !unit.is_suspended()) {
        let [(_, name), _, (_, storage)] = HelmRelease(&unit.definition).identity();
        let server = unit.spec("kubeConfig").map(|config| (&unit.key.namespace, yaml::to_json(config).to_string()));
        let message = format!("the {} is the release `{name}` in `{storage}`, as another HelmRelease is", unit.key);
        let first = *firsts.entry((server, storage, name)).or_insert(unit);
        if first.key != unit.key {
            let error = Error::at(&unit.spec("releaseName").unwrap_or(&unit.definition).span, message)
                .note(format!("the other is the {} at {}", first.key, first.definition.span))
                .hint("give one of them another `releaseName` or `storageNamespace`");
            found.report(error);
        }
    }
}
