//! The rules of Services and their endpoints.

use super::{LABELS, NAMED_PORT, port};
use crate::format::yaml::{Node, Scalar};
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const CLUSTER_IP: Form = form(IP.problem, "write an address, or `None`", |text| text == "None" || (IP.test)(text));
const HOST: Form =
    form("is not a host name", SUBDOMAIN.hint, |text| (SUBDOMAIN.test)(text.strip_suffix('.').unwrap_or(text)));
const DOMAIN: Form = form("is not a full domain", "write it like `web.example.com`", |text| {
    let text = text.strip_suffix('.').unwrap_or(text);
    text.contains('.') && text.split('.').all(LABEL.test)
});
const NOT_V4: Form = form("is not an IPv6 address", "change it, or `addressType`", |text| text.contains(':'));
const NOT_V6: Form = form("is not an IPv4 address", "change it, or `addressType`", |text| !text.contains(':'));
const SOURCE_RANGE: Form = form(CIDR.problem, CIDR.hint, |text| (CIDR.test)(text.trim()));
const SOURCE_RANGES: Form = form("is not a list of ranges", "write it like `192.0.2.0/24,10.0.0.0/8`", |text| {
    text.trim().is_empty() || text.split(',').all(SOURCE_RANGE.test)
});

const RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
const ONE_FAMILY: Rules = &[MaxItems("clusterIPs ipFamilies", 1)];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "Service" => &[
            Required("spec"),
            Inside("metadata.annotations", &[Code(check_topology)]),
            If(
                Differs("spec.type", "LoadBalancer"),
                &[Inside("metadata.annotations", &[Key(RANGES, &[Forbidden(""), NotEmpty("")])])],
            ),
            If(
                Unset("spec.loadBalancerSourceRanges"),
                &[Inside("metadata.annotations", &[Key(RANGES, &[Is("", &SOURCE_RANGES)])])],
            ),
        ],
        "ServiceSpec" => &[
            Inside("selector", LABELS),
            Is("clusterIP clusterIPs.*", &CLUSTER_IP),
            If(Set("clusterIPs"), &[Required("clusterIP"), Code(check_first_address)]),
            MaxItems("clusterIPs ipFamilies", 2),
            Distinct("ipFamilies.*"),
            Distinct("clusterIPs.*"),
            NotEmpty(
                "externalIPs.* loadBalancerSourceRanges.* ipFamilies.* ipFamilyPolicy loadBalancerClass trafficDistribution",
            ),
            Is("externalIPs.*", &ROUTABLE_IP),
            Is("loadBalancerSourceRanges.*", &SOURCE_RANGE),
            Is("loadBalancerClass", &QUALIFIED),
            Among("trafficDistribution", "PreferClose|PreferSameZone|PreferSameNode"),
            Distinct("ports.*.name"),
            Code(check_port_names),
            Code(check_node_ports),
            If(
                Equals("type", "ExternalName"),
                &[
                    Required("externalName"),
                    Is("externalName", &HOST),
                    Forbidden("clusterIP clusterIPs ipFamilies ipFamilyPolicy"),
                ],
            ),
            If(
                Differs("type", "ExternalName"),
                &[NotEmpty("internalTrafficPolicy"), If(Differs("clusterIP", "None"), &[Required("ports")])],
            ),
            // A dry run takes any node port, but the apply that follows it does not.
            If(
                Equals("type", "NodePort|LoadBalancer"),
                &[NotAmong("clusterIP", "None"), Between("ports.*.nodePort", 0, 65535)],
            ),
            If(
                Equals("type", "|ClusterIP"),
                &[Inside("ports.*", &[If(Differs("nodePort", "0"), &[Forbidden("nodePort")])])],
            ),
            If(
                Differs("type", "NodePort|LoadBalancer"),
                &[If(Unset("externalIPs"), &[Forbidden("externalTrafficPolicy")])],
            ),
            If(
                Differs("type", "LoadBalancer"),
                &[
                    Forbidden("loadBalancerSourceRanges loadBalancerClass allocateLoadBalancerNodePorts"),
                    Among("healthCheckNodePort", "0"),
                ],
            ),
            If(Differs("externalTrafficPolicy", "Local"), &[Among("healthCheckNodePort", "0")]),
            Between("healthCheckNodePort", 0, 65535),
            If(
                Unset("ipFamilyPolicy"),
                &[If(Differs("clusterIP", "None"), ONE_FAMILY), If(Set("selector"), ONE_FAMILY)],
            ),
            If(Equals("ipFamilyPolicy", "SingleStack"), ONE_FAMILY),
            If(
                Equals("sessionAffinity", "ClientIP"),
                &[Between("sessionAffinityConfig.clientIP.timeoutSeconds", 1, 86400)],
            ),
        ],
        "ServicePort" => {
            const {
                &[
                    port("port"),
                    Is("name", &LABEL),
                    NotEmpty("appProtocol"),
                    Is("appProtocol", &QUALIFIED),
                    // Without a target, the server takes `port`.
                    Code(|node, validator| {
                        if rule::given(node, "targetPort")
                            .is_some_and(|target| !target.same_data(&Scalar::plain("0").into()))
                        {
                            rule::apply(&[Inside("targetPort", NAMED_PORT)], node, validator);
                        }
                    }),
                ]
            }
        }
        "EndpointSubset" => &[AtLeastOne("addresses notReadyAddresses"), Code(check_port_names)],
        "EndpointAddress" => {
            &[Is("ip", &ROUTABLE_IP), Is("hostname", &LABEL), NotEmpty("nodeName"), Is("nodeName", &SUBDOMAIN)]
        }
        "EndpointPort" => {
            const { &[port("port"), Is("name", &LABEL), NotEmpty("appProtocol"), Is("appProtocol", &QUALIFIED)] }
        }
        _ => return None,
    })
}

pub(super) fn slice_rules(name: &str) -> Option<Rules> {
    Some(match name {
        "EndpointSlice" => &[
            MaxItems("endpoints", 1000),
            Code(check_unnamed_ports),
            Distinct("ports.*.name"),
            If(
                Equals("addressType", "IPv4|IPv6"),
                &[
                    Is("endpoints.*.addresses.*", &ROUTABLE_IP),
                    Versions(33, u32::MAX, &[Is("endpoints.*.addresses.*", &STANDARD_IP)]),
                ],
            ),
            If(Equals("addressType", "IPv4"), &[Is("endpoints.*.addresses.*", &NOT_V6)]),
            If(Equals("addressType", "IPv6"), &[Is("endpoints.*.addresses.*", &NOT_V4)]),
            If(Equals("addressType", "FQDN"), &[Is("endpoints.*.addresses.*", &DOMAIN)]),
        ],
        "EndpointHints" => &[
            Unique("forZones.*"),
            Distinct("forNodes.*.name"),
            Is("forZones.*.name", &LABEL_VALUE),
            Is("forNodes.*.name", &SUBDOMAIN),
        ],
        "Endpoint" => &[
            MaxItems("addresses", 100),
            NotEmpty("addresses.* hostname nodeName"),
            Distinct("addresses.*"),
            Is("hostname", &LABEL),
            Is("nodeName", &SUBDOMAIN),
        ],
        "EndpointPort" => &[Is("name", &LABEL), NotEmpty("protocol appProtocol"), Is("appProtocol", &QUALIFIED)],
        _ => return None,
    })
}

fn check_topology(annotations: &Node, validator: &mut Validator<'_>) {
    const OLD: &str = "service.kubernetes.io/topology-aware-hints";
    let known = |key| annotations.get(key).filter(|value| !rule::is_unknown(value));
    if let Some((old, _)) =
        known(OLD).zip(known("service.kubernetes.io/topology-mode")).filter(|(a, b)| a.text() != b.text())
    {
        validator.fault(&old.span, OLD, "differs from `service.kubernetes.io/topology-mode`", "remove it");
    }
}

fn check_first_address(spec: &Node, validator: &mut Validator<'_>) {
    let first = spec.list_at(&["clusterIPs"]).first().filter(|first| !rule::is_unknown(first));
    if let Some((first, _)) = first.zip(rule::given(spec, "clusterIP")).filter(|(a, b)| a.text() != b.text()) {
        validator.fault(&first.span, "clusterIPs", "does not start with `clusterIP`", "make the two equal");
    }
}

fn check_port_names(spec: &Node, validator: &mut Validator<'_>) {
    if let ports @ [_, _, ..] = spec.list_at(&["ports"]) {
        for port in ports.iter().filter(|port| rule::text(port, "name") == Some("")) {
            validator.fault(&port.span, "ports", "has several ports, and this one has no name", "name each");
        }
    }
}

fn check_unnamed_ports(slice: &Node, validator: &mut Validator<'_>) {
    let mut unnamed = slice.list_at(&["ports"]).iter().filter(|port| rule::text(port, "name") == Some(""));
    if let Some(second) = unnamed.nth(1) {
        validator.fault(&second.span, "ports", "has two ports without a name", "name each");
    }
}

fn check_node_ports(spec: &Node, validator: &mut Validator<'_>) {
    let mut taken = Vec::new();
    rule::each(spec, "ports.*", validator, &mut |port, validator| {
        let number = rule::given(port, "nodePort").filter(|number| number.text() != "0");
        let Some((number, protocol)) = number.zip(rule::text(port, "protocol")) else { return };
        let key = (number.text(), if protocol.is_empty() { "TCP" } else { protocol });
        if taken.contains(&key) {
            validator.fault(&number.span, "nodePort", "is taken by an earlier port", "use another");
        }
        taken.push(key);
    });
}
