//! The Cluster API clusters that live in a management cluster.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Address, Client, Json, items, text};
use crate::analysis::config::{Vcd, Workload};
use crate::analysis::workload::{Declared, GROUP};
use crate::base::diag::{Error, Result};
use crate::change::plan::workloads::bundle_name;
use crate::k8s::object::kinds;

/// A Cluster object.
pub(crate) struct Managed(Json);

impl Managed {
    /// Every one, in every namespace. Only a server that says it has no such CRD has none without a list.
    pub(crate) fn all(client: &Client) -> Result<Vec<Self>> {
        let crd = Address::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", &format!("clusters.{GROUP}"));
        if client.resource(&crd.api_version, &crd.kind)?.is_some() && client.get(&crd)?.is_none() {
            return Ok(Vec::new());
        }
        if client.served(GROUP, "Cluster")?.is_none() {
            return Err(Error::new("the server does not serve the kind Cluster, although it may hold some")
                .note(format!("the CRD {} has no version that is served", crd.name)));
        }
        Ok(client.list(GROUP, "Cluster")?.into_iter().map(Self).collect())
    }

    /// That of one of gen's workloads.
    pub(crate) fn find(client: &Client, name: &str) -> Result<Option<Self>> {
        let version = client.served(GROUP, "Cluster")?;
        let version = version.ok_or_else(|| {
            Error::new(format!("the cluster at {} has no Cluster API", client.server()))
                .hint("check `--context`; if that is right, install Cluster API there with `clusterctl init`")
        })?;
        Ok(client.get(&Address::new(&version, "Cluster", &Workload::namespace_of(name), name))?.map(Self))
    }

    pub(crate) fn address(&self) -> Address {
        Address::of(&self.0)
    }

    pub(crate) fn phase(&self) -> &str {
        Some(text(&self.0, "/status/phase")).filter(|phase| !phase.is_empty()).unwrap_or("no phase")
    }

    /// What each condition that does not hold says.
    pub(crate) fn troubles(&self) -> Vec<String> {
        let failing = items(&self.0, "/status/conditions").iter().filter(|condition| condition["status"] == "False");
        let described = failing.filter(|condition| !text(condition, "/message").is_empty());
        described.map(|condition| format!("{}: {}", text(condition, "/type"), text(condition, "/message"))).collect()
    }

    /// The administrator's kubeconfig, which Cluster API writes once the control plane is up.
    pub(crate) fn kubeconfig(&self, client: &Client, declared: Declared<'_>) -> Result<Vec<u8>> {
        let Address { namespace, name, .. } = self.address();
        let address = Address::new("v1", "Secret", &namespace, &format!("{name}-kubeconfig"));
        let secret = client.get_as(&address, &address.to_string(), true)?;
        secret.and_then(|secret| BASE64_STANDARD.decode(secret["data"]["value"].as_str()?).ok()).ok_or_else(|| {
            Error::new(format!("there is no {address} yet")).hint(format!(
                "wait until the control plane has started; `gen workload status {}` shows the progress",
                declared.arguments()
            ))
        })
    }

    /// Fails if it is another's cluster of the same name.
    pub(crate) fn require_same(&self, client: &Client, vcd: &Vcd) -> Result<()> {
        let (address, owner) = (self.address(), super::owner(&self.0));
        let version = client.served(&format!("infrastructure.{GROUP}"), "VCDCluster")?;
        let site = version
            .map(|version| client.get(&Address::new(&version, "VCDCluster", &address.namespace, &address.name)))
            .transpose()?;
        let is_elsewhere = |site: &Json| {
            ["/spec/site", "/spec/org", "/spec/ovdc"].map(|field| text(site, field)) != [vcd.site(), &vcd.org, &vcd.vdc]
        };
        let is_other_kind = !["", "VCDCluster"].contains(&text(&self.0, "/spec/infrastructureRef/kind"));
        match is_other_kind
            || site.flatten().is_some_and(|site| is_elsewhere(&site))
            || !(owner.name.is_empty() || owner.name == bundle_name(&address.name))
        {
            true => {
                Err(Error::new(format!("the {address} at {} is not the one that gen.yaml described", client.server()))
                    .note("it has another data center, or another Kustomization applies it")
                    .hint("check `--context` and `--cluster`"))
            }
            false => Ok(()),
        }
    }

    /// Fails while the Flux in `flux_namespace` would make it again.
    pub(crate) fn require_released(&self, client: &Client, flux_namespace: &str) -> Result<()> {
        let name = bundle_name(&self.address().name);
        let address = Address::new(&format!("{}/v1", kinds::KUSTOMIZE_GROUP), "Kustomization", flux_namespace, &name);
        let is_at_work = |bundle: &Json| {
            bundle["spec"]["suspend"] != true && !text(bundle, "/status/lastAppliedRevision").is_empty()
        };
        match client.get(&address)?.filter(is_at_work) {
            Some(_) => {
                Err(Error::new(format!("the {address} is still in the cluster, and would make the workload again"))
                    .hint("wait until Flux has applied the commit that removes it; `gen status` shows which commit it has applied"))
            }
            None => Ok(()),
        }
    }

    /// Deletes it, and waits until Cluster API has removed its machines. `tell` hears of each new phase.
    pub(crate) fn delete(&self, client: &Client, tell: &dyn Fn(&str)) -> Result<()> {
        client.delete(&self.0)?;
        let (address, mut told) = (self.address(), None);
        let left = client.wait(|| {
            let live = client.get(&address)?.filter(|live| live["metadata"]["uid"] == self.0["metadata"]["uid"]);
            let phase = live.map(|live| Self(live).phase().to_owned());
            phase
                .iter()
                .filter(|_| phase != told)
                .for_each(|phase| tell(&format!("waiting for the {address} to go: {phase}")));
            told.clone_from(&phase);
            Ok(phase)
        })?;
        left.map_or(Ok(()), |phase| {
            Err(Error::new(format!("timed out waiting for the {address} to go: {phase}"))
                .hint("the deletion goes on; run the command again to go on waiting"))
        })
    }
}
