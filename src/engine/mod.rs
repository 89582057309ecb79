//! Pure functions from files to objects. Nothing here uses the network, the disk or another program.

pub(crate) mod flux;
pub(crate) mod helm;
pub(crate) mod kustomize;
pub(crate) mod template;
