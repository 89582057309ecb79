//! Kubernetes objects, their IDs, the rules for their names, and selectors.

mod id;
pub(crate) mod names;
mod pattern;
mod selector;

pub(crate) use id::{Gvk, Id};
pub(crate) use pattern::{Pattern, go_regex};
pub(crate) use selector::LabelSelector;
