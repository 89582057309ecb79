//! The keywords of a schema that test single values and sizes.

use base64::engine::general_purpose::{GeneralPurpose, PAD};
use base64::{Engine, alphabet};

use super::FaultKind;
use super::structure::Validator;
use crate::base::diag::{Span, nearest};
use crate::base::pattern::go_regex;
use crate::format::yaml::{Node, Scalar, Tag};
use crate::k8s::object;

/// Flux Operator adds its own kinds to the lists in Flux's CRDs.
const OPERATOR_KINDS: [&str; 3] = ["FluxInstance", "ResourceSet", "ResourceSetInputProvider"];

/// Go ignores the spare bits of the last character.
const GO_BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));

pub(super) fn check(scalar: &Scalar, span: &Span, schema: &Node, validator: &mut Validator<'_>) {
    let text = scalar.text.as_str();
    for entry in schema.entries() {
        let (keyword, limit) = (entry.key.text.as_str(), entry.value.text());
        let is_exclusive = |is_minimum: bool| {
            schema.text_at(&[if is_minimum { "exclusiveMinimum" } else { "exclusiveMaximum" }]) == "true"
        };
        let beyond = |is_minimum: bool| {
            let (number, bound) =
                (text.parse::<f64>().ok().filter(|_| scalar.tag != Tag::Str)?, limit.parse::<f64>().ok()?);
            Some(
                (number == bound && is_exclusive(is_minimum))
                    || if is_minimum { number < bound } else { number > bound },
            )
        };
        match keyword {
            "enum"
                if !(entry.value.items().iter().any(|allowed| allowed.text() == text)
                    || entry.value.is_empty()
                    || (validator.builtin && text.is_empty())
                    || (validator.may_be_newer && OPERATOR_KINDS.contains(&text))) =>
            {
                let allowed = || entry.value.items().iter().map(Node::text);
                let hint = nearest(text, allowed())
                    .map_or(format!("use one of: {}", allowed().collect::<Vec<_>>().join(", ")), |near| {
                        format!("did you mean `{near}`?")
                    });
                super::versions::other_value(text, span, schema, &hint, validator);
            }
            "pattern" if scalar.tag == Tag::Str && is_refused(limit, text, validator) => {
                validator.fault(span, "", "does not match its pattern", &format!("it must match `{limit}`"))
            }
            "minimum" if beyond(true) == Some(true) => {
                let words = if is_exclusive(true) { "it must be above" } else { "the least is" };
                validator.fault(span, "", "is too small", &format!("{words} {limit}"))
            }
            "maximum" if beyond(false) == Some(true) => {
                let words = if is_exclusive(false) { "it must be below" } else { "the most is" };
                validator.fault(span, "", "is too large", &format!("{words} {limit}"))
            }
            "format" if limit == "int32" && scalar.tag == Tag::Int && text.parse::<i32>().is_err() => {
                validator.fault(span, "", "is too large", "it must fit in 32 bits")
            }
            "format" if limit == "byte" && GO_BASE64.decode(text.replace(['\n', '\r'], "")).is_err() => {
                validator.fault(
                    span,
                    "",
                    "is not base64",
                    "encode it; a Secret also takes plain text under `stringData`",
                );
            }
            "format" if limit == "date-time" && text.parse::<jiff::Timestamp>().is_err() => {
                // Some fields, such as a Lease's, need all six digits.
                validator.fault(span, "", "is not a time", "write it like `2030-01-02T03:04:05.000000Z`")
            }
            "minLength" | "maxLength" if scalar.tag == Tag::Str => {
                bound(text.chars().count(), keyword, "characters", span, schema, validator)
            }
            _ => {}
        }
    }
}

/// A pattern that does not compile here refuses nothing.
fn is_refused(pattern: &str, text: &str, validator: &Validator<'_>) -> bool {
    validator.compiled.patterns.get(pattern, || go_regex(pattern)).is_ok_and(|regex| !regex.is_match(text))
}

pub(super) fn size(
    count: usize,
    [least, most, unit]: [&str; 3],
    span: &Span,
    schema: &Node,
    validator: &mut Validator<'_>,
) {
    [least, most].into_iter().for_each(|keyword| bound(count, keyword, unit, span, schema, validator));
}

fn bound(count: usize, keyword: &str, unit: &str, span: &Span, schema: &Node, validator: &mut Validator<'_>) {
    match (schema.text_at(&[keyword]).parse::<usize>(), keyword.starts_with("min")) {
        (Ok(least), true) if count < least => {
            validator.fault(span, "", &format!("has too few {unit}"), &format!("the least is {least}"))
        }
        (Ok(most), false) if count > most => {
            validator.fault(span, "", &format!("has too many {unit}"), &format!("the most is {most}"))
        }
        _ => {}
    }
}

/// The server reads most units without a number as 0.
fn is_bare_unit(text: &str) -> bool {
    matches!(text.trim(), "n" | "u" | "m" | "k" | "M" | "G" | "T" | "P" | "E" | "Ki" | "Mi" | "Gi" | "Ti")
}

/// The amount that the server reads.
pub(super) fn quantity(text: &str) -> Option<f64> {
    object::quantity(text).or_else(|| is_bare_unit(text).then_some(0.0))
}

/// A number, or a string such as `250m`, `1.5Gi` or `1e3`.
pub(super) fn check_quantity(node: &Node, validator: &mut Validator<'_>) {
    const HINT: &str = "write it like `250m`, `2` or `512Mi`";
    if is_bare_unit(node.text()) {
        validator.report(FaultKind::Doubtful, &node.span, "", "has no number, so the server reads it as 0", HINT);
    } else if !node.has_unknown() && quantity(node.text()).is_none() {
        validator.report(FaultKind::Other, &node.span, "", "is not a quantity", HINT);
    }
}
