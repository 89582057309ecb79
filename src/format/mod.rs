//! The formats of files: YAML, keys and SOPS.

pub(crate) mod keys;
pub(crate) mod sops;
pub(crate) mod yaml;
