//! The `gen` program.

use std::process::ExitCode;

/// A build makes many small nodes on several threads, which is the system allocator's worst case.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    gitops_gen::run()
}
