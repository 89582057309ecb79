//! A push is judged by all that it carries.

use super::*;

/// The clusters `prod` and `staging`, pushed to a remote.
fn pushed() -> Sandbox {
    let sandbox = with_db();
    sandbox.git("init --bare --initial-branch main ../remote.git");
    sandbox.git("remote add origin ../remote.git");
    sandbox.run("gen bootstrap --cluster staging --push").ok();
    sandbox
}

fn is_pushed(sandbox: &Sandbox) -> bool {
    sandbox.git("rev-parse HEAD") == sandbox.git("-C ../remote.git rev-parse main")
}

const UNRELATED: &str = "gen secret set default/other a --cluster staging --push";

#[test]
fn no_later_push_carries_a_rotation_to_the_followed_branch() {
    let sandbox = pushed();
    refused_untouched(&sandbox, "gen key rotate --cluster prod --push", "", &["Flux follows main"]);
    sandbox.run("gen key rotate --cluster prod").ok();
    for command in
        [UNRELATED, "gen render --push", "gen render --push --dry-run", "gen render --push --sync-branch other"]
    {
        refused_untouched(&sandbox, command, "b", &["rotation", "gen apply --keys-only --cluster prod"]);
    }
    sandbox.git("update-ref -d refs/remotes/origin/main");
    refused_untouched(&sandbox, UNRELATED, "b", &["rotation"]);
    sandbox.run("gen render --branch rotate --push").ok();
    sandbox.git("switch main");
    // The remote has it now, although this clone's record of the remote does not say so.
    sandbox.git("push ../remote.git main");
    sandbox.feed(UNRELATED, "b").ok();
    assert!(is_pushed(&sandbox));
}

#[test]
fn an_error_in_an_earlier_commit_reaches_a_review_but_not_the_followed_branch() {
    let sandbox = pushed();
    sandbox.write("clusters/prod/hub.yaml", full_node(4));
    sandbox.commit_all();
    refused_untouched(&sandbox, UNRELATED, "b", &["earlier commits", "node-key-replicas"]);
    sandbox.run("gen render --branch review --push").ok();
    sandbox.git("switch main");
    sandbox.run("gen bootstrap --cluster prod --node-keys cosmos/hub=4 --push").ok();
    assert!(is_pushed(&sandbox));
}

#[test]
fn an_error_that_the_remote_has_already_stops_no_push() {
    let sandbox = pushed();
    sandbox.write("clusters/prod/clear.yaml", manifest("v1", "Secret", "clear", "stringData: {a: hunter2}"));
    sandbox.commit_all();
    sandbox.git("push");
    sandbox.write("clusters/prod/clear.yaml", format!("# note\n{}", sandbox.read("clusters/prod/clear.yaml")));
    sandbox.commit_all();
    sandbox.feed(UNRELATED, "b").ok();
    assert!(is_pushed(&sandbox));
}

#[test]
fn a_secret_that_was_committed_in_clear_is_pushed_to_no_branch() {
    let sandbox = pushed();
    sandbox.write("clusters/prod/clear.yaml", manifest("v1", "Secret", "clear", "stringData: {a: hunter2}"));
    sandbox.commit_all();
    for flags in ["--push", "--branch review --pr"] {
        let line = format!("gen secret encrypt clusters/prod/clear.yaml {flags}");
        assert!(
            !refused_untouched(&sandbox, &line, "", &["in clear", "clear.yaml:4", "git rebase"]).contains("hunter2")
        );
    }
}

#[test]
fn a_clear_file_of_a_generator_is_not_pushed_although_a_later_commit_removes_it() {
    let sandbox = pushed();
    sandbox.write(
        "clusters/prod/db/kustomization.yaml",
        "namespace: default\nsecretGenerator:\n- {name: db, envs: [db.env]}\n",
    );
    sandbox.write("clusters/prod/db/db.env", "PASSWORD=k8Jq2mVx7p\n");
    sandbox.commit_all();
    sandbox.git("rm -r --quiet clusters/prod/db");
    sandbox.commit_all();
    refused_untouched(&sandbox, "gen render --branch review --push", "", &["publish a secret in clear", "db.env"]);
}
