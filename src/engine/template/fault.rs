//! Why a template does not render.

use super::Text;

pub(crate) type Outcome<T> = Result<T, Fault>;

/// It is boxed, since every step of a run returns an [`Outcome`].
#[derive(Clone, Debug)]
pub(crate) struct Fault(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    cause: Cause,
    message: String,
    /// The line that failed and its file, then the lines that included it.
    trail: Vec<(Text, usize)>,
    /// A line of the file that is being left.
    line: Option<usize>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Cause {
    /// The text is no template, whatever the values.
    Syntax,
    /// It takes too much time, memory or depth.
    Limit,
    /// A function cannot use what it was given. If that was a stand-in, the true value may do.
    Argument,
    /// Any other, such as a call of `fail`.
    Refusal,
}

impl Fault {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self(Box::new(Details { cause, message: message.into(), trail: Vec::new(), line: None }))
    }

    pub(crate) fn refusal(message: impl Into<String>) -> Self {
        Self::new(Cause::Refusal, message)
    }

    pub(crate) fn cause(&self) -> Cause {
        self.0.cause
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    /// The file and line that failed, then those that included it.
    pub(crate) fn trail(&self) -> &[(Text, usize)] {
        &self.0.trail
    }

    pub(crate) fn at_line(mut self, line: usize) -> Self {
        self.0.line.get_or_insert(line);
        self
    }

    pub(crate) fn in_file(mut self, file: &Text) -> Self {
        if let Some(line) = self.0.line.take() {
            self.0.trail.push((file.clone(), line));
        }
        self
    }

    /// For one that leaves a template: the arguments of the call around it are not to blame.
    pub(super) fn settled(mut self) -> Self {
        if self.0.cause == Cause::Argument {
            self.0.cause = Cause::Refusal;
        }
        self
    }

    pub(super) fn within(mut self, what: &str) -> Self {
        self.0.message = format!("{what}: {}", self.0.message);
        self
    }

    /// For text that is no file, and so has no line that anyone could look up.
    pub(super) fn in_tpl(mut self) -> Self {
        if self.0.cause == Cause::Syntax {
            self.0.cause = Cause::Refusal;
        }
        if self.0.line.take().is_some() && self.0.trail.is_empty() && !self.0.message.starts_with("in the text") {
            return self.within("in the text for `tpl`");
        }
        self
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::new(Cause::Argument, message)
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        Self::new(Cause::Argument, message)
    }
}
