//! sprig's functions that cut, join and test text. Lengths and places count bytes.

use bstr::ByteSlice;

use super::unicode::{self, characters};
use super::{Call, Function, ITEM, List, MANY, MAP, Map, Outcome, Value, as_text, moves, print, reads, size, types};

pub(super) static TABLE: &[Function] = &[
    moves("hello", 0..=0, |_| Ok("Hello!".into())),
    reads("toString", 1..=1, |call| Ok(as_text(call.any(0)).into())),
    reads("quote", 0..=MANY, |call| {
        call.spend(call.arguments.iter().filter_map(Value::as_text).map(|text| 2 * text.len()).sum())?;
        Ok(each(call, |out, value| unicode::quote(out, &as_text(value), b'"', false)))
    }),
    reads("squote", 0..=MANY, |call| {
        Ok(each(call, |out, value| {
            out.push(b'\'');
            print::write(out, value);
            out.push(b'\'');
        }))
    }),
    reads("cat", 0..=MANY, |call| Ok(each(call, print::write))),
    reads("indent", 2..=2, |call| indent(call, b"")),
    reads("nindent", 2..=2, |call| indent(call, b"\n")),
    reads("contains", 2..=2, |call| Ok(call.text(1)?.contains_str(&**call.text(0)?).into())),
    reads("hasPrefix", 2..=2, |call| Ok(call.text(1)?.starts_with(call.text(0)?).into())),
    reads("hasSuffix", 2..=2, |call| Ok(call.text(1)?.ends_with(call.text(0)?).into())),
    reads("trim", 1..=1, |call| trim(call, 0, 1, char::is_whitespace)),
    reads("trimAll trimall", 2..=2, |call| {
        call.spend(call.text(0)?.len())?;
        let unwanted = call.text(0)?.to_str();
        trim(call, 1, 1 + unwanted.len() / 16, |c| unwanted.contains(c))
    }),
    reads("trimPrefix", 2..=2, |call| Ok(part_or_all(call, 1, call.text(1)?.strip_prefix(&**call.text(0)?)))),
    reads("trimSuffix", 2..=2, |call| Ok(part_or_all(call, 1, call.text(1)?.strip_suffix(&**call.text(0)?)))),
    reads("trunc", 2..=2, |call| {
        let (count, text) = (call.int(0)?, call.text(1)?);
        let dropped = text.len().checked_sub(count.unsigned_abs() as usize);
        Ok(part_or_all(
            call,
            1,
            dropped.map(|dropped| if count < 0 { &text[dropped..] } else { &text[..count as usize] }),
        ))
    }),
    reads("substr", 3..=3, |call| {
        let (start, end, text) = (call.int(0)?, call.int(1)? as usize, call.text(2)?);
        let part = if start < 0 { text.get(..end) } else { text.get(start as usize..end.min(text.len())) };
        Ok(part.ok_or("the places are outside the text")?.into())
    }),
    reads("repeat", 2..=2, |call| {
        let (count, text) = (size(call, 0)?, call.text(1)?);
        call.spend(text.len().saturating_mul(count)).map(|()| text.repeat(count).into())
    }),
    reads("replace", 3..=3, replace),
    reads("plural", 3..=3, |call| Ok([call.text(0)?, call.text(1)?][usize::from(call.int(2)? != 1)].clone().into())),
    reads("splitList", 2..=2, |call| Ok(Value::List(List::new(&types::STRINGS, split(call, 1, usize::MAX)?)))),
    reads("split", 2..=2, |call| numbered(call, 1, usize::MAX)),
    reads("splitn", 3..=3, |call| numbered(call, 2, call.int(1)? as usize)),
    reads("abbrev", 2..=2, |call| Ok(abbreviate(call.text(1)?, 0, call.int(0)?).into())),
    reads("abbrevboth", 3..=3, |call| Ok(abbreviate(call.text(2)?, call.int(0)?, call.int(1)?).into())),
    reads("wrap", 2..=2, |call| wrap(call, call.text(1)?, b"\n", false)),
    reads("wrapWith", 3..=3, |call| {
        let separator = call.text(1)?;
        wrap(call, call.text(2)?, if separator.is_empty() { b"\n" } else { separator }, true)
    }),
];

/// The arguments that are not nil, with spaces between them.
fn each(call: &Call<'_>, write: fn(&mut Vec<u8>, &Value)) -> Value {
    print::spaced(call.arguments.iter().filter(|value| !value.is_nil()), write).into()
}

/// A part of an argument. All of it needs no copy.
fn part_or_all(call: &Call<'_>, position: usize, part: Option<&[u8]>) -> Value {
    let all = call.any(position);
    part.filter(|part| all.as_text().is_some_and(|all| part.len() < all.len())).map_or_else(|| all.clone(), Value::from)
}

fn indent(call: &mut Call<'_>, start: &[u8]) -> Outcome<Value> {
    let (width, text) = (size(call, 0)?, call.text(1)?);
    let lines = 1 + memchr::memchr_iter(b'\n', text).count();
    call.spend(lines.saturating_mul(width.saturating_add(1)))?;
    let mut out = Vec::with_capacity(start.len() + text.len() + lines * width);
    out.extend_from_slice(start);
    let mut written = 0;
    for end in memchr::memchr_iter(b'\n', text).map(|at| at + 1).chain([text.len()]) {
        out.resize(out.len() + width, b' ');
        out.extend_from_slice(&text[written..end]);
        written = end;
    }
    Ok(out.into())
}

/// `cost` is that of testing one character.
fn trim(call: &mut Call<'_>, position: usize, cost: usize, is_unwanted: impl Fn(char) -> bool) -> Outcome<Value> {
    let text = call.text(position)?;
    call.spend(if cost > 1 { cost.saturating_mul(text.len()) } else { 0 })?;
    let kept = text.trim_with(is_unwanted);
    call.spend(text.len() - kept.len())?;
    Ok(part_or_all(call, position, Some(kept)))
}

fn replace(call: &mut Call<'_>) -> Outcome<Value> {
    let (old, new, text) = (&**call.text(0)?, &**call.text(1)?, call.text(2)?);
    let count = if old.is_empty() { text.len() + 1 } else { text.find_iter(old).count() };
    call.spend(count.saturating_mul(new.len() + 4))?;
    Ok(match old {
        _ if count == 0 => text.clone().into(),
        [] => characters(text)
            .flat_map(|(bytes, _)| new.iter().chain(bytes))
            .chain(new)
            .copied()
            .collect::<Vec<_>>()
            .into(),
        _ => text.replace(old, new).into(),
    })
}

/// At most `limit` parts. An empty separator parts all characters.
fn split(call: &mut Call<'_>, position: usize, limit: usize) -> Outcome<Vec<Value>> {
    let (separator, text) = (&**call.text(0)?, &**call.text(position)?);
    call.spend(text.len())?;
    let mut paid = |part: &[u8]| call.spend(ITEM).map(|()| part.into());
    if !separator.is_empty() {
        return text.splitn_str(limit, separator).map(paid).collect();
    }
    let mut rest = text;
    let parts = characters(text).take(limit).enumerate().map(|(number, (bytes, _))| {
        let part = if number + 1 == limit { rest } else { bytes };
        rest = &rest[part.len()..];
        paid(part)
    });
    parts.collect()
}

fn numbered(call: &mut Call<'_>, position: usize, limit: usize) -> Outcome<Value> {
    let parts = split(call, position, limit)?;
    call.spend(MAP + parts.len() * 4 * ITEM)?;
    let entries = parts.into_iter().enumerate().map(|(number, part)| (format!("_{number}").into(), part));
    Ok(Value::Map(Map::new(&types::STRING_MAP, entries)))
}

/// At most `width` bytes around `offset`, with `...` for the rest.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    if width < if offset > 0 { 7 } else { 4 } || text.len() as i64 <= width {
        return text.to_vec();
    }
    let kept = width as usize - 3;
    match (offset.max(0) as usize).min(text.len() - kept) {
        ..=4 => [&text[..kept], b"..."].concat(),
        offset if offset + kept < text.len() => [b"...", &text[offset..offset + kept - 3], b"..."].concat(),
        offset => [b"...", &text[offset..]].concat(),
    }
}

fn wrap(call: &mut Call<'_>, mut rest: &[u8], separator: &[u8], cuts_words: bool) -> Outcome<Value> {
    let (width, mut out) = (call.int(0)?.max(1) as usize, Vec::new());
    while rest.len() > width {
        if rest[0] == b' ' {
            call.spend(1)?;
            rest = &rest[1..];
            continue;
        }
        let (line, after) = match rest[..=width].rfind_byte(b' ') {
            None if cuts_words => rest.split_at(width),
            space => match space.or_else(|| rest.find_byte(b' ')) {
                Some(at) => (&rest[..at], &rest[at + 1..]),
                None => break,
            },
        };
        call.spend(separator.len() + 2 + width / 64)?;
        out.extend(line.iter().chain(separator));
        rest = after;
    }
    out.extend_from_slice(rest);
    Ok(out.into())
}
