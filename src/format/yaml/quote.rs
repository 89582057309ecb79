//! Writes one scalar in the style that it asks for, or in the next style that can hold its text.

use std::fmt::Write;

use super::Style;

/// Where a scalar stands.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// The column of continuation lines.
    pub(super) indent: usize,
    /// How far that is from the parent's column.
    pub(super) step: usize,
    /// Break at a space once a line is longer than this.
    pub(super) width: usize,
    /// Inside braces or brackets.
    pub(super) flow: bool,
    /// A key that must stay on one line.
    pub(super) key: bool,
}

pub(super) fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Go's emitter escapes all else, tabs and emoji included.
fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

/// Whether YAML's syntax would take part of the unquoted text for something else.
fn has_indicator(text: &str, flow: bool) -> bool {
    let leading = match text.as_bytes() {
        [b'-' | b'?' | b':'] | [b'-' | b'?' | b':', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => true,
        [first, ..] => b"#,[]{}&*!|>'\"%@`".contains(first),
        [] => false,
    };
    leading
        || text.ends_with(':')
        || text.contains(": ")
        || text.contains(" #")
        || (flow && text.contains([',', '?', '[', ']', '{', '}', ':']))
}

/// The style that the text is written in when it asks for `wanted`.
pub(super) fn usable_style(text: &str, wanted: Style, place: Place) -> Style {
    let simple = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'/' | b'_');
    if wanted == Style::Plain
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(simple)
    {
        return Style::Plain;
    }
    let pairs = || text.chars().zip(text.chars().skip(1));
    let multiline = text.contains(is_break);
    let needs_escapes = !text.chars().all(is_printable) || (multiline && pairs().any(|(a, b)| a == ' ' && is_break(b)));
    if needs_escapes || (multiline && place.key) {
        return Style::Double;
    }
    let confined = place.flow || place.key;
    let padded = text.starts_with(' ') || text.ends_with(' ');
    match wanted {
        Style::Plain if !(multiline || padded || has_indicator(text, place.flow) || (text.is_empty() && confined)) => {
            wanted
        }
        Style::Plain | Style::Single if !(multiline && pairs().any(|(a, b)| is_break(a) && b == ' ')) => Style::Single,
        Style::Literal | Style::Folded if !(confined || text.is_empty() || text.ends_with(' ')) => wanted,
        _ => Style::Double,
    }
}

/// Writes `text` in a style that [`usable_style`] gave. `comment` follows on the first line that may hold one.
pub(super) fn write(out: &mut String, text: &str, style: Style, place: Place, comment: Option<&str>) {
    let comment = |out: &mut String| out.extend(comment.into_iter().flat_map(|comment| [" #", comment]));
    match style {
        Style::Literal | Style::Folded => {
            block_header(out, text, style, place);
            comment(out);
            block_body(out, text, style, place);
            return;
        }
        Style::Plain if !text.contains(' ') => out.push_str(text),
        Style::Plain => flowing(out, text, style, place),
        Style::Single | Style::Double => {
            let quote = if style == Style::Single { '\'' } else { '"' };
            out.push(quote);
            flowing(out, text, style, place);
            out.push(quote);
        }
    }
    comment(out);
}

pub(super) fn pad(out: &mut String, columns: usize) {
    out.extend(std::iter::repeat_n(' ', columns));
}

/// The inside of a plain or quoted scalar, broken at single spaces.
fn flowing(out: &mut String, text: &str, style: Style, place: Place) {
    let mut column = out.chars().rev().take(place.width.saturating_add(1)).take_while(|&c| c != '\n').count();
    // Go escapes every character of a string that starts with a byte-order mark.
    let escape_all = text.starts_with('\u{feff}');
    let mut previous = None;
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let next = chars.peek().copied();
        let after_break = style == Style::Single && previous.is_some_and(is_break);
        let inner_space = c == ' ' && previous.is_some_and(|previous| previous != ' ') && next.is_some();
        if style == Style::Double && (escape_all || !is_printable(c) || is_break(c) || matches!(c, '"' | '\\')) {
            let before = out.len();
            escape(out, c);
            column += out.len() - before;
        } else if inner_space && column > place.width && (style == Style::Double || next != Some(' ')) {
            out.push('\n');
            pad(out, place.indent);
            column = place.indent;
            if next == Some(' ') {
                out.push('\\');
                column += 1;
            }
        } else if is_break(c) {
            // In single quotes a lone line feed reads as a space, so the first of a run is doubled.
            out.extend((c == '\n' && !after_break).then_some(c).into_iter().chain([c]));
            column = 0;
        } else {
            if after_break {
                pad(out, place.indent);
                column = place.indent;
            }
            let times = 1 + usize::from(style == Style::Single && c == '\'');
            out.extend(std::iter::repeat_n(c, times));
            column += times;
        }
        previous = Some(c);
    }
}

fn escape(out: &mut String, c: char) {
    const NAMED: [(char, char); 15] = [
        ('\n', 'n'),
        ('"', '"'),
        ('\\', '\\'),
        ('\t', 't'),
        ('\r', 'r'),
        ('\0', '0'),
        ('\x07', 'a'),
        ('\x08', 'b'),
        ('\x0b', 'v'),
        ('\x0c', 'f'),
        ('\x1b', 'e'),
        ('\u{85}', 'N'),
        ('\u{a0}', '_'),
        ('\u{2028}', 'L'),
        ('\u{2029}', 'P'),
    ];
    let code = u32::from(c);
    // Writing to a string cannot fail.
    let _ = match NAMED.iter().find(|(raw, _)| *raw == c) {
        Some((_, name)) => write!(out, "\\{name}"),
        None if code <= 0xff => write!(out, "\\x{code:02X}"),
        None if code <= 0xffff => write!(out, "\\u{code:04X}"),
        None => write!(out, "\\U{code:08X}"),
    };
}

fn block_header(out: &mut String, text: &str, style: Style, place: Place) {
    out.push(if style == Style::Literal { '|' } else { '>' });
    if text.starts_with(|first| first == ' ' || is_break(first)) {
        out.push_str(&place.step.to_string());
    }
    match text.strip_suffix(is_break) {
        None => out.push('-'),
        Some(rest) if rest.is_empty() || rest.ends_with(is_break) => out.push('+'),
        Some(_) => {}
    }
}

fn block_body(out: &mut String, text: &str, style: Style, place: Place) {
    out.push('\n');
    for line in text.split_inclusive(is_break) {
        let empty = line.starts_with(is_break);
        if !empty {
            pad(out, place.indent);
        }
        out.push_str(line);
        if style == Style::Folded && !empty && !line.starts_with(' ') && line.ends_with('\n') {
            out.push('\n');
        }
    }
}
