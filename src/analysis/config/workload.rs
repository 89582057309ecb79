//! The types of `workloads` and `templates` in `gen.yaml`. Their comments are the descriptions in `gen schema`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

/// A Kubernetes cluster on VMware Cloud Director, made by Cluster API.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Workload {
    #[serde(skip)]
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) via: Via,
    pub(crate) vcd: Vcd,
    /// The machine image: a key of `templates`.
    pub(crate) template: String,
    #[serde(default)]
    pub(crate) control_plane: Machines,
    /// The workers, by the name of their pool.
    #[serde(default)]
    pub(crate) pools: BTreeMap<String, Machines>,
    /// The addresses of pods; 100.96.0.0/11 by default.
    pod_cidr: Option<String>,
    /// The addresses of services; 100.64.0.0/13 by default.
    service_cidr: Option<String>,
    /// A public key that may log in to every machine as root.
    pub(crate) ssh_key: Option<String>,
    /// Replace machines whose node is unhealthy; true by default.
    health_check: Option<bool>,
    #[serde(default)]
    pub(crate) health_limits: HealthLimits,
    /// With `via: cse`, let CSE start over if the creation fails.
    #[serde(default)]
    pub(crate) auto_repair: bool,
    pub(crate) storage_class: Option<StorageClass>,
    /// Where the images of Kubernetes are; by default the site's with `via: cse`, or projects.registry.vmware.com/tkg.
    pub(crate) registry: Option<String>,
    /// Certificates in PEM that every machine trusts; by default the site's with `via: cse`.
    pub(crate) certificate_authorities: Option<Vec<String>>,
}

/// What hands the objects to Cluster API.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Via {
    /// The Flux of this cluster, in which Cluster API runs.
    #[default]
    Flux,
    /// `gen workload apply`, through the site's Container Service Extension.
    Cse,
}

/// Where the machines run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Vcd {
    /// The site's HTTPS URL.
    pub(crate) site: String,
    /// The organization.
    pub(crate) org: String,
    /// Its virtual data center.
    pub(crate) vdc: String,
    /// A network of that data center.
    pub(crate) network: String,
    /// The address of the API server; the load balancer picks one by default.
    pub(crate) control_plane_ip: Option<String>,
    /// The subnet from which the load balancer takes its addresses.
    pub(crate) vip_subnet: Option<String>,
    /// The organization that the API token belongs to, such as System; `org` by default.
    pub(crate) token_org: Option<String>,
}

/// The control plane, or a pool of workers.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Machines {
    /// How many there are; 1 by default.
    pub(crate) replicas: Option<u16>,
    /// The smallest size of an autoscaled pool.
    pub(crate) min: Option<u16>,
    /// The largest size of an autoscaled pool.
    pub(crate) max: Option<u16>,
    /// The size of each disk, in GiB.
    #[schemars(range(min = 20))]
    pub(crate) disk_gi: u32,
    /// The name of a VM sizing policy.
    pub(crate) sizing_policy: String,
    /// The name of a VM placement policy.
    pub(crate) placement_policy: String,
    /// The name of a vGPU policy, for a pool without a placement policy.
    pub(crate) vgpu_policy: String,
    /// The name of a storage profile.
    pub(crate) storage_profile: String,
}

impl Default for Machines {
    fn default() -> Self {
        Self {
            replicas: None,
            min: None,
            max: None,
            disk_gi: 20,
            sizing_policy: String::new(),
            placement_policy: String::new(),
            vgpu_policy: String::new(),
            storage_profile: String::new(),
        }
    }
}

/// When the health check replaces a machine. With `via: cse`, the site's values are the defaults.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct HealthLimits {
    /// Replace none while more than this share is unhealthy; 100 by default.
    pub(crate) max_unhealthy_percent: Option<u32>,
    /// How long a machine may take to become a node; 900 by default.
    pub(crate) startup_seconds: Option<u32>,
    /// How long a node may be not ready; 300 by default.
    pub(crate) not_ready_seconds: Option<u32>,
    /// How long a node may be out of reach; 300 by default.
    pub(crate) unknown_seconds: Option<u32>,
}

/// The workload cluster's default storage class.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct StorageClass {
    pub(crate) name: String,
    /// The name of a storage profile.
    pub(crate) storage_profile: String,
    #[serde(default)]
    pub(crate) reclaim_policy: Reclaim,
    #[serde(default)]
    pub(crate) filesystem: Filesystem,
}

/// What becomes of a disk when its claim is deleted.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Reclaim {
    #[default]
    Delete,
    Retain,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Filesystem {
    #[default]
    Ext4,
    Xfs,
}

/// A machine image, and the versions in it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Template {
    /// The catalog that holds the OVA.
    pub(crate) catalog: String,
    /// The name of the OVA.
    pub(crate) ova: String,
    /// Such as v1.29.6+vmware.1.
    pub(crate) kubernetes: String,
    /// Such as v2.5.2.
    pub(crate) tkg: String,
    /// Such as v1.29.6---vmware.1-tkg.3.
    pub(crate) tkr: String,
    /// The tag of etcd's image.
    pub(crate) etcd: String,
    /// The tag of CoreDNS's image.
    pub(crate) coredns: String,
}

impl Workload {
    /// The namespace of a workload's objects.
    pub(crate) fn namespace_of(name: &str) -> String {
        format!("{name}-ns")
    }

    pub(crate) fn pod_cidr(&self) -> &str {
        self.pod_cidr.as_deref().unwrap_or("100.96.0.0/11")
    }

    pub(crate) fn service_cidr(&self) -> &str {
        self.service_cidr.as_deref().unwrap_or("100.64.0.0/13")
    }

    pub(crate) fn has_health_check(&self) -> bool {
        self.health_check.unwrap_or(true)
    }
}

impl Via {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Flux => "flux",
            Self::Cse => "cse",
        }
    }
}

impl Vcd {
    /// The site's URL without the path of its API, which people often copy along.
    pub(crate) fn site(&self) -> &str {
        let site = self.site.trim_end_matches('/');
        site.strip_suffix("/api").filter(|rest| !rest.ends_with('/')).unwrap_or(site)
    }
}

impl Machines {
    /// The least and the most of an autoscaled pool.
    pub(crate) fn range(&self) -> Option<(u16, u16)> {
        self.min.zip(self.max)
    }

    /// How many there are at the least.
    pub(crate) fn least(&self) -> u16 {
        self.min.or(self.replicas).unwrap_or(1)
    }
}
