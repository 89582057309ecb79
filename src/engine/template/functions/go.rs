//! The functions that Go's templates have built in. sprig replaces `slice`.

use std::cmp::Ordering;
use std::io::Write;
use std::rc::Rc;

use super::unicode::{characters, is_printable};
use super::{Call, Fault, Function, Kind, MANY, Outcome, Value, maps, moves, print, printf, reads, urls};
use crate::engine::template::marks::Origin;

pub(super) static TABLE: &[Function] = &[
    Function { name: "and", arity: 1..=MANY, kind: Kind::StopsAt(false), run: |call| Ok(call.any(0).clone()) },
    Function { name: "or", arity: 1..=MANY, kind: Kind::StopsAt(true), run: |call| Ok(call.any(0).clone()) },
    moves("not", 1..=1, |call| Ok((!call.is_true(0)).into())),
    moves("len", 1..=1, length),
    moves("index", 1..=MANY, |call| match call.any(0) {
        Value::Missing | Value::Nil => Err(call.wrong_type(0, "a map or a list")),
        first => (1..call.arguments.len()).try_fold(first.clone(), |item, position| index(call, &item, position)),
    }),
    moves("call", 1..=MANY, |call| Err(call.wrong_type(0, "a function"))),
    reads("print", 0..=MANY, |call| Ok(joined(call.arguments).into())),
    reads("println", 0..=MANY, |call| {
        let mut out = print::spaced(call.arguments.iter(), print::write);
        out.push(b'\n');
        Ok(out.into())
    }),
    reads("printf", 1..=MANY, printf::printf),
    reads("eq", 2..=MANY, |call| {
        for other in call.rest(1) {
            if is_equal(call.any(0), other)? {
                return Ok(true.into());
            }
        }
        Ok(false.into())
    }),
    reads("ne", 2..=2, |call| Ok((!is_equal(call.any(0), call.any(1))?).into())),
    reads("lt", 2..=2, |call| Ok(order(call)?.is_lt().into())),
    reads("le", 2..=2, |call| Ok(order(call)?.is_le().into())),
    reads("gt", 2..=2, |call| Ok(order(call)?.is_gt().into())),
    reads("ge", 2..=2, |call| Ok(order(call)?.is_ge().into())),
    reads("html", 0..=MANY, |call| escaped(call, html)),
    reads("js", 0..=MANY, |call| escaped(call, javascript)),
    reads("urlquery", 0..=MANY, |call| escaped(call, urls::escape_query)),
];

fn length(call: &mut Call<'_>) -> Outcome<Value> {
    call.is_true(0);
    let length = match call.any(0) {
        Value::Text(text) | Value::Bytes(text) => {
            call.look_at(text)?;
            if call.run.marks.find(text).next().is_some() {
                return call.derived(Origin { unknown: call.run.marks.origin_of(text).hides_value(), ..Origin::NONE });
            }
            text.len()
        }
        Value::List(list) => list.len(),
        Value::Map(map) => map.entries().len(),
        _ => return Err(call.wrong_type(0, "a string, a list or a map")),
    };
    Ok(Value::Int(length as i64))
}

fn index(call: &mut Call<'_>, item: &Value, position: usize) -> Outcome<Value> {
    let place = |call: &Call<'_>, length: usize| match call.any(position) {
        Value::Int(at) | Value::Int64(at) => usize::try_from(*at)
            .ok()
            .filter(|at| *at < length)
            .ok_or_else(|| Fault::refusal(format!("there is no item {at} among {length}"))),
        _ => Err(call.wrong_type(position, "an int")),
    };
    match item {
        Value::Map(map) => Ok(maps::look_up(call, Some(map), call.text(position)?)?.unwrap_or_else(|| map.zero())),
        Value::List(list) => Ok(list[place(call, list.len())?].clone()),
        _ if call.run.marks.whole(item).is_some() => maps::below_stand_in(call, item),
        Value::Text(text) | Value::Bytes(text) => Ok(Value::Int(text[place(call, text.len())?].into())),
        Value::Missing | Value::Nil => Err(Fault::refusal("cannot look into a value that is not set")),
        other => Err(Fault::refusal(format!("cannot look into a {}", other.type_name()))),
    }
}

/// With a space between two values of which neither is a string.
fn joined(values: &[Value]) -> Vec<u8> {
    let mut out = Vec::new();
    for (position, value) in values.iter().enumerate() {
        if position > 0 && value.as_text().is_none() && values[position - 1].as_text().is_none() {
            out.push(b' ');
        }
        print::write(&mut out, value);
    }
    out
}

fn incomparable(a: &Value, b: &Value) -> Fault {
    format!("cannot compare {} with {}", a.type_name(), b.type_name()).into()
}

fn is_equal(a: &Value, b: &Value) -> Outcome<bool> {
    let is_nil = |value: &Value| match value {
        Value::List(list) => list.is_nil(),
        Value::Map(map) => map.is_nil(),
        other => other.is_nil(),
    };
    Ok(match (a, b) {
        (Value::Text(a), Value::Text(b)) => a == b,
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Int(a) | Value::Int64(a), Value::Int(b) | Value::Int64(b)) => a == b,
        (Value::Float(a), Value::Float(b)) => a == b,
        _ if a.is_nil() || b.is_nil() => is_nil(a) && is_nil(b),
        (Value::List(_), Value::List(_)) | (Value::Map(_), Value::Map(_)) if is_nil(a) || is_nil(b) => {
            is_nil(a) && is_nil(b)
        }
        (Value::Object(a), Value::Object(b)) if a.type_name().starts_with('*') => Rc::ptr_eq(a, b),
        (Value::Object(a), Value::Object(b)) => a.type_name() == b.type_name() && a.text() == b.text(),
        _ => return Err(incomparable(a, b)),
    })
}

fn order(call: &Call<'_>) -> Outcome<Ordering> {
    match (call.any(0), call.any(1)) {
        (Value::Text(a), Value::Text(b)) => Ok(a.cmp(b)),
        (Value::Int(a) | Value::Int64(a), Value::Int(b) | Value::Int64(b)) => Ok(a.cmp(b)),
        // Go takes `gt` for the opposite of `le`, so NaN is greater.
        (Value::Float(a), Value::Float(b)) => Ok(a.partial_cmp(b).unwrap_or(Ordering::Greater)),
        (a, b) => Err(incomparable(a, b)),
    }
}

fn escaped(call: &mut Call<'_>, escape: fn(&mut Vec<u8>, &[u8])) -> Outcome<Value> {
    let shown = |value: &Value| if value.is_nil() { "<no value>".into() } else { value.clone() };
    let text = joined(&call.arguments.iter().map(shown).collect::<Vec<_>>());
    call.spend(6 * text.len())?;
    let mut out = Vec::with_capacity(text.len());
    escape(&mut out, &text);
    Ok(out.into())
}

fn html(out: &mut Vec<u8>, text: &[u8]) {
    for byte in text {
        out.extend_from_slice(match byte {
            0 => "\u{fffd}".as_bytes(),
            b'"' => b"&#34;",
            b'\'' => b"&#39;",
            b'&' => b"&amp;",
            b'<' => b"&lt;",
            b'>' => b"&gt;",
            _ => std::slice::from_ref(byte),
        });
    }
}

fn javascript(out: &mut Vec<u8>, text: &[u8]) {
    for (bytes, c) in characters(text) {
        match c {
            Some('\\' | '\'' | '"') => out.extend([b'\\', bytes[0]]),
            Some(c) if matches!(c, '<' | '>' | '&' | '=') || !(is_printable(c) || c == '\x7f') => {
                drop(write!(out, "\\u{:04X}", u32::from(c)));
            }
            _ => out.extend_from_slice(bytes),
        }
    }
}
