//! Tests of the `gen` program. Those marked `#[ignore]` need the peers, and `cargo xtask test` runs them.

mod bootstrap;
mod build;
mod build_cases;
mod build_generated;
mod check;
mod cli;
mod config;
mod delivery;
mod flux_peers;
mod render;
mod sops_peers;
mod support;
mod tidy;
