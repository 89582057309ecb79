//! Wall time and peak memory of whole processes.

use std::fmt;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use wait4::Wait4;

/// The median time and the highest peak of several runs. The peak covers the programs that a process waits for.
#[derive(Clone, Copy)]
pub(super) struct Figure {
    pub(super) seconds: f64,
    pub(super) mebibytes: f64,
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:.1} ms, {:.0} MiB", self.seconds * 1000.0, self.mebibytes)
    }
}

/// Runs the commands in turns, so that a busy moment of the machine slows them alike. A first round warms the caches.
pub(super) fn side_by_side<const N: usize>(
    rounds: usize,
    commands: [&dyn Fn() -> Result<Command>; N],
) -> Result<[Figure; N]> {
    let mut runs: [Vec<Figure>; N] = std::array::from_fn(|_| Vec::new());
    for _ in 0..=rounds {
        for (command, runs) in commands.iter().zip(&mut runs) {
            runs.push(once(command()?)?);
        }
    }
    Ok(runs.map(|mut runs| {
        runs.remove(0);
        runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        Figure {
            seconds: runs[rounds / 2].seconds,
            mebibytes: runs.iter().map(|run| run.mebibytes).fold(0.0, f64::max),
        }
    }))
}

fn once(mut command: Command) -> Result<Figure> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    let usage = command.spawn()?.wait4()?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(usage.status.success(), "{command:?} failed");
    Ok(Figure { seconds, mebibytes: usage.rusage.maxrss as f64 / f64::from(1 << 20) })
}
