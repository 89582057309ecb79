//! Tests of the `gen` program. Those marked `#[ignore]` need the peers, and `cargo xtask test` runs them.

#[path = "../../xtask/src/api_server.rs"]
mod api_server;
mod bootstrap;
mod build;
mod build_cases;
mod build_generated;
mod check;
mod check_objects;
mod check_reports;
mod check_rules;
mod cli;
mod config;
mod delivery;
mod flux_peers;
mod graph;
mod render;
mod sops_peers;
mod support;
mod tidy;
