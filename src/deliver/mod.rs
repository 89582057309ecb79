//! Carries out a plan, all or nothing: validate, journal, write, commit.

mod files;
mod journal;
mod session;
mod validate;

pub(crate) use session::{Delivery, Session};
pub(crate) use validate::validate;
