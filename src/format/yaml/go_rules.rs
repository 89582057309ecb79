//! What YAML 1.2 allows and Go's parser refuses. That one descends from libyaml, so a port of libyaml gives a second
//! opinion on the few texts in which the two can differ.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::base::diag::{Error, Result, Span};

/// The longest key that may stand without a `?`.
const MAX_KEY_CHARS: usize = 1024;

/// What Go's parser takes for a line break, and YAML 1.2 does not.
const OLD_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

pub(super) const HOW_TO_WRITE_CONTROL: &str = "remove the control character, or write it as an escape in double quotes";

pub(super) fn is_unprintable(c: char) -> bool {
    (c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}')) || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// `quoted` is the source of a value in double quotes, which begins on `line`.
pub(super) fn require_known_escapes(quoted: &str, start: &Span, line: usize) -> Result<()> {
    let mut rest = quoted;
    while let Some((_, escape)) = rest.split_once('\\') {
        let (problem, hint) = match escape.as_bytes() {
            [b'/', ..] => ("do not know the escape `\\/`", "write `/` alone"),
            [b'u', b'd' | b'D', b'8' | b'9' | b'a'..=b'f' | b'A'..=b'F', ..] => {
                ("take no surrogate pair", "write the character itself, or one escape such as `\\U0001F600`")
            }
            _ => {
                rest = escape.strip_prefix('\\').unwrap_or(escape);
                continue;
            }
        };
        let line = line + quoted[..quoted.len() - escape.len()].matches('\n').count();
        return Err(refusal(&start.below(line), problem, hint));
    }
    Ok(())
}

fn refusal(place: &Span, problem: &str, hint: &str) -> Error {
    Error::at(place, format!("invalid YAML: kustomize and Flux {problem}")).hint(hint)
}

/// Whether something looks like an anchor, and has more in its name than Go allows.
fn has_odd_anchor(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b'&', bytes).any(|at| {
        let name = bytes[at + 1..].iter().take_while(|byte| !byte.is_ascii_whitespace() && !b",]}".contains(byte));
        (at == 0 || b" \n[{,".contains(&bytes[at - 1]))
            // These are the shell's.
            && !matches!(bytes.get(at + 1), Some(b'&' | b'>'))
            && name.copied().any(|byte| !byte.is_ascii_alphanumeric() && byte != b'-' && byte != b'_')
    })
}

pub(super) fn require_readable(text: &str, start: &Span) -> Result<()> {
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    let mut prologue =
        lines.take_while(|(line, _)| line.trim().is_empty() || line.trim_start().starts_with(['#', '%']));
    if let Some((_, number)) = prologue.find(|(line, _)| line.starts_with("%YAML") && !line.contains("1.1")) {
        return Err(refusal(&start.below(number), "do not take this directive", "remove the line"));
    }
    // One pass that the compiler can vectorize clears most texts.
    if text.bytes().fold(false, |found, byte| found | (byte < b' ' && byte != b'\n') | (byte >= 0x7f)) {
        if let Some(at) = text.find(is_unprintable) {
            let line = start.below(text[..at].matches('\n').count() + 1);
            return Err(Error::at(&line, "invalid YAML: kustomize and Flux take no control character")
                .hint(HOW_TO_WRITE_CONTROL));
        }
        if text.contains('\t') || text.contains(OLD_BREAKS) {
            return second_opinion(&without_tabs_before_comments(text), start);
        }
    }
    let has_odd_line = || text.lines().any(|line| line.trim_start_matches([' ', '-']).starts_with(": "));
    let has_long_key = || {
        text.lines()
            .any(|line| line.len() > MAX_KEY_CHARS && line[line.ceil_char_boundary(MAX_KEY_CHARS)..].contains(": "))
    };
    match text.starts_with('%') || has_odd_anchor(text) || (text.len() < 1 << 16 && (has_odd_line() || has_long_key()))
    {
        true => second_opinion(text, start),
        false => Ok(()),
    }
}

/// Unlike libyaml, Go takes a tab before a comment that follows another.
fn without_tabs_before_comments(text: &str) -> String {
    let (mut kept, mut after_comment) = (String::with_capacity(text.len()), false);
    for line in text.split_inclusive('\n') {
        let is_comment = line.trim_start().starts_with('#');
        let indent = line.len() - line.trim_start().len();
        match is_comment && after_comment {
            true => kept.extend([&" ".repeat(indent), &line[indent..]]),
            false => kept.push_str(line),
        }
        after_comment = is_comment || (after_comment && line.trim().is_empty());
    }
    kept
}

fn second_opinion(text: &str, start: &Span) -> Result<()> {
    let fault = serde_yaml::Deserializer::from_str(text).find_map(|document| IgnoredAny::deserialize(document).err());
    let Some(line) = fault.and_then(|fault| Some(fault.location()?.line())) else { return Ok(()) };
    if let Some(at) = text.find(OLD_BREAKS) {
        let place = start.below(text[..at].matches('\n').count() + 1);
        let problem = "take an invisible character here for a line break";
        return Err(refusal(&place, problem, "remove it: it is U+0085, U+2028 or U+2029"));
    }
    let (problem, hint) = match text.lines().nth(line.saturating_sub(1)).unwrap_or("") {
        line if line.contains('\t') => ("take no tab here", "remove it, or write spaces in its place"),
        line if line.starts_with('%') => ("do not take this directive", "remove the line"),
        line if line.len() > MAX_KEY_CHARS => ("take no key of over 1,024 characters", "shorten it"),
        line if line.trim_start_matches([' ', '-']).starts_with(": ") => ("take no empty key", "write the key"),
        line if has_odd_anchor(line) => ("take only letters, digits, `-` and `_` in an anchor's name", "rename it"),
        // The two descendants of libyaml differ in other things.
        _ => return Ok(()),
    };
    Err(refusal(&start.below(line), problem, hint))
}
