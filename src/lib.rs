//! The implementation of the `gen` program. Its public interface is the command line and the file formats, not this
//! library. `docs/architecture.md` gives the order in which layers may use each other.

mod analysis;
mod base;
mod change;
mod cli;
mod engine;
mod fetch;
mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod k8s;
mod live;
mod review;

pub use cli::{Exit, run};
