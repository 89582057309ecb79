//! Functions on values of any type: emptiness, types, copies and equality.

use super::{Call, Function, ITEM, LIST, List, MANY, MAP, Map, Outcome, Value, moves, reads};

pub(super) static TABLE: &[Function] = &[
    moves("default", 1..=MANY, |call| Ok(call.any(usize::from(call.any(1).is_true())).clone())),
    moves("coalesce", 0..=MANY, |call| {
        Ok(call.arguments.iter().find(|it| it.is_true()).map_or(Value::Nil, Value::clone))
    }),
    moves("empty", 1..=1, |call| Ok((!call.is_true(0)).into())),
    moves("all", 0..=MANY, |call| Ok((0..call.arguments.len()).all(|position| call.is_true(position)).into())),
    moves("any", 0..=MANY, |call| Ok((0..call.arguments.len()).any(|position| call.is_true(position)).into())),
    moves("ternary", 3..=3, |call| {
        let is_unknown = call.run.marks.whole(call.any(2)).is_some_and(|mark| mark.origin.unknown);
        let is_first = if is_unknown { call.is_true(2) } else { call.bool(2)? };
        Ok(call.any(usize::from(!is_first)).clone())
    }),
    moves("typeOf", 1..=1, |call| Ok(call.any(0).type_name().into())),
    moves("typeIs", 2..=2, |call| Ok((**call.text(0)? == *call.any(1).type_name().as_bytes()).into())),
    moves("typeIsLike", 2..=2, |call| {
        let (wanted, name) = (&**call.text(0)?, call.any(1).type_name());
        Ok((wanted == name.as_bytes() || wanted == name.trim_start_matches('*').as_bytes()).into())
    }),
    moves("kindOf", 1..=1, |call| Ok(kind(call.any(0)).into())),
    moves("kindIs", 2..=2, |call| Ok((**call.text(0)? == *kind(call.any(1)).as_bytes()).into())),
    moves("deepCopy mustDeepCopy", 1..=1, |call| match call.any(0) {
        Value::Missing | Value::Nil => Err(call.wrong_type(0, "set")),
        value => copy(call, value, 0),
    }),
    reads("deepEqual", 2..=2, |call| Ok(is_same(call, call.any(0), call.any(1))?.into())),
];

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Missing | Value::Nil => "invalid",
        Value::Bytes(_) | Value::List(_) => "slice",
        Value::Map(_) => "map",
        Value::Object(object) if object.type_name().starts_with('*') => "ptr",
        Value::Object(_) => "struct",
        scalar => scalar.type_name(),
    }
}

fn copy(call: &mut Call<'_>, value: &Value, depth: usize) -> Outcome<Value> {
    call.visit(depth)?;
    Ok(match value {
        Value::List(list) if !list.is_empty() => {
            call.spend(LIST)?;
            let items = list.iter().map(|item| copy(call, item, depth + 1)).collect::<Outcome<_>>()?;
            Value::List(List::new(list.go_type(), items))
        }
        Value::Map(map) => {
            call.spend(MAP)?;
            let mut entries = map.entries().clone();
            for item in entries.values_mut() {
                *item = copy(call, item, depth + 1)?;
            }
            let copied = Map::new(map.go_type(), []);
            *copied.entries_mut() = entries;
            Value::Map(copied)
        }
        other => other.clone(),
    })
}

/// Go's `reflect.DeepEqual`, for values that have been weighed.
pub(super) fn is_same(call: &mut Call<'_>, a: &Value, b: &Value) -> Outcome<bool> {
    call.spend(2 + a.as_text().map_or(0, |text| text.len() / 64))?;
    let mut are_same = |pairs: &mut dyn Iterator<Item = (&Value, &Value)>| {
        pairs.map(|(a, b)| is_same(call, a, b)).find(|same| !matches!(same, Ok(true))).unwrap_or(Ok(true))
    };
    Ok(match (a, b) {
        (Value::Text(a), Value::Text(b)) | (Value::Bytes(a), Value::Bytes(b)) => a == b,
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Int(a), Value::Int(b)) | (Value::Int64(a), Value::Int64(b)) => a == b,
        (Value::Float(a), Value::Float(b)) => a == b,
        _ if a.type_name() != b.type_name() => false,
        (Value::List(a), Value::List(b)) => {
            (a.len(), a.is_nil()) == (b.len(), b.is_nil()) && are_same(&mut a.iter().zip(b.iter()))?
        }
        (Value::Map(a), Value::Map(b)) if a.is_nil() == b.is_nil() => {
            let (a, b) = (a.entries(), b.entries());
            a.len() == b.len() && are_same(&mut a.values().zip(b.values()))? && {
                call.spend(a.keys().map(|key| 1 + key.len() / 64).sum())?;
                a.keys().eq(b.keys())
            }
        }
        (Value::Object(a), Value::Object(b)) => {
            let (a, b) = (a.text(), b.text());
            call.spend(4 * ITEM + a.len())?;
            a == b
        }
        _ => a.is_nil(),
    })
}
