//! A live cluster: the way to its API server, and what gen sends to it, compares in it and reads from it.

pub(crate) mod apply;
mod bootstrap;
mod cleanup;
mod client;
mod context;
pub(crate) mod drift;
mod identity;
mod inspect;
mod leftovers;
pub(crate) mod node_keys;
mod readiness;
pub(crate) mod schemas;
pub(crate) mod status;
mod sync;
mod versions;
mod wanted;
pub(crate) mod workloads;

pub(crate) use self::client::{Address, Client, Connection};
pub(crate) use self::context::Context;
use self::identity::identify;
pub(crate) use self::identity::identify_managed;
use crate::k8s::object::{ObjectKey, kinds};

/// The field manager of Flux's own applies. Under any other name, a field that leaves git would stay in the cluster.
const MANAGER: &str = "kustomize-controller";

type Json = serde_json::Value;

/// The text at a JSON pointer; empty if there is none.
fn text<'a>(object: &'a Json, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Json::as_str).unwrap_or("")
}

/// The items of the list at a JSON pointer; none if there is no list.
fn items<'a>(object: &'a Json, pointer: &str) -> &'a [Json] {
    object.pointer(pointer).and_then(Json::as_array).map_or(&[], Vec::as_slice)
}

/// The Kustomization that the owner labels of a live object name.
fn owner(object: &Json) -> ObjectKey {
    let label =
        |name: &str| object["metadata"]["labels"][format!("{}/{name}", kinds::KUSTOMIZE_GROUP)].as_str().unwrap_or("");
    ObjectKey::new("Kustomization", label("namespace"), label("name"))
}
