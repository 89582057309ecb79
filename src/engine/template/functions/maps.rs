//! sprig's functions on maps.

use super::{Call, Fault, Function, ITEM, LIST, MANY, MAP, Map, Outcome, Text, Value, as_text, moves, types};
use crate::engine::template::marks::Origin;

pub(super) static TABLE: &[Function] = &[
    moves("dict", 0..=MANY, |call| {
        call.spend(MAP)?;
        let map = Map::empty();
        for pair in call.arguments.chunks(2) {
            call.run.weigh(&pair[0], 0)?;
            map.set(as_text(&pair[0]), pair.get(1).map_or_else(|| "".into(), Value::clone));
        }
        Ok(Value::Map(map))
    }),
    moves("get", 2..=2, |call| Ok(look_up(call, call.map(0)?, call.text(1)?)?.unwrap_or_else(|| "".into()))),
    moves("hasKey", 2..=2, |call| Ok(look_up(call, call.map(0)?, call.text(1)?)?.is_some().into())),
    moves("set", 3..=3, |call| {
        let (map, key) = (call.map(0)?.ok_or_else(|| call.wrong_type(0, "a map"))?, call.text(1)?);
        call.spend(if map.entries().is_empty() { MAP } else { ITEM } + key.len() / 8)?;
        map.set(key.clone(), call.any(2).clone());
        Ok(plain(Some(map)))
    }),
    moves("unset", 2..=2, |call| {
        let (map, key) = (call.map(0)?, call.text(1)?);
        if let (Some(_kept_until_the_map_is_free), Some(map)) = (look_up(call, map, key)?, map) {
            map.entries_mut().remove(key);
        }
        Ok(plain(map))
    }),
    moves("pluck", 1..=MANY, |call| {
        let (key, mut found) = (call.text(0)?, Vec::new());
        for position in 1..call.arguments.len() {
            found.extend(look_up(call, call.map(position)?, key)?);
        }
        call.spend(LIST).map(|()| Value::list(found))
    }),
    moves("keys", 0..=MANY, |call| {
        let mut keys = Vec::new();
        for position in 0..call.arguments.len() {
            keys.extend(entries(call, position)?.into_iter().map(|(key, _)| key));
        }
        Ok(Value::strings(keys))
    }),
    moves("values", 1..=1, |call| Ok(Value::list(entries(call, 0)?.into_iter().map(|(_, value)| value)))),
    moves("pick", 1..=MANY, |call| {
        let (map, picked) = (call.map(0)?, Map::empty());
        call.spend(MAP)?;
        for position in 1..call.arguments.len() {
            let key = call.text(position)?;
            look_up(call, map, key)?.into_iter().for_each(|value| picked.set(key.clone(), value));
        }
        Ok(Value::Map(picked))
    }),
    moves("omit", 1..=MANY, |call| {
        call.spend(MAP)?;
        let rest = Map::new(&types::MAP, entries(call, 0)?);
        for position in 1..call.arguments.len() {
            let key = call.text(position)?;
            look_up(call, Some(&rest), key)?;
            rest.entries_mut().remove(key);
        }
        Ok(Value::Map(rest))
    }),
    moves("dig", 3..=MANY, dig),
    moves("merge mustMerge", 1..=MANY, |call| merge_all(call, false)),
    moves("mergeOverwrite mustMergeOverwrite", 1..=MANY, |call| merge_all(call, true)),
];

pub(super) fn look_up(call: &mut Call<'_>, map: Option<&Map>, key: &Text) -> Outcome<Option<Value>> {
    call.spend(key.len() / 8)?;
    let found = map.and_then(|map| map.get(&**key));
    if found.is_none() {
        call.look_at(key)?;
    }
    Ok(found)
}

/// What is found inside a stand-in, whose true value may be a map.
pub(super) fn below_stand_in(call: &mut Call<'_>, stand_in: &Value) -> Outcome<Value> {
    let origin = call.run.marks.whole(stand_in).map_or(Origin::NONE, |mark| mark.origin);
    // The other arguments may hold the whole of the values, on which the result does not depend.
    let keys = call.arguments.iter().filter(|argument| !matches!(argument, Value::Map(_) | Value::List(_)));
    let arguments: Vec<Value> = keys.chain([stand_in]).cloned().collect();
    Call::new(call.run, "index", &arguments).derived(Origin { unknown: origin.hides_value(), ..origin })
}

/// The same map, under the type that sprig's functions give it.
fn plain(map: Option<&Map>) -> Value {
    Value::Map(map.map_or_else(Map::nil, |map| map.as_type(&types::MAP)))
}

fn entries(call: &mut Call<'_>, position: usize) -> Outcome<Vec<(Text, Value)>> {
    call.map(position)?.map_or(Ok(Vec::new()), |map| snapshot(call, map))
}

fn snapshot(call: &mut Call<'_>, map: &Map) -> Outcome<Vec<(Text, Value)>> {
    call.spend(LIST + map.entries().keys().map(|key| 2 * ITEM + key.len() / 8).sum::<usize>())?;
    Ok(map.snapshot())
}

fn dig(call: &mut Call<'_>) -> Outcome<Value> {
    let count = call.arguments.len() - 2;
    let keys = (0..count).map(|position| call.text(position)).collect::<Outcome<Vec<_>>>()?;
    let mut value = call.any(count + 1).clone();
    for key in keys {
        value = match &value {
            // sprig asks for this very type, so `.Values` itself does not pass.
            Value::Map(map) if map.go_type().name == types::MAP.name => match look_up(call, Some(map), key)? {
                Some(found) => found,
                None => return Ok(call.any(count).clone()),
            },
            _ if call.run.marks.whole(&value).is_some() => return below_stand_in(call, &value),
            other => return Err(Fault::refusal(format!("cannot look for \"{key}\" in a {}", other.type_name()))),
        };
    }
    Ok(value)
}

fn merge_all(call: &mut Call<'_>, overwrites: bool) -> Outcome<Value> {
    let maps = (0..call.arguments.len()).map(|position| call.map(position)).collect::<Outcome<Vec<_>>>()?;
    let mut target = maps[0].cloned();
    for source in maps[1..].iter().flatten() {
        merge(call, target.get_or_insert_with(Map::empty), source, overwrites, 0)?;
    }
    Ok(plain(target.as_ref()))
}

/// As mergo does it: what is taken from `source` is shared, not copied.
fn merge(call: &mut Call<'_>, target: &Map, source: &Map, overwrites: bool, depth: usize) -> Outcome<()> {
    call.visit(depth)?;
    call.spend(if target.entries().is_empty() { MAP } else { 0 })?;
    for (key, new) in snapshot(call, source)? {
        let is_taken = match (target.get(&*key), &new) {
            (_, Value::Nil) => overwrites,
            (Some(Value::Map(old)), Value::Map(new)) if !old.is_nil() => {
                merge(call, &old, new, overwrites, depth + 1)?;
                old.entries().is_empty()
            }
            (old, _) => overwrites || !old.is_some_and(|old| old.is_true()),
        };
        if is_taken {
            target.set(key, new);
        }
    }
    Ok(())
}
