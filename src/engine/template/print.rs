//! Values as Go's `fmt` prints them with `%v`.

use std::io::Write;

use super::Value;

/// The value must have been weighed, since a map may hold itself.
pub(super) fn write(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Missing | Value::Nil => out.extend(b"<nil>"),
        Value::Bool(flag) => drop(write!(out, "{flag}")),
        Value::Int(number) | Value::Int64(number) => drop(write!(out, "{number}")),
        Value::Float(number) => out.extend(float(*number).bytes()),
        Value::Text(text) => out.extend_from_slice(text),
        Value::Bytes(bytes) => {
            enclose(out, "[", bytes.iter(), |out, byte| out.extend(itoa::Buffer::new().format(*byte).bytes()))
        }
        Value::List(list) => enclose(out, "[", list.iter(), write),
        Value::Map(map) => enclose(out, "map[", map.entries().iter(), |out, (key, value)| {
            out.extend_from_slice(key);
            out.push(b':');
            write(out, value);
        }),
        Value::Object(object) => out.extend(object.text().bytes()),
    }
}

pub(super) fn spaced<'v>(values: impl Iterator<Item = &'v Value>, write: fn(&mut Vec<u8>, &Value)) -> Vec<u8> {
    let mut out = Vec::new();
    for (position, value) in values.enumerate() {
        out.extend((position > 0).then_some(b' '));
        write(&mut out, value);
    }
    out
}

fn enclose<T>(out: &mut Vec<u8>, start: &str, items: impl Iterator<Item = T>, mut write: impl FnMut(&mut Vec<u8>, T)) {
    out.extend(start.bytes());
    for (position, item) in items.enumerate() {
        out.extend((position > 0).then_some(b' '));
        write(out, item);
    }
    out.push(b']');
}

/// The shortest digits that read back as the number, with an exponent from a million up.
pub(super) fn float(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..=5)) => number.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if number.is_nan() => "NaN".to_owned(),
        None => if number > 0.0 { "+Inf" } else { "-Inf" }.to_owned(),
    }
}
