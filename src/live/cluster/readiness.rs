//! Whether a live object is ready, as its own status tells.

use k8s_openapi::api::apps::v1::Deployment;
use serde::{Deserialize, Serialize};

use super::{Json, items, text};
use crate::format::keys::private_key;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(into = "&str")]
pub(crate) enum State {
    Ready,
    Suspended,
    /// Its controller has not come to a result for this version of it.
    Progressing,
    Failed,
    /// Git has it, and the cluster does not.
    Missing,
}

impl From<State> for &str {
    fn from(state: State) -> Self {
        match state {
            State::Ready => "ready",
            State::Suspended => "suspended",
            State::Progressing => "progressing",
            State::Failed => "failed",
            State::Missing => "missing",
        }
    }
}

pub(super) const UNSEEN: &str = "its controller has not looked at it yet";

fn condition<'a>(object: &'a Json, name: &str) -> Option<&'a Json> {
    items(object, "/status/conditions").iter().find(|condition| condition["type"] == name)
}

/// The state, and what the object says of it.
pub(super) fn readiness(object: &Json) -> (State, String) {
    match text(object, "/kind") {
        "Deployment" => deployment(object),
        "CustomResourceDefinition" => match condition(object, "Established") {
            Some(established) if established["status"] == "True" => (State::Ready, String::new()),
            _ => (
                State::Progressing,
                condition(object, "NamesAccepted").map_or("", |names| text(names, "/message")).to_owned(),
            ),
        },
        _ => flux_object(object),
    }
}

fn flux_object(object: &Json) -> (State, String) {
    if object["spec"]["suspend"] == true {
        return (State::Suspended, String::new());
    }
    // Such a repository is only an address, and has no status.
    if object["kind"] == "HelmRepository" && object["spec"]["type"] == "oci" {
        return (State::Ready, String::new());
    }
    let Some(ready) = condition(object, "Ready") else { return (State::Progressing, UNSEEN.to_owned()) };
    let seen = ready["observedGeneration"]
        .as_i64()
        .or(object["status"]["observedGeneration"].as_i64().filter(|seen| *seen > 0));
    let is_stale =
        seen.zip(object["metadata"]["generation"].as_i64()).is_some_and(|(seen, generation)| seen < generation);
    let message = text(ready, "/message");
    // A controller repeats what the API server said of an object, values included.
    let is_risky = message.contains("priv_key") || private_key::may_be_in(message);
    let message = if is_risky { "its message is not shown, since it may hold a key" } else { message };
    match text(ready, "/status") {
        "False" => (State::Failed, message.to_owned()),
        _ if is_stale => (State::Progressing, UNSEEN.to_owned()),
        "True" => (State::Ready, message.to_owned()),
        _ => (State::Progressing, message.to_owned()),
    }
}

fn deployment(object: &Json) -> (State, String) {
    let Deployment { metadata, spec, status } = Deployment::deserialize(object).unwrap_or_default();
    let (wanted, status) = (spec.and_then(|spec| spec.replicas).unwrap_or(1), status.unwrap_or_default());
    let available = status.available_replicas.unwrap_or(0);
    let is_current = status.observed_generation.is_none_or(|seen| Some(seen) >= metadata.generation)
        && status
            .updated_replicas
            .is_none_or(|updated| updated >= wanted && status.replicas.is_none_or(|all| all <= updated));
    match is_current && available >= wanted {
        true => (State::Ready, String::new()),
        false if is_current => (State::Progressing, format!("{available} of {wanted} pods are available")),
        false => (State::Progressing, "its new pods are not all there yet".to_owned()),
    }
}
