//! Finds what depends on chance or on the clock, by comparing two renders.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::format::yaml::{Node, Scalar, Value};
use crate::k8s::object::{self, Id};
use crate::k8s::redact::derived::mask_differences;

const VARIES: &str = "(varies)";

fn without_varying(text: &str, other: &str) -> String {
    mask_differences(text, other, VARIES, |c| c.is_alphanumeric() || "+/=".contains(c))
}

/// Whether two renders have objects of the same kinds in the same order, so that each can be held against its counterpart.
pub(super) fn are_alike(objects: &[Node], others: &[Node]) -> bool {
    let kind = |object: &'_ Node| [object.api_version(), object.kind()].join(" ");
    objects.iter().map(kind).eq(others.iter().map(kind))
}

/// Puts a fixed text in the place of all that `others`, from a second render, have otherwise.
pub(super) fn mask_varying(objects: &mut [Node], others: Vec<Node>) {
    let mut names = foldhash::HashMap::default();
    for (object, mut other) in objects.iter_mut().zip(others) {
        // Encoded, a random part would hide the rest of its value.
        for key in object::data_values(&other)
            .filter(|_| object::is_secret(&other))
            .map(|(_, key, _)| key.to_owned())
            .collect::<Vec<_>>()
        {
            let decoded = |value: &Node| String::from_utf8(BASE64_STANDARD.decode(value.text()).ok()?).ok();
            if let Some((own, theirs)) = object.dig_mut(&["data", &key]).zip(other.dig_mut(&["data", &key]))
                && let Some((text, other)) = decoded(own).zip(decoded(theirs))
            {
                let fixed = Value::Scalar(Scalar::string(&BASE64_STANDARD.encode(without_varying(&text, &other))));
                (own.value, theirs.value) = (fixed.clone(), fixed);
            }
        }
        mask_varying_parts(object, &other);
        let (count, name) = (names.entry(Id::of(object).to_string()).or_insert(0), object.name().to_owned());
        *count += 1;
        if *count > 1 && name.contains(VARIES) {
            object.get_or_insert("metadata", Node::null).set("name", Node::string(&format!("{name} {count}")));
        }
    }
}

fn mask_varying_parts(node: &mut Node, other: &Node) {
    match (&mut node.value, &other.value) {
        (Value::Scalar(own), Value::Scalar(theirs)) if own.text != theirs.text => {
            *own = Scalar::string(&without_varying(&own.text, &theirs.text))
        }
        (Value::List(own), Value::List(others)) if own.len() == others.len() => {
            own.iter_mut().zip(others).for_each(|(own, theirs)| mask_varying_parts(own, theirs))
        }
        (Value::Map(own), Value::Map(others)) if own.len() == others.len() => {
            for (entry, theirs) in own.iter_mut().zip(others) {
                let value = other.get(&entry.key.text).unwrap_or_else(|| {
                    entry.key = Scalar::string(VARIES);
                    &theirs.value
                });
                mask_varying_parts(&mut entry.value, value);
            }
        }
        _ => {}
    }
}
