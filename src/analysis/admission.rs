//! What changes Kustomizations on their way into the cluster. It may give them variables that git does not show.

use super::{Graph, Unit};
use crate::base::diag::Gap;
use crate::format::yaml::{self, Node};
use crate::k8s::object::kinds::KUSTOMIZE_GROUP;
use crate::k8s::object::{GroupKind, Id};

const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";
const WEBHOOKS: GroupKind<'static> = GroupKind { group: ADMISSION_GROUP, kind: "MutatingWebhookConfiguration" };
/// The kinds that say in git what they change: those of Kubernetes, Kyverno and Gatekeeper.
const POLICIES: [GroupKind<'static>; 5] = [
    GroupKind { group: ADMISSION_GROUP, kind: "MutatingAdmissionPolicy" },
    GroupKind { group: "kyverno.io", kind: "ClusterPolicy" },
    GroupKind { group: "kyverno.io", kind: "Policy" },
    GroupKind { group: "policies.kyverno.io", kind: "MutatingPolicy" },
    GroupKind { group: "mutations.gatekeeper.sh", kind: "Assign" },
];

/// A wildcard does not count, since every policy engine registers one.
fn is_for_kustomizations(configuration: &Node) -> bool {
    let mut rules = configuration.list_at(&["webhooks"]).iter().flat_map(|webhook| webhook.list_at(&["rules"]));
    rules.any(|rule| {
        let lists = |field: &str, word: &str| rule.list_at(&[field]).iter().any(|item| item.text() == word);
        lists("apiGroups", KUSTOMIZE_GROUP) || lists("resources", "kustomizations")
    })
}

fn sets_variables(policy: &Node) -> bool {
    let has_them = |part: &Node| yaml::to_json(part).to_string().contains("postBuild");
    match policy.spec("rules") {
        Some(rules) => rules.items().iter().filter_map(|rule| rule.get("mutate")).any(has_them),
        None => policy.get("spec").is_some_and(has_them),
    }
}

/// Any chart that was not rendered could hold a webhook, so only one counts whose name says so.
fn is_named_for_it(release: &Unit) -> bool {
    let name = release.definition.given(&["spec", "chart", "spec", "chart"]).unwrap_or(&release.key.name);
    name.contains("mutat") && ["kustomiz", "flux"].iter().any(|word| name.contains(word))
}

impl Graph {
    /// The first webhook or policy that may add variables to Kustomizations.
    fn mutator(&self) -> Option<&Node> {
        let webhooks = self.of_kind(WEBHOOKS).filter(|configuration| is_for_kustomizations(configuration));
        let policies = POLICIES.into_iter().flat_map(|kind| self.of_kind(kind)).filter(|policy| sets_variables(policy));
        let charts = self.releases().filter(|unit| !unit.has_objects() && !unit.is_remote() && is_named_for_it(unit));
        webhooks.chain(policies).chain(charts.map(|unit| &unit.definition)).next()
    }

    pub(super) fn find_admission_gap(&self) -> Option<Gap> {
        let mutator = self.mutator()?;
        let subject = format!("the variables that the {} may add to Kustomizations", Id::of(mutator));
        let gap = Gap::new(subject, "which only the cluster sees").at(&mutator.span);
        Some(gap.remedy(
            "to have their values checked, list their ConfigMaps and Secrets under each Kustomization's \
             `postBuild.substituteFrom`; this gap stays, since gen cannot tell that the list is complete",
        ))
    }
}
