//! What a workload's objects say of it. They may come from gen.yaml, from an earlier render, or from a site.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::Release;
use crate::base::diag::Result;
use crate::base::tree::Tree;
use crate::format::yaml;

/// Annotations of the Cluster object, for the settings that no object holds.
pub(crate) const VIA: &str = "gen/via";
pub(crate) const STORAGE_CLASS: &str = "gen/storage-class";
pub(crate) const AUTO_REPAIR: &str = "gen/auto-repair";
/// Annotations of an autoscaled MachineDeployment.
pub(crate) const MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
pub(crate) const MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";

/// Values by the name of their setting in gen.yaml.
pub(super) type Settings = BTreeMap<&'static str, String>;

pub(crate) struct Topology {
    /// What no cluster can change.
    pub(super) fixed: Settings,
    /// What only new machines can have otherwise.
    pub(super) nodes: Settings,
    kubernetes: String,
    tkg: String,
    /// By their setting: `controlPlane`, or `pools.NAME`.
    pub(super) groups: BTreeMap<String, Group>,
}

pub(super) struct Group {
    /// `None` for an autoscaled pool.
    pub(super) replicas: Option<u64>,
    pub(super) ova: String,
    pub(super) machines: Settings,
}

/// The file that holds the objects in a workload's folder.
pub(crate) fn rendered_file(dir: &str) -> String {
    format!("{dir}/cluster.yaml")
}

/// A value as text. A list of one is its item, and nothing is empty.
fn text(object: &Json, pointer: &str) -> String {
    fn spell(value: &Json) -> String {
        match value {
            Json::Null | Json::Bool(false) => String::new(),
            Json::String(text) => text.trim().to_owned(),
            Json::Array(items) => items.iter().map(spell).collect::<Vec<_>>().join(", "),
            other => yaml::go_json(other.clone(), false),
        }
    }
    object.pointer(pointer).map(spell).unwrap_or_default()
}

impl Topology {
    /// `None` if the objects are not those of a cluster.
    pub(crate) fn of(objects: &[Json]) -> Option<Self> {
        let of_kind = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);
        let (cluster, site) = (of_kind("Cluster").next()?, of_kind("VCDCluster").next()?);
        let plane = of_kind("KubeadmControlPlane").next()?;
        let group = |owner: &Json, reference: &str| {
            let name = owner.pointer(reference)?;
            let template = of_kind("VCDMachineTemplate").find(|template| template["metadata"]["name"] == *name)?;
            let field = |name: &str| text(template, &format!("/spec/template/spec/{name}"));
            let machines = [
                ("diskGi", "diskSize"),
                ("sizingPolicy", "sizingPolicy"),
                ("placementPolicy", "placementPolicy"),
                ("vgpuPolicy", "enableNvidiaGPU"),
                ("storageProfile", "storageProfile"),
            ];
            Some(Group {
                replicas: owner["spec"]["replicas"].as_u64(),
                ova: field("template"),
                machines: machines.into_iter().map(|(setting, name)| (setting, field(name))).collect(),
            })
        };
        let mut groups = BTreeMap::from([(
            "controlPlane".to_owned(),
            group(plane, "/spec/machineTemplate/infrastructureRef/name")?,
        )]);
        for pool in of_kind("MachineDeployment") {
            let setting = format!("pools.{}", text(pool, "/metadata/name"));
            groups.insert(setting, group(pool, "/spec/template/spec/infrastructureRef/name")?);
        }
        let annotation = |name: &str| text(&cluster["metadata"]["annotations"][name], "");
        let setup = &plane["spec"]["kubeadmConfigSpec"];
        Some(Self {
            fixed: Settings::from([
                ("via", annotation(VIA)),
                ("storageClass", annotation(STORAGE_CLASS)),
                ("vcd.site", text(site, "/spec/site")),
                ("vcd.org", text(site, "/spec/org")),
                ("vcd.vdc", text(site, "/spec/ovdc")),
                ("vcd.network", text(site, "/spec/ovdcNetwork")),
                ("vcd.controlPlaneIp", text(site, "/spec/controlPlaneEndpoint/host")),
                ("vcd.vipSubnet", text(site, "/spec/loadBalancerConfigSpec/vipSubnet")),
                ("podCidr", text(cluster, "/spec/clusterNetwork/pods/cidrBlocks")),
                ("serviceCidr", text(cluster, "/spec/clusterNetwork/services/cidrBlocks")),
            ]),
            nodes: Settings::from([
                ("sshKey", text(setup, "/users/0/sshAuthorizedKeys")),
                ("registry", text(setup, "/clusterConfiguration/imageRepository")),
                ("certificateAuthorities", text(setup, "/files")),
            ]),
            kubernetes: text(plane, "/spec/version"),
            tkg: annotation("TKGVERSION"),
            groups,
        })
    }

    /// What was rendered into a workload's folder, if anything that can be read.
    pub(crate) fn rendered(tree: &dyn Tree, dir: &str) -> Result<Option<Self>> {
        let file = rendered_file(dir);
        let objects = tree.text(&file)?.and_then(|text| yaml::parse(&text, &tree.span(&file)).ok());
        Ok(Self::of(&objects.iter().flatten().map(yaml::to_json).collect::<Vec<_>>()))
    }

    pub(crate) fn release(&self) -> Release<'_> {
        Release { kubernetes: &self.kubernetes, tkg: &self.tkg }
    }

    /// Whether it has the pool, with a size other than a fixed 0.
    pub(crate) fn has_machines_in(&self, pool: &str) -> bool {
        self.groups.get(&format!("pools.{pool}")).is_some_and(|group| group.replicas != Some(0))
    }

    pub(crate) fn is_for_cse(&self) -> bool {
        self.fixed.get("via").is_some_and(|via| via == "cse")
    }

    /// The same, with nothing known of some settings, so that any value passes for them.
    pub(crate) fn without(mut self, settings: &[&str]) -> Self {
        for known in [&mut self.fixed, &mut self.nodes] {
            known.retain(|setting, _| !settings.contains(setting));
        }
        self
    }
}
