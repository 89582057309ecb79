//! Kubernetes objects, their IDs, the rules for their names, selectors, and masking.

mod id;
mod mask;
pub(crate) mod names;
mod pattern;
mod quantity;
pub(crate) mod secret_type;
mod selector;

pub(crate) use id::{Gvk, Id};
pub(crate) use mask::{MASK, Mask, data_bytes, data_values, is_secret, resembles_secret};
pub(crate) use pattern::{Pattern, go_regex};
pub(crate) use quantity::quantity;
pub(crate) use selector::LabelSelector;
