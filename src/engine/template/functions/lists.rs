//! sprig's functions on lists.

use super::math::to_int;
use super::values::is_same;
use super::{
    Call, Fault, Function, GoType, ITEM, LIST, List, MANY, Outcome, Text, Value, as_text, moves, reads, types,
};

static CHUNKS: GoType = GoType { name: "[][]interface {}", methods: &[] };

pub(super) static TABLE: &[Function] = &[
    moves("list tuple", 0..=MANY, |call| call.spend(LIST).map(|()| Value::list(call.arguments.iter().cloned()))),
    moves("append push mustAppend mustPush", 2..=2, |call| {
        Ok(Value::list(copied(call, 0)?.iter().chain(call.rest(1)).cloned()))
    }),
    moves("prepend mustPrepend", 2..=2, |call| Ok(Value::list(call.rest(1).iter().chain(&*copied(call, 0)?).cloned()))),
    moves("first mustFirst", 1..=1, |call| Ok(list(call, 0)?.first().map_or(Value::Nil, Value::clone))),
    moves("last mustLast", 1..=1, |call| Ok(list(call, 0)?.last().map_or(Value::Nil, Value::clone))),
    moves("rest mustRest", 1..=1, |call| Ok(or_nil(copied(call, 0)?.split_first().map(|(_, rest)| rest)))),
    moves("initial mustInitial", 1..=1, |call| Ok(or_nil(copied(call, 0)?.split_last().map(|(_, rest)| rest)))),
    moves("reverse mustReverse", 1..=1, |call| Ok(Value::list(copied(call, 0)?.iter().rev().cloned()))),
    moves("compact mustCompact", 1..=1, |call| {
        Ok(Value::list(copied(call, 0)?.iter().filter(|it| it.is_true()).cloned()))
    }),
    moves("concat", 0..=MANY, |call| {
        let mut items = Vec::new();
        for position in 0..call.arguments.len() {
            items.extend_from_slice(&copied(call, position)?);
        }
        Ok(if items.is_empty() { or_nil(None) } else { Value::list(items) })
    }),
    moves("slice mustSlice", 1..=MANY, slice),
    moves("chunk mustChunk", 2..=2, |call| {
        let (size, items) = (call.int(0)?, copied(call, 1)?);
        let size = usize::try_from(size).ok().filter(|size| *size > 0).ok_or("the size must be above 0")?;
        call.spend(items.len().div_ceil(size) * LIST)?;
        let chunks = items.chunks(size).map(|chunk| Value::list(chunk.iter().cloned()));
        Ok(Value::List(List::new(&CHUNKS, chunks.collect())))
    }),
    reads("uniq mustUniq", 1..=1, |call| {
        let mut kept = Vec::new();
        for item in list(call, 0)?.iter() {
            if !has(call, &kept, item)? {
                kept.push(item.clone());
            }
        }
        Ok(Value::list(kept))
    }),
    reads("without mustWithout", 1..=MANY, |call| {
        let mut kept = Vec::new();
        for item in list(call, 0)?.iter() {
            if !has(call, call.rest(1), item)? {
                kept.push(item.clone());
            }
        }
        Ok(Value::list(kept))
    }),
    reads("has mustHas", 2..=2, |call| {
        if call.any(1).is_nil() {
            return Ok(false.into());
        }
        let items = list(call, 1)?;
        let is_found = has(call, &items, call.any(0))?;
        if !is_found {
            items.iter().filter_map(Value::as_text).try_for_each(|text| call.look_at(text))?;
        }
        Ok(is_found.into())
    }),
    reads("toStrings", 1..=1, |call| match call.any(0) {
        Value::List(list) if list.go_type().name == types::STRINGS.name => Ok(call.any(0).clone()),
        _ => Ok(Value::strings(texts(call, 0)?)),
    }),
    reads("sortAlpha", 1..=1, |call| match call.any(0) {
        Value::Missing | Value::Nil => Ok(Value::strings(["<nil>"])),
        Value::List(list) if list.is_nil() && list.go_type().name == types::STRINGS.name => Ok(call.any(0).clone()),
        _ => {
            let mut texts = texts(call, 0)?;
            call.spend(texts.len() * 2 * texts.len().max(1).ilog2() as usize)?;
            texts.sort_unstable();
            Ok(Value::strings(texts))
        }
    }),
    reads("join", 2..=2, |call| {
        let (separator, texts) = (call.text(0)?, texts(call, 1)?);
        call.spend(separator.len().saturating_mul(texts.len()))?;
        Ok(texts.join(&**separator).into())
    }),
];

fn list(call: &mut Call<'_>, position: usize) -> Outcome<List> {
    match call.any(position) {
        Value::List(list) => Ok(list.clone()),
        Value::Bytes(bytes) => {
            call.spend(bytes.len() * ITEM)?;
            Ok(List::new(&types::LIST, bytes.iter().map(|&byte| Value::Int(byte.into())).collect()))
        }
        _ => Err(call.wrong_type(position, "a list")),
    }
}

/// A list whose copy is paid for.
fn copied(call: &mut Call<'_>, position: usize) -> Outcome<List> {
    let list = list(call, position)?;
    call.spend(LIST + list.len() * ITEM / 2).map(|()| list)
}

fn or_nil(items: Option<&[Value]>) -> Value {
    items.map_or_else(|| Value::List(List::nil(&types::LIST)), |items| Value::list(items.iter().cloned()))
}

fn has(call: &mut Call<'_>, items: &[Value], wanted: &Value) -> Outcome<bool> {
    items.iter().map(|item| is_same(call, wanted, item)).find(|same| !matches!(same, Ok(false))).unwrap_or(Ok(false))
}

/// The items of a list as text, without nil. Anything else counts as a list of one.
fn texts(call: &mut Call<'_>, position: usize) -> Outcome<Vec<Text>> {
    let value = call.any(position);
    let items = if matches!(value, Value::List(_) | Value::Bytes(_)) { Some(copied(call, position)?) } else { None };
    Ok(items.as_deref().unwrap_or(std::slice::from_ref(value)).iter().filter(|it| !it.is_nil()).map(as_text).collect())
}

fn slice(call: &mut Call<'_>) -> Outcome<Value> {
    let items = list(call, 0)?;
    if items.is_empty() {
        return Ok(Value::Nil);
    }
    let mut bounds = [0, items.len() as i64];
    for (bound, given) in bounds.iter_mut().zip(call.rest(1)) {
        if call.run.marks.whole(given).is_some() {
            return Err("a bound is not known".into());
        }
        call.spend(given.as_text().map_or(0, |text| text.len()))?;
        *bound = to_int(given);
    }
    let [start, end] = bounds;
    let outside = || Fault::refusal(format!("there are no items {start} to {end} among {}", items.len()));
    let part = items.get(start as usize..end as usize).ok_or_else(outside)?;
    call.spend(LIST + part.len() * ITEM)?;
    Ok(match call.any(0) {
        Value::Bytes(bytes) => Value::Bytes(bytes[start as usize..end as usize].into()),
        _ => Value::List(List::new(items.go_type(), part.to_vec())),
    })
}
