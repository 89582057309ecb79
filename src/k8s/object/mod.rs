//! Kubernetes objects, their IDs, the rules for their names, selectors, and masking.

mod data;
mod id;
mod key;
pub(crate) mod kinds;
pub(crate) mod manifests;
mod metadata;
pub(crate) mod names;
mod quantity;
pub(crate) mod secret_type;
mod selector;
mod views;

pub(crate) use data::{data_bytes, data_values, has_unknown_data, is_secret, resembles_secret};
pub(crate) use id::{GroupKind, Gvk, Id};
pub(crate) use key::{ObjectKey, Reference};
pub(crate) use manifests::parse_manifests;
pub(crate) use quantity::quantity;
pub(crate) use selector::{LabelSelector, Selector};
pub(crate) use views::{Crd, HelmRelease, Kustomization, Pods, Source, ValuesReference, plain_path};
