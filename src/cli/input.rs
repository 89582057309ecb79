//! What the user hands in besides arguments: a file, a pipe, or an answer.

use std::io::Read;
use std::path::Path;

use crate::base::diag::{Error, Result};
use crate::base::tree::{self, MAX_FILE_BYTES};

/// The name for messages and the bytes of a file, or of standard input for `-`.
pub(super) fn read_input(path: &Path) -> Result<(String, Vec<u8>)> {
    if path != "-" {
        return Ok((path.display().to_string(), tree::read_file(path)?));
    }
    let (name, mut bytes) = ("standard input", Vec::new());
    std::io::stdin()
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|cause| Error::io("read", name, &cause))?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(tree::too_large(name)) } else { Ok((name.to_owned(), bytes)) }
}

/// The line that the user answers with, in lower case. It is empty if there is nobody to answer.
pub(super) fn ask(question: &str) -> Result<String> {
    super::terminal::progress(question);
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).map_err(|cause| Error::io("read", "standard input", &cause))?;
    Ok(answer.trim().to_lowercase())
}

/// Asks a question whose answer must be yes.
pub(super) fn confirm(question: &str) -> Result<()> {
    match ask(&format!("{question} [y/N]"))?.as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::new("this was not confirmed, so nothing was done").hint("answer `yes`, or pass `--yes`")),
    }
}
