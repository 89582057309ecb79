//! Typed views of the common kinds. A view wraps an object, and knows where its fields are and what their defaults are.

mod crd;
mod helm_release;
mod kustomization;
mod pods;
mod source;

pub(crate) use crd::Crd;
pub(crate) use helm_release::{HelmRelease, ValuesReference};
pub(crate) use kustomization::{Kustomization, plain_path};
pub(crate) use pods::Pods;
pub(crate) use source::Source;
