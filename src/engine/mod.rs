//! Pure functions from files to objects. Nothing here uses the network, the disk or another program.

pub(crate) mod flux;
pub(crate) mod helm;
pub(crate) mod kustomize;
pub(crate) mod resource_set;
pub(crate) mod stand_ins;
pub(crate) mod template;
