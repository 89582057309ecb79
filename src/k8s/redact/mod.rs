//! Decides what is secret, by its origin and by its look, and hides it. Every command and every format goes through here.

pub(crate) mod credential;
pub(crate) mod fingerprint;
mod objects;
mod placeholder;
mod text;

pub(crate) use self::fingerprint::Fingerprints;
pub(crate) use self::objects::Redactor;
pub(crate) use self::placeholder::is_placeholder;
pub(crate) use self::text::{SourceLines, holds_secret, known_values, may_hold_secrets, url_credentials};

/// What is shown in the place of a secret.
pub(crate) const MASK: &str = "***";
/// What is shown for a value that a template takes from chance or the clock.
pub(crate) const VARIES: &str = "(varies)";
/// What is shown for a value that a template computes from one that gen does not have.
pub(crate) const UNKNOWN: &str = "(unknown)";
