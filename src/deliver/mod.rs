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

pub(crate) use branch::{Detour, find_branch, preview_switch};
pub(crate) use checkout::Checkout;
pub(crate) use gate::Gate;
pub(crate) use pull_request::{MARKER, Proposal, PullRequest};
pub(crate) use push::Push;
pub(crate) use session::{Delivery, Session};
pub(crate) use validate::validate;
