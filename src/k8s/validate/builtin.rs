//! Where the API server's checks of built-in kinds differ from their published schemas: the most common cases.

use super::metadata;
use super::structure::Validator;
use crate::format::yaml::{Node, Tag};
use crate::k8s::object;
use crate::k8s::object::names::{self, LABEL_RULE};

/// Whether the server does without a field that the schema calls required, by a default or by taking its zero value.
pub(super) fn is_optional(name: &str, schema: &Node) -> bool {
    let has = |field: &str| schema.dig(&["properties", field]).is_some();
    match name {
        "apiGroup" | "value" | "seconds" | "limits" | "status" => !has("periodSeconds"),
        "spec" => has("metadata") && !has("status"),
        "service" => has("port") && !has("name"),
        _ => false,
    }
}

/// `name` is that of the mapping's definition.
pub(super) fn check(name: &str, node: &Node, validator: &mut Validator<'_>) {
    let mut require = |fields: &[&str]| {
        for field in fields.iter().filter(|field| {
            node.get(field)
                .is_none_or(|value| value.is_empty() || (value.scalar().is_some() && value.text().is_empty()))
        }) {
            validator.fault(&node.span, field, "is missing", "add it");
        }
    };
    match name {
        "apps.v1.Deployment" | "apps.v1.StatefulSet" | "apps.v1.DaemonSet" | "apps.v1.ReplicaSet" => {
            require(&["spec"]);
            check_selector(node, validator);
            let policy = node.dig(&["spec", "template", "spec", "restartPolicy"]);
            if let Some(policy) = policy.filter(|policy| matches!(policy.text(), "Never" | "OnFailure")) {
                validator.fault(
                    &policy.span,
                    "spec.template.spec.restartPolicy",
                    "must be `Always`",
                    "remove it, or use a Job",
                );
            }
        }
        "batch.v1.Job"
        | "batch.v1.CronJob"
        | "batch.v1.JobTemplateSpec"
        | "core.v1.Pod"
        | "core.v1.Service"
        | "core.v1.PodTemplateSpec"
        | "core.v1.PersistentVolumeClaim"
        | "networking.v1.Ingress" => require(&["spec"]),
        "core.v1.PersistentVolumeClaimSpec" => require(&["accessModes", "resources"]),
        "core.v1.ServiceSpec"
            if node.text_at(&["clusterIP"]) != "None"
                && node.text_at(&["type"]) != "ExternalName"
                && !node.has_unknown() =>
        {
            require(&["ports"])
        }
        "core.v1.Probe" if !["exec", "httpGet", "tcpSocket", "grpc"].iter().any(|way| node.get(way).is_some()) => {
            validator.fault(&node.span, "", "has no handler", "add `httpGet`, `tcpSocket`, `exec` or `grpc`")
        }
        "core.v1.HTTPGetAction" | "core.v1.TCPSocketAction" => check_port_name(node, "port", validator),
        "batch.v1.CronJobSpec" => {
            let is_wrong = |text: &str| !text.starts_with('@') && text.split_whitespace().count() != 5;
            if let Some(schedule) = node.get("schedule").filter(|value| !value.has_unknown() && is_wrong(value.text()))
            {
                validator.fault(
                    &schedule.span,
                    "schedule",
                    "must have five fields",
                    "write minute, hour, day, month and weekday",
                );
            }
        }
        "rbac.v1.Subject" => {
            let is_known = |kind: &str| matches!(kind, "ServiceAccount" | "User" | "Group");
            check_text(node, "kind", is_known, "use ServiceAccount, User or Group", validator)
        }
        "core.v1.Container" => {
            require(&["image"]);
            check_text(node, "name", names::is_dns_label, LABEL_RULE, validator);
        }
        "core.v1.Volume" => check_text(node, "name", names::is_dns_label, LABEL_RULE, validator),
        "core.v1.ContainerPort" => {
            check_port(node, "containerPort", validator);
            check_text(
                node,
                "name",
                |name| name.len() <= 15 && names::is_dns_label(name),
                "use up to 15 lower-case letters, digits and `-`",
                validator,
            );
        }
        "core.v1.ServicePort" => {
            check_port(node, "port", validator);
            check_port_name(node, "targetPort", validator);
        }
        "core.v1.PodSpec" => check_mounts(node, validator),
        "batch.v1.JobSpec" => {
            let pod = node.dig(&["template", "spec"]).filter(|pod| pod.is_map());
            if let Some(pod) = pod.filter(|pod| matches!(pod.text_at(&["restartPolicy"]), "" | "Always")) {
                validator.fault(
                    &pod.span,
                    "template.spec.restartPolicy",
                    "must be set for a job",
                    "write `Never` or `OnFailure`",
                );
            }
        }
        "meta.v1.LabelSelector" => metadata::check_labels(node.get("matchLabels"), "matchLabels", validator),
        "core.v1.ConfigMap" => check_keys(node, validator),
        "core.v1.Secret" => {
            check_keys(node, validator);
            check_secret_type(node, validator);
        }
        _ => {}
    }
    if let ("core.v1.ServiceSpec", ports @ [_, _, ..]) = (name, node.list_at(&["ports"])) {
        for port in ports.iter().filter(|port| port.is_map() && port.text_at(&["name"]).is_empty()) {
            validator.fault(&port.span, "ports", "has several ports, and this one has no name", "name each");
        }
    }
}

/// A number in quotes is taken for a port's name, and a name needs a letter.
fn check_port_name(node: &Node, field: &str, validator: &mut Validator<'_>) {
    let is_quoted_number =
        |port: &&Node| port.scalar().is_some_and(|scalar| scalar.tag == Tag::Str) && port.text().parse::<u32>().is_ok();
    if let Some(port) = node.get(field).filter(is_quoted_number) {
        validator.fault(&port.span, field, "is a number in quotes", "remove the quotes");
    }
}

fn check_text(node: &Node, field: &str, valid: fn(&str) -> bool, rule: &str, validator: &mut Validator<'_>) {
    if let Some(value) =
        node.get(field).filter(|value| !value.text().is_empty() && !value.has_unknown() && !valid(value.text()))
    {
        validator.fault(&value.span, field, "is not a valid name", rule);
    }
}

fn check_port(node: &Node, field: &str, validator: &mut Validator<'_>) {
    if let Some(port) =
        node.get(field).filter(|port| port.text().parse::<i64>().is_ok_and(|number| !(1..=65535).contains(&number)))
    {
        validator.fault(&port.span, field, "is not a port", "use 1 to 65535");
    }
}

fn check_keys(object: &Node, validator: &mut Validator<'_>) {
    let is_known = |field: &str, key: &str| {
        object
            .get(field)
            .is_some_and(|map| map.entries().iter().any(|entry| entry.key.text == key && entry.key.tag != Tag::Unknown))
    };
    for (field, key, value) in object::data_values(object) {
        if (key.len() > 253 || !key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)))
            && is_known(field, key)
        {
            validator.fault(&value.span, field, "has an invalid key", "use letters, digits, `-`, `_` and `.`");
        }
    }
}

fn check_secret_type(secret: &Node, validator: &mut Validator<'_>) {
    let has_unknown_keys = ["data", "stringData"].iter().filter_map(|field| secret.get(field)).any(|values| {
        values.entries().iter().any(|entry| entry.key.tag == Tag::Unknown) || (!values.is_map() && values.has_unknown())
    });
    if let Some((problem, hint)) = object::secret_type::fault(secret).filter(|_| !has_unknown_keys) {
        validator.fault(&secret.get("type").unwrap_or(secret).span, "", &problem, &hint);
    }
}

fn check_selector(workload: &Node, validator: &mut Validator<'_>) {
    let (Some(wanted), labels) =
        (workload.dig(&["spec", "selector", "matchLabels"]), workload.dig(&["spec", "template", "metadata", "labels"]))
    else {
        return;
    };
    if wanted.has_unknown() || labels.is_some_and(Node::has_unknown) {
        return;
    }
    if let Some(entry) = wanted.entries().iter().find(|entry| {
        labels.and_then(|labels| labels.get(&entry.key.text)).is_none_or(|label| label.text() != entry.value.text())
    }) {
        validator.fault(
            &entry.value.span,
            "spec.selector",
            &format!("does not match the template's label `{}`", entry.key.text),
            "make the two equal",
        );
    }
}

/// A StatefulSet's claims are volumes too, and are out of sight here.
fn check_mounts(pod: &Node, validator: &mut Validator<'_>) {
    let volumes = pod.get("volumes");
    if validator.kind == "StatefulSet" || volumes.is_some_and(Node::has_unknown) {
        return;
    }
    let mounts = ["containers", "initContainers"]
        .into_iter()
        .flat_map(|list| pod.list_at(&[list]))
        .flat_map(|container| container.list_at(&["volumeMounts"]));
    for name in mounts.filter_map(|mount| mount.get("name")).filter(|name| !name.has_unknown()) {
        if !pod.list_at(&["volumes"]).iter().any(|volume| volume.text_at(&["name"]) == name.text()) {
            validator.fault(
                &name.span,
                "volumes",
                &format!("lacks `{}`, which a container mounts", name.text()),
                "add the volume, or correct the mount's name",
            );
        }
    }
}
