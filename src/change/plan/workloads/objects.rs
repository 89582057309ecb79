//! The Cluster API objects of a workload.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::analysis::config::{HealthLimits, Machines, Reclaim, Via, Workload};
use crate::analysis::workload::{self, AUTO_REPAIR, Declared, MAX_SIZE, MIN_SIZE, STORAGE_CLASS, VIA};
use crate::base::diag::Result;
use crate::change::plan::templates;
use crate::format::yaml::Node;
use crate::k8s::object::kinds;

/// The Secret in which the VCD provider finds its API token.
pub(crate) const CREDENTIALS: &str = "capi-user-credentials";
const REGISTRY: &str = "projects.registry.vmware.com/tkg";

/// What a site that runs CSE prescribes, for the settings that gen.yaml leaves open.
#[derive(Default)]
pub(crate) struct SiteDefaults {
    pub(crate) registry: Option<String>,
    pub(crate) certificates: Vec<String>,
    pub(crate) health: HealthLimits,
}

fn with(values: &Json, more: Json) -> Json {
    let entries = [values, &more].into_iter().filter_map(Json::as_object).flatten();
    entries.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The objects, in the order in which CSE expects them. The settings must have passed [`workload::check`].
pub(crate) fn objects(declared: Declared<'_>, site: &SiteDefaults) -> Result<Vec<Node>> {
    let (workload, template) = (declared.workload, declared.template());
    let certificates = workload.certificate_authorities.as_ref().unwrap_or(&site.certificates);
    let common = &json!({
        "name": workload.name, "namespace": Workload::namespace_of(&workload.name), "kubernetes": template.kubernetes,
        "catalog": template.catalog, "ova": template.ova, "sshKey": workload.ssh_key.as_deref().map(str::trim),
        "certificates": certificates.iter().map(|text| BASE64_STANDARD.encode(text)).collect::<Vec<_>>(),
    });
    let mut objects = Vec::new();
    if workload.has_health_check() {
        objects
            .extend(templates::objects("workload/health", &with(common, health(workload.health_limits, site.health)))?);
    }
    if workload.pools.values().any(|pool| pool.range().is_some()) {
        objects.extend(templates::objects("workload/autoscaler", &with(common, autoscaler(declared)))?);
    }
    let mut lasting = Vec::new();
    for (name, pool) in &workload.pools {
        let sizes = pool.range().map(|(min, max)| json!({MIN_SIZE: min, MAX_SIZE: max}));
        let values =
            with(&machines(workload, name, pool, common), json!({"pool": name, "isPool": true, "sizes": sizes}));
        lasting.extend(templates::objects("workload/machines", &values)?);
        lasting.extend(templates::objects("workload/pool", &values)?);
    }
    let (plane, vcd) = (format!("{}-control-plane-node-pool", workload.name), &workload.vcd);
    let values = json!({
        "plane": plane, "isPool": false, "annotations": annotations(workload), "credentials": CREDENTIALS,
        "tkr": template.tkr, "tkg": template.tkg, "etcd": template.etcd, "coredns": template.coredns,
        "registry": workload.registry.as_deref().or(site.registry.as_deref()).unwrap_or(REGISTRY),
        "podCidr": workload.pod_cidr(), "serviceCidr": workload.service_cidr(),
        "site": vcd.site(), "org": vcd.org, "vdc": vcd.vdc, "network": vcd.network,
        "address": vcd.control_plane_ip, "vipSubnet": vcd.vip_subnet,
    });
    let values = with(&machines(workload, &plane, &workload.control_plane, common), values);
    lasting.extend(templates::objects("workload/cluster", &values)?);
    // Flux may prune the health check and the autoscaler, or they could not be switched off.
    for object in lasting.iter_mut().filter(|_| workload.via == Via::Flux) {
        let annotations = object.get_or_insert("metadata", Node::null).get_or_insert("annotations", Node::null);
        annotations.set(&format!("{}/prune", kinds::KUSTOMIZE_GROUP), Node::string("disabled"));
    }
    objects.extend(lasting);
    Ok(objects)
}

/// `common`, with the values of one group of machines.
fn machines(workload: &Workload, name: &str, machines: &Machines, common: &Json) -> Json {
    let has_gpu = !machines.vgpu_policy.is_empty();
    let placement = if has_gpu { &machines.vgpu_policy } else { &machines.placement_policy };
    let own = json!({
        "disk": machines.disk_gi, "sizing": machines.sizing_policy, "placement": placement, "gpu": has_gpu,
        "storage": machines.storage_profile,
    });
    // Cluster API replaces machines when their template has a new name, and not when it is edited. Any change to what
    // goes into this digest would replace every machine of every user.
    let makeup = json!([own, common["catalog"], common["ova"], common["sshKey"], common["certificates"]]);
    let name = match workload.via {
        Via::Flux => format!("{name}-{}", hex::encode(&Sha256::digest(makeup.to_string())[..4])),
        Via::Cse => name.to_owned(),
    };
    with(&with(common, own), json!({"machines": name, "replicas": machines.least()}))
}

fn health(own: HealthLimits, site: HealthLimits) -> Json {
    json!({
        "maxUnhealthy": own.max_unhealthy_percent.or(site.max_unhealthy_percent).unwrap_or(100),
        "startup": own.startup_seconds.or(site.startup_seconds).unwrap_or(900),
        "notReady": own.not_ready_seconds.or(site.not_ready_seconds).unwrap_or(300),
        "unknown": own.unknown_seconds.or(site.unknown_seconds).unwrap_or(300),
    })
}

fn autoscaler(declared: Declared<'_>) -> Json {
    let minor = workload::parse_version(&declared.template().kubernetes)
        .map(|version| format!("{}.{}", version.major, version.minor));
    let (home, role) = match declared.workload.via {
        Via::Flux => (Workload::namespace_of(&declared.workload.name), "Role"),
        Via::Cse => ("kube-system".to_owned(), "ClusterRole"),
    };
    json!({"minor": minor, "home": home, "role": role, "isFlux": declared.workload.via == Via::Flux})
}

fn annotations(workload: &Workload) -> Json {
    let mut annotations = json!({VIA: workload.via.as_str()});
    if let Some(class) = storage_class(workload) {
        let parts = ["name", "profile", "reclaim", "filesystem"].map(|part| class[part].as_str().unwrap_or(""));
        annotations[STORAGE_CLASS] = parts.join(", ").into();
    }
    if workload.auto_repair {
        annotations[AUTO_REPAIR] = "true".into();
    }
    annotations
}

/// The values of the storage class, if there is one.
pub(super) fn storage_class(workload: &Workload) -> Option<Json> {
    let class = workload.storage_class.as_ref()?;
    let reclaim = if class.reclaim_policy == Reclaim::Delete { "Delete" } else { "Retain" };
    Some(
        json!({"name": class.name, "profile": class.storage_profile, "reclaim": reclaim, "filesystem": class.filesystem}),
    )
}
