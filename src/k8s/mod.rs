//! Kubernetes objects: their kinds and schemas, whether they are valid, and what in them is secret.

pub(crate) mod apis;
pub(crate) mod object;
pub(crate) mod redact;
pub(crate) mod references;
pub(crate) mod schema;
pub(crate) mod validate;
