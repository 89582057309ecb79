//! The rules of a pod's spec as a whole, and those that hold between its containers and volumes.

use super::{INT32, LABELS, pod_annotations, resources};
use crate::base::diag::nearest;
use crate::format::yaml::Node;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const SYSCTL: Form = form("is not the name of a sysctl", "write it like `net.core.somaxconn`", |text| {
    let is_part = |part: &str| !part.is_empty() && has_only(part, "-_") && part.trim_matches(['-', '_']) == part;
    text.len() <= 253 && !text.contains(char::is_uppercase) && text.split(['.', '/']).all(is_part)
});
const NOT_OF_NETWORK: Form =
    form("would change the node's network", "remove it", |name| !name.replace('/', ".").starts_with("net."));
const NOT_OF_IPC: Form = form("would change the node's IPC", "remove it", |name| {
    let name = name.replace('/', ".");
    !["kernel.shm", "kernel.msg", "fs.mqueue."].iter().any(|start| name.starts_with(start)) && name != "kernel.sem"
});
const SEARCH: Form = form("is not a domain", SUBDOMAIN.hint, |text| {
    text == "." || (SUBDOMAIN.test)(&text.strip_suffix('.').unwrap_or(text).replace('_', "a"))
});

const ON_WINDOWS: Rules = &[
    NotAmong("hostPID hostIPC", "true"),
    Forbidden("hostUsers shareProcessNamespace"),
    Inside(
        "securityContext containers.*.securityContext initContainers.*.securityContext",
        &[
            Forbidden("appArmorProfile seLinuxOptions seccompProfile runAsUser runAsGroup"),
            Forbidden(
                "fsGroup fsGroupChangePolicy sysctls supplementalGroups supplementalGroupsPolicy seLinuxChangePolicy",
            ),
            Forbidden("capabilities readOnlyRootFilesystem privileged allowPrivilegeEscalation procMount"),
        ],
    ),
];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "Pod" => &[
            Required("spec"),
            Code(pod_annotations::check),
            If(Set("spec.schedulingGates"), &[Forbidden("spec.nodeName")]),
        ],
        "PodTemplateSpec" => &[Required("spec"), Code(pod_annotations::check)],
        "PodTemplate" => &[Required("template")],
        "PodSpec" => &[
            Forbidden("ephemeralContainers"),
            Between("activeDeadlineSeconds", 1, INT32),
            // A StatefulSet replaces both with its own.
            Code(|pod, validator| {
                if validator.kind != "StatefulSet" {
                    rule::apply(&[Is("hostname subdomain", &LABEL)], pod, validator)
                }
            }),
            Inside("overhead", resources::AMOUNTS),
            Is("nodeName priorityClassName runtimeClassName serviceAccountName", &SUBDOMAIN),
            If(Unset("serviceAccountName"), &[Is("serviceAccount", &SUBDOMAIN)]),
            NotEmpty("runtimeClassName preemptionPolicy"),
            Inside("nodeSelector", LABELS),
            Code(check_container_names),
            Inside(
                "initContainers.*",
                &[If(
                    Differs("restartPolicy", "Always"),
                    &[Forbidden("lifecycle livenessProbe readinessProbe startupProbe")],
                )],
            ),
            // 1.34 drops what it does not support.
            Versions(
                0,
                33,
                &[Forbidden("containers.*.restartPolicy"), Among("initContainers.*.restartPolicy", "Always")],
            ),
            Versions(
                35,
                u32::MAX,
                &[Among("containers.*.restartPolicy initContainers.*.restartPolicy", "Always|OnFailure|Never")],
            ),
            If(Equals("restartPolicy", "Never"), &[Among("containers.*.resizePolicy.*.restartPolicy", "NotRequired")]),
            If(Equals("dnsPolicy", "None"), &[Required("dnsConfig.nameservers")]),
            If(Equals("shareProcessNamespace", "true"), &[NotAmong("hostPID", "true")]),
            If(
                Equals("hostUsers", "false"),
                &[
                    NotAmong("hostPID hostIPC", "true"),
                    Versions(33, 34, &[NotAmong("hostNetwork", "true")]),
                    Versions(34, u32::MAX, &[Forbidden("containers.*.volumeDevices initContainers.*.volumeDevices")]),
                ],
            ),
            If(
                Differs("hostUsers", "false"),
                &[Versions(
                    33,
                    u32::MAX,
                    &[NotAmong(
                        "containers.*.securityContext.procMount initContainers.*.securityContext.procMount",
                        "Unmasked",
                    )],
                )],
            ),
            If(Equals("os.name", "windows"), ON_WINDOWS),
            If(
                Equals("os.name", "linux"),
                &[Forbidden(
                    "securityContext.windowsOptions containers.*.securityContext.windowsOptions \
                 initContainers.*.securityContext.windowsOptions",
                )],
            ),
            If(Equals("hostNetwork", "true"), &[Is("securityContext.sysctls.*.name", &NOT_OF_NETWORK)]),
            If(Equals("hostIPC", "true"), &[Is("securityContext.sysctls.*.name", &NOT_OF_IPC)]),
            Versions(34, u32::MAX, resources::OF_POD),
            Code(check_host_ports),
            Code(check_host_processes),
            Code(check_sleep),
            Code(check_claims),
            // A StatefulSet's claims are volumes too, so its own rules check its mounts.
            Code(|pod, validator| {
                if validator.kind != "StatefulSet" {
                    check_mounts(pod, &[], validator)
                }
            }),
        ],
        "PodSecurityContext" => &[
            Between("runAsUser runAsGroup fsGroup supplementalGroups.*", 0, INT32),
            NotEmpty("fsGroupChangePolicy supplementalGroupsPolicy seLinuxChangePolicy"),
            Among("seLinuxChangePolicy", "Recursive|MountOption"),
            Is("sysctls.*.name", &SYSCTL),
            Distinct("sysctls.*.name"),
        ],
        "PodDNSConfig" => &[
            MaxItems("nameservers", 3),
            MaxItems("searches", 32),
            NotEmpty("nameservers.* searches.*"),
            Is("nameservers.*", &IP),
            Is("searches.*", &SEARCH),
        ],
        "PodDNSConfigOption" => &[Required("name")],
        "HostAlias" => &[Is("ip", &IP), NotEmpty("hostnames.*"), Is("hostnames.*", &SUBDOMAIN)],
        "PodOS" => &[Among("name", "linux|windows")],
        "PodReadinessGate" => &[Is("conditionType", &QUALIFIED)],
        "PodSchedulingGate" => &[Is("name", &QUALIFIED)],
        "PodResourceClaim" => &[
            Is("name", &LABEL),
            ExactlyOne("resourceClaimName resourceClaimTemplateName"),
            Is("resourceClaimName resourceClaimTemplateName", &SUBDOMAIN),
        ],
        _ => return None,
    })
}

/// The names in a list; `None` if any is unknown.
pub(super) fn names<'a>(node: &'a Node, list: &str, name: &str) -> Option<Vec<&'a str>> {
    rule::text(node, list)?;
    node.list_at(&[list]).iter().map(|item| rule::text(item, name)).collect()
}

/// The schema finds a name that repeats within one list.
fn check_container_names(pod: &Node, validator: &mut Validator<'_>) {
    rule::each(pod, "initContainers.*.name", validator, &mut |name, validator| {
        if pod.list_at(&["containers"]).iter().any(|other| rule::text(other, "name") == Some(name.text())) {
            validator.fault(&name.span, "", "is also the name of a container", "rename one of the two");
        }
    });
}

fn check_host_ports(pod: &Node, validator: &mut Validator<'_>) {
    check_ports_at(pod, "containers.*.ports.*", rule::text(pod, "hostNetwork") == Some("true"), validator);
    // Init containers run one at a time.
    rule::each(pod, "initContainers.*", validator, &mut |one, validator| {
        check_ports_at(one, "ports.*", false, validator)
    });
}

fn check_ports_at(node: &Node, path: &str, is_on_host: bool, validator: &mut Validator<'_>) {
    let mut taken = Vec::new();
    rule::each(node, path, validator, &mut |port, validator| {
        let Some(number) = rule::given(port, "hostPort").filter(|number| number.text() != "0") else { return };
        let protocol = rule::text(port, "protocol").map(|protocol| if protocol.is_empty() { "TCP" } else { protocol });
        let key = [Some(number.text()), protocol, rule::text(port, "hostIP")];
        if is_on_host && rule::given(port, "containerPort").is_some_and(|own| own.text() != number.text()) {
            let problem = "differs from `containerPort`, although `hostNetwork` is true";
            validator.fault(&number.span, "hostPort", problem, "make the two equal");
        } else if taken.contains(&key) && !key.contains(&None) {
            validator.fault(&number.span, "hostPort", "is taken by an earlier port", "use another");
        }
        taken.push(key);
    });
}

/// On Windows, either all containers are processes of the host, or none is.
fn check_host_processes(pod: &Node, validator: &mut Validator<'_>) {
    const PATH: &str = "securityContext.windowsOptions.hostProcess";
    let containers = || pod.list_at(&["containers"]).iter().chain(pod.list_at(&["initContainers"]));
    let Some(mark) = containers().chain([pod]).filter_map(|it| rule::given(it, PATH)).find(|it| it.text() == "true")
    else {
        return;
    };
    let of_pod = rule::text(pod, PATH);
    let is_ordinary = |container| match rule::text(container, PATH) {
        Some("") => matches!(of_pod, Some("" | "false")),
        own => own == Some("false") || (own.is_some() && of_pod == Some("false")),
    };
    if containers().any(is_ordinary) || matches!(rule::text(pod, "hostNetwork"), Some("" | "false")) {
        let hint = "set `hostProcess` for the whole pod, and `hostNetwork: true`";
        validator.fault(&mark.span, "", "runs only partly as a process of the host", hint);
    }
}

fn check_sleep(pod: &Node, validator: &mut Validator<'_>) {
    let sleeps = "containers.*.lifecycle.*.sleep.seconds initContainers.*.lifecycle.*.sleep.seconds";
    rule::each(pod, sleeps, validator, &mut |seconds, validator| {
        let grace = rule::text(pod, "terminationGracePeriodSeconds").map(|text| text.parse().unwrap_or(30_i64));
        if seconds.text().parse::<i64>().ok().zip(grace).is_some_and(|(sleep, grace)| sleep > grace) {
            let hint = "shorten it, or raise `terminationGracePeriodSeconds`, which is 30 by default";
            validator.fault(&seconds.span, "", "is longer than the pod's grace period", hint);
        }
    });
}

fn check_claims(pod: &Node, validator: &mut Validator<'_>) {
    let claims = "containers.*.resources.claims.*.name initContainers.*.resources.claims.*.name";
    rule::each(pod, claims, validator, &mut |name, validator| {
        if names(pod, "resourceClaims", "name").is_some_and(|known| !known.contains(&name.text())) {
            validator.fault(
                &name.span,
                "",
                "is not among the pod's `resourceClaims`",
                "add it there, or correct the name",
            );
        }
    });
}

/// `claims` are the names of more volumes.
pub(super) fn check_mounts(pod: &Node, claims: &[&str], validator: &mut Validator<'_>) {
    let Some(volumes) = names(pod, "volumes", "name") else { return };
    let known = || volumes.iter().chain(claims).copied();
    // A volume without a name is a fault of its own, and may be the one that is meant.
    if volumes.contains(&"") {
        return;
    }
    rule::each(pod, "containers.* initContainers.*", validator, &mut |container, validator| {
        rule::each(container, "volumeMounts.*.name volumeDevices.*.name", validator, &mut |name, validator| {
            if !name.text().is_empty() && !known().any(|volume| volume == name.text()) {
                let hint = nearest(name.text(), known())
                    .map_or("add the volume, or correct the name".to_owned(), |near| format!("did you mean `{near}`?"));
                validator.fault(&name.span, "", "is not the name of any volume of the pod", &hint);
            }
        });
        rule::each(container, "volumeDevices.*.name", validator, &mut |name, validator| {
            let is_named = |item: &&Node| item.text_at(&["name"]) == name.text();
            let is_no_claim =
                |volume: &Node| ["persistentVolumeClaim", "ephemeral"].iter().all(|key| volume.get(key).is_none());
            if container.list_at(&["volumeMounts"]).iter().any(|mount| is_named(&mount)) {
                validator.fault(
                    &name.span,
                    "",
                    "is among the `volumeMounts` too",
                    "remove it from `volumeMounts` or from `volumeDevices`",
                );
            } else if pod.list_at(&["volumes"]).iter().find(is_named).is_some_and(is_no_claim) {
                validator.fault(&name.span, "", "names a volume that is no claim", "use a `persistentVolumeClaim`");
            }
        });
    });
}
