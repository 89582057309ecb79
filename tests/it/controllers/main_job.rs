//! `gen bootstrap`, a push and `gen apply`, and then Flux reconciles.

use super::fleet::Fleet;

fn main_job(fleet: Fleet, sops_type: &str) {
    let fleet = fleet.running(sops_type);
    let outcomes = fleet.cluster.settle("");
    let tree: serde_json::Value = serde_json::from_str(&fleet.run("gen tree --format json").ok()).unwrap();
    let kustomizations = outcomes.keys().filter(|name| name.starts_with("Kustomization")).count();
    assert!(kustomizations > 1);
    assert_eq!(kustomizations, tree["clusters"][0]["kustomizations"].as_array().unwrap().len());
    assert_eq!(fleet.secret("cosmos/db", "password"), "first-value");
    assert_eq!(fleet.live_node_ids().len(), 2);
    assert_eq!(fleet.live_node_ids(), fleet.locked_node_ids());
    fleet.run("gen node-keys verify").ok();
    // Flux has taken over what gen sent, and neither has anything to add.
    assert!(fleet.run("gen apply").ok().starts_with("Nothing to change"));

    fleet.feed("gen secret set cosmos/db password --push", "second-value").ok();
    fleet.assert_healthy();
    assert_eq!(fleet.secret("cosmos/db", "password"), "second-value");

    fleet.run("kubectl label secret db --namespace cosmos by=hand").ok();
    let drift = fleet.run("gen drift");
    assert!(drift.status == Some(1) && drift.stdout.contains("metadata.labels.by"), "{}", drift.stdout);
    fleet.assert_healthy();
}

#[test]
#[ignore = "needs Flux's controllers"]
fn with_pgp_over_https() {
    main_job(Fleet::over_https(), "pgp");
}

#[test]
#[ignore = "needs Flux's controllers"]
fn with_age_over_https() {
    main_job(Fleet::over_https(), "age");
}

#[test]
#[ignore = "needs Flux's controllers"]
fn with_pgp_over_ssh() {
    main_job(Fleet::over_ssh(), "pgp");
}

#[test]
#[ignore = "needs Flux's controllers"]
fn with_age_over_ssh() {
    main_job(Fleet::over_ssh(), "age");
}

#[test]
#[ignore = "needs Flux's controllers"]
fn a_credential_that_the_server_refuses_is_named_by_apply_and_status() {
    let fleet = Fleet::over_ssh();
    fleet.bootstrap("--sops-type age");
    fleet.write("../node/user.pub", "");
    fleet.push();
    let applied = fleet.run("gen apply --timeout 20s");
    assert!(applied.status == Some(2) && applied.stderr.contains("unable to authenticate"), "{}", applied.stderr);
    let status = fleet.run("gen status");
    assert!(status.status == Some(1) && status.stdout.contains("unable to authenticate"), "{}", status.stdout);
    assert!(!fleet.cluster.failures().is_empty());
}
