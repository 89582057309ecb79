//! TOML as BurntSushi's library writes it.

use std::fmt::Write;

use toml::de::{DeTable, DeValue};

use super::{Call, Cause, Fault, Function, GoType, ITEM, List, MAP, Map, Outcome, Text, Value, print, reads, time};

static TABLES: GoType = GoType { name: "[]map[string]interface {}", methods: &[] };

pub(super) static TABLE: &[Function] = &[
    reads("toToml", 1..=1, |call| match write(call) {
        Err(fault) if fault.cause() == Cause::Argument => Ok(fault.message().into()),
        result => result,
    }),
    reads("mustToToml", 1..=1, write),
    reads("fromToml", 1..=1, |call| {
        let text = call.text(0)?;
        call.spend(MAP + text.len() * 8 * ITEM)?;
        Ok(match DeTable::parse(&text.to_str()) {
            Ok(table) => from_table(table.get_ref()),
            Err(error) => Value::map([("Error", format!("toml: {}", error.message()).into())]),
        })
    }),
];

fn from_table(table: &DeTable<'_>) -> Value {
    Value::map(table.iter().map(|(key, item)| (&**key.get_ref(), from_item(item.get_ref()))))
}

fn from_item(item: &DeValue<'_>) -> Value {
    match item {
        DeValue::String(text) => (**text).into(),
        DeValue::Integer(number) => Value::Int64(i64::from_str_radix(number.as_str(), number.radix()).unwrap_or(0)),
        DeValue::Float(number) => Value::Float(number.as_str().parse().unwrap_or(f64::NAN)),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Datetime(moment) => time::from_toml(&moment.to_string()),
        DeValue::Table(table) => from_table(table),
        DeValue::Array(items) => match Value::list(items.iter().map(|item| from_item(item.get_ref()))) {
            Value::List(list) if is_tables(&list) => Value::List(List::new(&TABLES, list.to_vec())),
            other => other,
        },
    }
}

fn is_tables(items: &[Value]) -> bool {
    !items.is_empty() && items.iter().all(|item| item.as_map().is_some())
}

fn is_absent(value: &Value) -> bool {
    match value {
        Value::List(list) => list.is_nil(),
        Value::Map(map) => map.is_nil(),
        other => other.is_nil(),
    }
}

/// Whether it is written under a header.
fn is_section(value: &Value) -> Outcome<bool> {
    match value {
        Value::List(list) if list.iter().any(is_absent) => Err("toml: cannot encode array with nil element".into()),
        Value::List(list) => Ok(is_tables(list)),
        other => Ok(other.as_map().is_some()),
    }
}

/// The entries that are values, and those that are sections.
fn parted(map: &Map) -> Outcome<[Vec<(Text, Value)>; 2]> {
    let mut parts = [Vec::new(), Vec::new()];
    for (key, value) in map.snapshot() {
        parts[usize::from(!is_absent(&value) && is_section(&value)?)].push((key, value));
    }
    Ok(parts)
}

fn write(call: &mut Call<'_>) -> Outcome<Value> {
    let mut out = String::new();
    match call.any(0) {
        Value::Missing | Value::Nil => return Err(Fault::refusal("there is no value to write")),
        Value::Map(map) => section(call, &mut out, &mut Vec::new(), map)?,
        value if is_section(value)? => return Err("toml: top-level values must be Go maps or structs".into()),
        value => element(call, &mut out, value)?,
    }
    Ok(out.into())
}

fn section(call: &mut Call<'_>, out: &mut String, path: &mut Vec<String>, map: &Map) -> Outcome<()> {
    let indent = "  ".repeat(path.len());
    for (key, value) in parted(map)?.into_iter().flatten().filter(|(_, value)| !is_absent(value)) {
        call.spend(4 * ITEM + 8 * key.len())?;
        path.push(name(&key));
        let (tables, [open, close]) = match &value {
            Value::Map(_) => (std::slice::from_ref(&value), ["[", "]"]),
            Value::List(list) if is_tables(list) => (&**list, ["[[", "]]"]),
            _ => {
                _ = write!(out, "{indent}{} = ", name(&key));
                element(call, out, &value)?;
                out.push('\n');
                (&[][..], ["", ""])
            }
        };
        for table in tables.iter().filter_map(Value::as_map) {
            out.extend((!out.is_empty() && (path.len() == 1 || open == "[[")).then_some('\n'));
            let header = path.join(".");
            call.spend(4 * ITEM + 2 * (indent.len() + header.len()))?;
            _ = writeln!(out, "{indent}{open}{header}{close}");
            section(call, out, path, table)?;
        }
        path.pop();
    }
    Ok(())
}

fn element(call: &mut Call<'_>, out: &mut String, value: &Value) -> Outcome<()> {
    call.spend(2 * ITEM + value.as_text().map_or(0, |text| 6 * text.len()))?;
    match value {
        Value::Text(text) => *out += &quoted(text),
        Value::Float(number) => {
            let text = print::float(*number).to_lowercase();
            out.extend([text.trim_start_matches('+'), if text.contains(['.', 'e', 'n']) { "" } else { ".0" }]);
        }
        Value::Bytes(bytes) => {
            call.spend(bytes.len() * ITEM)?;
            element(call, out, &Value::list(bytes.iter().map(|&byte| Value::Int(byte.into()))))?;
        }
        Value::List(list) => {
            is_section(value)?;
            out.push('[');
            for (position, item) in list.iter().enumerate() {
                *out += if position > 0 { ", " } else { "" };
                element(call, out, item)?;
            }
            out.push(']');
        }
        Value::Map(map) => {
            let entries = parted(map)?.concat();
            out.push('{');
            for (position, (key, item)) in entries.iter().enumerate().filter(|(_, (_, item))| !is_absent(item)) {
                call.spend(8 * key.len())?;
                _ = write!(out, "{} = ", name(key));
                element(call, out, item)?;
                *out += if position + 1 < entries.len() { ", " } else { "" };
            }
            out.push('}');
        }
        Value::Object(object) if object.type_name() == "time.Time" => *out += &super::as_text(&object.data()).to_str(),
        Value::Object(object) => element(call, out, &object.data())?,
        other => *out += &super::as_text(other).to_str(),
    }
    Ok(())
}

fn name(key: &Text) -> String {
    let is_bare = !key.is_empty() && key.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
    if is_bare { key.to_string() } else { quoted(key) }
}

fn quoted(text: &Text) -> String {
    let mut out = String::from('"');
    for c in text.to_str().chars() {
        match "\"\\\x08\t\n\x0c\r".find(c) {
            Some(at) => out.extend(['\\', char::from(br#""\btnfr"#[at])]),
            None if c.is_ascii_control() => _ = write!(out, "\\u{:04x}", u32::from(c)),
            None => out.push(c),
        }
    }
    out + "\""
}
