//! gen against Flux's real controllers. Only `cargo xtask flux-test` runs these, in a network namespace of their own.

mod api;
mod apps;
mod audit;
mod cluster;
mod day_two;
mod fleet;
mod kubelet;
mod main_job;
mod tls;
mod verdicts;

use std::time::{Duration, Instant};

/// Asks until `check` passes. Its error says what is still missing.
#[track_caller]
fn eventually<T>(mut check: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match check() {
            Ok(value) => return value,
            Err(missing) => assert!(start.elapsed() < Duration::from_secs(150), "timed out: {missing}"),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}
