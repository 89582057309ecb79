//! One value as one of `printf`'s verbs shows it.

use std::io::Write;

use super::unicode::{self, characters, is_printable};
use super::{Call, ITEM, Outcome, Value, print};

/// No float has more digits than this, and Rust formats no more than 65,535.
const MAX_DIGITS: usize = 1100;

#[derive(Clone, Copy, Default)]
pub(super) struct Spec {
    pub(super) verb: char,
    pub(super) plus: bool,
    pub(super) minus: bool,
    pub(super) sharp: bool,
    pub(super) space: bool,
    pub(super) zero: bool,
    /// `%#v`.
    pub(super) as_source: bool,
    pub(super) width: usize,
    pub(super) precision: Option<usize>,
}

impl Spec {
    pub(super) fn argument(self, call: &mut Call<'_>, out: &mut Vec<u8>, value: &Value) -> Outcome<()> {
        call.spend(self.width)?;
        match self.verb {
            'T' | 'v' if value.is_nil() => self.pad(out, b"<nil>"),
            'T' => Self { verb: 's', ..self }.value(call, out, &value.type_name().into())?,
            _ if value.is_nil() || matches!(self.verb, 'p' | 'w') => self.complain(call, out, value)?,
            _ => self.value(call, out, value)?,
        }
        Ok(())
    }

    fn complain(self, call: &mut Call<'_>, out: &mut Vec<u8>, value: &Value) -> Outcome<()> {
        drop(write!(out, "%!{}(", self.verb));
        Self { verb: 'v', ..self }.with_type(call, out, value).map(|()| out.push(b')'))
    }

    pub(super) fn with_type(self, call: &mut Call<'_>, out: &mut Vec<u8>, value: &Value) -> Outcome<()> {
        if !value.is_nil() {
            drop(write!(out, "{}=", value.type_name()));
        }
        self.value(call, out, value)
    }

    /// It pays again for what was weighed, since an index can name one argument many times.
    fn value(self, call: &mut Call<'_>, out: &mut Vec<u8>, value: &Value) -> Outcome<()> {
        call.spend(ITEM + 2 * (self.width + self.precision.unwrap_or(0)))?;
        match (value, self.verb) {
            (Value::Missing | Value::Nil, _) => {
                out.extend_from_slice(if self.as_source { b"interface {}(nil)" } else { b"<nil>" });
            }
            (Value::Text(text), 'v') | (Value::Text(text) | Value::Bytes(text), 's' | 'q' | 'x' | 'X') => {
                call.spend(text.len() * if matches!(self.verb, 's' | 'v') && !self.as_source { 1 } else { 5 })?;
                self.text(out, text);
            }
            (Value::Bool(flag), 't' | 'v') => self.pad(out, if *flag { b"true" } else { b"false" }),
            (Value::Int(number) | Value::Int64(number), 'v' | 'd' | 'b' | 'o' | 'O' | 'x' | 'X' | 'c' | 'q' | 'U') => {
                self.integer(out, *number);
            }
            (Value::Float(number), 'v' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'x' | 'X' | 'b') => {
                // Each digit before the point is worked out, as well as each after it.
                let digits =
                    number.abs().log10().abs().min(400.0) as usize + self.precision.unwrap_or(6).min(MAX_DIGITS);
                call.spend(16 * digits)?;
                self.float(out, *number);
            }
            (Value::Bytes(bytes), _) => {
                call.spend(bytes.len() * ITEM)?;
                self.value(call, out, &Value::list(bytes.iter().map(|&byte| Value::Int(byte.into()))))?;
            }
            (Value::List(list), _) => self.collection(call, out, value, list.iter().map(|item| (None, item)))?,
            (Value::Map(map), _) => {
                let entries = map.entries();
                self.collection(call, out, value, entries.iter().map(|(key, item)| (Some(key.clone().into()), item)))?;
            }
            (Value::Object(object), 'v' | 's' | 'q' | 'x' | 'X') => self.value(call, out, &object.text().into())?,
            _ => self.complain(call, out, value)?,
        }
        Ok(())
    }

    fn collection<'v>(
        self,
        call: &mut Call<'_>,
        out: &mut Vec<u8>,
        whole: &Value,
        items: impl Iterator<Item = (Option<Value>, &'v Value)>,
    ) -> Outcome<()> {
        let is_nil =
            matches!(whole, Value::List(list) if list.is_nil()) || whole.as_map().is_some_and(|map| map.is_nil());
        let [name, start, between, end] = match whole {
            _ if self.as_source && is_nil => [whole.type_name(), "(nil", "", ")"],
            _ if self.as_source => [whole.type_name(), "{", ", ", "}"],
            Value::Map(_) => ["map", "[", " ", "]"],
            _ => ["", "[", " ", "]"],
        };
        out.extend(name.bytes().chain(start.bytes()));
        for (position, (key, item)) in items.enumerate() {
            out.extend(if position > 0 { between } else { "" }.bytes());
            if let Some(key) = key {
                self.value(call, out, &key)?;
                out.push(b':');
            }
            self.value(call, out, item)?;
        }
        out.extend(end.bytes());
        Ok(())
    }

    fn pad(self, out: &mut Vec<u8>, text: &[u8]) {
        let lacking = self.width - characters(text).take(self.width).count();
        let (before, after) = if self.minus { (0, lacking) } else { (lacking, 0) };
        out.resize(out.len() + before, if self.zero { b'0' } else { b' ' });
        out.extend_from_slice(text);
        out.resize(out.len() + after, b' ');
    }

    fn text(self, out: &mut Vec<u8>, text: &[u8]) {
        let cut = |count| &text[..characters(text).take(count).map(|(bytes, _)| bytes.len()).sum()];
        let mut shown = Vec::new();
        match (self.verb, self.precision.map_or(text, cut)) {
            ('x' | 'X', _) => {
                for (position, byte) in text.iter().take(self.precision.unwrap_or(usize::MAX)).enumerate() {
                    shown.extend((position > 0 && self.space).then_some(b' '));
                    shown.extend_from_slice(if self.sharp && (position == 0 || self.space) { b"0x" } else { b"" });
                    drop(write!(shown, "{byte:02x}"));
                }
                if self.verb == 'X' {
                    shown.make_ascii_uppercase();
                }
            }
            ('q', text) if self.sharp && characters(text).all(|(_, c)| c.is_some_and(fits_backquotes)) => {
                shown = [b"`", text, b"`"].concat();
            }
            (verb, text) if verb == 'q' || self.as_source => unicode::quote(&mut shown, text, b'"', self.plus),
            (_, text) => return self.pad(out, text),
        }
        self.pad(out, &shown);
    }

    fn sign(self, is_negative: bool) -> &'static str {
        [(is_negative, "-"), (self.plus, "+"), (self.space, " ")]
            .iter()
            .find(|(is, _)| *is)
            .map_or("", |(_, sign)| sign)
    }

    fn integer(self, out: &mut Vec<u8>, number: i64) {
        let (size, sign, spaced) = (number.unsigned_abs(), self.sign(number < 0), Self { zero: false, ..self });
        let c = u32::try_from(number).ok().and_then(char::from_u32);
        let shown = || c.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        let zeros = |digits: String, least: usize| "0".repeat(least.saturating_sub(digits.len())) + &digits;
        let (prefix, digits) = match self.verb {
            'c' => return self.pad(out, shown().as_bytes()),
            'q' => {
                let mut quoted = Vec::new();
                unicode::quote(&mut quoted, shown().as_bytes(), b'\'', self.plus);
                return self.pad(out, &quoted);
            }
            'U' => {
                let glyph = c.filter(|&c| self.sharp && is_printable(c)).map_or(String::new(), |c| format!(" '{c}'"));
                let digits = zeros(format!("{number:X}"), self.precision.unwrap_or(0).max(4));
                return spaced.pad(out, format!("U+{digits}{glyph}").as_bytes());
            }
            _ if size == 0 && self.precision == Some(0) => return spaced.pad(out, b""),
            'b' => ("0b", format!("{size:b}")),
            'o' | 'O' => ("0", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let least = self.precision.unwrap_or(if self.zero { self.width.saturating_sub(sign.len()) } else { 0 });
        let digits = zeros(digits, least);
        let prefix = if self.sharp && !(prefix == "0" && digits.starts_with('0')) { prefix } else { "" };
        spaced.pad(out, [sign, if self.verb == 'O' { "0o" } else { "" }, prefix, &digits].concat().as_bytes());
    }

    fn float(self, out: &mut Vec<u8>, number: f64) {
        if !number.is_finite() {
            let sign = Self { plus: self.plus || !(self.space || number.is_nan()), ..self }.sign(number < 0.0);
            let text = [sign, if number.is_nan() { "NaN" } else { "Inf" }].concat();
            return Self { zero: false, ..self }.pad(out, text.as_bytes());
        }
        let sign = self.sign(number.is_sign_negative());
        let digits = if matches!(self.verb, 'x' | 'X' | 'b') {
            self.in_binary(number.abs())
        } else {
            self.in_decimal(number.abs())
        };
        if self.zero {
            out.extend(sign.bytes());
            Self { width: self.width.saturating_sub(sign.len()), ..self }.pad(out, digits.as_bytes());
        } else {
            self.pad(out, [sign, &digits].concat().as_bytes());
        }
    }

    /// With an exponent of two.
    fn in_binary(self, size: f64) -> String {
        let (bits, biased) = (size.to_bits() & ((1 << 52) - 1), (size.to_bits() >> 52) as i32);
        let (mut bits, mut exponent) = (bits | u64::from(biased > 0) << 52, biased.max(1) - 1023);
        if self.verb == 'b' {
            return format!("{bits}p{:+}", exponent - 52);
        }
        if let Some(unit) = self.precision.filter(|places| *places < 13).map(|places| 1 << (52 - 4 * places)) {
            bits = (bits as f64 / unit as f64).round_ties_even() as u64 * unit;
        }
        let shift = bits.leading_zeros() as i32 - 11;
        (bits, exponent) =
            if bits == 0 { (0, 0) } else { (bits.rotate_left(shift.rem_euclid(64) as u32), exponent - shift) };
        let digits = format!("{bits:014x}");
        let fraction = digits[1..].trim_end_matches('0');
        let places = self.precision.unwrap_or(if self.sharp && self.verb == 'x' { 4 } else { 0 });
        let zeros = "0".repeat(places.saturating_sub(fraction.len()));
        let point = if self.sharp || places + fraction.len() > 0 { "." } else { "" };
        let text = format!("0x{}{point}{fraction}{zeros}p{exponent:+03}", &digits[..1]);
        if self.verb == 'X' { text.to_uppercase() } else { text }
    }

    fn in_decimal(self, size: f64) -> String {
        let (mut digits, exponent) = self.digits(size);
        if self.sharp {
            let wanted = if matches!(self.verb, 'g' | 'G' | 'v') { self.precision.unwrap_or(6) } else { 0 };
            let present = digits.trim_start_matches(['0', '.']).replace('.', "").len() + usize::from(digits == "0");
            digits.extend((!digits.contains('.')).then_some('.'));
            digits += &"0".repeat(wanted.saturating_sub(present));
        }
        if let Some(exponent) = exponent {
            digits += &format!("{}{exponent:+03}", if self.verb.is_uppercase() { 'E' } else { 'e' });
        }
        digits
    }

    /// The digits of a number that is not negative, and its exponent if that is shown.
    fn digits(self, size: f64) -> (String, Option<i32>) {
        let split = |text: &str| match text.split_once('e') {
            Some((digits, exponent)) => (digits.to_owned(), exponent.parse().ok()),
            None => (text.to_owned(), None),
        };
        let wanted = self.precision.unwrap_or(6);
        let (places, more) = (wanted.min(MAX_DIGITS), "0".repeat(wanted.saturating_sub(MAX_DIGITS)));
        match self.verb {
            'f' | 'F' => (format!("{size:.places$}{more}"), None),
            'e' | 'E' => {
                let (digits, exponent) = split(&format!("{size:.places$e}"));
                (digits + &more, exponent)
            }
            _ if self.precision.is_none() => split(&print::float(size)),
            _ => {
                let places = places.max(1) - 1;
                let (digits, exponent) = match split(&format!("{size:.places$e}")) {
                    (_, Some(exponent)) if (-4..=places as i32).contains(&exponent) => {
                        (format!("{size:.*}", (places as i32 - exponent) as usize), None)
                    }
                    scientific => scientific,
                };
                let short =
                    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits };
                (short.to_owned(), exponent)
            }
        }
    }
}

fn fits_backquotes(c: char) -> bool {
    c == '\t' || !(c.is_ascii_control() || c == '`' || c == '\u{feff}')
}
