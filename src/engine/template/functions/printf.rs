//! Go's `fmt.Sprintf`, which never fails: it writes its complaints into the result.

use std::io::Write;

use super::unicode::characters;
use super::verbs::Spec;
use super::{Call, ITEM, Outcome, Value};

/// Go takes no width or precision above this.
const MAX_NUMBER: usize = 1_000_000;

struct Printer<'a> {
    format: &'a [u8],
    arguments: &'a [Value],
    next: usize,
    is_reordered: bool,
    has_bad_index: bool,
    out: Vec<u8>,
}

pub(super) fn printf(call: &mut Call<'_>) -> Outcome<Value> {
    let (format, arguments) = (&**call.text(0)?, call.rest(1));
    let out = Vec::with_capacity(format.len() + 64);
    let mut printer = Printer { format, arguments, next: 0, is_reordered: false, has_bad_index: false, out };
    while let Some(at) = memchr::memchr(b'%', printer.format) {
        printer.out.extend_from_slice(&printer.format[..at]);
        printer.format = &printer.format[at + 1..];
        call.spend(ITEM)?;
        printer.directive(call)?;
    }
    let Printer { format, next, is_reordered, mut out, .. } = printer;
    out.extend_from_slice(format);
    if !is_reordered && next < arguments.len() {
        for (position, value) in arguments[next..].iter().enumerate() {
            out.extend_from_slice(if position == 0 { b"%!(EXTRA " } else { b", " });
            Spec { verb: 'v', ..Spec::default() }.with_type(call, &mut out, value)?;
        }
        out.push(b')');
    }
    Ok(out.into())
}

impl Printer<'_> {
    fn eat(&mut self, byte: u8) -> bool {
        self.format.first() == Some(&byte) && self.format.split_off_first().is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let mut number = None;
        while let Some(digit @ b'0'..=b'9') = self.format.first() {
            if number > Some(MAX_NUMBER) {
                self.format = &[];
                return None;
            }
            number = Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0'));
            self.format = &self.format[1..];
        }
        number
    }

    /// Reads `[n]`, if that follows.
    fn index(&mut self, call: &mut Call<'_>) -> Outcome<bool> {
        if self.format.first() != Some(&b'[') {
            return Ok(false);
        }
        self.is_reordered = true;
        call.spend(self.format.len() / 64)?;
        let end = memchr::memchr(b']', self.format).filter(|_| self.format.len() >= 3);
        let digits = end.map(|end| &self.format[1..end]).filter(|digits| digits.iter().all(u8::is_ascii_digit));
        let number = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse::<usize>().ok());
        self.format = &self.format[end.unwrap_or(0) + 1..];
        match number {
            Some(number) if (1..=self.arguments.len()).contains(&number) => self.next = number - 1,
            _ => self.has_bad_index = true,
        }
        Ok(number.is_some())
    }

    /// The argument for a `*`.
    fn star(&mut self) -> Option<i64> {
        let value = self.arguments.get(self.next)?;
        self.next += 1;
        let (Value::Int(number) | Value::Int64(number)) = value else { return None };
        (number.unsigned_abs() <= MAX_NUMBER as u64).then_some(*number)
    }

    fn directive(&mut self, call: &mut Call<'_>) -> Outcome<()> {
        let mut spec = Spec::default();
        self.has_bad_index = false;
        while let Some(flag @ (b'#' | b'0' | b'+' | b'-' | b' ')) = self.format.first() {
            *match flag {
                b'#' => &mut spec.sharp,
                b'0' => &mut spec.zero,
                b'+' => &mut spec.plus,
                b'-' => &mut spec.minus,
                _ => &mut spec.space,
            } = true;
            self.format = &self.format[1..];
        }
        let mut is_after_index = self.index(call)?;
        if self.eat(b'*') {
            match self.star() {
                Some(width) => (spec.width, spec.minus) = (width.unsigned_abs() as usize, spec.minus || width < 0),
                None => self.out.extend(b"%!(BADWIDTH)"),
            }
            is_after_index = false;
        } else if let Some(width) = self.number() {
            spec.width = width;
            self.has_bad_index |= is_after_index;
        }
        if self.format.len() > 1 && self.eat(b'.') {
            self.has_bad_index |= is_after_index;
            is_after_index = self.index(call)?;
            if self.eat(b'*') {
                spec.precision = self.star().and_then(|precision| usize::try_from(precision).ok());
                self.out.extend_from_slice(if spec.precision.is_none() { b"%!(BADPREC)" } else { b"" });
                is_after_index = false;
            } else {
                spec.precision = Some(self.number().unwrap_or(0));
            }
        }
        if !is_after_index {
            self.index(call)?;
        }
        let Some((bytes, verb)) = characters(self.format).next() else {
            self.out.extend(b"%!(NOVERB)");
            return Ok(());
        };
        self.format = &self.format[bytes.len()..];
        spec.verb = verb.unwrap_or(char::REPLACEMENT_CHARACTER);
        spec.zero &= !spec.minus;
        if matches!(spec.verb, 'v' | 'w') {
            (spec.as_source, spec.sharp, spec.plus) = (spec.sharp, false, false);
        }
        match self.arguments.get(self.next) {
            _ if spec.verb == '%' => self.out.push(b'%'),
            _ if self.has_bad_index => drop(write!(self.out, "%!{}(BADINDEX)", spec.verb)),
            None => drop(write!(self.out, "%!{}(MISSING)", spec.verb)),
            Some(value) => {
                self.next += 1;
                spec.argument(call, &mut self.out, value)?;
            }
        }
        Ok(())
    }
}
