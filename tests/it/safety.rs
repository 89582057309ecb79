//! No command loses a value, leaks one, leaves access open, or commits more than its message says.

mod access;
mod checkout;
mod commits;
mod pushes;
mod values;

use crate::support::*;

const DB: &str = "bundles/prod/secrets/default/db.sops.yaml";

/// A repository with three node keys and the Secret `default/db`.
fn with_db() -> Sandbox {
    let sandbox = Sandbox::bootstrapped();
    sandbox.feed("gen secret set default/db password", "one").ok();
    sandbox
}

fn full_node(replicas: u32) -> String {
    format!(
        "apiVersion: cosmos.strange.love/v1\nkind: CosmosFullNode\nmetadata: {{name: hub, namespace: cosmos}}\n\
         spec:\n  replicas: {replicas}\n  image: old\n"
    )
}

/// The files of the last commit.
fn committed(sandbox: &Sandbox) -> Vec<String> {
    sandbox.git("show --format= --name-only").lines().map(str::to_owned).collect()
}

/// Runs a command that must be refused, and asserts that it has changed nothing.
#[track_caller]
fn refused_untouched(sandbox: &Sandbox, line: &str, input: &str, parts: &[&str]) -> String {
    let state = || (sandbox.snapshot(""), sandbox.git("rev-parse HEAD"), sandbox.git("status --short"));
    let before = state();
    let said = sandbox.feed(line, input).refused(parts);
    assert!(before == state(), "{line} has changed something");
    said
}

/// `gen check --strict` passes in a clone, which has what is committed and nothing else.
#[track_caller]
fn assert_head_passes(sandbox: &Sandbox) {
    sandbox.run("rm -rf ../clone").ok();
    sandbox.git("clone --quiet . ../clone");
    sandbox.run("gen check --strict --repo ../clone").ok();
}
