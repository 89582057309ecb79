//! Running systems: an API server, kind, and VMware Cloud Director.

pub(crate) mod cluster;
pub(crate) mod kind;
pub(crate) mod vcd;
