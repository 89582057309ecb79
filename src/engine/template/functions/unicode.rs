//! Characters as Go sees them.

use std::cmp::Ordering;
use std::io::Write;
use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, HirKind};

fn class(pattern: &str) -> ClassUnicode {
    match regex_syntax::parse(pattern).map(|parsed| parsed.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class,
        _ => unreachable!("the pattern is a class"),
    }
}

/// Defines a test for each class. ASCII needs no table.
macro_rules! classes {
    ($($name:ident: $pattern:literal, $ascii:expr;)*) => {$(
        pub(in crate::engine::template) fn $name(c: char) -> bool {
            static CLASS: LazyLock<ClassUnicode> = LazyLock::new(|| class($pattern));
            let order = |start: char, end: char| if end < c { Ordering::Less } else { start.max(c).cmp(&c) };
            let ascii: fn(&u8) -> bool = $ascii;
            match c.is_ascii() {
                true => ascii(&(c as u8)),
                false => CLASS.ranges().binary_search_by(|range| order(range.start(), range.end())).is_ok(),
            }
        }
    )*};
}

classes! {
    is_letter: r"\pL", u8::is_ascii_alphabetic;
    is_digit: r"\p{Nd}", u8::is_ascii_digit;
    is_upper: r"\p{Lu}", u8::is_ascii_uppercase;
    is_lower: r"\p{Ll}", u8::is_ascii_lowercase;
    is_punctuation: r"\pP", |byte| byte.is_ascii_punctuation() && !b"$+<=>^`|~".contains(byte);
    is_printable: r"[\pL\pM\pN\pP\pS]", |byte| matches!(byte, b' '..=b'~');
}

/// Go maps one character to one, so `ß` stays.
pub(super) fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

pub(super) fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// The bytes of each character. A byte that is no UTF-8 stands alone, and has no character.
pub(super) fn characters(mut text: &[u8]) -> impl Iterator<Item = (&[u8], Option<char>)> {
    std::iter::from_fn(move || {
        let (c, _) = bstr::decode_utf8(text);
        Some((text.split_off(..c.map_or(1, char::len_utf8))?, c))
    })
}

/// Go's `strconv.Quote` and its kin.
pub(super) fn quote(out: &mut Vec<u8>, text: &[u8], mark: u8, is_ascii_only: bool) {
    out.reserve(text.len() + 2);
    out.push(mark);
    for (bytes, c) in characters(text) {
        match c {
            _ if bytes[0] == mark || bytes[0] == b'\\' => out.extend([b'\\', bytes[0]]),
            Some(c) if is_printable(c) && (c.is_ascii() || !is_ascii_only) => out.extend_from_slice(bytes),
            Some('\x07'..='\r') => out.extend([b'\\', b"abtnvfr"[usize::from(bytes[0] - 7)]]),
            Some(c @ '\u{10000}'..) => drop(write!(out, "\\U{:08x}", u32::from(c))),
            Some(c @ '\u{80}'..) => drop(write!(out, "\\u{:04x}", u32::from(c))),
            _ => drop(write!(out, "\\x{:02x}", bytes[0])),
        }
    }
    out.push(mark);
}
