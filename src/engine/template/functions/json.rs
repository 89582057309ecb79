//! The functions on JSON, and JSON as Go writes it.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use super::json_reader::read;
use super::unicode::characters;
use super::{Call, Cause, Fault, Function, List, Map, Outcome, Text, Value, reads, types};

pub(super) static TABLE: &[Function] = &[
    reads("toJson", 1..=1, |call| or_empty(write(call, false, true))),
    reads("mustToJson", 1..=1, |call| write(call, false, true)),
    reads("toPrettyJson", 1..=1, |call| or_empty(write(call, true, true))),
    reads("mustToPrettyJson", 1..=1, |call| write(call, true, true)),
    reads("toRawJson mustToRawJson", 1..=1, |call| write(call, false, false)),
    reads("mustFromJson", 1..=1, |call| Ok(read(call)??)),
    reads("fromJson", 1..=1, |call| Ok(as_map(read(call)?, "", Map::nil()))),
    reads("fromJsonArray", 1..=1, |call| Ok(as_list(read(call)?, "", List::nil(&types::LIST)))),
];

/// A value, or Go's words for why there is none.
pub(super) type Reading = Result<Value, String>;

/// Helm swallows the errors of its writers.
pub(super) fn or_empty(result: Outcome<Value>) -> Outcome<Value> {
    result.or_else(|fault| if fault.cause() == Cause::Limit { Err(fault) } else { Ok("".into()) })
}

fn mismatch(found: &Value, context: &str, wanted: &str) -> String {
    let found = match found {
        Value::Map(_) => "object",
        Value::List(_) => "array",
        Value::Float(_) => "number",
        other => other.type_name(),
    };
    format!("{context}json: cannot unmarshal {found} into Go value of type {wanted}")
}

pub(super) fn as_map(reading: Reading, context: &str, null: Map) -> Value {
    let error = match reading {
        Ok(map @ Value::Map(_)) => return map,
        Ok(Value::Nil) => return Value::Map(null),
        Ok(other) => mismatch(&other, context, types::MAP.name),
        Err(error) => error,
    };
    Value::map([("Error", error.into())])
}

pub(super) fn as_list(reading: Reading, context: &str, null: List) -> Value {
    match reading {
        Ok(list @ Value::List(_)) => list,
        Ok(Value::Nil) => Value::List(null),
        Ok(other) => Value::list([mismatch(&other, context, types::LIST.name).into()]),
        Err(error) => Value::list([error.into()]),
    }
}

/// Whole floats become integers. The value must not hold itself.
pub(crate) fn to_json(value: &Value) -> Json {
    match value {
        Value::Missing | Value::Nil => Json::Null,
        Value::List(list) if list.is_nil() => Json::Null,
        Value::Map(map) if map.is_nil() => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) | Value::Int64(number) => (*number).into(),
        Value::Float(number) => {
            whole(*number).and_then(serde_json::Number::from_i128).map_or((*number).into(), Json::Number)
        }
        Value::Text(text) => text.to_str().into(),
        Value::Bytes(bytes) => BASE64_STANDARD.encode(&**bytes).into(),
        Value::List(list) => list.iter().map(to_json).collect(),
        Value::Map(map) => map.entries().iter().map(|(key, item)| (key.to_string(), to_json(item))).collect(),
        Value::Object(object) => to_json(&object.data()),
    }
}

/// The integer that a float reads back as from JSON, if any.
pub(super) fn whole(number: f64) -> Option<i128> {
    if number.fract() != 0.0 || number.abs() > u64::MAX as f64 {
        return None;
    }
    // Beyond 53 bits, the shortest digits are not the exact ones.
    let digits = if number.abs() < 9e15 { number as i128 } else { number.to_string().parse().ok()? };
    (i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(&digits).then_some(digits)
}

fn write(call: &mut Call<'_>, is_indented: bool, escapes_html: bool) -> Outcome<Value> {
    let value = call.any(0);
    let mut writer = Writer { call, out: Vec::new(), is_indented, escapes_html };
    writer.value(value, 0)?;
    Ok(writer.out.into())
}

struct Writer<'w, 'c> {
    call: &'w mut Call<'c>,
    out: Vec<u8>,
    is_indented: bool,
    escapes_html: bool,
}

impl Writer<'_, '_> {
    fn value(&mut self, value: &Value, depth: usize) -> Outcome<()> {
        match value {
            Value::Text(text) => self.text(text)?,
            Value::Bytes(bytes) => self.text(BASE64_STANDARD.encode(&**bytes).as_bytes())?,
            Value::Bool(flag) => drop(write!(self.out, "{flag}")),
            Value::Int(number) | Value::Int64(number) => drop(write!(self.out, "{number}")),
            Value::Float(number) if !number.is_finite() => return Err(Fault::refusal("JSON has no such number")),
            Value::Float(number) if number.abs() >= 1e21 => {
                self.out.extend(format!("{number:e}").replace('e', "e+").bytes())
            }
            Value::Float(number) if *number != 0.0 && number.abs() < 1e-6 => drop(write!(self.out, "{number:e}")),
            Value::Float(number) => drop(write!(self.out, "{number}")),
            Value::List(list) if !list.is_nil() => {
                self.collection(*b"[]", list.iter().map(|item| (None, item)), depth)?
            }
            Value::Map(map) if !map.is_nil() => {
                self.collection(*b"{}", map.entries().iter().map(|(key, item)| (Some(key), item)), depth)?;
            }
            Value::Object(object) => self.value(&object.data(), depth)?,
            _ => self.out.extend(b"null"),
        }
        Ok(())
    }

    fn collection<'v>(
        &mut self,
        [open, close]: [u8; 2],
        items: impl Iterator<Item = (Option<&'v Text>, &'v Value)>,
        depth: usize,
    ) -> Outcome<()> {
        self.out.push(open);
        let start = self.out.len();
        for (key, item) in items {
            self.out.extend((self.out.len() > start).then_some(b','));
            self.line(depth + 1)?;
            if let Some(key) = key {
                self.text(key)?;
                self.out.extend_from_slice(if self.is_indented { b": " } else { b":" });
            }
            self.value(item, depth + 1)?;
        }
        if self.out.len() > start {
            self.line(depth)?;
        }
        self.out.push(close);
        Ok(())
    }

    fn line(&mut self, depth: usize) -> Outcome<()> {
        if self.is_indented {
            self.call.spend(2 * depth)?;
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * depth, b' ');
        }
        Ok(())
    }

    fn text(&mut self, text: &[u8]) -> Outcome<()> {
        self.out.push(b'"');
        for (bytes, c) in characters(text) {
            match c {
                Some('"' | '\\') => self.out.extend([b'\\', bytes[0]]),
                Some('\x08'..='\n' | '\x0c' | '\r') => self.out.extend([b'\\', b"btn fr"[usize::from(bytes[0] - 8)]]),
                Some('<' | '>' | '&') if !self.escapes_html => self.out.push(bytes[0]),
                None | Some('\0'..='\x1f' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}') => {
                    self.call.spend(8)?;
                    drop(write!(self.out, "\\u{:04x}", c.map_or(0xfffd, u32::from)));
                }
                _ => self.out.extend_from_slice(bytes),
            }
        }
        self.out.push(b'"');
        Ok(())
    }
}
