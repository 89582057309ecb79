//! The `gen` program.

use std::process::ExitCode;

/// A build makes many small nodes on several threads, which is the system allocator's worst case.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // The end of the process frees what was read faster than dropping it would.
    std::mem::ManuallyDrop::new(gitops_gen::run()).code
}
