//! The rules that a workload's settings must meet, whatever it was before.

use std::net::IpAddr;

use ipnet::IpNet;
use url::Url;

use super::{Declared, parse_version};
use crate::analysis::config::{self, Machines, Via, Workload};
use crate::base::diag::Error;
use crate::format::keys::private_key;
use crate::k8s::object::names;

const MIN_DISK_GI: u32 = 20;

struct Rules<'a> {
    declared: Declared<'a>,
    breaches: Vec<Error>,
}

/// Every rule that the settings break.
pub(crate) fn check(declared: Declared<'_>) -> Vec<Error> {
    let mut rules = Rules { declared, breaches: Vec::new() };
    rules.site();
    rules.template();
    rules.control_plane();
    rules.pools();
    rules.nodes();
    rules.breaches
}

impl Rules<'_> {
    /// `problem` completes a sentence about the setting. It never repeats the value, which may be a misplaced secret.
    fn require(&mut self, holds: bool, setting: &str, problem: &str, hint: &str) {
        if !holds {
            let message = format!("`{setting}` of the workload {} {problem}", self.declared.workload.name);
            self.breaches.push(self.declared.error(setting, message).hint(hint));
        }
    }

    fn site(&mut self) {
        let (workload, vcd) = (self.declared.workload, &self.declared.workload.vcd);
        let hint = "write it like `https://vcd.example.com`, without a user or a further path";
        self.require(is_site(vcd.site()), "vcd.site", "is not the HTTPS URL of a site", hint);
        for (setting, name) in [("vcd.org", &vcd.org), ("vcd.vdc", &vcd.vdc), ("vcd.network", &vcd.network)] {
            self.require(
                is_name(name),
                setting,
                "is empty, or holds a control character",
                "give the name that VCD shows",
            );
        }
        let place = |other: &Workload| {
            (other.name.clone(), other.vcd.site().to_owned(), other.vcd.org.to_lowercase(), other.vcd.vdc.clone())
        };
        let all = self.declared.config.clusters.values().flat_map(|cluster| cluster.workloads.values());
        let is_alone = all.filter(|other| place(other) == place(workload)).count() == 1;
        self.require(
            is_alone,
            "vcd",
            "names the same data center as a workload of this name in another cluster",
            "rename one of the two",
        );
        let subnets = [
            ("podCidr", Some(workload.pod_cidr()), "100.96.0.0/11"),
            ("serviceCidr", Some(workload.service_cidr()), "100.64.0.0/13"),
            ("vcd.vipSubnet", vcd.vip_subnet.as_deref(), "192.0.2.0/24"),
        ];
        let [pods, services, _] = subnets.map(|(setting, text, example)| {
            let subnet = text?.parse::<IpNet>().ok();
            self.require(subnet.is_some(), setting, "is not a subnet", &format!("write it like `{example}`"));
            subnet
        });
        let overlap = pods.zip(services).is_some_and(|(a, b)| a.contains(&b) || b.contains(&a));
        self.require(!overlap, "serviceCidr", "overlaps `podCidr`", "give pods and services separate subnets");
        let is_address = vcd.control_plane_ip.as_ref().is_none_or(|text| text.parse::<IpAddr>().is_ok());
        self.require(is_address, "vcd.controlPlaneIp", "is not an IP address", "write it like `192.0.2.10`");
        let has_profile = workload.storage_class.as_ref().is_none_or(|class| is_name(&class.storage_profile));
        self.require(
            has_profile,
            "storageClass.storageProfile",
            "is empty, or holds a control character",
            "give the name that VCD shows",
        );
        let hint = "leave it out; `healthCheck` replaces unhealthy machines";
        self.require(!workload.auto_repair || workload.via == Via::Cse, "autoRepair", "needs `via: cse`", hint);
    }

    fn template(&mut self) {
        let (name, template) = (&self.declared.workload.template, self.declared.template());
        let is_version = |text: &str| text.starts_with('v') && parse_version(text).is_some();
        let is_tag = |text: &str| !text.is_empty() && names::is_label_value(text);
        for (key, holds, example) in [
            ("catalog", is_name(&template.catalog), "tkg"),
            ("ova", is_name(&template.ova), "ubuntu-2204-kube-v1.29.6"),
            ("kubernetes", is_version(&template.kubernetes), "v1.29.6+vmware.1"),
            ("tkg", is_version(&template.tkg), "v2.5.2"),
            ("tkr", is_tag(&template.tkr), "v1.29.6---vmware.1-tkg.3"),
            ("etcd", is_tag(&template.etcd), "v3.5.12_vmware.5"),
            ("coredns", is_tag(&template.coredns), "v1.10.1_vmware.23"),
        ] {
            if !holds {
                let span = self.declared.config.locate(&["templates", name, key]);
                let error = Error::at(&span, format!("`{key}` of the template {name} is not valid"));
                self.breaches.push(error.hint(format!("write it like `{example}`")));
            }
        }
    }

    fn control_plane(&mut self) {
        let plane = &self.declared.workload.control_plane;
        let hint = "use 1, 3 or 5: etcd needs a majority";
        self.require(plane.least() % 2 == 1, "controlPlane.replicas", "must be odd", hint);
        let only_for_pools =
            [("min", plane.min.is_some()), ("max", plane.max.is_some()), ("vgpuPolicy", !plane.vgpu_policy.is_empty())];
        for (key, is_set) in only_for_pools {
            self.require(!is_set, &format!("controlPlane.{key}"), "is only for pools", "leave it out");
        }
        self.disk("controlPlane", plane);
    }

    fn disk(&mut self, group: &str, machines: &Machines) {
        let problem = format!("must be at least {MIN_DISK_GI}");
        self.require(
            machines.disk_gi >= MIN_DISK_GI,
            &format!("{group}.diskGi"),
            &problem,
            &format!("set it to {MIN_DISK_GI} or more"),
        );
    }

    fn pools(&mut self) {
        let workload = self.declared.workload;
        let has_worker = workload.pools.values().any(|pool| pool.least() > 0);
        self.require(
            has_worker,
            "pools",
            "must have at least one worker",
            "give a pool `replicas` or `min` of 1 or more",
        );
        for (name, pool) in &workload.pools {
            let group = &format!("pools.{name}");
            let is_free = *name != format!("{}-control-plane-node-pool", workload.name);
            self.require(is_free, group, "has the name of the control plane", "choose another name");
            self.disk(group, pool);
            let hint = "set `replicas` for a fixed size, or `min` and `max` for the autoscaler";
            self.require(pool.min.is_some() == pool.max.is_some(), group, "needs both `min` and `max`", hint);
            let has_one_size = pool.range().is_none() || pool.replicas.unwrap_or(0) == 0;
            self.require(has_one_size, group, "is both fixed and autoscaled", hint);
            let is_ordered = pool.range().is_none_or(|(min, max)| min <= max);
            self.require(is_ordered, &format!("{group}.min"), "is above `max`", "swap them");
            let has_one_policy = pool.placement_policy.is_empty() || pool.vgpu_policy.is_empty();
            self.require(has_one_policy, group, "has both a placement policy and a vGPU policy", "keep one");
        }
    }

    fn nodes(&mut self) {
        let workload = self.declared.workload;
        let is_public_key = |key: &str| {
            let (kind, rest) = key.trim().split_once(' ').unwrap_or_default();
            ["ssh-", "ecdsa-", "sk-"].iter().any(|start| kind.starts_with(start)) && is_name(rest)
        };
        let hint = "give the one line of a `.pub` file";
        self.require(workload.ssh_key.as_deref().is_none_or(is_public_key), "sshKey", "is not a public SSH key", hint);
        let hint = "write a host and a path, without a scheme or a final `/`";
        self.require(
            workload.registry.as_deref().is_none_or(config::is_registry),
            "registry",
            "is not a registry",
            hint,
        );
        let is_certificate =
            |text: &String| text.contains("-----BEGIN CERTIFICATE-----") && !private_key::may_be_in(text);
        let are_certificates = workload.certificate_authorities.iter().flatten().all(is_certificate);
        let hint = "give the text of each certificate in PEM, and no key";
        self.require(are_certificates, "certificateAuthorities", "holds something other than certificates", hint);
        let is_share = workload.health_limits.max_unhealthy_percent.is_none_or(|share| share <= 100);
        self.require(is_share, "healthLimits.maxUnhealthyPercent", "is above 100", "use 0 to 100");
    }
}

fn is_name(text: &str) -> bool {
    !text.trim().is_empty() && !text.contains(char::is_control)
}

/// The API token goes there, so plain HTTP is only for a tunnel on this machine.
fn is_site(text: &str) -> bool {
    let Ok(url) = Url::parse(text) else { return false };
    let is_local = url.host_str().is_some_and(crate::base::web::is_loopback);
    let is_bare = url.as_str().trim_end_matches('/') == url.origin().ascii_serialization();
    is_bare && is_name(text) && (url.scheme() == "https" || (url.scheme() == "http" && is_local))
}
