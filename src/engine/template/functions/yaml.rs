//! YAML as Helm writes and reads it: by way of JSON, except in `toYamlPretty`.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::json::{Reading, as_list, as_map, or_empty, whole};
use super::unicode::is_letter;
use super::{Call, Fault, Function, ITEM, List, MAP, Map, Outcome, Value, reads, types};
use crate::base::diag::Span;
use crate::format::yaml::{self, Dialect, Entry, Layout, Node, Scalar, Style, Typed};

/// Takes the place of a tab in a block, where yaml.v3 allows one and our emitter does not. It is a noncharacter.
const TAB: &str = "\u{fdd0}";
const MISMATCH: &str = "error unmarshaling JSON: while decoding JSON: ";

pub(super) static TABLE: &[Function] = &[
    reads("toYaml", 1..=1, |call| or_empty(write(call, to_yaml))),
    reads("mustToYaml", 1..=1, |call| write(call, to_yaml)),
    reads("toYamlPretty", 1..=1, |call| {
        write(call, |value| Ok(without_last_break(yaml::emit([&pretty_node(value)], Layout::HUMAN).replace(TAB, "\t"))))
    }),
    reads("fromYaml", 1..=1, |call| Ok(as_map(read(call)?, MISMATCH, Map::empty()))),
    reads("fromYamlArray", 1..=1, |call| Ok(as_list(read(call)?, MISMATCH, List::new(&types::LIST, Vec::new())))),
];

fn write(call: &mut Call<'_>, emit: fn(&Value) -> Outcome<String>) -> Outcome<Value> {
    call.spend(cost(call.any(0), 1))?;
    emit(call.any(0)).map(Value::from)
}

/// Each line is indented, and any space may start one.
fn cost(value: &Value, depth: usize) -> usize {
    let of_text =
        |text: &[u8]| 4 * text.len() + depth * text.iter().filter(|byte| matches!(byte, b' ' | b'\n')).count();
    let inner = match value {
        Value::Text(text) | Value::Bytes(text) => of_text(text),
        Value::List(list) => list.iter().map(|item| cost(item, depth + 1)).sum(),
        Value::Map(map) => map.entries().iter().map(|(key, item)| ITEM + of_text(key) + cost(item, depth + 1)).sum(),
        _ => 0,
    };
    3 * ITEM + 2 * depth + inner
}

fn without_last_break(mut text: String) -> String {
    text.truncate(text.strip_suffix('\n').unwrap_or(&text).len());
    text
}

/// What `toYaml` gives. The value must not hold itself.
pub(crate) fn to_yaml(value: &Value) -> Outcome<String> {
    let text = yaml::arrange_and_emit(&mut node(value)?);
    text.map(without_last_break).map_err(|_| Fault::refusal("Helm cannot write a control character as YAML"))
}

fn mapping(entries: Vec<Entry>) -> Node {
    Node::new(yaml::Value::Map(entries), Span::default())
}

fn node(value: &Value) -> Outcome<Node> {
    let typed = match value {
        Value::Text(text) => return Ok(Node::string(&text.to_str())),
        Value::Bytes(bytes) => return Ok(Node::string(&BASE64_STANDARD.encode(&**bytes))),
        Value::List(list) if !list.is_nil() => {
            return list.iter().map(node).collect::<Outcome<Vec<_>>>().map(Node::list);
        }
        Value::Map(map) if !map.is_nil() => {
            let mut entries = Vec::with_capacity(map.entries().len());
            for (key, item) in map.entries().iter() {
                entries.push(Entry { key: Scalar::string(&key.to_str()), value: node(item)? });
            }
            return Ok(mapping(entries));
        }
        Value::Object(object) => return node(&object.data()),
        Value::Bool(flag) => Typed::Bool(*flag),
        Value::Int(number) | Value::Int64(number) => Typed::Int((*number).into()),
        Value::Float(number) if !number.is_finite() => return Err(Fault::refusal("JSON has no such number")),
        Value::Float(number) => whole(*number).map_or(Typed::Float(*number), Typed::Int),
        _ => Typed::Null,
    };
    Ok(Scalar::from(typed).into())
}

fn pretty_node(value: &Value) -> Node {
    let string = |text: &[u8]| match str::from_utf8(text) {
        Ok(text) => Scalar::string(text),
        Err(_) => {
            let mut scalar = Scalar::binary(text);
            if scalar.text.len() >= 70 {
                let lines = scalar.text.as_bytes().chunks(70).map(|line| String::from_utf8_lossy(line) + "\n");
                (scalar.text, scalar.style) = (lines.collect(), Style::Literal);
            }
            scalar
        }
    };
    match value {
        Value::Text(text) if text.contains(&b'\t') && str::from_utf8(text).is_ok() => {
            let block = Node::string(&text.to_str().replace('\t', TAB));
            if yaml::emit([&block], Layout::HUMAN).starts_with('|') { block } else { string(text).into() }
        }
        Value::Text(text) => string(text).into(),
        Value::Bytes(bytes) => Node::list(bytes.iter().map(|&byte| pretty_node(&Value::Int(byte.into())))),
        Value::Float(number) => Scalar::from(Typed::Float(*number)).into(),
        Value::List(list) => Node::list(list.iter().map(pretty_node)),
        Value::Map(map) => {
            let entry = |(key, item): (&super::Text, &Value)| Entry { key: string(key), value: pretty_node(item) };
            let mut entries = map.entries().iter().map(entry).collect();
            yaml::sort_keys_by(&mut entries, precedes);
            mapping(entries)
        }
        Value::Object(object) => pretty_node(&object.data()),
        other => node(other).unwrap_or_else(|_| Node::null()),
    }
}

/// The order of yaml.v3, in which a letter comes first after a digit.
fn precedes(a: &str, b: &str) -> bool {
    match a.char_indices().zip(b.chars()).find(|((_, x), y)| x != y) {
        Some(((at, x), y)) if is_letter(x) != is_letter(y) => is_letter(x) == a[..at].ends_with(char::is_numeric),
        _ => yaml::key_precedes(a, b),
    }
}

/// A node that is normalized. All numbers become floats.
pub(crate) fn from_node(node: &Node) -> Value {
    match &node.value {
        yaml::Value::List(items) => Value::list(items.iter().map(from_node)),
        yaml::Value::Map(entries) => Value::map(entries.iter().map(|it| (it.key.text.as_str(), from_node(&it.value)))),
        yaml::Value::Scalar(scalar) => match scalar.typed(Dialect::Modern) {
            Ok(Typed::Null) => Value::Nil,
            Ok(Typed::Bool(flag)) => flag.into(),
            Ok(Typed::Int(number)) => Value::Float(number as f64),
            Ok(Typed::Float(number)) => Value::Float(number),
            _ => scalar.text.as_str().into(),
        },
    }
}

/// The text up to the start of its second document, which Helm does not look at.
fn first_document(text: &str) -> &str {
    if !text.contains("\n---") && !text.contains("\n...") {
        return text;
    }
    let (mut end, mut has_begun) = (0, false);
    for line in text.split_inclusive('\n') {
        let rest = line.strip_prefix("---").or_else(|| line.strip_prefix("..."));
        if has_begun && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n'])) {
            break;
        }
        has_begun |= !(line.trim().is_empty() || line.trim_start().starts_with('#') || line.starts_with('%'));
        end += line.len();
    }
    &text[..end]
}

/// About how much text the parser reads, since it starts over after each spelling that only Go takes.
fn parsed_length(text: &str) -> usize {
    let is_odd = |window: &[u8]| match window {
        [_, b':' | b'-', b',' | b']' | b'}'] => true,
        [before, b'"' | b'\'' | b']' | b'}', b'#'] => !b" :,[{".contains(before),
        _ => false,
    };
    text.len().saturating_mul(1 + text.as_bytes().windows(3).filter(|window| is_odd(window)).count() * 2)
}

fn read(call: &mut Call<'_>) -> Outcome<Reading> {
    let failure = |reason: &str| Err(format!("error converting YAML to JSON: yaml: {reason}"));
    let Ok(text) = str::from_utf8(call.text(0)?).map(first_document) else {
        return Ok(failure("invalid leading UTF-8 octet"));
    };
    let separators = text.bytes().filter(|byte| b"\n,[{:-".contains(byte)).count();
    call.spend(MAP + parsed_length(text).saturating_mul(4) + separators * 2 * ITEM)?;
    let node = yaml::parse(text, &Span::default()).and_then(|documents| {
        let mut node = documents.into_iter().next().unwrap_or_else(Node::null);
        yaml::normalize(&mut node, Dialect::Legacy).map(|()| node)
    });
    match node {
        Ok(node) => {
            // Aliases make copies.
            let (size, depth) = node.measure();
            call.visit(depth)?;
            call.spend(size + MAP * maps(&node)).map(|()| Ok(from_node(&node)))
        }
        Err(error) => {
            call.spend(if text.contains('&') && text.contains('*') { 16 << 20 } else { 0 })?;
            Ok(failure(error.message()))
        }
    }
}

fn maps(node: &Node) -> usize {
    usize::from(node.is_map()) + node.children().map(maps).sum::<usize>()
}
