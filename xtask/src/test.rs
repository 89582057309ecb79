//! Runs the tests. Those that need a peer are marked `#[ignore]`, and are included here once the peers are installed.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::{codegen, peers};

pub(crate) fn run(filters: &[String]) -> Result<()> {
    let cargo_test = |flags: &[&str]| -> Command {
        let mut command = crate::cargo();
        command.args(["test", "--locked", "--no-fail-fast", "--"]).args(flags).args(filters);
        command
    };
    if let Some(peers) = peers::install()? {
        codegen::run(&peers, true)?;
        return crate::succeed(cargo_test(&["--include-ignored"]).env("GEN_TEST_PEERS", peers));
    }
    crate::succeed(&mut cargo_test(&[]))?;
    let listed = crate::stdout(&mut cargo_test(&["--list", "--ignored"]))?;
    let skipped = listed.lines().filter(|line| line.ends_with(": test")).count();
    println!("Skipped {skipped} tests that need the real kustomize, flux, sops, gpg or kube-apiserver.");
    println!("To run them, {}.", peers::HOW_TO_GET);
    ensure!(std::env::var_os("CI").is_none_or(|value| value.is_empty()), "in CI a skipped test is a failure");
    Ok(())
}
