//! sprig's functions on numbers. They take anything for a number, and 0 for what is none.

use std::num::IntErrorKind;

use super::{Call, Function, GoType, ITEM, List, MANY, Outcome, Value, as_text, reads};
use crate::engine::template::literals;

static INTS: GoType = GoType { name: "[]int", methods: &[] };

pub(super) static TABLE: &[Function] = &[
    reads("int", 1..=1, |call| Ok(Value::Int(to_int(call.any(0))))),
    reads("int64", 1..=1, |call| Ok(Value::Int64(to_int(call.any(0))))),
    reads("float64", 1..=1, |call| Ok(Value::Float(to_float(call.any(0))))),
    reads("atoi", 1..=1, |call| Ok(Value::Int(clamped(&call.text(0)?.to_str())))),
    reads("toDecimal", 1..=1, |call| {
        Ok(Value::Int64(i64::from_str_radix(&as_text(call.any(0)).to_str(), 8).unwrap_or(0)))
    }),
    reads("add1", 1..=1, |call| Ok(Value::Int64(to_int(call.any(0)).wrapping_add(1)))),
    reads("add", 0..=MANY, |call| fold(call, i64::wrapping_add)),
    reads("sub", 2..=2, |call| fold(call, i64::wrapping_sub)),
    reads("mul", 1..=MANY, |call| fold(call, i64::wrapping_mul)),
    reads("div", 2..=2, |call| divide(call, i64::wrapping_div)),
    reads("mod", 2..=2, |call| divide(call, i64::wrapping_rem)),
    reads("max biggest", 1..=MANY, |call| fold(call, i64::max)),
    reads("min", 1..=MANY, |call| fold(call, i64::min)),
    reads("maxf", 1..=MANY, |call| extreme(call, f64::INFINITY)),
    reads("minf", 1..=MANY, |call| extreme(call, f64::NEG_INFINITY)),
    reads("ceil", 1..=1, |call| Ok(Value::Float(to_float(call.any(0)).ceil()))),
    reads("floor", 1..=1, |call| Ok(Value::Float(to_float(call.any(0)).floor()))),
    reads("round", 2..=MANY, round),
    reads("until", 1..=1, |call| ints(call, 0, call.int(0)?, if call.int(0)? < 0 { -1 } else { 1 })),
    reads("untilStep", 3..=3, |call| ints(call, call.int(0)?, call.int(1)?, call.int(2)?)),
    reads("seq", 0..=MANY, |call| {
        let numbers = (0..call.arguments.len()).map(|position| call.int(position)).collect::<Outcome<Vec<_>>>()?;
        let (start, step, end) = match numbers[..] {
            [end] => (1, None, end),
            [start, end] => (start, None, end),
            [start, step, end] => (start, Some(step), end),
            _ => return Ok("".into()),
        };
        let direction = if end < start { -1 } else { 1 };
        let printed = as_text(&ints(call, start, end.wrapping_add(direction), step.unwrap_or(direction))?);
        Ok(printed[1..printed.len() - 1].into())
    }),
];

/// Text longer than this is taken for no number, so that reading one costs little.
const MAX_DIGITS: usize = 1000;

pub(super) fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(number) | Value::Int64(number) => *number,
        Value::Float(number) if number.abs() < i64::MAX as f64 => *number as i64,
        // As on amd64.
        Value::Float(_) => i64::MIN,
        Value::Bool(flag) => (*flag).into(),
        Value::Text(text) if text.len() <= MAX_DIGITS => {
            let text = text.to_str();
            let whole =
                text.trim_end_matches('.').strip_suffix('0').and_then(|it| it.trim_end_matches('0').strip_suffix('.'));
            literals::integer(whole.unwrap_or(&text)).and_then(|number| number.try_into().ok()).unwrap_or(0)
        }
        _ => 0,
    }
}

pub(super) fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Text(text) if text.len() <= MAX_DIGITS => literals::float(&text.to_str()).unwrap_or(0.0),
        other => to_int(other) as f64,
    }
}

/// A decimal integer, or the nearest one that fits.
pub(super) fn clamped(text: &str) -> i64 {
    text.parse().unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow => i64::MAX,
        IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })
}

fn fold(call: &Call<'_>, combine: fn(i64, i64) -> i64) -> Outcome<Value> {
    Ok(Value::Int64(call.arguments.iter().map(to_int).reduce(combine).unwrap_or(0)))
}

fn divide(call: &Call<'_>, combine: fn(i64, i64) -> i64) -> Outcome<Value> {
    if to_int(call.any(1)) == 0 { Err("division by zero".into()) } else { fold(call, combine) }
}

/// The argument that is nearest to an infinity. NaN beats all but that infinity.
fn extreme(call: &Call<'_>, infinity: f64) -> Outcome<Value> {
    let nearer = |a: f64, b: f64| match () {
        () if a == infinity || b == infinity => infinity,
        () if a.is_nan() || b.is_nan() => f64::NAN,
        () if a.total_cmp(&b).is_gt() == (infinity > 0.0) => a,
        () => b,
    };
    Ok(Value::Float(call.arguments.iter().map(to_float).reduce(nearer).unwrap_or(0.0)))
}

fn round(call: &mut Call<'_>) -> Outcome<Value> {
    let places = call.int(1)?;
    let thresholds = (2..call.arguments.len()).map(|position| call.float(position)).collect::<Outcome<Vec<_>>>()?;
    let power = 10f64.powi(places.unsigned_abs().min(400) as i32);
    let scale = if places < 0 { 1.0 / power } else { power };
    let scaled = scale * to_float(call.any(0));
    let is_up = scaled.fract() >= *thresholds.first().unwrap_or(&0.5);
    Ok(Value::Float(if is_up { scaled.ceil() } else { scaled.floor() } / scale))
}

/// From `start` to just before `stop`.
fn ints(call: &mut Call<'_>, start: i64, stop: i64, step: i64) -> Outcome<Value> {
    let leads_there = if stop < start { step < 0 } else { step > 0 };
    let count = if leads_there { stop.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    call.spend((count as usize).saturating_mul(ITEM))?;
    let items = (0..count as i64).map(|number| Value::Int(start.wrapping_add(number.wrapping_mul(step))));
    Ok(Value::List(List::new(&INTS, items.collect())))
}
