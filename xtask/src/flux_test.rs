//! Runs the tests that need Flux's controllers, in a network namespace of their own.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::peers;

const CONTROLLERS: [&str; 3] = ["source-controller", "kustomize-controller", "helm-controller"];
/// The names of these tests start with it.
pub(crate) const MODULE: &str = "controllers::";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the tests whose names start with this, such as `main_job`, `day_two` or `verdicts`
    name: Option<String>,
    /// Write what Flux does with the cases in fixtures/flux, where it differs from their verdicts
    #[arg(long)]
    record: bool,
    /// What `flux install --export` prints for the controllers' version, unless that is the one built into gen
    #[arg(long, value_name = "FILE")]
    components: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let absent: Vec<&str> = CONTROLLERS.into_iter().filter(|name| which::which(name).is_err()).collect();
    ensure!(
        absent.is_empty(),
        "not on PATH: {}\nThis task needs Flux's controllers as plain programs. docs/testing.md says which versions.",
        absent.join(", ")
    );
    for program in ["unshare", "ip"] {
        which::which(program).with_context(|| format!("this task needs Linux, with `{program}` on PATH"))?;
    }
    let peers = peers::require()?;
    let cargo = crate::cargo();
    // The build may need the network.
    crate::succeed(crate::cargo().args(["test", "--locked", "--test", "it", "--no-run"]))?;
    let mut command = Command::new("unshare");
    for (name, _) in cargo.get_envs() {
        command.env_remove(name);
    }
    command.args(["--map-root-user", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"]);
    command.arg(cargo.get_program()).args(["test", "--frozen", "--test", "it", "--", "--ignored"]);
    command.arg(format!("{MODULE}{}", args.name.as_deref().unwrap_or_default())).current_dir(crate::project_root());
    command.env("GEN_TEST_PEERS", peers).env("GEN_TEST_OWN_NETWORK", "1");
    if args.record {
        command.arg("--nocapture").env("GEN_TEST_RECORD", "1");
    }
    if let Some(file) = &args.components {
        command.env("GEN_TEST_FLUX_COMPONENTS", file.canonicalize().with_context(|| format!("cannot read {file:?}"))?);
    }
    ensure!(command.status()?.success(), "the tests failed");
    Ok(())
}
