//! Bytes as text.

use std::borrow::Cow;
use std::path::Path;

use crate::base::diag::{Error, Result, Span};

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and drops the mark.
pub(crate) fn decode<'a>(bytes: &'a [u8], file: &Span) -> Result<Cow<'a, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.split('\n').position(|line| line.contains('\u{fffd}')).map_or(0, |index| index + 1);
        return Err(Error::at(&file.below(line), "the text is not valid UTF-8").hint("save the file as UTF-8"));
    }
    Ok(text)
}

/// A file's text, less what editors and checkouts change unasked: the encoding and the line ends.
pub(crate) fn comparable(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.lines().flat_map(|line| [line, "\n"]).collect()
}

/// For a format of lines, each of which takes far more memory than its bytes.
pub(crate) fn require_lines_within(most: usize, text: &str, file: &Span) -> Result<()> {
    match text.len() > most && text.lines().nth(most).is_some() {
        true => Err(Error::at(file, format!("there are more lines than the limit of {most}")).hint("make it shorter")),
        false => Ok(()),
    }
}

/// Reads a text file that the user named, wherever it is.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(decode(&super::read_file(path)?, &Span::file(&path.to_string_lossy()))?.into_owned())
}
