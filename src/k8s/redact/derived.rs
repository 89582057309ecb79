//! Finds what a template has made of a secret, by comparing its output with that for a decoy.
//!
//! A chart may encode, hash or cut a secret, so a search for it would miss it. Whatever changes with it cannot hide.

use std::time::{Duration, Instant};

use serde_json::Value as Json;
use similar::{Algorithm, DiffTag};

use super::{MASK, mark_unknown};
use crate::format::yaml::{Node, Scalar, Tag, Value};

const PEM_LINE: usize = 64;

/// Other text of the same length, with the same punctuation.
fn other_text(text: &str) -> String {
    let next = |c: char| match c {
        'z' => 'a',
        'Z' => 'A',
        '9' => '1',
        c if c.is_ascii_alphanumeric() => char::from(c as u8 + 1),
        c if c.is_ascii() => c,
        _ => 'x',
    };
    Some(text.chars().map(next).collect()).filter(|other| other != text).unwrap_or_else(|| "x".repeat(text.len()))
}

/// `clear` with other text and numbers wherever it is not `public`. A key that is not in `written` is a variable's value.
pub(crate) fn decoy(clear: &Json, public: &Json, written: &str) -> Json {
    match clear {
        _ if clear == public => clear.clone(),
        Json::Object(entries) => {
            let name = |key: &String| {
                if public.get(key).is_some() || written.contains(key) { key.clone() } else { other_text(key) }
            };
            entries.iter().map(|(key, value)| (name(key), decoy(value, &public[key], written))).collect()
        }
        Json::Array(items) => {
            items.iter().enumerate().map(|(index, item)| decoy(item, &public[index], written)).collect()
        }
        Json::String(text) => other_text(text).into(),
        // Every digit changes, since helm keeps only the first sixteen.
        Json::Number(number) => {
            let text = number.to_string();
            let (digits, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
            serde_json::from_str(&(other_text(digits) + exponent)).unwrap_or(Json::from(1))
        }
        Json::Bool(_) | Json::Null => clear.clone(),
    }
}

/// Text as runs of the characters that belong to a word, and the single characters between them.
fn words(text: &str, is_in_word: fn(char) -> bool) -> Vec<&str> {
    let parts = text.split_inclusive(move |c| !is_in_word(c));
    parts
        .flat_map(|part| <[&str; 2]>::from(part.split_at(part.trim_end_matches(|c| !is_in_word(c)).len())))
        .filter(|word| !word.is_empty())
        .collect()
}

/// `text` with `mask` for each run of words that `other` does not have.
pub(crate) fn mask_differences(text: &str, other: &str, mask: &str, is_in_word: fn(char) -> bool) -> String {
    let (own, others) = (words(text, is_in_word), words(other, is_in_word));
    let deadline = Instant::now() + Duration::from_secs(1);
    let (mut kept, mut between) = (String::new(), String::new());
    for run in similar::capture_diff_slices_deadline(Algorithm::Myers, &own, &others, Some(deadline)) {
        let words = &own[run.old_range()];
        match run.tag() {
            // What lies between differing words is equal by chance if it is short, or a line of a new certificate.
            DiffTag::Equal
                if kept.ends_with(mask) && words.iter().all(|word| word.len() == 1 || word.len() == PEM_LINE) =>
            {
                between = words.concat()
            }
            DiffTag::Equal => kept.extend([std::mem::take(&mut between), words.concat()]),
            _ if kept.ends_with(mask) => between.clear(),
            _ => kept += mask,
        }
    }
    kept + &between
}

/// A message without the words that `other`, the one for the decoy, does not have.
pub(crate) fn without_secrets(message: &str, other: &str) -> String {
    mask_differences(message, other, MASK, |c| !c.is_whitespace())
}

/// Calls `hide` on all of an object that differs in `other`, which was rendered from the decoy.
pub(crate) fn conceal(object: &mut Node, other: &Node, hide: &dyn Fn(&mut Node)) {
    // These are shown wherever the object is named.
    let mut other = other.clone();
    for path in [["metadata", "name"], ["metadata", "namespace"]] {
        if let Some((own, other)) =
            object.dig_mut(&path).zip(other.dig_mut(&path)).filter(|(own, other)| own.text() != other.text())
        {
            [own, other].into_iter().for_each(mark_unknown);
        }
    }
    conceal_parts(object, &other, hide);
}

fn conceal_parts(node: &mut Node, other: &Node, hide: &dyn Fn(&mut Node)) {
    match (&mut node.value, &other.value) {
        (Value::Scalar(own), Value::Scalar(other)) if own.text == other.text => {}
        (Value::List(own), Value::List(others)) if own.len() == others.len() => {
            own.iter_mut().zip(others).for_each(|(own, other)| conceal_parts(own, other, hide))
        }
        (Value::Map(entries), Value::Map(_)) => {
            for (number, entry) in entries.iter_mut().enumerate() {
                match other.get(&entry.key.text) {
                    Some(other) => conceal_parts(&mut entry.value, other, hide),
                    None => {
                        entry.key = Scalar { tag: Tag::Unknown, ..Scalar::string(&format!("{MASK}{number}")) };
                        hide(&mut entry.value);
                    }
                }
            }
        }
        _ => hide(node),
    }
}
