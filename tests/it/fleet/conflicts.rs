//! `gen render` after git has stopped at a conflict.

use serde_json::Value;

use crate::support::*;

const HUB_3: &str = "bundles/prod/node-keys/cosmos/hub-3.sops.yaml";

/// Runs each side's commands on a branch of its own, and leaves `main`, which has the first side, checked out.
fn diverged(ours: &[&str], theirs: &[&str]) -> Sandbox {
    let sandbox = Sandbox::bootstrapped();
    sandbox.git("config --global user.name Test");
    sandbox.git("config --global user.email test@example.com");
    sandbox.git("config --global core.editor true");
    sandbox.git("branch other");
    for (branch, commands) in [("other", theirs), ("main", ours)] {
        sandbox.git(&format!("switch {branch}"));
        commands.iter().for_each(|command| drop(sandbox.feed(command, branch).ok()));
    }
    sandbox
}

#[track_caller]
fn conflict(sandbox: &Sandbox, command: &str, file: &str) {
    assert_eq!(sandbox.run(&format!("git {command}")).status, Some(1));
    assert!(unmerged(sandbox).contains(file), "{}", unmerged(sandbox));
}

fn unmerged(sandbox: &Sandbox) -> String {
    sandbox.git("diff --name-only --diff-filter U")
}

/// Lets git finish, and asserts that the result is whole.
#[track_caller]
fn finish(sandbox: &Sandbox, operation: &str) {
    sandbox.git(&format!("{operation} --continue"));
    assert_eq!((sandbox.git("status --porcelain"), sandbox.findings()), (String::new(), vec![]));
    assert_eq!(sandbox.run("gen render").ok(), "Nothing to change.\n");
    sandbox.run("gen key verify").ok();
}

fn locked(sandbox: &Sandbox, revision: &str) -> Value {
    documents(&sandbox.git(&format!("show {revision}:gen.lock")))[0]["clusters"]["prod"].clone()
}

#[test]
fn changes_to_different_keys_are_both_kept_without_a_question_or_a_private_key() {
    for operation in ["merge", "rebase", "cherry-pick"] {
        let sandbox = diverged(&["gen node-keys rotate cosmos/hub-0"], &["gen node-keys rotate cosmos/hub-1"]);
        let [ours, theirs] = ["main", "other"].map(|branch| locked(&sandbox, branch)["nodeKeys"].clone());
        conflict(&sandbox, &format!("{operation} other"), "gen.lock");
        let (key, before) = (sandbox.read(KEY_FILE), sandbox.snapshot(""));
        sandbox.remove(KEY_FILE);
        assert!(sandbox.run("gen render --dry-run").ok().contains("hub-peers.yaml"));
        sandbox.run("gen render --branch a").refused(&["git has conflicts"]);
        assert!(sandbox.snapshot("") == before);
        assert!(sandbox.run("gen render").ok().contains(&format!("git {operation} --continue")));
        sandbox.write(KEY_FILE, key);
        finish(&sandbox, operation);
        let merged = locked(&sandbox, "HEAD")["nodeKeys"].clone();
        assert_eq!(
            [&merged["cosmos/hub-0"], &merged["cosmos/hub-1"]],
            [&ours["cosmos/hub-0"], &theirs["cosmos/hub-1"]]
        );
    }
}

#[test]
fn two_new_clusters_merge_once_the_user_has_resolved_gen_yaml() {
    let sandbox = diverged(&["gen bootstrap --cluster qa"], &["gen bootstrap --cluster staging"]);
    let keys = [("main", "qa"), ("other", "staging")]
        .map(|(branch, name)| sandbox.git(&format!("show {branch}:bootstrap/{name}/sops-gpg.sops.yaml")));
    conflict(&sandbox, "merge other", ".sops.yaml");
    sandbox.run("gen render").refused(&["gen.yaml", "resolve this file"]);
    sandbox.write("gen.yaml", sandbox.git("show main:gen.yaml") + "\n  staging: {flux: {version: v2.8.8}}\n");
    sandbox.run("gen render").ok();
    finish(&sandbox, "merge");
    assert_eq!(
        ["qa", "staging"]
            .map(|name| sandbox.read(&format!("bootstrap/{name}/sops-gpg.sops.yaml")).trim_end().to_owned()),
        keys
    );
}

#[test]
fn of_two_keys_for_one_node_none_is_picked_without_an_answer() {
    let scale = ["gen bootstrap --node-keys cosmos/hub=4"];
    for (command, answer, branch) in [("gen render", "theirs\n", "other"), ("gen render --keep ours", "", "main")] {
        let sandbox = diverged(&scale, &scale);
        let id = |branch: &str| locked(&sandbox, branch)["nodeKeys"]["cosmos/hub-3"].as_str().unwrap().to_owned();
        let (ours, theirs, wanted) =
            (format!("ours: {}, as on main", id("main")), format!("theirs: {}\n", id("other")), id(branch));
        // git then leaves one side in the work tree, with no markers.
        sandbox
            .write(".git/info/attributes", if branch == "main" { "*.sops.yaml -merge\ngen.lock -merge\n" } else { "" });
        conflict(&sandbox, "merge other", HUB_3);
        let before = (sandbox.snapshot(""), unmerged(&sandbox));
        for (flags, answer) in [("", ""), ("", "y\n"), ("--force", ""), ("--dry-run", "ours\n")] {
            sandbox.feed(&format!("gen render {flags}"), answer).refused(&[HUB_3, &ours, &theirs, "--keep"]);
        }
        assert!((sandbox.snapshot(""), unmerged(&sandbox)) == before);
        sandbox.feed(command, answer).ok();
        finish(&sandbox, "merge");
        assert_eq!(id("HEAD"), wanted);
    }
}

#[test]
fn a_key_file_that_the_user_has_staged_decides_its_entry() {
    let rotate = ["gen node-keys rotate cosmos/hub-0"];
    let sandbox = diverged(&rotate, &rotate);
    conflict(&sandbox, "merge other", HUB_0);
    sandbox.git(&format!("checkout other -- {HUB_0}"));
    sandbox.run("gen render").ok();
    finish(&sandbox, "merge");
    assert_eq!(locked(&sandbox, "HEAD"), locked(&sandbox, "other"));
}

#[test]
fn after_two_rotations_one_answer_settles_the_node_files_and_secrets_are_left_to_the_user() {
    let sandbox = diverged(&[], &[]);
    let db = "bundles/prod/secrets/default/db.sops.yaml";
    sandbox.feed("gen secret set default/db a", "x").ok();
    sandbox.git("branch --force other");
    for branch in ["other", "main"] {
        sandbox.git(&format!("switch {branch}"));
        sandbox.run("gen key rotate").ok();
    }
    conflict(&sandbox, "merge other", CLUSTER_KEY);
    let rendered = sandbox.feed("gen render", "theirs\n");
    assert_eq!(rendered.stderr.matches("Which one stays?").count(), 1, "{}", rendered.stderr);
    assert!(rendered.ok().contains(&format!("Left for you to resolve:\n  - {db}\n")) && unmerged(&sandbox) == db);
    sandbox.git(&format!("checkout other -- {db}"));
    finish(&sandbox, "merge");
    assert_eq!(locked(&sandbox, "HEAD"), locked(&sandbox, "other"));
}

#[test]
#[ignore = "needs the peers"]
fn a_newcomer_conflicts_with_a_new_data_key_but_not_with_a_new_value() {
    let db = "bundles/prod/secrets/default/db.sops.yaml";
    let beside_a_newcomer = |ours: &str| {
        let sandbox = diverged(&["gen secret set default/db a"], &[]);
        let carol = age_key(&sandbox, "../carol.txt");
        sandbox.git("switch --force-create other");
        sandbox.run(&format!("gen key add {carol} --name carol")).ok();
        sandbox.git("switch main");
        sandbox.feed(ours, "y").ok();
        (sandbox, carol)
    };
    let carol_verifies = "env XDG_CONFIG_HOME=/nonexistent SOPS_AGE_KEY_FILE=../carol.txt gen key verify";

    let (sandbox, _) = beside_a_newcomer("gen secret set default/db a");
    sandbox.git("merge other");
    sandbox.run(carol_verifies).ok();

    let (sandbox, _) = beside_a_newcomer("gen key rotate");
    conflict(&sandbox, "merge other", db);
    assert!(unmerged(&sandbox).contains(CLUSTER_KEY) && unmerged(&sandbox).contains(HUB_0));

    let (sandbox, carol) = beside_a_newcomer("gen node-keys rotate cosmos/hub-0");
    conflict(&sandbox, "merge other", HUB_0);
    sandbox.run("gen render --keep ours").refused(&["gen key add"]);
    sandbox.run(&format!("gen key add {carol} --no-commit")).ok();
    sandbox.run("gen render --no-commit").ok();
    sandbox.git("add --all");
    finish(&sandbox, "merge");
    sandbox.run(carol_verifies).ok();
}

#[test]
fn two_tokens_are_a_question_too() {
    let sandbox = diverged(&["gen key git-credential"], &["gen key git-credential"]);
    conflict(&sandbox, "merge other", "git-auth");
    sandbox.run("gen render").refused(&["the git credential of prod"]);
    sandbox.run("gen render --keep theirs").ok();
    finish(&sandbox, "merge");
    assert_eq!(sandbox.run("gen secret get flux-system/flux-system password").ok(), "other");
}

#[test]
fn an_edit_by_hand_and_the_users_own_files_are_left_in_conflict() {
    let peers = "bundles/prod/node-keys/cosmos/hub-peers.yaml";
    let by_hand = format!("sh -c 'echo \"# mine\" >>{peers}; echo two >README; git add -A; git commit -m edit'");
    let readme = "sh -c 'echo one >README; git add -A; git commit -m edit'";
    let sandbox =
        diverged(&["gen node-keys rotate cosmos/hub-0", readme], &["gen node-keys rotate cosmos/hub-1", &by_hand]);
    conflict(&sandbox, "merge other", peers);
    sandbox.run("gen render").refused(&[peers, "edited by hand"]);
    assert_eq!(unmerged(&sandbox), format!("README\n{peers}"));
    assert!(sandbox.run("gen render --force").ok().contains("Left for you to resolve:\n  - README\n"));
    sandbox.git("checkout main -- README");
    finish(&sandbox, "merge");
}
