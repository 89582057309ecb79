//! Plumbing that knows nothing of Kubernetes: diagnostics, file trees, processes and HTTP.

pub(crate) mod atomic;
pub(crate) mod diag;
pub(crate) mod digest;
pub(crate) mod memo;
pub(crate) mod pattern;
pub(crate) mod process;
pub(crate) mod range;
pub(crate) mod retry;
pub(crate) mod sides;
pub(crate) mod tree;
pub(crate) mod version;
pub(crate) mod web;
