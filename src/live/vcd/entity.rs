//! The record that VCD keeps of a cluster. It is edited as raw JSON, so that fields which gen does not know stay.

use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::analysis::config::{Reclaim, Workload};
use crate::analysis::workload::{self, Release, Topology};
use crate::base::diag::{Error, Result, Span};
use crate::format::yaml;

pub(crate) const PROVISIONED: &str = "provisioned";
/// The state of a cluster that CSE has not taken up.
const PENDING: &str = "pending";
const COMPONENTS: [&str; 5] = ["vcdKe", "capvcd", "cpi", "csi", "projector"];

#[derive(Clone, PartialEq)]
pub(crate) struct Entity(pub(super) Json);

/// Something that a part of CSE reports of a cluster.
#[derive(Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(crate) struct Event {
    pub(crate) time: String,
    pub(crate) component: &'static str,
    pub(crate) name: String,
    pub(crate) details: String,
    #[serde(rename = "error")]
    pub(crate) is_error: bool,
}

impl std::fmt::Display for Event {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (mark, colon) =
            (if self.is_error { "error " } else { "" }, if self.details.is_empty() { "" } else { ": " });
        write!(out, "{} {} {mark}{}{colon}{}", self.time, self.component, self.name, self.details)
    }
}

impl Entity {
    /// What creates a cluster. It holds the API token.
    pub(super) fn request(workload: &Workload, version: &str, manifests: String, api_token: &str) -> Json {
        let (name, vcd) = (&workload.name, &workload.vcd);
        let mut spec = json!({
            "capiYaml": manifests,
            "vcdKe": {
                "isVCDKECluster": true, "markForDelete": false, "forceDelete": false,
                "autoRepairOnErrors": workload.auto_repair, "secure": {"apiToken": api_token},
            },
        });
        if let Some(options) = storage_options(workload) {
            spec["vcdKe"]["defaultStorageClassOptions"] = options;
        }
        if version != super::TYPE_VERSIONS[1] {
            spec["projector"] = json!({"operations": []});
        }
        let metadata = json!({"name": name, "orgName": vcd.org, "site": vcd.site(), "virtualDataCenterName": vcd.vdc});
        let entity = json!({"apiVersion": "capvcd.vmware.com/v1.1", "kind": "CAPVCDCluster", "name": name, "metadata": metadata, "spec": spec});
        json!({"entityType": super::type_id(version), "name": name, "entity": entity})
    }

    pub(super) fn text(&self, pointer: &str) -> &str {
        self.0.pointer(pointer).and_then(Json::as_str).unwrap_or("")
    }

    pub(crate) fn id(&self) -> &str {
        self.text("/id")
    }

    pub(crate) fn name(&self) -> &str {
        self.text("/name")
    }

    /// CSE's state of the cluster, which is not VCD's state of the record.
    pub(crate) fn state(&self) -> &str {
        Some(self.text("/entity/status/vcdKe/state")).filter(|state| !state.is_empty()).unwrap_or(PENDING)
    }

    /// Whether VCD found a new record invalid, so that waiting for CSE is of no use.
    pub(super) fn is_rejected(&self) -> bool {
        self.state() == PENDING && self.text("/state") == "RESOLUTION_ERROR"
    }

    /// One of the settings that CSE acts on.
    pub(super) fn setting(&self, name: &str) -> &Json {
        &self.0["entity"]["spec"]["vcdKe"][name]
    }

    pub(super) fn set(&mut self, pointer: &str, key: &str, value: Json) -> Result<()> {
        let parent = self.0.pointer_mut(pointer).and_then(Json::as_object_mut).ok_or_else(foreign)?;
        parent.insert(key.to_owned(), value);
        Ok(())
    }

    pub(crate) fn is_being_deleted(&self) -> bool {
        self.setting("markForDelete") == true
    }

    /// What the machines run, which lags behind the manifests during an upgrade.
    pub(crate) fn running(&self) -> Option<Release<'_>> {
        let field = |name: &str| self.text(&format!("/entity/status/capvcd/upgrade/current/{name}"));
        let release = Release { kubernetes: field("kubernetesVersion"), tkg: field("tkgVersion") };
        (!release.kubernetes.is_empty()).then_some(release)
    }

    pub(super) fn cse_version(&self) -> Option<(u64, u64, u64)> {
        let text = self.text("/entity/status/vcdKe/vcdKeVersion");
        // It may have a fourth part, the number of the build.
        let version = workload::parse_version(&text.split('.').take(3).collect::<Vec<_>>().join("."))?;
        Some((version.major, version.minor, version.patch))
    }

    pub(super) fn manifests(&self) -> Result<Vec<Json>> {
        let documents = yaml::parse(self.text("/entity/spec/capiYaml"), &Span::default()).map_err(|_| foreign())?;
        Ok(documents.iter().filter(|document| document.is_map()).map(yaml::to_json).collect())
    }

    pub(crate) fn topology(&self) -> Result<Topology> {
        Topology::of(&self.manifests()?).ok_or_else(foreign)
    }

    /// The oldest first. `scrub` is applied to all that the site wrote.
    pub(super) fn events(&self, scrub: &dyn Fn(&str) -> String) -> Vec<Event> {
        let mut events = Vec::new();
        for (component, set) in
            COMPONENTS.into_iter().flat_map(|component| [(component, "eventSet"), (component, "errorSet")])
        {
            for event in self.0["entity"]["status"][component][set].as_array().into_iter().flatten() {
                let field = |name: &str| scrub(event[name].as_str().unwrap_or(""));
                let details = &event["additionalDetails"];
                let parts = details.as_object().into_iter().flat_map(|details| details.values()).chain([details]);
                let details = scrub(&parts.filter_map(Json::as_str).collect::<Vec<_>>().join("; "));
                events.push(Event {
                    time: field("occurredAt"),
                    component,
                    name: field("name"),
                    details,
                    is_error: set == "errorSet",
                });
            }
        }
        events.sort();
        events
    }
}

pub(super) fn storage_options(workload: &Workload) -> Option<Json> {
    let class = workload.storage_class.as_ref()?;
    Some(json!({
        "k8sStorageClassName": class.name, "vcdStorageProfileName": class.storage_profile, "filesystem": class.filesystem,
        "useDeleteReclaimPolicy": class.reclaim_policy == Reclaim::Delete,
    }))
}

fn foreign() -> Error {
    Error::new("the site's record of the cluster does not hold the objects that CSE makes")
        .hint("gen cannot change this cluster; change it in VCD")
}
