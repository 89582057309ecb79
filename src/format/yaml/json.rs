//! Nodes to and from JSON values.

use serde_json::Value as Json;

use super::{Dialect, Node, Scalar, Typed, Value};

/// The data of a node. A value that JSON cannot hold becomes its text.
pub(crate) fn to_json(node: &Node) -> Json {
    match &node.value {
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => entries.iter().map(|entry| (entry.key.text.as_str(), to_json(&entry.value))).collect(),
        Value::Scalar(scalar) => {
            let value = match scalar.typed(Dialect::Modern) {
                Ok(Typed::Null) => Some(Json::Null),
                Ok(Typed::Bool(flag)) => Some(flag.into()),
                Ok(Typed::Int(number)) => serde_json::Number::from_i128(number).map(Json::Number),
                Ok(Typed::Float(number)) => serde_json::Number::from_f64(number).map(Json::Number),
                Ok(Typed::Time(text)) => Some(text.into()),
                Ok(Typed::Str(text)) => Some(text.into()),
                Err(_) => None,
            };
            value.unwrap_or_else(|| scalar.text.as_str().into())
        }
    }
}

pub(crate) fn from_json(json: &Json) -> Node {
    match json {
        Json::Array(items) => Node::list(items.iter().map(from_json)),
        Json::Object(entries) => Node::map(entries.iter().map(|(key, value)| (key.as_str(), from_json(value)))),
        Json::String(text) => Node::string(text),
        other => Scalar::plain(&other.to_string()).into(),
    }
}

/// JSON text as Go writes it: keys sorted, and the characters that matter to HTML escaped.
pub(crate) fn go_json(mut json: Json, indented: bool) -> String {
    json.sort_all_objects();
    escape_for_html(&if indented { format!("{json:#}") } else { json.to_string() })
}

pub(crate) fn escape_for_html(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Go reads every number of JSON as floating-point.
pub(crate) fn floating(mut values: Json) -> Json {
    fn convert(value: &mut Json) {
        match value {
            Json::Number(number) => *value = number.as_f64().into(),
            Json::Array(items) => items.iter_mut().for_each(convert),
            Json::Object(entries) => entries.values_mut().for_each(convert),
            _ => {}
        }
    }
    convert(&mut values);
    values
}
