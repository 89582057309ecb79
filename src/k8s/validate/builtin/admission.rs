//! The rules of webhooks, admission policies and aggregated APIs.

use super::{pods, port};
use crate::format::yaml::Node;
use crate::k8s::validate::expressions::{self, CEL, GIVES_BOOL, GIVES_TEXT};
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const WEBHOOK_NAME: Form =
    form("is not a full domain", "write at least three parts, like `check.example.com`", |text| {
        (SUBDOMAIN.test)(text) && text.split('.').count() >= 3
    });
const URL: Form =
    form("is not a URL for a webhook", "write `https://HOST/PATH`, with no user, query or fragment", |text| {
        let rest = text.get(..8).filter(|scheme| scheme.eq_ignore_ascii_case("https://")).map(|_| &text[8..]);
        let host = rest.and_then(|rest| rest.split('/').next()).unwrap_or_default();
        !host.is_empty() && !host.contains(['@', ' ']) && !text.trim_end_matches(['?', '#']).contains(['?', '#'])
    });
const PATH: Form =
    form("is not a path for a webhook", "start it with `/`, and use lower-case letters, digits, `-` and `.`", |text| {
        let parts = text.strip_prefix('/').map(|rest| rest.strip_suffix('/').unwrap_or(rest));
        text == "/" || parts.is_some_and(|parts| parts.split('/').all(SUBDOMAIN.test))
    });
const GROUP_VERSION: Form = form(API_VERSION.problem, API_VERSION.hint, |text| {
    let (group, version) = text.split_once('/').unwrap_or(("", text));
    (group.is_empty() || (SUBDOMAIN.test)(group)) && (LABEL.test)(version) && (LETTER_FIRST.test)(version)
});

/// The variables of every expression in a webhook or a policy.
const OF_REQUEST: [&str; 5] = ["object", "oldObject", "request", "namespaceObject", "authorizer"];

/// For a list of versions of a review, of which the server must know one.
pub(super) const REVIEW_VERSIONS: Rules =
    &[NotEmpty("*"), Is("*", &LABEL), Is("*", &LETTER_FIRST), Distinct("*"), Code(check_review_versions)];
const OPERATIONS: Rules = &[
    Required("operations apiGroups apiVersions resources"),
    NotEmpty("operations.* apiVersions.* resources.* scope"),
    Among("scope", "*|Cluster|Namespaced"),
    Inside("operations apiGroups apiVersions", &[Code(check_wildcard)]),
    Inside("resources", &[Code(check_resources)]),
];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "MutatingWebhook" | "ValidatingWebhook" => &[
            Is("name", &WEBHOOK_NAME),
            Among("sideEffects", "None|NoneOnDryRun"),
            NotEmpty("failurePolicy matchPolicy reinvocationPolicy"),
            Among("reinvocationPolicy", "Never|IfNeeded"),
            Between("timeoutSeconds", 1, 30),
            Inside("admissionReviewVersions", REVIEW_VERSIONS),
            MaxItems("matchConditions", 64),
            Code(|it, validator| {
                expressions::check_variables(it, "matchConditions.*.expression", &OF_REQUEST, validator)
            }),
        ],
        "WebhookClientConfig" => {
            &[ExactlyOne("service url"), NotEmpty("url"), Is("url", &URL), Is("service.path", &PATH)]
        }
        "ServiceReference" => const { &[Required("name namespace"), port("port")] },
        "RuleWithOperations" => OPERATIONS,
        "NamedRuleWithOperations" => &[Also(OPERATIONS), Is("resourceNames.*", &SEGMENT), Distinct("resourceNames.*")],
        "MatchCondition" => &[Is("name", &QUALIFIED), Is("expression", &CEL), Is("expression", &GIVES_BOOL)],
        "MatchResources" => &[NotEmpty("matchPolicy")],
        "ValidatingAdmissionPolicy" | "ValidatingAdmissionPolicyBinding" => &[Required("spec")],
        "ValidatingAdmissionPolicySpec" => &[
            Required("matchConstraints.resourceRules"),
            AtLeastOne("validations auditAnnotations"),
            NotEmpty("failurePolicy"),
            Distinct("auditAnnotations.*.key"),
            Code(check_variables),
            MaxItems("matchConditions", 64),
        ],
        "ParamKind" => &[Required("apiVersion kind"), Is("apiVersion", &GROUP_VERSION), Is("kind", &KIND)],
        "Validation" => &[
            Is("expression messageExpression", &CEL),
            Is("expression", &GIVES_BOOL),
            Is("messageExpression", &GIVES_TEXT),
            Is("message", &ONE_LINE),
            NotEmpty("reason"),
            Among("reason", "Forbidden|Invalid|RequestEntityTooLarge"),
        ],
        "Variable" => &[Is("name", &IDENTIFIER), Is("expression", &CEL)],
        "AuditAnnotation" => {
            &[Is("key", &LABEL_VALUE), Is("valueExpression", &CEL), Is("valueExpression", &GIVES_TEXT)]
        }
        "ValidatingAdmissionPolicyBindingSpec" => &[
            Required("policyName validationActions"),
            Is("policyName", &SUBDOMAIN),
            NotEmpty("validationActions.*"),
            Distinct("validationActions.*"),
            Code(check_actions),
        ],
        "ParamRef" => &[
            ExactlyOne("name selector"),
            Is("name", &SEGMENT),
            Required("parameterNotFoundAction"),
            Among("parameterNotFoundAction", "Allow|Deny"),
        ],
        "APIService" => &[Required("spec.version"), Code(|it, validator| check_name(it, "spec.version", validator))],
        "APIServiceSpec" => &[
            Is("group", &SUBDOMAIN),
            Is("version", &LABEL),
            Between("groupPriorityMinimum", 1, 20000),
            Between("versionPriority", 1, 1000),
            If(Equals("insecureSkipTLSVerify", "true"), &[Required("service"), Forbidden("caBundle")]),
            If(Unset("service"), &[Forbidden("caBundle")]),
        ],
        _ => return None,
    })
}

/// The name of an APIService or a CRD is its value at `first`, a dot, and its group.
pub(super) fn check_name(object: &Node, first: &str, validator: &mut Validator<'_>) {
    let parts = rule::given(object, first).zip(rule::text(object, "spec.group"));
    let Some(((start, group), name)) = parts.zip(rule::given(object, "metadata.name")) else { return };
    if name.text() != format!("{}.{group}", start.text()) {
        let hint = format!("write `{first}`, a dot, and `spec.group`");
        validator.fault(&name.span, "metadata.name", "does not agree with the spec", &hint);
    }
}

fn check_variables(policy: &Node, validator: &mut Validator<'_>) {
    let Some(own) = pods::names(policy, "variables", "name") else { return };
    let own: Vec<String> = own.iter().map(|name| format!("variables.{name}")).collect();
    let has_params = policy.get("paramKind").is_some_and(|kind| !kind.is_null());
    let known = OF_REQUEST.into_iter().chain(has_params.then_some("params")).chain(own.iter().map(String::as_str));
    let paths = "matchConditions.*.expression variables.*.expression validations.*.expression \
        validations.*.messageExpression auditAnnotations.*.valueExpression";
    expressions::check_variables(policy, paths, &known.collect::<Vec<_>>(), validator);
}

fn has(list: &Node, word: &str) -> bool {
    list.items().iter().any(|item| item.text() == word)
}

fn check_review_versions(list: &Node, validator: &mut Validator<'_>) {
    if !(list.items().is_empty() || list.has_unknown() || has(list, "v1") || has(list, "v1beta1")) {
        validator.fault(&list.span, "", "has no version that the server knows", "add `v1`");
    }
}

pub(super) fn check_wildcard(list: &Node, validator: &mut Validator<'_>) {
    if list.items().len() > 1 && has(list, "*") {
        validator.fault(&list.span, "", "has other items beside `*`", "keep either `*` or the others");
    }
}

fn check_resources(list: &Node, validator: &mut Validator<'_>) {
    let items = list.items();
    let is_covered = |(position, item): (usize, &Node)| {
        let mut earlier = items[..position].iter().map(Node::text);
        match item.text().split_once('/') {
            Some((resource, part)) => {
                earlier.any(|other| other == format!("{resource}/*") || other == format!("*/{part}"))
            }
            None => false,
        }
    };
    // The server compares `*` only with the last resource that is no subresource.
    let last_plain = items.iter().map(Node::text).rfind(|item| !item.contains('/'));
    let is_shadowed = (has(list, "*/*") && items.len() > 1) || (has(list, "*") && last_plain != Some("*"));
    if !list.has_unknown() && (is_shadowed || items.iter().enumerate().any(is_covered)) {
        validator.fault(&list.span, "", "has an item that one with `*` covers already", "remove one of the two");
    }
}

fn check_actions(spec: &Node, validator: &mut Validator<'_>) {
    if let Some(actions) = spec.get("validationActions").filter(|actions| has(actions, "Deny") && has(actions, "Warn"))
    {
        validator.fault(&actions.span, "validationActions", "has both `Deny` and `Warn`", "keep one of them");
    }
}
