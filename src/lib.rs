//! The implementation of the `gen` program. Its public interface is the command line and the file formats, not this
//! library. `docs/architecture.md` gives the order in which modules may use each other.

mod analysis;
mod apis;
mod atomic;
mod bundle;
mod change;
mod check;
mod cli;
mod cluster;
mod config;
mod deliver;
mod diag;
mod diff;
mod digest;
mod drawing;
mod flux;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod git;
mod helm;
mod keys;
mod kind;
mod kustomize;
mod memo;
mod object;
mod process;
mod redact;
mod retry;
mod schema;
mod sides;
mod sops;
mod source;
mod tree;
mod validate;
mod vcd;
mod version;
mod web;
mod workload;
mod yaml;

pub use cli::{Exit, run};
