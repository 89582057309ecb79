//! Whether the schema of a CRD is structural: every field has a type, and only keywords that the server supports.

use crate::format::yaml::{Node, Tag};
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;
use crate::k8s::validate::{expressions, scalars};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const MAP_KEYS: &str = "x-kubernetes-list-map-keys";
const LIST_TYPE: &str = "x-kubernetes-list-type";

const ROOT: Rules = &[
    Among("type", "object"),
    NotAmong("nullable", "true"),
    Forbidden("additionalProperties"),
    Inside("default", &[Required("apiVersion kind")]),
    Code(|root, validator| check_declared(root, root, validator)),
    Among("properties.apiVersion.type properties.kind.type", "string"),
    Among("properties.metadata.type", "object"),
    Keys(
        "properties.metadata.properties",
        &Form {
            problem: "belongs to the server",
            hint: "describe only `name` and `generateName`",
            test: |key| matches!(key, "name" | "generateName"),
        },
    ),
];
/// For a schema inside `allOf`, `anyOf`, `oneOf` or `not`, which may only test values.
const TEST: Rules = &[
    Forbidden("description title default additionalProperties x-kubernetes-list-type x-kubernetes-validations"),
    Forbidden("$ref $schema id additionalItems definitions.* dependencies patternProperties.* x-kubernetes-map-type"),
    NotAmong("nullable x-kubernetes-preserve-unknown-fields x-kubernetes-embedded-resource", "true"),
    NotAmong("uniqueItems x-kubernetes-int-or-string", "true"),
    Forbidden("type x-kubernetes-list-map-keys"),
];

/// CRDs are large, so a keyword's rules run only where it occurs.
fn rules(keyword: &str) -> Rules {
    match keyword {
        "type" => &[
            Among("type", "object|array|string|integer|number|boolean"),
            If(Equals("type", "array"), &[Required("items")]),
        ],
        "$ref" | "$schema" | "id" | "additionalItems" | "definitions" | "dependencies" | "patternProperties" => {
            &[Forbidden("$ref $schema id additionalItems definitions.* dependencies patternProperties.*")]
        }
        "uniqueItems" => &[NotAmong("uniqueItems", "true")],
        "additionalProperties" => &[If(Differs("additionalProperties", "true"), &[Code(check_one_way)])],
        "items" => &[Code(check_items)],
        "default" => &[Code(check_default)],
        PRESERVE => &[NotAmong(PRESERVE, "false")],
        "x-kubernetes-embedded-resource" => &[If(
            Equals("x-kubernetes-embedded-resource", "true"),
            &[
                Required("type"),
                Among("type", "object"),
                If(Differs(PRESERVE, "true"), &[Required("properties"), NotEmpty("properties")]),
            ],
        )],
        "x-kubernetes-map-type" => &[
            NotEmpty("x-kubernetes-map-type"),
            Among("x-kubernetes-map-type", "atomic|granular"),
            Among("type", "object"),
        ],
        LIST_TYPE => &[
            NotEmpty(LIST_TYPE),
            Among(LIST_TYPE, "atomic|set|map"),
            Among("type", "array"),
            If(Equals(LIST_TYPE, "map"), &[Required(MAP_KEYS), Among("items.type", "object")]),
            If(Equals(LIST_TYPE, "map|set"), &[NotAmong("items.nullable", "true")]),
        ],
        MAP_KEYS => &[If(
            Set(MAP_KEYS),
            &[
                Required(LIST_TYPE),
                Among(LIST_TYPE, "map"),
                Distinct("x-kubernetes-list-map-keys.*"),
                Code(check_map_keys),
            ],
        )],
        "x-kubernetes-validations" => &[
            Inside(
                "x-kubernetes-validations.*",
                &[
                    Required("rule"),
                    NotEmpty("reason"),
                    Is("message", &ONE_LINE),
                    Code(|it, validator| {
                        expressions::check_variables(it, "rule messageExpression", &["self", "oldSelf"], validator)
                    }),
                ],
            ),
            Code(check_field_paths),
        ],
        "allOf" | "anyOf" | "oneOf" | "not" => &[Code(check_tests)],
        _ => &[],
    }
}

pub(super) fn check(root: &Node, validator: &mut Validator<'_>) {
    rule::apply(ROOT, root, validator);
    check_field(root, validator);
}

fn check_field(schema: &Node, validator: &mut Validator<'_>) {
    if !schema.is_map() {
        return;
    }
    let is_off = |keyword: &&str| rule::text(schema, keyword).is_some_and(|text| text != "true");
    if rule::text(schema, "type") == Some("") && [PRESERVE, "x-kubernetes-int-or-string"].iter().all(is_off) {
        let hint = format!("add it, or `{PRESERVE}: true` for a field that takes anything");
        validator.fault(&schema.span, "type", "is missing", &hint);
    }
    schema.entries().iter().for_each(|entry| rule::apply(rules(&entry.key.text), schema, validator));
    rule::each(schema, "properties.* items additionalProperties", validator, &mut check_field);
}

/// The one test of types that is allowed: a choice of integer or string, alone or first in an `allOf`.
fn check_tests(schema: &Node, validator: &mut Validator<'_>) {
    let is_set = |value: &&Node| !value.is_empty() && value.text() != "false";
    let has_choice = |schema: &Node| {
        let types =
            schema.list_at(&["anyOf"]).iter().map(|it| (it.children().filter(is_set).count(), it.text_at(&["type"])));
        types.eq([(1, "integer"), (1, "string")]) || schema.get("anyOf").is_some_and(Node::has_unknown)
    };
    let first = schema.list_at(&["allOf"]).first().filter(|first| has_choice(first));
    let paths = if has_choice(schema) { "allOf.* oneOf.* not" } else { "allOf.* anyOf.* oneOf.* not" };
    rule::each(schema, paths, validator, &mut |test, validator| {
        if !first.is_some_and(|first| std::ptr::eq(first, test)) {
            check_test(test, validator);
        }
    });
}

/// What the tests of the root name must be declared outside them.
fn check_declared(test: &Node, schema: &Node, validator: &mut Validator<'_>) {
    rule::each(test, "allOf.* anyOf.* oneOf.* not", validator, &mut |test, validator| {
        check_declared(test, schema, validator);
        for entry in test.get("properties").map(Node::entries).unwrap_or_default() {
            if schema.dig(&["properties", &entry.key.text]).is_none() && !schema.has_unknown() {
                let below = format!("properties.{}", entry.key.text);
                validator.fault(
                    &entry.value.span,
                    &below,
                    "is not declared",
                    "add it to the schema's own `properties`",
                );
            }
        }
    });
}

/// The schema of the field at a path such as `.spec.size` or `.labels['a.b']`.
pub(super) fn field_at<'a>(mut schema: &'a Node, mut path: &str) -> Option<&'a Node> {
    while !path.is_empty() {
        let (name, rest) = match path.strip_prefix("['") {
            Some(quoted) => quoted.split_once("']")?,
            None => path.strip_prefix('.').map(|rest| rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())))?,
        };
        (schema, path) = (schema.dig(&["properties", name]).or(schema.get("additionalProperties"))?, rest);
    }
    Some(schema)
}

fn check_field_paths(schema: &Node, validator: &mut Validator<'_>) {
    rule::each(schema, "x-kubernetes-validations.*.fieldPath", validator, &mut |path, validator| {
        if field_at(schema, path.text()).is_none() && !schema.has_unknown() {
            validator.fault(&path.span, "", "is not the path of a field", "start from the rule's place, like `.size`");
        }
    });
}

fn check_test(schema: &Node, validator: &mut Validator<'_>) {
    rule::apply(TEST, schema, validator);
    rule::each(schema, "allOf.* anyOf.* oneOf.* not properties.* items", validator, &mut check_test);
}

fn check_one_way(schema: &Node, validator: &mut Validator<'_>) {
    let has_properties = schema.get("properties").is_some_and(|properties| !properties.entries().is_empty());
    if let Some(others) = rule::given(schema, "additionalProperties").filter(|_| has_properties) {
        validator.fault(&others.span, "", "has both `properties` and `additionalProperties`", "keep one of them");
    }
}

fn check_items(schema: &Node, validator: &mut Validator<'_>) {
    if let Some(items) = rule::given(schema, "items").filter(|items| items.is_list()) {
        validator.fault(&items.span, "items", "must be one schema, not a list", "describe all items alike");
    }
}

fn check_default(schema: &Node, validator: &mut Validator<'_>) {
    let Some(default) = schema.get("default").filter(|default| !default.is_null() && !schema.has_unknown()) else {
        return;
    };
    let (tag, choices) = (default.scalar().map(|scalar| scalar.tag), schema.list_at(&["enum"]));
    let has_type = match schema.text_at(&["type"]) {
        "object" => default.is_map(),
        "array" => default.is_list(),
        "string" => tag == Some(Tag::Str),
        "boolean" => tag == Some(Tag::Bool),
        "integer" | "number" => matches!(tag, Some(Tag::Int | Tag::Float)),
        _ => true,
    };
    if !has_type || !(choices.is_empty() || choices.iter().any(|choice| choice.text() == default.text())) {
        validator.fault(&default.span, "default", "does not fit its own `type` or `enum`", "change it so that it does");
    } else if let Some(scalar) = default.scalar() {
        validator.inside(".default", |validator| scalars::check(scalar, &default.span, schema, validator));
    }
}

fn check_map_keys(schema: &Node, validator: &mut Validator<'_>) {
    let Some(item) = schema.get("items").filter(|item| item.is_map() && !item.has_unknown()) else { return };
    rule::each(schema, "x-kubernetes-list-map-keys.*", validator, &mut |key, validator| {
        let is_required = item.list_at(&["required"]).iter().any(|name| name.text() == key.text());
        let is_key = |field: &Node| {
            !matches!(field.text_at(&["type"]), "object" | "array") && (is_required || field.get("default").is_some())
        };
        if !item.dig(&["properties", key.text()]).is_some_and(is_key) {
            let hint = "name a scalar property of `items` that is required or has a default";
            validator.fault(&key.span, "", "is not a field that every item has", hint);
        }
    });
}
