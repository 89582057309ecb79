//! What gen could not check or compare, and why.

use std::fmt;

use super::{Error, Setting, Span};

/// As JSON, it is what the reports of a comparison hold.
#[derive(Clone, Debug, Eq, Hash, PartialEq, serde::Serialize)]
pub(crate) struct Gap {
    pub(crate) cause: Cause,
    /// What was left out, such as an object or a file.
    pub(crate) subject: String,
    pub(crate) reason: String,
    #[serde(skip)]
    pub(crate) reach: Reach,
    #[serde(skip)]
    pub(crate) place: Span,
    #[serde(skip)]
    pub(crate) notes: Vec<String>,
    #[serde(skip)]
    pub(crate) remedy: Option<String>,
    #[serde(skip)]
    pub(crate) setting: Option<Setting>,
}

/// What a gap could hide. Outside its reach, it changes no answer.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) enum Reach {
    /// What a Kustomization or a ResourceSet could apply. That is the subject, and it was not built, or not in full.
    Objects,
    /// The objects of one chart. The subject is its HelmRelease.
    ChartObjects,
    /// The objects that a chart would have with values that gen lacks. The subject is its HelmRelease.
    OtherChartObjects,
    /// Secrets in the file that is the subject.
    File,
    /// A fault in the field that is the subject.
    Field,
    /// Nothing but the subject itself.
    Subject,
}

/// How much a gap weighs, the gravest first.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cause {
    /// gen tried, and failed.
    Failed,
    /// gen does not build it, and the change under review touches it.
    Touched,
    /// It takes a key, a source, a schema or a permission that is not at hand.
    Skipped,
    /// gen does not build it, and sees no change to it.
    Unbuilt,
}

impl Gap {
    /// One that is skipped, and hides nothing but its subject.
    pub(crate) fn new(subject: impl fmt::Display, reason: impl Into<String>) -> Self {
        Self {
            subject: subject.to_string(),
            reason: reason.into(),
            reach: Reach::Subject,
            cause: Cause::Skipped,
            place: Span::default(),
            notes: Vec::new(),
            remedy: None,
            setting: None,
        }
    }

    pub(crate) fn failed(subject: impl fmt::Display, reason: impl Into<String>) -> Self {
        Self::new(subject, reason).with_cause(Cause::Failed)
    }

    pub(crate) fn at(self, place: &Span) -> Self {
        Self { place: place.clone(), ..self }
    }

    pub(crate) fn reaching(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    pub(crate) fn with_cause(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub(crate) fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    pub(crate) fn setting(self, setting: Setting) -> Self {
        Self { setting: Some(setting), ..self }
    }

    /// Its first line, without the place.
    pub(crate) fn headline(&self) -> String {
        let Self { subject, reason, .. } = self;
        match self.reach {
            Reach::Objects => format!("not built: {reason}"),
            Reach::ChartObjects => format!("the {subject} is not rendered: {reason}"),
            Reach::OtherChartObjects => format!("the {subject} may have other objects than gen sees: {reason}"),
            Reach::File => format!("{subject} was not searched for secrets: {reason}"),
            Reach::Field => format!("{subject} {reason}"),
            Reach::Subject => format!("{subject}, {reason}"),
        }
    }

    /// The same as an error, for a message or for a command that cannot go on without the subject.
    pub(crate) fn to_error(&self) -> Error {
        let error = self.notes.iter().fold(Error::at(&self.place, self.headline()), Error::note);
        self.setting.iter().cloned().fold(self.remedy.iter().fold(error, Error::hint), Error::setting)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_error().fmt(out)
    }
}
