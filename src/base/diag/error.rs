//! The one error type: what is wrong, where, and what to do next.
//!
//! An error never holds a source snippet, since the line at fault may hold a secret.

use std::{fmt, io};

use super::{Cause, Gap, Reach, Setting, Span, visible};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub(crate) struct Error(Box<Details>);

#[derive(Clone, Debug, Default)]
struct Details {
    message: String,
    span: Span,
    notes: Vec<String>,
    hint: Option<String>,
    setting: Option<Setting>,
    not_built: bool,
    /// A server did not answer, which says nothing of the repository.
    is_transient: bool,
    /// The path of the file or folder whose absence is the cause.
    lacking: Option<String>,
    lacks_object: bool,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::at(&Span::default(), message)
    }

    pub(crate) fn at(span: &Span, message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), span: span.clone(), ..Details::default() }))
    }

    pub(crate) fn in_file(name: &str, message: impl Into<String>) -> Self {
        Self::at(&Span::file(name), message)
    }

    /// Something that gen leaves out by design, because it needs the network or runs code.
    pub(crate) fn not_built(span: &Span, what: impl fmt::Display) -> Self {
        let mut error = Self::at(span, what.to_string());
        error.0.not_built = true;
        error
    }

    /// A failed file operation: `doing` completes "cannot ...".
    pub(crate) fn io(doing: &str, path: impl AsRef<std::path::Path>, cause: &io::Error) -> Self {
        let error = Self::new(format!("cannot {doing} {}: {cause}", path.as_ref().display()));
        match cause.kind() {
            io::ErrorKind::NotFound => error.hint("check the path"),
            io::ErrorKind::PermissionDenied => error.hint("check its owner and permissions"),
            io::ErrorKind::StorageFull => error.hint("free some disk space, and run the command again"),
            _ => error,
        }
    }

    /// Records that the cause is the absence of a path, so that a caller who knows why it is absent can say so.
    pub(crate) fn for_lack_of(mut self, path: impl Into<String>) -> Self {
        self.0.lacking = Some(path.into());
        self
    }

    /// Records that the cause is the absence of an object from a build.
    pub(crate) fn for_lack_of_object(mut self) -> Self {
        self.0.lacks_object = true;
        self
    }

    pub(crate) fn lacks_object(&self) -> bool {
        self.0.lacks_object
    }

    pub(crate) fn is_not_built(&self) -> bool {
        self.0.not_built
    }

    pub(crate) fn lacking(&self) -> Option<&str> {
        self.0.lacking.as_deref()
    }

    /// Adds a line of context below the message.
    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    /// Adds text of several lines, such as what another program has printed.
    pub(crate) fn quoting(self, text: impl AsRef<str>) -> Self {
        text.as_ref().lines().fold(self, Self::note)
    }

    /// Adds the lines of gen.yaml that the hint speaks of.
    pub(crate) fn setting(mut self, setting: Setting) -> Self {
        self.0.setting = Some(setting);
        self
    }

    pub(crate) fn suggested_setting(&self) -> Option<&Setting> {
        self.0.setting.as_ref()
    }

    pub(crate) fn transient(mut self) -> Self {
        self.0.is_transient = true;
        self
    }

    /// The same as something not built, if a server did not answer.
    pub(crate) fn unless_transient(mut self) -> Self {
        self.0.not_built |= self.0.is_transient;
        self
    }

    /// Puts what was being done before the message.
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    /// The gap that this leaves in `subject`, if it is something [not built](Self::not_built). A fault stays itself.
    pub(crate) fn into_gap(self, subject: impl fmt::Display, reach: Reach) -> Result<Gap> {
        if !self.0.not_built {
            return Err(self);
        }
        let Details { message, span, notes, hint, setting, .. } = *self.0;
        Ok(Gap {
            notes,
            remedy: hint,
            setting,
            ..Gap::new(subject, message).at(&span).reaching(reach).with_cause(Cause::Unbuilt)
        })
    }

    /// The same, with `change` applied to its message and its notes.
    pub(crate) fn reworded(mut self, change: impl Fn(&str) -> String) -> Self {
        let Details { message, notes, .. } = &mut *self.0;
        notes.iter_mut().chain([message]).for_each(|text| *text = change(text));
        self
    }

    pub(crate) fn without_place(mut self) -> Self {
        self.0.span = Span::default();
        self
    }

    /// The same at another place. The earlier one becomes a note.
    pub(crate) fn moved_to(mut self, span: &Span) -> Self {
        match std::mem::replace(&mut self.0.span, span.clone()) {
            old if old == *span || old.is_nowhere() => self,
            old => self.note(format!("this is at {old}")),
        }
    }

    /// Adds what another error says, less its remedy.
    pub(crate) fn caused_by(self, cause: &Self) -> Self {
        [&cause.0.message].into_iter().chain(&cause.0.notes).fold(self, Self::note)
    }

    /// Sets the remedy, replacing any earlier one.
    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Gives a place to an error that has none yet.
    pub(crate) fn or_at(mut self, span: &Span) -> Self {
        if self.0.span.is_nowhere() {
            self.0.span = span.clone();
        }
        self
    }

    pub(crate) fn span(&self) -> &Span {
        &self.0.span
    }

    /// The first line, without the place.
    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    /// Everything but the place. Text from the user's files can neither start a line in it nor steer a terminal.
    pub(crate) fn text(&self) -> String {
        let hint = self.0.hint.iter().map(|hint| format!("hint: {hint}"));
        let mut text = [if self.0.not_built { "not built: " } else { "" }, &visible(&self.0.message)].concat();
        for line in self.0.notes.iter().cloned().chain(hint).chain(Setting::lines(&self.0.setting)) {
            text.extend(["\n  ", &visible(&line)]);
        }
        text
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.span.name().is_some() {
            write!(out, "{}: ", visible(&self.0.span.to_string()))?;
        }
        out.write_str(&self.text())
    }
}

impl std::error::Error for Error {}

/// The choice that `typed` most likely stands for, if any is close.
pub(crate) fn nearest<'a>(typed: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(200).collect();
    let scored = choices.into_iter().map(|choice| (strsim::jaro_winkler(&typed, &choice.to_lowercase()), choice));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice)
}

/// Whether one name is a slip of the pen for the other. Names that differ only in digits, or in a last word of one letter, are
/// those of siblings.
pub(crate) fn is_misspelling(typed: &str, meant: &str) -> bool {
    let most = if typed.len().min(meant.len()) < 8 { 1 } else { 2 };
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !byte.is_ascii_digit())
    }
    fn stem(name: &str) -> Option<&str> {
        name.rsplit_once('-').filter(|(_, last)| last.len() == 1).map(|(stem, _)| stem)
    }
    // An edit adds or removes at most two of the characters that a name has, which is quick to rule out.
    let alphabet = |name: &str| name.bytes().fold(0u64, |set, byte| set | 1 << (byte.to_ascii_lowercase() % 64));
    typed.len().abs_diff(meant.len()) <= most
        && (3..=253).contains(&typed.len())
        && (alphabet(typed) ^ alphabet(meant)).count_ones() as usize <= 2 * most
        && !letters(typed).eq(letters(meant))
        && stem(typed).is_none_or(|own| Some(own) != stem(meant))
        && strsim::osa_distance(&typed.to_lowercase(), &meant.to_lowercase()) <= most
}
