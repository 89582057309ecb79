//! The hints of the commands that change a repository.

use super::hinted;
use crate::support::{HUB_0, Sandbox, URL};

const HUB_1: &str = "bundles/prod/node-keys/cosmos/hub-1.sops.yaml";

fn bootstrapped() -> Sandbox {
    let sandbox = Sandbox::new();
    let flags = "--cluster prod --sops-type age --node-keys cosmos/hub=2";
    sandbox.run(&format!("gen bootstrap --repo . --url {URL} {flags}")).ok();
    sandbox
}

#[track_caller]
fn paste(sandbox: &Sandbox, commands: &str) {
    sandbox.feed("sh -e", commands).ok();
}

#[test]
fn a_damaged_key_is_restored_from_any_folder_whether_staged_or_committed() {
    let sandbox = bootstrapped();
    let damage = || sandbox.edit(HUB_0, "node_key.json", "other.json");
    damage();
    sandbox.git("add --all");
    let restore = hinted(&sandbox.run("gen render"), "git checkout");
    paste(&sandbox, &format!("cd clusters; {restore}"));
    assert_eq!(sandbox.git("status --short"), "");

    damage();
    sandbox.commit_all();
    paste(&sandbox, &restore.replace("HEAD", "HEAD~1"));
    sandbox.git("commit --message Restore");
    assert_eq!(sandbox.run("gen render").ok(), "Nothing to change.\n");
}

#[test]
fn a_token_can_be_replaced_after_the_repository_has_moved() {
    let sandbox = bootstrapped();
    let replace = || sandbox.feed("gen key git-credential", "token");
    replace().ok();
    sandbox.edit("gen.yaml", "git.example.com", "new.example.com");
    paste(&sandbox, &format!("{}; gen render", hinted(&replace(), "git rm")));
    assert_eq!(sandbox.git("status --short"), "");
    replace().ok();
}

#[test]
fn a_pull_request_is_retried_without_making_the_change_twice() {
    let sandbox = bootstrapped();
    sandbox.git("init --bare ../origin.git");
    sandbox.git("remote add origin ../origin.git");
    let output = sandbox.run("gen node-keys rotate cosmos/hub-0 --branch review --pr");
    let commits = sandbox.commits();
    paste(&sandbox, &hinted(&output, "git push"));
    assert!(sandbox.run(&hinted(&output, "gen ")).ok().contains("Open a pull request"));
    assert_eq!(sandbox.commits(), commits);
}

#[test]
fn a_clone_of_one_branch_gets_the_one_that_flux_follows() {
    let sandbox = bootstrapped();
    sandbox.run("gen key rotate").ok();
    sandbox.git("branch other");
    sandbox.git("clone --single-branch --branch other . ../clone");
    let finish = "gen key rotate --finish --dry-run --repo ../clone";
    paste(&sandbox, &format!("cd ../clone; {}", hinted(&sandbox.run(finish), "git remote")));
    sandbox.run(finish).ok();
}

#[test]
fn keys_from_both_sides_of_a_merge_can_be_kept() {
    let sandbox = bootstrapped();
    let old_id = sandbox.yaml("gen.lock")["clusters"]["prod"]["nodeKeys"]["cosmos/hub-0"].as_str().unwrap().to_owned();
    paste(&sandbox, "gen node-keys rotate cosmos/hub-0; gen node-keys rotate cosmos/hub-1");
    let new_id = sandbox.yaml("gen.lock")["clusters"]["prod"]["nodeKeys"]["cosmos/hub-0"].as_str().unwrap().to_owned();
    sandbox.git(&format!("checkout HEAD~2 -- {HUB_0} {HUB_1}"));
    sandbox.run("gen render").refused(&[HUB_0, &old_id, "write it into gen.lock"]);
    sandbox.edit("gen.lock", &new_id, &old_id);
    paste(&sandbox, &hinted(&sandbox.run("gen render"), "git checkout").replace("REV", "HEAD"));
    sandbox.commit_all();
    paste(&sandbox, "gen render; gen key verify");
}

#[test]
fn commands_in_hints_name_the_cluster_and_make_the_folder() {
    let sandbox = bootstrapped();
    sandbox.run("gen bootstrap --cluster staging --sops-type age").ok();
    sandbox.git(&format!("rm {HUB_0}"));
    sandbox.commit_all();
    paste(&sandbox, &hinted(&sandbox.run("gen render"), "gen node-keys"));
    assert!(sandbox.exists(HUB_0));

    sandbox.edit("gen.yaml", "  staging:\n", "  staging:\n    path: flux/staging\n");
    paste(&sandbox, &hinted(&sandbox.run("gen render"), "mkdir"));
    assert!(sandbox.exists("flux/staging/gen/bundles.yaml"));
}

#[test]
fn a_path_with_a_space_stays_one_word() {
    let sandbox = Sandbox::new();
    sandbox.git("init --bare 'the fleet.git'");
    let flag = hinted(&sandbox.run("gen bootstrap --repo 'the fleet.git'"), "--repo");
    sandbox.run(&format!("gen bootstrap --sops-type age --dry-run {flag}")).ok();
}

#[test]
fn the_hint_to_restore_deletes_no_key_that_is_only_staged() {
    let (sandbox, file) = (Sandbox::bootstrapped(), "bootstrap/lab/sops-age.sops.yaml");
    sandbox.run("gen bootstrap --cluster lab --sops-type age --no-commit").ok();
    sandbox.git("add --all");
    sandbox.edit(file, "stringData:\n", "stringData:\n    note: in clear\n");
    sandbox.run(&hinted(&sandbox.run("gen render --dry-run"), "git checkout"));
    assert!(sandbox.exists(file));
}

#[test]
fn a_cluster_moves_into_a_folder_that_exists() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write("k8s/prod/README.md", "");
    sandbox.edit("gen.yaml", "  prod:\n", "  prod:\n    path: k8s/prod\n");
    sandbox.feed("sh", &hinted(&sandbox.run("gen render"), "git mv")).ok();
    sandbox.commit_all();
    sandbox.run("gen render").ok();
    assert_eq!(sandbox.findings(), []);
}
