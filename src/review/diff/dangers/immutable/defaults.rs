//! Edits that change nothing that the server stores, inside a pod's spec, a claim or a volume: above all those that
//! only write out a default, or leave one out.

use serde_json::Value as Json;

use super::at;
use crate::review::diff::objects::Delta;
use crate::review::diff::report::Field;

/// For the field `key` of the one at `parent`.
fn default(parent: &str, key: &str, delta: &Delta<'_>) -> Option<&'static str> {
    Some(match key {
        "hostNetwork" | "hostPID" | "hostIPC" | "stdin" | "stdinOnce" | "tty" | "readOnly" => "false",
        "initialDelaySeconds" | "hostPort" => "0",
        "timeoutSeconds" | "successThreshold" => "1",
        "failureThreshold" => "3",
        "periodSeconds" => "10",
        "defaultMode" => "420",
        "scheme" => "HTTP",
        "dnsPolicy" => "ClusterFirst",
        "schedulerName" => "default-scheduler",
        "terminationMessagePath" => "/dev/termination-log",
        "terminationMessagePolicy" => "File",
        "cachingMode" => "ReadWrite",
        "allocationMode" => "ExactCount",
        "volumeMode" => "Filesystem",
        "terminationGracePeriodSeconds" if parent.ends_with("spec") => "30",
        "securityContext" if parent.ends_with("spec") => "{}",
        "protocol" if parent.contains(".ports[") => "TCP",
        "apiVersion" if parent.ends_with(".fieldRef") => "v1",
        "path" if parent.ends_with(".httpGet") => "/",
        // Only a Pod's spec is `spec` itself.
        "enableServiceLinks" if parent == "spec" => "true",
        "restartPolicy" if parent == "spec" => "Always",
        "imagePullPolicy" => pull_policy(parent, &delta.old)?,
        _ => return None,
    })
}

/// It depends on the image of the container at `path`.
fn pull_policy(path: &str, object: &Json) -> Option<&'static str> {
    let (list, name) = path.strip_suffix(']')?.split_once('[')?;
    let image = at(object, list).as_array()?.iter().find(|container| container["name"] == name)?["image"].as_str()?;
    let tag = image.split('@').next()?.rsplit('/').next()?.split_once(':').map(|(_, tag)| tag);
    Some(if tag == Some("latest") || (tag.is_none() && !image.contains('@')) { "Always" } else { "IfNotPresent" })
}

/// A mapping that holds nothing but such mappings.
fn is_hollow(value: &Json) -> bool {
    value.as_object().is_some_and(|all| all.values().all(is_hollow))
}

pub(super) fn is_same(field: &Field, delta: &Delta<'_>, kubernetes: Option<u32>) -> bool {
    // The server has these mappings whether they are written or not.
    let is_always_there = matches!(field.path.rsplit('.').next(), Some("spec" | "metadata" | "devices"));
    if is_always_there && !field.secret && field.old.iter().chain(&field.new).all(is_hollow) {
        return true;
    }
    let Some((parent, key)) = field.path.rsplit_once('.').filter(|_| field.path.starts_with("spec.") && !field.secret)
    else {
        return false;
    };
    // The server does not store these of a StatefulSet's claim.
    if parent.starts_with("spec.volumeClaimTemplates[") && parent.ends_with(']') && matches!(key, "apiVersion" | "kind")
    {
        return true;
    }
    // Earlier versions refuse this field, and later ones store it.
    if kubernetes == Some(34) && key == "restartPolicy" && parent.contains("spec.containers[") && !parent.contains("].")
    {
        return true;
    }
    let Some(default) = default(parent, key, delta) else { return false };
    let is_default = |value: &Json| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        text == default || text.is_empty()
    };
    field.old.iter().chain(&field.new).all(is_default)
}
