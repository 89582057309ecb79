//! The limit on the number of nodes in one text. A node takes far more memory than the two bytes that can spell it, so the
//! limit on a file's size is not enough.

use crate::base::diag::{Error, Result, Span};
use crate::base::tree;

const MAX_NODES: usize = 4_000_000;

pub(super) fn require_count(count: usize, place: &Span) -> Result<()> {
    if count > MAX_NODES {
        let message =
            format!("there are more keys, values and items than the limit of {} million", MAX_NODES / 1_000_000);
        return Err(Error::at(place, message).hint("split the file"));
    }
    Ok(())
}

/// The same limit for a text that a JSON parser is about to read.
pub(crate) fn require_small_json(text: &[u8], file: &Span) -> Result<()> {
    if text.len() <= MAX_NODES {
        return Ok(());
    }
    let (mut count, mut is_quoted, mut bytes) = (0, false, text.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            b',' | b':' | b'[' | b'{' if !is_quoted => count += 1,
            _ => {}
        }
    }
    require_count(count, file)
}

/// The same limit for a text with a key and a value on each line.
pub(crate) fn require_few_pairs(text: &str, file: &Span) -> Result<()> {
    tree::require_lines_within(MAX_NODES / 2, text, file)
}
