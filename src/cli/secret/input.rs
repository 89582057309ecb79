//! The ways by which a secret comes in: a pipe, a file, or a prompt that shows nothing. Never an argument.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use crate::base::diag::{Error, Result, Span};
use crate::base::process::Environment;
use crate::base::tree;
use crate::change::plan::secrets;
use crate::cli::input::read_input;
use crate::cli::terminal;
use crate::format::keys::{Keyring, PrivateKey};

#[derive(clap::Args)]
pub(super) struct KeyArgs {
    /// Also try the age identities in this file, besides your usual keys
    #[arg(long, value_name = "FILE")]
    age_key_file: Option<PathBuf>,
}

impl KeyArgs {
    pub(super) fn keyring(&self, env: &Environment) -> Result<Keyring> {
        let read =
            |file: &PathBuf| PrivateKey::parse_all(&tree::read_file(file)?, &Span::file(&file.to_string_lossy()));
        Ok(Keyring::new(env).with(self.age_key_file.as_ref().map(read).transpose()?.unwrap_or_default()))
    }
}

#[derive(clap::Args)]
pub(super) struct LengthArgs {
    /// How many letters and digits a generated value has
    #[arg(long, value_name = "N", default_value = "32", requires = "generate", value_parser = clap::value_parser!(u16).range(16..=4096))]
    length: u16,
}

impl LengthArgs {
    pub(super) fn generate(&self) -> Result<Vec<u8>> {
        secrets::random_value(self.length.into())
    }
}

pub(in crate::cli) fn never_an_argument() -> Error {
    Error::new("a value is never taken from an argument, which other users and your shell's history see")
}

/// Most often the command before the pipe has failed.
pub(super) fn empty() -> Error {
    Error::new("the value is empty").hint("to store an empty value, pass `--from-file /dev/null`")
}

/// One line of text, typed or piped in, without its end.
pub(in crate::cli) fn password(what: &str) -> Result<String> {
    let text = match io::stdin().is_terminal() {
        true => prompt(what)?,
        false => {
            let (source, bytes) = read_input(Path::new("-"))?;
            tree::decode(&bytes, &Span::file(&source))?.trim_end_matches(['\r', '\n']).into()
        }
    };
    match text.trim().is_empty() || text.contains(char::is_control) {
        true => Err(Error::new(format!("{what} must be one line, and not empty"))
            .hint("pipe it in alone, or run the command at a terminal to be asked for it")),
        false => Ok(text),
    }
}

/// The value for `what`: from a file, typed, or piped in. `as_text` says that it is text as an editor has saved it.
pub(super) fn value(what: &str, file: Option<&Path>, as_text: bool) -> Result<Vec<u8>> {
    let bytes = match file {
        Some(file) if !as_text => return Ok(read_input(file)?.1),
        None if io::stdin().is_terminal() => prompt(what)?.into(),
        _ => {
            let (source, bytes) = read_input(file.unwrap_or(Path::new("-")))?;
            match encoding_rs::Encoding::for_bom(&bytes) {
                _ if as_text => without_line_end(tree::decode(&bytes, &Span::file(&source))?.as_bytes().to_vec()),
                None => without_line_end(bytes),
                Some((encoding, _)) => {
                    let problem = format!("the value starts with the byte-order mark of {}", encoding.name());
                    return Err(Error::in_file(&source, problem)
                        .note("Windows programs add one to text, and a password that is stored with it does not work")
                        .hint("pass `--text` to store the text without it, or `--from-file -` to store every byte"));
                }
            }
        }
    };
    if bytes.is_empty() { Err(empty()) } else { Ok(bytes) }
}

/// Nobody sees a typing mistake here, so the value is asked for twice.
fn prompt(what: &str) -> Result<String> {
    let ask = |question: String| {
        rpassword::prompt_password(question)
            .map_err(|cause| Error::io("read", "the terminal", &cause).hint("try again, or pipe the value in"))
    };
    let value = ask(format!("Value of {what}: "))?;
    if !value.is_empty() && ask("Again: ".to_owned())? != value {
        return Err(
            Error::new("the two values differ").hint("try again, or pipe the value in: the prompt reads only one line")
        );
    }
    Ok(value)
}

/// `echo` ends its line, and a password with that ending fails where nobody looks for it. Text of several lines, such
/// as a certificate, needs its last one.
fn without_line_end(mut bytes: Vec<u8>) -> Vec<u8> {
    let line = str::from_utf8(&bytes).ok().and_then(|text| text.strip_suffix("\r\n").or(text.strip_suffix('\n')));
    if let Some(line) = line.filter(|line| !line.contains(|c: char| c.is_control() && c != '\t')) {
        if !line.is_empty() {
            terminal::note("left out the line break at the end of the value; `--from-file -` keeps every byte");
        }
        bytes.truncate(line.len());
    }
    bytes
}

/// Whether a person at the terminal wants to go on after an error, which is shown to them.
pub(super) fn wants_retry(error: &Error) -> bool {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return false;
    }
    terminal::error(error);
    terminal::note("press Enter to go back to the editor, or Ctrl-D to give your changes up");
    io::stdin().read_line(&mut String::new()).is_ok_and(|length| length > 0)
}
