//! Edits that only write out a default of the server, or leave one out, inside a pod's spec, a claim or a volume.

use serde_json::Value as Json;

use crate::review::diff::report::Field;

/// By the name of the field.
fn default(key: &str) -> Option<&'static str> {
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
        "volumeMode" => "Filesystem",
        "securityContext" => "{}",
        _ => return None,
    })
}

pub(super) fn is_same(field: &Field) -> bool {
    let Some((parent, key)) = field.path.rsplit_once('.').filter(|_| field.path.starts_with("spec.") && !field.secret)
    else {
        return false;
    };
    // The server does not store these of a StatefulSet's claim.
    if parent.starts_with("spec.volumeClaimTemplates[") && parent.ends_with(']') && matches!(key, "apiVersion" | "kind")
    {
        return true;
    }
    let is_default = |value: &Json| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        default(key).is_some_and(|default| text == default || text.is_empty())
    };
    default(key).is_some() && field.old.iter().chain(&field.new).all(is_default)
}
