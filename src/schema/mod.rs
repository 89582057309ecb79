//! Facts about Kubernetes and Flux APIs, loaded on demand. `cargo xtask codegen` writes the files under `data/`.

mod flux;
mod openapi;

pub(crate) use flux::flux_crds;
pub(crate) use openapi::{OpenApi, Shape, builtin_scope};
