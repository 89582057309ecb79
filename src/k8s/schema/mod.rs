//! Facts about Kubernetes and Flux APIs, loaded on demand. `cargo xtask codegen` writes the files under `data/`.

mod catalog;
mod minors;
mod openapi;

pub(crate) use catalog::{
    KUBERNETES_MINOR, all_builtin_kinds, builtin_kind, builtin_kinds, definition, flux_crd, flux_crds, flux_kinds,
    removed_in,
};
pub(crate) use minors::{Minors, NEWEST, OLDEST, is_known, minor_of};
pub(crate) use openapi::{MergeSchema, OpenApi, builtin_scope};
