//! All or nothing: hooks, signing, kills, and runs at the same time.

use std::os::unix::process::CommandExt;

use crate::support::*;

pub(crate) fn scaled_up() -> Sandbox {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit("gen.yaml", "replicas: 3", "replicas: 4");
    sandbox
}

/// Runs gen in a process group of its own, which a hook then kills.
pub(crate) fn kill_in_hook(sandbox: &Sandbox, hook: &str, line: &str) {
    let path = format!(".git/hooks/{hook}");
    sandbox.script(&path, "kill -KILL 0");
    assert_eq!(sandbox.command(line).process_group(0).output().unwrap().status.code(), None);
    sandbox.remove(&path);
}

#[test]
fn staged_and_unrelated_changes_stay_out_of_the_commit() {
    let sandbox = scaled_up();
    sandbox.write("staged.txt", "one");
    sandbox.git("add staged.txt");
    sandbox.write("staged.txt", "two");
    sandbox.write("untracked.txt", "");
    sandbox.edit("clusters/prod/flux-system/kustomization.yaml", "resources:", "# mine\nresources:");
    sandbox.run("gen render").ok();
    assert_eq!(
        sandbox.git("status --short"),
        " M clusters/prod/flux-system/kustomization.yaml\nAM staged.txt\n?? untracked.txt"
    );
}

#[test]
fn an_edit_of_the_same_size_in_the_second_of_the_last_commit_is_committed() {
    let sandbox = Sandbox::bootstrapped();
    let back_date = |path: &str| sandbox.run(&format!("touch -t 202001010000 {path}")).ok();
    sandbox.git("config core.trustCtime false");
    back_date("gen.yaml");
    sandbox.git("add gen.yaml");
    sandbox.edit("gen.yaml", "replicas: 3", "replicas: 4");
    back_date("gen.yaml .git/index");
    sandbox.run("gen render").ok();
    assert!(sandbox.git("show HEAD:gen.yaml").contains("replicas: 4"));
}

#[test]
fn the_users_uncommitted_change_to_a_shared_file_is_not_swept_in() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write(".sops.yaml", sandbox.read(".sops.yaml") + "  - age: age1mine\n");
    sandbox.run("gen bootstrap --cluster second").refused(&[".sops.yaml", "commit or stash"]);
    assert_eq!(sandbox.git("status --short"), " M .sops.yaml");
}

#[test]
fn a_failing_hook_leaves_the_work_tree_the_index_and_the_branch_as_they_were() {
    let sandbox = scaled_up();
    sandbox.edit("gen.yaml", "name: hub", "name: spoke");
    sandbox.git("add gen.yaml");
    sandbox.script(".git/hooks/pre-commit", "echo not on a Friday >&2; exit 1");
    let state = || (sandbox.snapshot(""), std::fs::read(sandbox.path(".git/index")).unwrap(), sandbox.commits());
    let before = state();
    sandbox.run("gen bootstrap --cluster second").refused(&["not on a Friday"]);
    assert!(before == state() && !sandbox.exists("clusters/second"));
}

#[test]
fn hooks_see_the_change_and_may_check_it_but_not_render() {
    let sandbox = scaled_up();
    sandbox.script(".git/hooks/pre-commit", "gen render");
    sandbox.run("gen render").refused(&["a git hook runs this command"]);
    sandbox.script(".git/hooks/pre-commit", "gen check --strict && git diff --cached --name-only | grep -q hub-3");
    sandbox.script(".git/hooks/commit-msg", "echo Hooked: yes >> \"$1\"");
    sandbox.git("config user.name Operator");
    sandbox.git("config user.email operator@example.com");
    sandbox.run("gen render").ok();
    assert!(sandbox.git("log -1 --format='%an %B'").starts_with("Operator Render gen.yaml\nHooked: yes"));
}

#[test]
#[ignore = "needs the peers"]
fn commits_are_signed_as_the_user_has_set_it_up() {
    let sandbox = scaled_up();
    let fingerprint = sandbox.gpg_key("signer", "future-default");
    sandbox.git("config commit.gpgSign true");
    sandbox.git(&format!("config user.signingKey {fingerprint}"));
    sandbox.run("gen render").ok();
    sandbox.git("verify-commit HEAD");
}

#[test]
fn after_a_kill_the_next_run_completes_the_job_with_the_same_keys() {
    for hook in ["pre-commit", "commit-msg", "post-commit"] {
        let sandbox = Sandbox::new();
        sandbox.git("init");
        let line = format!("gen bootstrap --cluster prod --url {URL} --node-keys cosmos/hub=1");
        kill_in_hook(&sandbox, hook, &line);
        let written = sandbox.snapshot("");
        // As if the kill had come before these were written.
        for file in ["gen.yaml", HUB_0] {
            sandbox.remove(file);
        }
        assert!(sandbox.run(&line).stderr.contains("finished the change of an earlier run"));
        assert!(written == sandbox.snapshot("") && sandbox.decrypted(HUB_0)["kind"] == "ConfigMap");
        assert_eq!((sandbox.commits(), sandbox.git("status --short").as_str()), (1, ""), "{hook}");
    }
}

#[test]
fn recovery_does_not_overwrite_what_the_user_did_after_the_kill() {
    let sandbox = scaled_up();
    kill_in_hook(&sandbox, "pre-commit", "gen render");
    sandbox.edit("gen.lock", "version: 2", "version: 2 # mine");
    sandbox.run("gen render").refused(&["gen.lock", "edited since"]);
    assert!(sandbox.read("gen.lock").contains("# mine"));
}

#[test]
fn a_recovery_that_fails_keeps_the_change_for_the_next_run() {
    let sandbox = scaled_up();
    kill_in_hook(&sandbox, "pre-commit", "gen render");
    let written = sandbox.snapshot("");
    sandbox.script(".git/hooks/pre-commit", "exit 1");
    sandbox.run("gen render").refused(&["earlier run", "journal"]);
    sandbox.remove(".git/hooks/pre-commit");
    sandbox.run("gen render").ok();
    assert!(written == sandbox.snapshot(""));
    assert_eq!((sandbox.commits(), sandbox.git("status --short").as_str()), (2, ""));
}

#[test]
fn a_file_that_is_encrypted_in_place_is_copied_nowhere_in_clear() {
    let path = "bundles/prod/secrets/default/db.sops.yaml";
    let clear = manifest("v1", "Secret", "db", "stringData: {password: canary}");
    let line = format!("gen secret encrypt {path} --branch db");
    let sandbox = Sandbox::bootstrapped();
    sandbox.write(path, &clear);
    let dry_run = sandbox.run(&format!("{line} --dry-run"));
    assert!(!dry_run.stderr.contains("canary") && !dry_run.ok().contains("canary"));
    sandbox.script(".git/hooks/pre-commit", "exit 1");
    sandbox.run(&line).refused(&["could not commit"]);
    assert_eq!(sandbox.read(path), clear);

    kill_in_hook(&sandbox, "pre-commit", &line);
    assert!(sandbox.exists(".git/gen/journal"));
    let mut stored = sandbox.git("cat-file --batch-all-objects --batch");
    stored.extend(sandbox.snapshot(".git").values().map(|bytes| String::from_utf8_lossy(bytes)));
    // The others are its base64 at each of the three offsets.
    for spelling in ["canary", "Y2FuYXJ5", "NhbmFye", "jYW5hcn"] {
        assert!(!stored.contains(spelling), "{spelling}");
    }
    sandbox.run("gen render").ok();
    assert_eq!(sandbox.decrypted(path)["stringData"]["password"], "canary");
}

#[test]
fn runs_at_the_same_time_each_get_their_commit() {
    let sandbox = Sandbox::new();
    let start = |name: &str| {
        sandbox
            .command(&format!("gen bootstrap --repo . --cluster {name} --url {URL} --node-keys a/b=1"))
            .spawn()
            .unwrap()
    };
    for child in ["a", "b", "c", "a"].map(start) {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    assert_eq!((sandbox.commits(), sandbox.git("status --short").as_str(), sandbox.findings()), (3, "", vec![]));
    for name in ["a", "b", "c"] {
        assert_eq!(sandbox.decrypted(&format!("bootstrap/{name}/sops-gpg.sops.yaml"))["kind"], "Secret");
    }
}

#[test]
fn a_linked_work_tree_and_ignored_paths_are_committed_to() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.git("worktree add ../linked");
    sandbox.write("../linked/.gitignore", "secrets/\n*.asc\n");
    sandbox.run("gen bootstrap --repo ../linked --cluster second").ok();
    assert_eq!(sandbox.git("-C ../linked status --short --ignored"), "?? .gitignore");
}

#[test]
fn repositories_that_libgit2_cannot_read_are_named() {
    let sandbox = Sandbox::new();
    sandbox.git("init --object-format sha256");
    sandbox.run("gen bootstrap").refused(&["sha256", "only SHA-1"]);
}
