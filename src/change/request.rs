//! What a command wants to change.

use std::collections::BTreeMap;

use secrecy::SecretString;

use crate::analysis::config::Request;
use crate::change::plan::{Credentials, Edits};

/// What a command wants, once it has seen the repository.
pub(crate) struct ChangeRequest {
    pub(super) request: Request,
    /// Files to write, or with `None` to delete, before rendering.
    pub(super) files: BTreeMap<String, Option<String>>,
    /// What to tell the user of them.
    pub(super) notes: Vec<String>,
    /// Text for stdout, below the list of files. It is shown even if the push then fails.
    pub(super) report: String,
    pub(super) credentials: Credentials,
    pub(super) only: Option<String>,
    /// For a change of recipients: the files and folders that the user has chosen to leave out of it.
    pub(super) rekeys_except: Option<Vec<String>>,
    /// A new operator's key file, which is saved before any file that is encrypted to it.
    pub(super) new_key: Option<SecretString>,
    pub(super) message: String,
}

impl ChangeRequest {
    /// To change some files, and then to render.
    pub(super) fn new(message: impl Into<String>, files: BTreeMap<String, Option<String>>) -> Self {
        Self {
            request: Request::default(),
            files,
            notes: Vec::new(),
            report: String::new(),
            credentials: Credentials::default(),
            only: None,
            rekeys_except: None,
            new_key: None,
            message: message.into(),
        }
    }

    pub(crate) fn of_edits(message: impl Into<String>, edits: Edits) -> Self {
        Self { notes: edits.notes, ..Self::new(message, edits.files) }
    }
}

/// Which of the user's uncommitted edits a command takes up.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// Those of gen.yaml and of gen's own files. It renders all that gen.yaml calls for.
    Render,
    /// Only those of these files, which the user has named. It renders only what follows from its own edits.
    Files(&'a [String]),
    /// As `Files`, with gen.yaml if all its edits are about this operator, who is given by name or by key.
    Operator(&'a str),
}

impl Scope<'_> {
    pub(super) fn names(self, path: &str) -> bool {
        matches!(self, Self::Files(named) if named.iter().any(|file| file == path))
    }
}
