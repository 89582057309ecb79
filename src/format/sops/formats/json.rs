//! JSON as sops reads and writes it.

use serde::Serialize;
use serde_json::Value as Json;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

use crate::base::diag::{Error, Result, Span};
use crate::format::yaml::{self, Dialect, Node, Typed};

pub(super) fn parse(text: &str, file: &Span) -> Result<Node> {
    yaml::require_small_json(text.as_bytes(), file)?;
    let json: Json = serde_json::from_str(text).map_err(|cause| {
        Error::at(&file.below(cause.line()), format!("invalid JSON: {cause}"))
            .hint("check the commas, quotes and brackets here and above")
    })?;
    // The YAML parser knows each value's line and keeps a repeated key, but takes some characters for line breaks.
    let Ok(placed) = yaml::parse_one(text, file) else { return Ok(yaml::from_json(&json).at(file)) };
    placed.reject_duplicate_keys().map_err(|error| error.hint("keep one of the two"))?;
    Ok(if yaml::to_json(&placed) == json { placed } else { yaml::from_json(&json).at(file) })
}

pub(super) fn has_more_than_data(text: &str) -> bool {
    if yaml::require_small_json(text.as_bytes(), &Span::default()).is_err() {
        return false;
    }
    let Ok(Json::Object(fields)) = serde_json::from_str(text) else { return false };
    fields.iter().any(|(name, value)| name != "sops" && (name != "data" || !value.is_string()))
}

/// Up to 3.13.1, sops reads every number as a float, which rounds a long one.
pub(super) fn require_exact_numbers(node: &Node) -> Result<()> {
    if let Some(Ok(Typed::Int(number))) = node.scalar().map(|scalar| scalar.typed(Dialect::Modern))
        && (number as f64).to_string() != number.to_string()
    {
        return Err(Error::at(&node.span, "sops would round this number").hint("put it in quotes"));
    }
    node.children().try_for_each(require_exact_numbers)
}

pub(super) fn emit(document: &Node, indent: &str) -> String {
    let mut json = yaml::to_json(document);
    drop_empty_fractions(&mut json);
    yaml::escape_for_html(&write(&json, PrettyFormatter::with_indent(indent.as_bytes()))) + "\n"
}

fn write(json: &Json, formatter: impl Formatter) -> String {
    let mut out = Vec::new();
    json.serialize(&mut Serializer::with_formatter(&mut out, formatter)).expect("JSON fits in memory");
    String::from_utf8_lossy(&out).into_owned()
}

/// sops stores every JSON number as a float, and prints a whole one without `.0`.
fn drop_empty_fractions(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(drop_empty_fractions),
        Json::Object(entries) => entries.values_mut().for_each(drop_empty_fractions),
        Json::Number(number) if number.is_f64() => {
            let digits = number.as_f64().unwrap_or_default().to_string();
            if let Some(whole) = digits.parse().ok().and_then(serde_json::Number::from_i128).filter(|_| digits != "-0")
            {
                *number = whole;
            }
        }
        _ => {}
    }
}
