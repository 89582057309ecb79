//! Typed reading of gen's own files, where names are exact and any scalar may be a string.

use serde::de::DeserializeOwned;

use super::decode::unknown;
use super::{Node, parse_one};
use crate::base::diag::{Error, Result, Span};

/// The value of a file, and its nodes, with which later checks can point at a line.
pub(crate) fn from_str<T: DeserializeOwned>(text: &str, file: &Span) -> Result<(T, Node)> {
    // Our own parser goes first, for its limits and its messages.
    let node = parse_one(text, file)?;
    node.reject_duplicate_keys()?;
    if !node.is_map() {
        return Err(Error::at(&node.span, format!("expected a mapping of settings, found {}", node.describe()))
            .hint("write each setting as `key: value`; `gen schema` lists every key"));
    }
    let skipped = super::parse(text, file)?.iter().take_while(|document| document.is_null()).count();
    let document = serde_yaml::Deserializer::from_str(text).nth(skipped);
    let value = T::deserialize(document.unwrap_or_else(|| serde_yaml::Deserializer::from_str(text)));
    value
        .map(|value| (value, node))
        .map_err(|fault| explain(&fault).or_at(&file.below(fault.location().map_or(0, |at| at.line()))))
}

/// Rewords one of serde's messages, which have the form `path: what at line N column M`.
fn explain(fault: &serde_yaml::Error) -> Error {
    let full = fault.to_string();
    let message = full.rsplit_once(" at line ").map_or(full.as_str(), |(message, _)| message);
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((&"<<", _)) => Error::new("merge keys (`<<`) are not supported here").hint("write the keys out"),
        Some((name, known)) if message.contains("unknown field `") => unknown("key", name, known),
        Some((name, known)) if message.contains("unknown variant `") => unknown("value", name, known),
        Some((name, _)) if message.contains("missing field `") => {
            Error::new(format!("`{name}` is missing")).hint("add it here")
        }
        _ => {
            // What stands between the two parts quotes the value, which may be a secret in the wrong place.
            let (path, _) = message.split_once(": invalid").unwrap_or(("the file", ""));
            let wanted = match message.rsplit_once(", expected ").map_or("", |(_, wanted)| wanted) {
                "a sequence" => "a list",
                "u16" => "a number from 0 to 65535",
                "u32" => "a whole number that is not negative",
                "a boolean" => "true or false",
                wanted if wanted.starts_with("struct") || wanted == "a map" => "a mapping",
                wanted if wanted.starts_with("a YAML tag") => "a single word",
                "" => return Error::new(message).hint("`gen schema` lists every key"),
                wanted => wanted,
            };
            let given = message.split_once(": invalid type: string \"").and_then(|(_, rest)| rest.split('"').next());
            let fits = |text: &str| match wanted {
                "true or false" => text.parse::<bool>().is_ok(),
                wanted => {
                    wanted.contains("number") && text.parse::<u32>().is_ok_and(|number| number.to_string() == text)
                }
            };
            if given.is_some_and(fits) {
                return Error::new(format!("`{path}` must be {wanted}, not a string")).hint("remove the quotes");
            }
            Error::new(format!("`{path}` must be {wanted}")).hint("correct the value; `gen schema` lists every key")
        }
    }
}
