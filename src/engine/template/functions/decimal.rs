//! sprig's arithmetic on floats, which is done on their decimal digits: 0.1 and 0.2 make 0.3.

use num_bigint_dig::{BigInt, Sign};

use super::math::to_float;
use super::{Call, Function, MANY, Outcome, Value, reads};

/// How many places a quotient has.
const PLACES: i64 = 16;

pub(super) static TABLE: &[Function] = &[
    reads("add1f", 1..=1, |call| fold(call, &Value::Int(1), call.arguments, add)),
    reads("addf", 0..=MANY, |call| fold(call, &Value::Int(0), call.arguments, add)),
    reads("subf", 1..=MANY, |call| fold(call, call.any(0), call.rest(1), |a, b| add(a, Decimal(-b.0, b.1)))),
    reads("mulf", 1..=MANY, |call| fold(call, call.any(0), call.rest(1), |a, b| Ok(Decimal(a.0 * b.0, a.1 + b.1)))),
    reads("divf", 1..=MANY, |call| fold(call, call.any(0), call.rest(1), divide)),
];

/// Digits, and the power of ten that they are multiplied by.
struct Decimal(BigInt, i64);

impl Decimal {
    fn new(value: &Value) -> Outcome<Self> {
        let text = format!("{:e}", to_float(value));
        let read = |(digits, exponent): (&str, &str)| {
            let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
            Some(Self(digits.replace('.', "").parse().ok()?, exponent.parse::<i64>().ok()? - places))
        };
        text.split_once('e').and_then(read).ok_or_else(|| format!("cannot compute with {text}").into())
    }

    /// The digits that it has with an exponent that is no larger than its own.
    fn digits_at(self, exponent: i64) -> BigInt {
        let zeros = format!("1{}", "0".repeat((self.1 - exponent) as usize));
        self.0 * zeros.parse::<BigInt>().expect("these are digits")
    }

    fn length(&self) -> usize {
        self.0.bits() / 3 + self.1.unsigned_abs() as usize
    }
}

type Operation = fn(Decimal, Decimal) -> Outcome<Decimal>;

fn fold(call: &mut Call<'_>, first: &Value, others: &[Value], combine: Operation) -> Outcome<Value> {
    let mut result = Decimal::new(first)?;
    for other in others {
        let other = Decimal::new(other)?;
        call.spend((result.length() + other.length() + 100).pow(2) / 40)?;
        result = combine(result, other)?;
    }
    Ok(Value::Float(format!("{}e{}", result.0, result.1).parse().unwrap_or(0.0)))
}

fn add(a: Decimal, b: Decimal) -> Outcome<Decimal> {
    let exponent = a.1.min(b.1);
    Ok(Decimal(a.digits_at(exponent) + b.digits_at(exponent), exponent))
}

/// A half is rounded away from zero.
fn divide(a: Decimal, b: Decimal) -> Outcome<Decimal> {
    if b.0.sign() == Sign::NoSign {
        return Err("division by zero".into());
    }
    let a = Decimal(a.0, a.1 + PLACES);
    let exponent = a.1.min(b.1);
    let doubled: BigInt = a.digits_at(exponent) * 2 / b.digits_at(exponent);
    let outward = if doubled.sign() == Sign::Minus { -1 } else { 1 };
    Ok(Decimal((doubled + outward) / 2, -PLACES))
}
