//! The objects of a HelmRelease, as helm-controller would install them.

mod assign;
mod builtins;
mod chart;
mod coalesce;
mod drift;
mod ignore;
mod manifests;
mod metadata;
mod objects;
mod origins;
mod package;
mod reads;
mod render;
mod schema;
#[cfg(test)]
mod tests;
mod unused;
mod values;

pub(crate) use self::builtins::Cluster;
pub(crate) use self::chart::{Chart, Draft};
pub(crate) use self::drift::for_drift;
pub(crate) use self::manifests::is_hook;
pub(crate) use self::package::Caches;
pub(crate) use self::render::{Job, Objects, Rendered};
pub(crate) use self::unused::UnusedValue;
pub(crate) use self::values::{Build, Values};
