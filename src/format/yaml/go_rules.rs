//! What YAML 1.2 allows and Go's parser refuses. That one descends from libyaml, so a port of libyaml gives a second
//! opinion on the few texts in which the two can differ.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::base::diag::{Error, Result, Span};

/// The longest key that may stand without a `?`.
const MAX_KEY_CHARS: usize = 1024;

pub(super) fn require_readable(text: &str, start: &Span) -> Result<()> {
    let unprintable = |c: char| {
        (c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}')) || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    // One pass that the compiler can vectorize clears most texts.
    if text.bytes().fold(false, |found, byte| found | (byte < b' ' && byte != b'\n') | (byte >= 0x7f)) {
        if let Some(at) = text.find(unprintable) {
            let line = start.below(text[..at].matches('\n').count() + 1);
            return Err(Error::at(&line, "invalid YAML: kustomize and Flux take no control character")
                .hint("remove it, or write it as an escape in double quotes"));
        }
        if text.contains('\t') {
            return second_opinion(&without_tabs_before_comments(text), start);
        }
    }
    let has_odd_line = || text.lines().any(|line| line.trim_start_matches([' ', '-']).starts_with(": "));
    let has_long_key = || {
        text.lines()
            .any(|line| line.len() > MAX_KEY_CHARS && line[line.ceil_char_boundary(MAX_KEY_CHARS)..].contains(": "))
    };
    match text.starts_with('%') || (text.len() < 1 << 16 && (has_odd_line() || has_long_key())) {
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
    let (problem, hint) = match text.lines().nth(line.saturating_sub(1)).unwrap_or("") {
        line if line.contains('\t') => ("take no tab here", "remove it, or write spaces in its place"),
        line if line.starts_with('%') => ("do not take this directive", "remove the line"),
        line if line.len() > MAX_KEY_CHARS => ("take no key of over 1,024 characters", "shorten it"),
        line if line.trim_start_matches([' ', '-']).starts_with(": ") => ("take no empty key", "write the key"),
        // The two descendants of libyaml differ in other things.
        _ => return Ok(()),
    };
    Err(Error::at(&start.below(line), format!("invalid YAML: kustomize and Flux {problem}")).hint(hint))
}
