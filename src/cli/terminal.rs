//! Output. Data goes to stdout; progress, notes and errors go to stderr. Colour follows the terminal and `NO_COLOR`.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use regex::Regex;

use crate::base::diag::{Error, Output, Result, Severity};

pub(super) struct Terminal;

impl Output for Terminal {
    fn note(&self, text: &str) {
        note(text);
    }

    fn report(&self, text: &str) -> Result<()> {
        report(text)
    }
}

/// Writes data to stdout, byte for byte.
pub(super) fn data(bytes: impl AsRef<[u8]>) -> Result<()> {
    write(std::io::stdout().lock(), bytes.as_ref())
}

/// Writes a report to stdout, without its colours unless that is a terminal.
pub(super) fn report(text: &str) -> Result<()> {
    write(anstream::stdout().lock(), without_commands(text).as_bytes())
}

/// A CI runner obeys a line that starts with `::`, whatever its indentation, and `##[` or `##vso[` anywhere.
fn without_commands(text: &str) -> Cow<'_, str> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)(^(?:[^\S\n]|\x1b\[[0-9;]*m)*:)(:)|(##(?:vso)?)(\[)").expect("the pattern is valid")
    });
    if text.contains("::") || text.contains("##") { COMMAND.replace_all(text, r"$1$3\$2$4") } else { text.into() }
}

fn write(mut out: impl Write, bytes: &[u8]) -> Result<()> {
    match out.write_all(bytes).and_then(|()| out.flush()) {
        // The reader has seen enough, as with `| head`.
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(Error::io("write to", "standard output", &cause)),
        _ => Ok(()),
    }
}

fn say(style: Style, label: &str, text: impl Display) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", without_commands(&text.to_string()));
}

pub(super) fn note(text: impl Display) {
    say(AnsiColor::Cyan.on_default().bold(), "note", text);
}

/// Says what a long command is doing.
pub(super) fn progress(text: &str) {
    let _ = writeln!(anstream::stderr(), "{}", without_commands(&plain(text)));
}

/// Text from a server or a file, without the control characters that a terminal would obey.
pub(super) fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

pub(super) fn error(error: &Error) {
    say(Severity::Error.style(), "error", error);
}
