//! What the server takes with a warning: fields without effect, deprecated ones, and values that may be misread.

use crate::format::yaml::Node;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rule, Rules};
use crate::k8s::validate::structure::Validator;

const NODE_LABEL: Form = form(
    "is a deprecated label of nodes",
    "use `kubernetes.io/arch` or `/os`, `topology.kubernetes.io/region` or `/zone`, \
     `node.kubernetes.io/instance-type` or `node-role.kubernetes.io/control-plane`",
    |key| {
        !matches!(
            key.split_once('/'),
            Some(
                ("beta.kubernetes.io", "arch" | "os" | "instance-type")
                    | ("failure-domain.beta.kubernetes.io", "region" | "zone")
                    | ("node-role.kubernetes.io", "master")
            )
        )
    },
);
/// What is no address or range at all is for the rules to refuse.
const PLAIN_IP: Form =
    form(STANDARD_IP.problem, STANDARD_IP.hint, |text| ip(text).is_none() || (STANDARD_IP.test)(text));
const PLAIN_CIDR: Form =
    form(STANDARD_CIDR.problem, STANDARD_CIDR.hint, |text| network(text).is_none() || (STANDARD_CIDR.test)(text));
const HOST_NAME: Form =
    form("has a dot, and so makes odd host names for its pods", "write `-` for each dot", |it| !it.contains('.'));

const REMOVED_VOLUMES: Rule = Unwanted(
    "cephfs flocker glusterfs photonPersistentDisk quobyte rbd scaleIO storageos",
    "is a kind of volume that Kubernetes no longer mounts",
    "use a CSI driver",
);
const OLD_CLASS: Rule = Inside(
    "metadata.annotations",
    &[Key(
        "volume.beta.kubernetes.io/storage-class",
        &[Unwanted("", "is deprecated", "replace it with `spec.storageClassName`, with the same value")],
    )],
);
const WITHOUT_SELECTOR: Rule =
    If(Unset("labelSelector"), &[Unwanted("", "matches no pod", "add a selector; `{}` matches every pod")]);
const IGNORED: &str = "has no effect";

pub(super) fn rules(group: &str, name: &str) -> Rules {
    match (group, name) {
        ("apps", "Deployment" | "ReplicaSet") | ("batch", "Job" | "CronJob") => &[Is("metadata.name", &HOST_NAME)],
        ("apps", "StatefulSetSpec") => &[NotNegative("revisionHistoryLimit")],
        ("core", "PodSpec") => &[
            NotNegative("terminationGracePeriodSeconds"),
            Keys("nodeSelector", &NODE_LABEL),
            Inside("imagePullSecrets.*", &[Required("name")]),
            Is("dnsConfig.nameservers.* hostAliases.*.ip", &PLAIN_IP),
            Code(check_ports),
        ],
        ("core", "ContainerPort") => &[If(Equals("hostPort", "|0"), &[Unwanted("hostIP", IGNORED, "set `hostPort`")])],
        ("core", "NodeSelectorRequirement") => &[Is("key", &NODE_LABEL)],
        ("core", "PreferredSchedulingTerm") => &[Is("preference.matchExpressions.*.values.*", &LABEL_VALUE)],
        ("core", "PodAffinityTerm") => &[WITHOUT_SELECTOR],
        ("core", "TopologySpreadConstraint") => &[WITHOUT_SELECTOR, Is("topologyKey", &NODE_LABEL)],
        ("core", "Volume") => &[
            REMOVED_VOLUMES,
            Unwanted("gitRepo", "is deprecated, and off by default", "clone into an `emptyDir` in an init container"),
            NotEmpty("projected.sources.*"),
            Code(check_files),
        ],
        ("core", "PersistentVolume") => {
            &[OLD_CLASS, Inside("spec", &[REMOVED_VOLUMES, NotAmong("persistentVolumeReclaimPolicy", "Recycle")])]
        }
        ("core", "PersistentVolumeClaim") => &[OLD_CLASS],
        ("core", "Service") => &[Inside(
            "metadata.annotations",
            &[Key(
                "service.kubernetes.io/topology-aware-hints",
                &[Unwanted("", "is deprecated", "replace it with `service.kubernetes.io/topology-mode`")],
            )],
        )],
        ("core", "ServiceSpec") => &[
            Is("clusterIP externalIPs.* loadBalancerIP", &PLAIN_IP),
            Is("loadBalancerSourceRanges.*", &PLAIN_CIDR),
            If(Differs("type", "ExternalName"), &[Unwanted("externalName", IGNORED, "remove it")]),
            If(Equals("type", "ExternalName"), &[Unwanted("externalIPs", IGNORED, "remove it")]),
            If(
                Equals("clusterIP", "None"),
                &[
                    Unwanted("externalIPs loadBalancerIP", IGNORED, "remove it"),
                    If(Equals("sessionAffinity", "ClientIP"), &[Unwanted("sessionAffinity", IGNORED, "remove it")]),
                ],
            ),
        ],
        ("core", "Endpoints") => &[Unwanted("", "is of a deprecated kind", "use an EndpointSlice")],
        ("core", "EndpointAddress") => &[Is("ip", &PLAIN_IP)],
        ("core", "ServiceAccount") => &[Inside(
            "metadata.annotations",
            &[Key(
                "kubernetes.io/enforce-mountable-secrets",
                &[Unwanted("", "is deprecated", "remove it, and keep Secrets apart by namespaces")],
            )],
        )],
        ("core", "NodeSpec") => &[Unwanted("externalID configSource", IGNORED, "remove it")],
        ("discovery", "EndpointSlice") => {
            &[If(Equals("addressType", "FQDN"), &[Unwanted("addressType", "is deprecated", "use IP addresses")])]
        }
        ("networking", "IPBlock") => &[Is("cidr except.*", &PLAIN_CIDR)],
        ("networking", "Ingress") => &[If(
            Unset("spec.ingressClassName"),
            &[Inside(
                "metadata.annotations",
                &[Key("kubernetes.io/ingress.class", &[Unwanted("", "is deprecated", "set `spec.ingressClassName`")])],
            )],
        )],
        _ => &[],
    }
}

/// The containers of a pod share their ports.
fn check_ports(pod: &Node, validator: &mut Validator<'_>) {
    let (mut names, mut numbers) = (Vec::new(), Vec::new());
    rule::each(pod, "initContainers.* containers.*", validator, &mut |container, validator| {
        // What repeats within one container is refused.
        let (earlier_names, earlier_numbers) = (names.len(), numbers.len());
        rule::each(container, "ports.*", validator, &mut |port, validator| {
            let name = rule::given(port, "name").map(Node::text);
            let protocol = rule::text(port, "protocol").map(|text| if text.is_empty() { "TCP" } else { text });
            let number = rule::given(port, "containerPort").map(Node::text).zip(protocol);
            if number.is_some() && numbers[..earlier_numbers].contains(&number) {
                validator.fault(
                    &port.span,
                    "",
                    "is a port of an earlier container too",
                    "change one of the two; only one container can listen on it",
                );
            } else if name.is_some() && names[..earlier_names].contains(&name) {
                let hint = "rename it; a Service finds only the first";
                validator.fault(&port.span, "name", "is that of a port of an earlier container", hint);
            }
            names.push(name);
            numbers.push(number);
        });
    });
}

fn check_files(volume: &Node, validator: &mut Validator<'_>) {
    const PATHS: &str = "configMap.items.*.path secret.items.*.path downwardAPI.items.*.path \
        projected.sources.*.*.items.*.path projected.sources.*.serviceAccountToken.path";
    let is_within =
        |inner: &str, outer| inner.strip_prefix(outer).is_some_and(|it| it.is_empty() || it.starts_with('/'));
    let mut seen: Vec<&str> = Vec::new();
    rule::each(volume, PATHS, validator, &mut |path, validator| {
        if seen.iter().any(|earlier| is_within(earlier, path.text()) || is_within(path.text(), earlier)) {
            validator.fault(&path.span, "", "overlaps with an earlier file of the volume", "give it another path");
        }
        seen.push(path.text());
    });
}
