//! The rules of dynamic resource allocation: classes of devices, and claims for them.

use super::CLAIM_TEMPLATE;
use crate::format::yaml::Node;
use crate::k8s::validate::expressions::{self, CEL, GIVES_BOOL};
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const ATTRIBUTE: Form = form("is not the full name of an attribute", "write it like `example.com/model`", |text| {
    let is_name = |name: &str| (1..=32).contains(&name.len()) && (IDENTIFIER.test)(name);
    text.split_once('/').is_some_and(|(domain, name)| (DRIVER.test)(domain) && is_name(name))
});

const REQUEST: Rules = &[
    Is("deviceClassName", &SUBDOMAIN),
    Among("allocationMode", "ExactCount|All"),
    NotNegative("count"),
    If(Equals("allocationMode", "All"), &[Among("count", "0")]),
    MaxItems("selectors", 32),
];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "DeviceClassSpec" => &[MaxItems("selectors config", 32)],
        "ResourceClaimTemplateSpec" => CLAIM_TEMPLATE,
        "DeviceSelector" => &[Required("cel")],
        "CELDeviceSelector" => &[
            Is("expression", &CEL),
            Is("expression", &GIVES_BOOL),
            Code(|it, validator| expressions::check_variables(it, "expression", &["device"], validator)),
        ],
        "DeviceClassConfiguration" | "DeviceClaimConfiguration" => &[Required("opaque"), Unique("requests.*")],
        "OpaqueDeviceConfiguration" => &[Is("driver", &DRIVER)],
        "DeviceClaim" => {
            &[MaxItems("requests constraints config", 32), Distinct("requests.*.name"), Code(check_references)]
        }
        "DeviceRequest" => &[
            Is("name", &LABEL),
            // v1beta1 has the fields of `exactly` in the request itself.
            ExactlyOne("exactly firstAvailable deviceClassName"),
            Also(REQUEST),
            MaxItems("firstAvailable", 8),
            Distinct("firstAvailable.*.name"),
        ],
        "ExactDeviceRequest" | "DeviceSubRequest" => &[Is("name", &LABEL), Also(REQUEST)],
        "DeviceConstraint" => {
            &[AtLeastOne("matchAttribute distinctAttribute"), Is("matchAttribute", &ATTRIBUTE), Unique("requests.*")]
        }
        _ => return None,
    })
}

fn check_references(claim: &Node, validator: &mut Validator<'_>) {
    if claim.get("requests").is_some_and(Node::has_unknown) {
        return;
    }
    fn named<'a>(node: &'a Node, list: &str, name: &str) -> Option<&'a Node> {
        node.list_at(&[list]).iter().find(|item| item.text_at(&["name"]) == name)
    }
    rule::each(claim, "constraints.*.requests.* config.*.requests.*", validator, &mut |reference, validator| {
        let request = match reference.text().split_once('/') {
            Some((outer, inner)) => named(claim, "requests", outer).and_then(|it| named(it, "firstAvailable", inner)),
            None => named(claim, "requests", reference.text()),
        };
        if request.is_none() {
            let hint = "write the name of one of `requests`, or `REQUEST/SUBREQUEST`";
            validator.fault(&reference.span, "", "is not the name of any request of the claim", hint);
        }
    });
}
