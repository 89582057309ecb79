//! Carries out a plan, all or nothing: validate, journal, write, commit. Then it may open a pull request.

mod branch;
mod checkout;
mod forge;
mod gate;
mod journal;
mod new_errors;
mod pull_request;
mod push;
mod session;
mod validate;

use std::path::Path;

pub(crate) use branch::{BranchSwitch, find_branch, preview_switch};
pub(crate) use checkout::Checkout;
pub(crate) use gate::Gate;
pub(crate) use pull_request::{MARKER, Proposal, PullRequest};
pub(crate) use push::Push;
pub(crate) use session::{Delivery, Session};
pub(crate) use validate::validate;

use crate::base::atomic::{self, Mode};
use crate::base::diag::{Error, Result};

/// Replaces a file of a plain folder in one step, or with `None` deletes it.
pub(crate) fn write_outside_git(file: &Path, text: Option<&str>) -> Result<()> {
    let written = match text {
        Some(text) => atomic::replace(file, text.as_bytes(), Mode::Durable),
        None => std::fs::remove_file(file),
    };
    written.map_err(|cause| Error::io("write", file, &cause))
}
