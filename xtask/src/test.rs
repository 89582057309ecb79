//! Runs the tests. Those that need a peer are marked `#[ignore]`, and are included here once the peers are installed.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{codegen, flux_test, peers};

/// The tests that reach GnuPG have one of these in their names. They are all that the feature `gpgme` can change.
const GNUPG_TESTS: [&str; 3] = ["sops_peers", "gpg", "pgp"];

/// The tests of the program start it so often that optimising it takes less time than it saves.
const OPTIMISED: [&str; 3] = [
    "--test=it",
    "--config=profile.dev.package.gitops-gen.opt-level=1",
    "--config=profile.dev.package.gitops-gen.codegen-units=16",
];

const THREADS: &str = "RUST_TEST_THREADS";

pub(crate) fn run(filters: &[String]) -> Result<()> {
    let cargo_test = |options: &[&str], flags: &[&str]| -> Command {
        let mut command = crate::cargo();
        // Many tests wait for a server, which would leave a core idle.
        if std::env::var_os(THREADS).is_none() {
            command.env(THREADS, (std::thread::available_parallelism().map_or(1, usize::from) + 2).to_string());
        }
        command.args(["test", "--locked", "--no-fail-fast"]).args(options);
        command.args(["--", "--skip", flux_test::MODULE]).args(flags).args(filters);
        command
    };
    if let Some(peers) = peers::install()? {
        codegen::run(&peers, None, true)?;
        // This build comes first, so that the binary which is left behind is the plain one.
        if filters.is_empty() {
            run_with_gpgme(&peers)?;
        }
        let mut flags = vec!["--include-ignored"];
        if !peers::has_registry(&peers) {
            println!("Skipped the tests that need an OCI registry. To run them, put `docker-registry` on PATH.");
            require_no_ci()?;
            flags.extend(["--skip", "oci_registry"]);
        }
        let run = |options: &[&str]| crate::succeed(cargo_test(options, &flags).env("GEN_TEST_PEERS", &peers));
        return if filters.is_empty() { run(&["--lib"]).and(run(&OPTIMISED)) } else { run(&[]) };
    }
    crate::succeed(&mut cargo_test(&[], &[]))?;
    let listed = crate::stdout(&mut cargo_test(&[], &["--list", "--ignored"]))?;
    let skipped = listed.lines().filter(|line| line.ends_with(": test")).count();
    println!("Skipped {skipped} tests that need the real kustomize, flux, sops, gpg or kube-apiserver.");
    println!("To run them, {}.", peers::HOW_TO_GET);
    require_no_ci()
}

fn require_no_ci() -> Result<()> {
    ensure!(std::env::var_os("CI").is_none_or(|value| value.is_empty()), "in CI a skipped test is a failure");
    Ok(())
}

fn run_with_gpgme(peers: &Path) -> Result<()> {
    if !Command::new("pkg-config").args(["--exists", "gpgme"]).status().is_ok_and(|status| status.success()) {
        println!("Skipped the build with the feature `gpgme`. To test it, install libgpgme-dev and pkg-config.");
        return Ok(());
    }
    let mut command = crate::cargo();
    command.args(["test", "--locked", "--features", "gpgme", "--test", "it", "--", "--include-ignored"]);
    crate::succeed(command.args(["--skip", flux_test::MODULE]).args(GNUPG_TESTS).env("GEN_TEST_PEERS", peers))
}
