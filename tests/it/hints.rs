//! A hint is followed as it is printed, and the fault is then gone.

mod analysis;
mod change;
mod engine;
mod formats;
mod live;
mod secrets;

use crate::support::{Output, Sandbox, URL};

/// The first text in backticks that starts with `start`, in any hint of a message or a report.
#[track_caller]
fn command_in(output: &str, start: &str) -> String {
    let hints = output.lines().filter(|line| line.trim_start().starts_with("hint: "));
    let found = hints.flat_map(|hint| hint.split('`').skip(1).step_by(2)).find(|text| text.starts_with(start));
    found.unwrap_or_else(|| panic!("no hint has `{start}` in:\n{output}")).to_owned()
}

/// The same, for a command that gen has refused.
#[track_caller]
fn hinted(output: &Output, start: &str) -> String {
    assert_eq!(output.status, Some(2), "{}", output.stderr);
    command_in(&output.stderr, start)
}

/// A repository with the cluster `prod` and an age key.
fn managed() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("gen bootstrap --repo . --cluster prod --url {URL} --sops-type age")).ok();
    sandbox
}
