//! Changes that are valid in themselves, but clash with something that the server has added to the stored object.

use serde_json::Value as Json;

use super::at;
use crate::k8s::redact::fingerprint;
use crate::k8s::validate::IMAGE_VOLUMES;
use crate::review::diff::objects::Delta;

pub(super) struct Leftover {
    pub(super) path: &'static str,
    /// Follows the object's name.
    pub(super) change: String,
    pub(super) remedy: &'static str,
}

pub(super) fn find(delta: &Delta<'_>, kubernetes: Option<u32>) -> Option<Leftover> {
    let (name, old, new) = (&delta.pair.name, &delta.old, &delta.new);
    let of_kind = match (name.group.as_str(), name.kind.as_str()) {
        ("apps", "Deployment") if at(old, "spec.strategy.type") != "Recreate" => {
            strategy("spec.strategy", "Recreate", delta)
        }
        // The server adds a `rollingUpdate` only where it chooses the type too.
        ("apps", "StatefulSet") if at(old, "spec.updateStrategy.type").as_str().is_none_or(str::is_empty) => {
            strategy("spec.updateStrategy", "OnDelete", delta)
        }
        ("", "Service") if at(old, "spec.clusterIP") == "None" && at(new, "spec.clusterIP").is_null() => {
            matches!(at(new, "spec.type").as_str(), Some("NodePort" | "LoadBalancer")).then(|| Leftover {
                path: "spec.type",
                change: "gets a type that needs an address, while it stays headless".to_owned(),
                remedy: "give the Service another name",
            })
        }
        ("", "Service") if !delta.fields.is_empty() => second_family(old, new),
        // The server stores such an item without its key, and then cannot merge anything into the object.
        ("", "ServiceAccount") if old["secrets"].as_array().into_iter().flatten().any(|it| it["name"] == "") => {
            (!delta.fields.is_empty()).then(|| Leftover {
                path: "secrets",
                change: "changes while it has a secret with an empty name".to_owned(),
                remedy: "remove that item, and delete the object by hand",
            })
        }
        ("", "Node") if !delta.fields.is_empty() => {
            let (one, first) = (at(new, "spec.podCIDR").as_str()?, at(new, "spec.podCIDRs")[0].as_str()?);
            (!one.is_empty() && one != first).then(|| Leftover {
                path: "spec.podCIDRs",
                change: "has `podCIDRs` that do not start with its `podCIDR`".to_owned(),
                remedy: "make the two equal",
            })
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => stored_version(old, new),
        // The server stores no empty mapping, and then takes this one for a change.
        ("storage.k8s.io", "StorageClass") if new["parameters"].as_object().is_some_and(|all| all.is_empty()) => {
            (!delta.fields.is_empty()).then(|| Leftover {
                path: "parameters",
                change: "changes while it has `parameters: {}`".to_owned(),
                remedy: "remove the empty `parameters`",
            })
        }
        _ => None,
    };
    of_kind.or_else(|| matches!(name.group.as_str(), "apps" | "batch").then(|| volume_source(old, new, kubernetes))?)
}

/// A Service keeps its second family of addresses until its policy says otherwise.
fn second_family(old: &Json, new: &Json) -> Option<Leftover> {
    let families = |service| at(service, "spec.ipFamilies").as_array().map_or(0, Vec::len);
    let policy = |service| at(service, "spec.ipFamilyPolicy").as_str().unwrap_or_default();
    // A headless Service without a selector gets both families, whatever the cluster has.
    let has_no_selector = |service| at(service, "spec.selector").as_object().is_none_or(|all| all.is_empty());
    let has_both =
        at(old, "spec.clusterIP") == "None" && has_no_selector(old) && matches!(policy(old), "" | "RequireDualStack");
    let stays_dual = match policy(new) {
        "" => policy(old).is_empty() && has_no_selector(new),
        policy => policy.ends_with("DualStack"),
    };
    ((has_both || families(old) == 2) && families(new) == 1 && stays_dual).then(|| Leftover {
        path: "spec.ipFamilies",
        change: "lists one family of addresses, while it stays dual-stack".to_owned(),
        remedy: "set `ipFamilyPolicy: SingleStack`",
    })
}

/// A volume without a source has got an `emptyDir`.
fn volume_source(old: &Json, new: &Json, kubernetes: Option<u32>) -> Option<Leftover> {
    let is_dropped =
        |volume: &Json| !volume["image"].is_null() && kubernetes.is_some_and(|minor| minor < IMAGE_VOLUMES);
    let gets_source = |path: &&str| {
        let volumes = |object| at(object, path).as_array().into_iter().flatten();
        let has_source = |volume: &Json| {
            volume.as_object().is_none_or(|all| all.iter().any(|(key, it)| key != "name" && !it.is_null()))
        };
        let mut bare = volumes(old).filter(|volume| !has_source(volume));
        bare.any(|bare| {
            volumes(new)
                .any(|it| it["name"] == bare["name"] && has_source(it) && it["emptyDir"].is_null() && !is_dropped(it))
        })
    };
    let path =
        ["spec.template.spec.volumes", "spec.jobTemplate.spec.template.spec.volumes"].into_iter().find(gets_source)?;
    let change = "gives a volume a source, while the server's default `emptyDir` stays".to_owned();
    Some(Leftover { path, change, remedy: "give the volume another name" })
}

/// An apply removes only what an earlier one has set, so a default stays.
fn strategy(path: &'static str, wanted: &str, delta: &Delta<'_>) -> Option<Leftover> {
    let was_written = !at(&delta.old, path)["rollingUpdate"].is_null();
    (at(&delta.new, path)["type"] == wanted && !was_written).then(|| Leftover {
        path,
        change: format!("changes its strategy to {wanted}, while the server's default `rollingUpdate` stays"),
        remedy: "write out `rollingUpdate` in one commit, and replace it in the next",
    })
}

fn stored_version(old: &Json, new: &Json) -> Option<Leftover> {
    let [old, new] = [old, new].map(|crd| at(crd, "spec.versions").as_array());
    let stored = old?.iter().find(|version| version["storage"] == true)?["name"].as_str()?;
    let may_be_it =
        |version: &Json| version["name"].as_str().is_none_or(|it| it == stored || !fingerprint::is_plain(it));
    (fingerprint::is_plain(stored) && !new?.iter().any(may_be_it)).then(|| Leftover {
        path: "spec.versions",
        change: format!("drops {stored}, in which its objects are stored"),
        remedy: "keep that version until they are migrated and it has left `status.storedVersions`",
    })
}
