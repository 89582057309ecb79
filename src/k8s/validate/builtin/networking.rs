//! The rules of Ingresses and network policies.

use super::{NAMED_PORT, port};
use crate::format::yaml::Node;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const HOST: Form = form(
    "is not a host name",
    "use lower-case letters, digits, `-` and `.`, perhaps after `*.`, with no scheme or port",
    |text| text.len() <= 253 && (SUBDOMAIN.test)(text.strip_prefix("*.").unwrap_or(text)),
);
const NO_ADDRESS: Form = form("is an IP address", "use a host name, or leave it out", |text| ip(text).is_none());
const CLEAN_PATH: Form = form("is not a clean path", "write it without `//`, `/./`, `/../` and `%2F`", |text| {
    !["//", "/./", "/../", "%2f", "%2F"].iter().any(|part| text.contains(part))
        && !text.ends_with("/..")
        && !text.ends_with("/.")
});

const NUMBER: Form = form("must be a number", "write one, without quotes", |_| false);

const REFERENCE: Rules =
    &[Required("kind name"), NotEmpty("apiGroup"), Is("apiGroup", &SUBDOMAIN), Is("kind name", &SEGMENT)];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "Ingress" => &[Required("spec"), Code(check_class)],
        "IngressSpec" => {
            &[AtLeastOne("rules defaultBackend"), NotEmpty("ingressClassName"), Is("ingressClassName", &SUBDOMAIN)]
        }
        "IngressRule" => &[Is("host", &HOST), Is("host", &NO_ADDRESS)],
        "IngressTLS" => &[NotEmpty("hosts.*"), Is("hosts.*", &HOST), Is("secretName", &SUBDOMAIN)],
        "HTTPIngressPath" => &[
            Is("path", &ABSOLUTE),
            If(Equals("pathType", "Exact|Prefix"), &[Required("path"), Is("path", &CLEAN_PATH)]),
        ],
        "IngressBackend" => &[ExactlyOne("service resource"), Inside("resource", REFERENCE)],
        "IngressServiceBackend" => {
            &[Required("port"), Is("name", &LABEL), Versions(0, 35, &[Is("name", &LETTER_FIRST)])]
        }
        "ServiceBackendPort" => {
            const {
                &[
                    Is("name", &PORT_NAME),
                    If(Unset("name"), const { &[Required("number"), port("number")] }),
                    If(Differs("number", "0"), &[AtMostOne("name number")]),
                ]
            }
        }
        "IngressClass" => &[Required("spec.controller")],
        "IngressClassSpec" => &[Is("controller", &DOMAIN_AND_PATH)],
        "IngressClassParametersReference" => &[
            Also(REFERENCE),
            NotEmpty("scope namespace"),
            Among("scope", "Cluster|Namespace"),
            If(Equals("scope", "Namespace"), &[Required("namespace"), Is("namespace", &LABEL)]),
            If(Equals("scope", "|Cluster"), &[Forbidden("namespace")]),
        ],
        "NetworkPolicySpec" => &[MaxItems("policyTypes", 2), NotEmpty("policyTypes.*")],
        "NetworkPolicyPort" => {
            const {
                &[
                    NotEmpty("protocol"),
                    Inside("port", NAMED_PORT),
                    port("endPort"),
                    If(Set("endPort"), &[Required("port"), NotAbove("port", "endPort"), Is("port", &NUMBER)]),
                ]
            }
        }
        "NetworkPolicyPeer" => &[
            AtLeastOne("podSelector namespaceSelector ipBlock"),
            If(Set("ipBlock"), &[Forbidden("podSelector namespaceSelector")]),
        ],
        "IPBlock" => &[NotEmpty("except.*"), Is("cidr except.*", &CIDR), Code(check_exceptions)],
        "ServiceCIDR" => &[Required("spec.cidrs")],
        "ServiceCIDRSpec" => {
            &[MaxItems("cidrs", 2), NotEmpty("cidrs.*"), Distinct("cidrs.*"), Is("cidrs.*", &STANDARD_CIDR)]
        }
        _ => return None,
    })
}

fn check_class(ingress: &Node, validator: &mut Validator<'_>) {
    let annotated = ingress.dig(&["metadata", "annotations", "kubernetes.io/ingress.class"]);
    let both = annotated.filter(|class| !rule::is_unknown(class)).zip(rule::given(ingress, "spec.ingressClassName"));
    if let Some((annotated, _)) = both.filter(|(annotated, named)| annotated.text() != named.text()) {
        let problem = "differs from the annotation `kubernetes.io/ingress.class`";
        validator.fault(&annotated.span, "spec.ingressClassName", problem, "remove the annotation");
    }
}

fn check_exceptions(block: &Node, validator: &mut Validator<'_>) {
    let Some(whole) = rule::text(block, "cidr").and_then(network) else { return };
    rule::each(block, "except.*", validator, &mut |except, validator| {
        if network(except.text()).is_some_and(|part| !whole.contains(&part) || part.prefix_len() == whole.prefix_len())
        {
            validator.fault(&except.span, "", "is not a part of `cidr`", "use a smaller range inside it");
        }
    });
}
