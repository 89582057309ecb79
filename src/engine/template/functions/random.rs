//! Random text and numbers.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Call, Fault, Function, Outcome, Value, moves, size};

pub(super) static TABLE: &[Function] = &[
    moves("randAlphaNum", 1..=1, |call| text(call, u8::is_ascii_alphanumeric)),
    moves("randAlpha", 1..=1, |call| text(call, u8::is_ascii_alphabetic)),
    moves("randNumeric", 1..=1, |call| text(call, u8::is_ascii_digit)),
    moves("randAscii", 1..=1, |call| text(call, |byte| matches!(byte, b' '..=b'~'))),
    moves("randBytes", 1..=1, |call| {
        let count = size(call, 0)?;
        varying(call, count.saturating_mul(3), |_| Ok(BASE64_STANDARD.encode(bytes(count)?).into()))
    }),
    moves("randInt", 2..=2, |call| match call.int(0)?..call.int(1)? {
        range if range.is_empty() => Err("the second number must be above the first".into()),
        range => varying(call, 0, |_| Ok(Value::Int(fastrand::i64(range)))),
    }),
    moves("shuffle", 1..=1, |call| {
        let text = call.text(0)?;
        varying(call, 8 * text.len(), |_| {
            let mut characters: Vec<char> = text.to_str().chars().collect();
            fastrand::shuffle(&mut characters);
            Ok(String::from_iter(characters).into())
        })
    }),
    moves("uuidv4", 0..=0, |call| {
        varying(call, 0, |_| {
            let mut id = bytes(16)?;
            (id[6], id[8]) = (id[6] & 0x0f | 0x40, id[8] & 0x3f | 0x80);
            Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&id[part])).join("-").into())
        })
    }),
];

/// A stand-in, or else what `make` gives for this cost.
pub(super) fn varying<'c>(
    call: &mut Call<'c>,
    cost: usize,
    make: impl FnOnce(&mut Call<'c>) -> Outcome<Value>,
) -> Outcome<Value> {
    if let Some(stand_in) = call.varying()? {
        return Ok(stand_in);
    }
    call.spend(cost.saturating_add(200))?;
    make(call)
}

pub(super) fn bytes(count: usize) -> Outcome<Vec<u8>> {
    let mut bytes = vec![0; count];
    getrandom::fill(&mut bytes)
        .map_err(|error| Fault::refusal(format!("the system gives no random numbers: {error}")))?;
    Ok(bytes)
}

fn text(call: &mut Call<'_>, is_allowed: fn(&u8) -> bool) -> Outcome<Value> {
    let Ok(count @ 1..) = usize::try_from(call.int(0)?) else { return Ok("".into()) };
    varying(call, count.saturating_mul(16), |_| {
        let mut text = Vec::with_capacity(count);
        while text.len() < count {
            text.extend(bytes(256)?.into_iter().map(|byte| byte & 0x7f).filter(is_allowed).take(count - text.len()));
        }
        Ok(text.into())
    })
}
