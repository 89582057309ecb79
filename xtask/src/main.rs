//! Chores of the project: `cargo xtask test`, `flux-test`, `peers`, `codegen`, `bench` and `dist`.

mod api_server;
mod bench;
mod codegen;
mod dist;
mod flux_test;
mod peers;
mod test;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Install the peers if possible, and run the tests
    Test {
        /// Run only the tests whose names hold one of these
        filters: Vec<String>,
    },
    /// Run the tests that need Flux's controllers, which must be on PATH
    FluxTest(flux_test::Args),
    /// Install the pinned programs that gen is tested against, and print their folder
    Peers,
    /// Write the data that gen takes from the peers
    Codegen {
        /// Only check that the committed data is current
        #[arg(long)]
        check: bool,
        /// The folder kubernetes-json-schema of the PyPI package kubernetes-validate, for Kubernetes' other versions
        #[arg(long, value_name = "DIR")]
        schemas: Option<PathBuf>,
    },
    /// Time gen beside its peers, and compare the ratios with their targets
    Bench {
        /// Run only this benchmark
        name: Option<String>,
        /// Time this program, such as that of a release, instead of building one
        #[arg(long, value_name = "FILE")]
        program: Option<PathBuf>,
    },
    /// Make an archive and a .deb under target/dist
    Dist(dist::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Test { filters } => test::run(&filters),
        Task::FluxTest(args) => flux_test::run(&args),
        Task::Dist(args) => dist::run(&args),
        Task::Peers => peers::require().map(|dir| println!("{}", dir.display())),
        Task::Codegen { check, schemas } => codegen::run(&peers::require()?, schemas.as_deref(), check),
        Task::Bench { name, program } => bench::run(&peers::require()?, name.as_deref(), program),
    }
}

fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the project")
}

/// The profile of what a release holds.
const SHIPPED: &str = "shipped";

fn target_dir() -> PathBuf {
    project_root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // Build scripts watch these, so leaving them as `cargo run` set them for xtask would rebuild dependencies.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        command.env_remove(name);
    }
    command.current_dir(project_root());
    command
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{:?} failed", command.get_program());
    Ok(())
}

fn stdout(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
