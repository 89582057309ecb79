//! Cuts a template into text, delimiters, words and constants, by Go's rules.

use super::functions::{is_digit, is_letter};
use super::syntax::Operand;
use super::{Cause, Fault, Outcome, literals};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone, Copy)]
pub(super) struct Scanner<'t> {
    pub(super) rest: &'t str,
    pub(super) line: usize,
    delimiters: [&'static str; 2],
}

fn is_in_word(c: char) -> bool {
    c == '_' || is_letter(c) || is_digit(c)
}

impl<'t> Scanner<'t> {
    pub(super) fn new(text: &'t str, delimiters: [&'static str; 2]) -> Self {
        Self { rest: text, line: 1, delimiters }
    }

    pub(super) fn invalid(&self, message: impl Into<String>) -> Fault {
        Fault::new(Cause::Syntax, message).at_line(self.line)
    }

    pub(super) fn unexpected(&self) -> Fault {
        let end = self.rest.floor_char_boundary(20);
        match self.rest[..end].split(SPACE).next() {
            Some("") | None => self.invalid(format!("an action is not closed with `{}`", self.delimiters[1])),
            Some(found) => self.invalid(format!("unexpected `{found}`")),
        }
    }

    fn take(&mut self, length: usize) -> &'t str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        self.line += taken.bytes().filter(|byte| *byte == b'\n').count();
        taken
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        self.rest.starts_with(text) && !self.take(text.len()).is_empty()
    }

    fn take_while(&mut self, fits: impl Fn(char) -> bool) -> &'t str {
        self.take(self.rest.find(|c| !fits(c)).unwrap_or(self.rest.len()))
    }

    /// The text up to the next action or comment, and whether it has entered an action.
    pub(super) fn text(&mut self) -> Outcome<(&'t str, bool)> {
        let left = self.delimiters[0];
        let mut starts = memchr::memchr_iter(left.as_bytes()[0], self.rest.as_bytes());
        let Some(start) = starts.find(|&at| self.rest[at..].starts_with(left)) else {
            return Ok((self.take(self.rest.len()), false));
        };
        let mut text = self.take(start);
        self.take(left.len());
        if self.rest.strip_prefix('-').is_some_and(|after| after.starts_with(SPACE)) {
            self.take(2);
            text = text.trim_end_matches(SPACE);
        }
        if !self.eat("/*") {
            return Ok((text, true));
        }
        self.take(self.rest.find("*/").ok_or_else(|| self.invalid("a comment is not closed"))? + 2);
        if !self.is_at_close() {
            return Err(self.invalid(format!("`{}` must follow a comment at once", self.delimiters[1])));
        }
        self.close().map(|()| (text, false))
    }

    fn is_at_trim(&self) -> bool {
        let after = self.rest.strip_prefix(SPACE).and_then(|after| after.strip_prefix('-'));
        after.is_some_and(|after| after.starts_with(self.delimiters[1]))
    }

    pub(super) fn is_at_close(&self) -> bool {
        self.rest.starts_with(self.delimiters[1]) || self.is_at_trim()
    }

    /// Leaves the action.
    pub(super) fn close(&mut self) -> Outcome<()> {
        self.space();
        if self.is_at_trim() {
            self.take(2 + self.delimiters[1].len());
            self.take_while(|c| SPACE.contains(&c));
        } else if !self.eat(self.delimiters[1]) {
            return Err(self.unexpected());
        }
        Ok(())
    }

    /// Skips white space, except the one that belongs to ` -}}`. Tells whether there was any.
    pub(super) fn space(&mut self) -> bool {
        let length = self.rest.len();
        while self.rest.starts_with(SPACE) && !self.is_at_trim() {
            self.take(1);
        }
        self.rest.len() < length
    }

    /// Letters and digits, perhaps none.
    pub(super) fn word(&mut self) -> Outcome<&'t str> {
        let word = self.take_while(is_in_word);
        let ends = self.rest.starts_with(SPACE) || self.rest.starts_with(['.', ',', '|', ':', '(', ')']);
        if ends || self.is_at_close() { Ok(word) } else { Err(self.unexpected()) }
    }

    /// Takes the next word if it is one of these.
    pub(super) fn keyword(&mut self, choices: &[&str]) -> Option<&'t str> {
        self.space();
        let mut ahead = *self;
        let word = self.rest.starts_with(|c: char| c.is_ascii_lowercase()).then(|| ahead.word().ok())??;
        choices.contains(&word).then(|| self.take(word.len()))
    }

    pub(super) fn is_at_word(&self) -> bool {
        self.rest.starts_with(|c: char| is_in_word(c) && !c.is_ascii_digit())
    }

    pub(super) fn is_at_member(&self) -> bool {
        self.rest
            .strip_prefix('.')
            .is_some_and(|after| after.starts_with(|c: char| is_in_word(c) && !c.is_ascii_digit()))
    }

    /// A string, a character or a number, if one follows.
    pub(super) fn constant(&mut self) -> Outcome<Option<Operand>> {
        Ok(Some(match self.rest.as_bytes() {
            [b'`', ..] => {
                let length = self.rest[1..].find('`').ok_or_else(|| self.invalid("a string is not closed"))?;
                Operand::Text(self.take(length + 2)[1..=length].replace('\r', "").into())
            }
            [b'"', ..] => Operand::Text(self.quoted('"')?.into()),
            [b'\'', ..] => {
                let bytes = self.quoted('\'')?;
                match (&bytes[..], bstr::decode_utf8(&bytes)) {
                    (&[byte], _) => Operand::Int(byte.into()),
                    (_, (Some(c), length)) if length == bytes.len() => Operand::Int(u32::from(c).into()),
                    _ => return Err(self.invalid("single quotes must hold one character")),
                }
            }
            [b'0'..=b'9' | b'+' | b'-', ..] | [b'.', b'0'..=b'9', ..] => self.number()?,
            _ => return Ok(None),
        }))
    }

    fn quoted(&mut self, mark: char) -> Outcome<Vec<u8>> {
        let mut is_escaped = false;
        let end = self.rest[1..].find(|c: char| {
            let is_end = c == '\n' || (c == mark && !is_escaped);
            is_escaped = c == '\\' && !is_escaped;
            is_end
        });
        let length = end.filter(|&end| self.rest[1 + end..].starts_with(mark));
        let length = length.ok_or_else(|| self.invalid("a string is not closed"))?;
        let inside = &self.take(length + 2)[1..=length];
        literals::unquote(inside, mark).ok_or_else(|| self.invalid("a string has a `\\` that starts no escape"))
    }

    fn number(&mut self) -> Outcome<Operand> {
        let start = self.rest;
        self.take(1);
        loop {
            let part = self.take_while(|c| is_in_word(c) || c == '.');
            if !(part.ends_with(['e', 'E', 'p', 'P']) && (self.eat("+") || self.eat("-"))) {
                break;
            }
        }
        let text = &start[..start.len() - self.rest.len()];
        let has_digit = text.contains(|c: char| c.is_ascii_digit());
        let number = match literals::integer(text) {
            Some(number) => i64::try_from(number).ok().map(Operand::Int),
            None if has_digit && text.contains(['.', 'e', 'E', 'p', 'P']) => literals::float(text).map(Operand::Float),
            None => None,
        };
        number.ok_or_else(|| self.invalid(format!("`{text}` is not a number that fits in 64 bits")))
    }
}
