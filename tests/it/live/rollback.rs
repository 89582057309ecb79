//! `gen apply` from a checkout that is older than its remote or than the cluster.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{CANARY, Live};
use crate::adopt::exported;
use crate::support::*;

const STALE: &str = "gen apply --repo ../stale --no-wait";

/// An installed cluster with a bootstrap Secret, a remote, and a second clone in `../stale`.
fn with_clone() -> Live {
    let live = Live::new(Sandbox::bootstrapped());
    set(&live, "old");
    live.git("init --bare --initial-branch main ../remote.git");
    live.git(&format!("remote add origin {}", live.path("../remote.git").display()));
    live.git("push --set-upstream origin main");
    live.git("clone ../remote.git ../stale");
    live.run("gen apply --no-wait").ok();
    live
}

fn set(live: &Live, value: &str) {
    live.feed("gen secret set cloud/hcloud token --bootstrap", &format!("{CANARY}-{value}")).ok();
}

#[track_caller]
fn assert_token(live: &Live, value: &str) {
    let expected = BASE64_STANDARD.encode(format!("{CANARY}-{value}"));
    assert_eq!(live.get("secret hcloud --namespace cloud")["data"]["token"], expected);
}

#[track_caller]
fn refused(live: &Live, command: &str, parts: &[&str]) {
    let before = live.versions();
    let message = live.run(command).refused(parts);
    assert!(!message.contains(CANARY) && !message.contains("push"), "{message}");
    assert_eq!(live.versions(), before);
}

#[test]
#[ignore = "needs the peers"]
fn a_clone_is_refused_once_its_remote_has_changed_what_it_would_send() {
    let live = with_clone();
    // Neither another file nor a new recipient changes what is sent.
    live.write("clusters/prod/app.yaml", config_map("app", "a: b"));
    live.commit_all();
    live.run(&format!("gen key add {} --name bob", age_key(&live, "../bob.agekey"))).ok();
    live.git("push");
    let output = live.run(STALE);
    assert!(output.stderr.contains("pull") && !output.stderr.contains("push"), "{}", output.stderr);
    output.ok();

    set(&live, "new");
    live.git("push");
    for flags in ["", "--keys-only", "--dry-run", "--no-fetch"] {
        refused(&live, &format!("{STALE} {flags}"), &["origin/main", "Secret cloud/hcloud", "git pull"]);
    }
    live.git("-C ../stale pull");
    live.run(STALE).ok();
    assert_token(&live, "new");
}

#[test]
#[ignore = "needs the peers"]
fn an_older_secret_is_refused_without_the_remote_and_goes_back_by_a_commit() {
    let live = with_clone();
    set(&live, "new");
    live.run("gen apply --keys-only").ok();
    live.git("-C ../stale remote set-url origin /absent");
    refused(&live, &format!("{STALE} --keys-only"), &["later `token`", "git pull"]);
    // A change to another key does not make the old one newer.
    live.feed("gen secret set cloud/hcloud network --bootstrap --repo ../stale", "a").ok();
    refused(&live, STALE, &["later `token`"]);

    live.git("revert --no-commit HEAD");
    refused(&live, "gen apply --keys-only", &["older version", "git revert"]);
    live.commit_all();
    live.run("gen apply --keys-only").ok();
    assert_token(&live, "old");

    // A value that was set by hand is drift.
    live.kubectl(r#"patch secret hcloud --namespace cloud --patch '{"stringData": {"token": "by hand"}}'"#);
    live.run("gen apply --keys-only").ok();
    set(&live, "newest");
    live.run("gen apply --keys-only").ok();
    live.run(&format!("{STALE} --allow-rollback")).ok();
    assert_token(&live, "old");
}

#[test]
#[ignore = "needs the peers"]
fn a_shallow_clone_sends_a_value_that_is_younger_than_the_live_one() {
    let live = with_clone();
    std::thread::sleep(std::time::Duration::from_secs(2));
    set(&live, "new");
    live.git("push");
    live.git(&format!("clone --depth 1 file://{} ../shallow", live.path("../remote.git").display()));
    live.run("gen apply --repo ../shallow --keys-only").ok();
    assert_token(&live, "new");
}

#[test]
#[ignore = "needs the peers"]
fn an_older_flux_is_refused_and_goes_back_by_a_commit() {
    let live = with_clone();
    live.feed("gen flux upgrade --from -", &exported(&live, "v2.8.9", "")).ok();
    live.run("gen apply --no-wait").ok();
    refused(&live, STALE, &["v2.8.9", "downgrade", "git pull"]);
    live.run(&format!("{STALE} --keys-only")).ok();
    live.git("revert --no-commit HEAD");
    refused(&live, "gen apply --no-wait", &["downgrade", "git revert"]);
    live.commit_all();
    assert!(live.run("gen apply --no-wait").ok().contains("update  Deployment"));
}

#[test]
#[ignore = "needs the peers"]
fn a_commit_that_flux_has_pulled_shows_that_a_clone_is_behind() {
    let live = with_clone();
    live.edit("gen.yaml", "    flux:\n", "    flux:\n      logLevel: debug\n");
    live.run("gen render --push").ok();
    live.reconcile();
    let revision = format!("main@sha1:{}", live.git("rev-parse HEAD"));
    live.set_status("kustomization flux-system --namespace flux-system", json!({"lastAppliedRevision": revision}));
    refused(&live, &format!("{STALE} --no-fetch"), &["commit that this clone does not have", "git pull"]);
    refused(&live, STALE, &["Deployment flux-system/source-controller", "git pull"]);
    live.run(&format!("{STALE} --keys-only")).ok();
}

#[test]
#[ignore = "needs the peers"]
fn a_rotation_is_applied_from_its_branch_and_a_lost_cluster_without_the_remote() {
    let live = with_clone();
    live.run("gen key rotate --branch rotate --push").ok();
    live.write("../stale/clusters/prod/app.yaml", config_map("app", "a: b"));
    for args in ["add --all", "commit --message app", "push"] {
        live.git(&format!("-C ../stale {args}"));
    }
    live.git("switch rotate");
    assert!(live.run("gen apply --keys-only").ok().contains("update  Secret flux-system/sops-gpg"));
    live.git(&format!("restore --source main {CLUSTER_KEY}"));
    refused(&live, "gen apply --keys-only", &[CLUSTER_KEY, "older version"]);

    live.git("-C ../stale remote set-url origin /absent");
    let new = crate::api_server::ApiServer::start(&peers(), &[]).unwrap();
    live.write("../new", new.kubeconfig(new.port, "throwaway"));
    assert!(live.run(&format!("{STALE} --kubeconfig ../new")).ok().contains("create  Secret cloud/hcloud"));
}
