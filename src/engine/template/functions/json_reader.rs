//! JSON as Go reads it. No library would do, since Go's errors become values that charts print.

use super::json::Reading;
use super::{Call, Cause, Fault, ITEM, MAP, Map, Outcome, Text, Value, unicode};

pub(super) fn read(call: &mut Call<'_>) -> Outcome<Reading> {
    let rest = &**call.text(0)?;
    call.spend(2 * rest.len())?;
    let mut reader = Reader { call, rest };
    let reading = reader.value(0).and_then(|value| match reader.peek() {
        None => Ok(value),
        Some(_) => Err(reader.unexpected("after top-level value")),
    });
    match reading {
        Err(fault) if fault.cause() != Cause::Limit => Ok(Err(fault.message().to_owned())),
        other => other.map(Ok),
    }
}

struct Reader<'r, 'c> {
    call: &'r mut Call<'c>,
    rest: &'c [u8],
}

impl Reader<'_, '_> {
    /// The next byte that is no white space.
    fn peek(&mut self) -> Option<u8> {
        while self.eat(b" \t\r\n") {}
        self.rest.first().copied()
    }

    fn eat(&mut self, choices: &[u8]) -> bool {
        self.rest.first().is_some_and(|byte| choices.contains(byte)) && self.rest.split_off_first().is_some()
    }

    fn unexpected(&self, place: &str) -> Fault {
        // Inside a word or a number, Go takes the end for a space.
        let is_in_word = place.contains("literal") && place != "in string literal" || place.contains("escape");
        let Some(&byte) = self.rest.first().or(is_in_word.then_some(&b' ')) else {
            return "unexpected end of JSON input".into();
        };
        let mut quoted = Vec::new();
        unicode::quote(&mut quoted, char::from(byte).to_string().as_bytes(), b'\'', false);
        format!("invalid character {} {place}", Text::from(quoted)).into()
    }

    /// Takes one of `choices`, after white space.
    fn expect(&mut self, choices: &[u8], place: &str) -> Outcome<u8> {
        self.peek().filter(|_| self.eat(choices)).ok_or_else(|| self.unexpected(place))
    }

    fn value(&mut self, depth: usize) -> Outcome<Value> {
        self.call.visit(depth)?;
        match self.peek() {
            Some(b't') => self.word("true", true.into()),
            Some(b'f') => self.word("false", false.into()),
            Some(b'n') => self.word("null", Value::Nil),
            Some(b'-' | b'0'..=b'9') => self.number(),
            _ => match self.expect(b"\"[{", "looking for beginning of value")? {
                b'"' => self.text().map(Value::Text),
                b'[' => {
                    self.call.spend(4 * ITEM)?;
                    let mut items = Vec::new();
                    let mut is_done = self.peek().is_some() && self.eat(b"]");
                    while !is_done {
                        items.push(self.value(depth + 1)?);
                        is_done = self.expect(b",]", "after array element")? == b']';
                    }
                    Ok(Value::list(items))
                }
                _ => {
                    self.call.spend(MAP)?;
                    let map = Map::empty();
                    let mut is_done = self.peek().is_some() && self.eat(b"}");
                    while !is_done {
                        self.expect(b"\"", "looking for beginning of object key string")?;
                        let key = self.text()?;
                        self.expect(b":", "after object key")?;
                        map.set(key, self.value(depth + 1)?);
                        is_done = self.expect(b",}", "after object key:value pair")? == b'}';
                    }
                    Ok(Value::Map(map))
                }
            },
        }
    }

    fn word(&mut self, word: &str, value: Value) -> Outcome<Value> {
        match word.chars().find(|&c| !self.eat(&[c as u8])) {
            Some(c) => Err(self.unexpected(&format!("in literal {word} (expecting '{c}')"))),
            None => Ok(value),
        }
    }

    fn digits(&mut self, place: &str) -> Outcome<()> {
        let count = std::iter::from_fn(|| self.eat(b"0123456789").then_some(())).count();
        if count > 0 { Ok(()) } else { Err(self.unexpected(place)) }
    }

    fn number(&mut self) -> Outcome<Value> {
        let start = self.rest;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits("in numeric literal")?;
        }
        if self.eat(b".") {
            self.digits("after decimal point in numeric literal")?;
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            self.digits("in exponent of numeric literal")?;
        }
        let text = String::from_utf8_lossy(&start[..start.len() - self.rest.len()]);
        let number = text.parse().ok().filter(|number: &f64| number.is_finite());
        number
            .map(Value::Float)
            .ok_or_else(|| format!("json: cannot unmarshal number {text} into Go value of type float64").into())
    }

    /// The rest of a string whose quote has been read.
    fn text(&mut self) -> Outcome<Text> {
        self.call.spend(ITEM)?;
        let mut out = Vec::new();
        loop {
            let plain = self.rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | 0..0x20)).count();
            out.extend_from_slice(self.rest.split_off(..plain).unwrap_or_default());
            if self.eat(b"\"") {
                let text = Text::from(out);
                return Ok(if str::from_utf8(&text).is_ok() { text } else { (*text.to_str()).into() });
            }
            if !self.eat(b"\\") {
                return Err(self.unexpected("in string literal"));
            }
            let mut units = Vec::new();
            // Escapes in a row are read together, since two may be the halves of one character.
            let mut has_unit = self.eat(b"u");
            while has_unit {
                units.push((0..4).try_fold(0, |unit, _| self.hex_digit().map(|digit| unit * 16 + digit))?);
                has_unit = self.rest.starts_with(b"\\u") && self.rest.split_off(..2).is_some();
            }
            out.extend(String::from_utf16_lossy(&units).bytes());
            if units.is_empty() {
                let known = br#""\/bfnrt"#.iter().position(|&letter| self.eat(&[letter]));
                out.push(b"\"\\/\x08\x0c\n\r\t"[known.ok_or_else(|| self.unexpected("in string escape code"))?]);
            }
        }
    }

    fn hex_digit(&mut self) -> Outcome<u16> {
        let digit = self.rest.first().and_then(|&byte| char::from(byte).to_digit(16));
        let digit = digit.ok_or_else(|| self.unexpected("in \\u hexadecimal character escape"))?;
        self.rest = &self.rest[1..];
        Ok(digit as u16)
    }
}
