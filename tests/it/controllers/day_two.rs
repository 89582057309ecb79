//! The runbooks, step by step. After each step Flux reconciles everything, and must never have failed.

use super::cluster::Cluster;
use super::fleet::{self, Fleet, TOKEN};
use crate::adopt::{APP_SECRET, COMPONENTS, DECRYPTION, secret};
use crate::live::KUBECONFIG;
use crate::support::*;

fn live_keys(fleet: &Fleet, secret: &str) -> Vec<String> {
    let secret = fleet.live("secrets", &format!("flux-system/{secret}")).unwrap();
    secret["data"].as_object().unwrap().values().map(|key| key.as_str().unwrap().to_owned()).collect()
}

/// From a branch with a new key for the cluster, until the cluster has no other.
fn finish_rotation(fleet: &Fleet, branch: &str, secret: &str) {
    let old = live_keys(fleet, secret);
    fleet.run("gen apply --keys-only").ok();
    fleet.assert_reconciles();
    fleet.merge(branch);
    fleet.assert_healthy();
    fleet.run("gen key rotate --finish --branch drop-old-keys").ok();
    fleet.merge("drop-old-keys");
    fleet.assert_reconciles();
    fleet.run("gen apply --keys-only").ok();
    fleet.assert_healthy();
    let new = live_keys(fleet, secret);
    assert!(new.len() == 1 && !old.contains(&new[0]));
}

fn rotate(sops_type: &str, secret: &str) {
    let fleet = Fleet::over_https().running(sops_type);
    let ids = fleet.live_node_ids();
    fleet.run("gen key rotate --branch rotate").ok();
    finish_rotation(&fleet, "rotate", secret);
    assert_eq!((fleet.secret("cosmos/db", "password"), fleet.live_node_ids()), ("first-value".to_owned(), ids));
}

#[test]
#[ignore = "needs Flux's controllers"]
fn a_pgp_key_is_rotated() {
    rotate("pgp", "sops-gpg");
}

#[test]
#[ignore = "needs Flux's controllers"]
fn an_age_key_is_rotated() {
    rotate("age", "sops-age");
}

#[test]
#[ignore = "needs Flux's controllers"]
fn a_rotation_that_is_merged_before_the_cluster_has_the_key_fails_until_it_has() {
    let fleet = Fleet::over_https().running("age");
    fleet.run("gen key rotate --branch rotate").ok();
    fleet.merge("rotate");
    assert!(fleet.cluster.settle("").values().any(|outcome| outcome.state == "BuildFailed"));
    assert_eq!(fleet.run("gen status").status, Some(1));
    fleet.run("gen apply --keys-only").ok();
    assert!(fleet.cluster.settle("").values().all(|outcome| outcome.state == "Ready"));
}

#[test]
#[ignore = "needs Flux's controllers"]
fn someone_joins_and_leaves_and_all_that_they_knew_is_replaced() {
    let fleet = Fleet::over_ssh().running("pgp");
    let bob = age_key(&fleet, "../bob.agekey");
    fleet.run(&format!("gen key add {bob} --name bob --cluster prod --branch add-bob")).ok();
    fleet.merge("add-bob");
    fleet.assert_healthy();

    fleet.run("gen key remove bob --branch remove-bob").ok();
    finish_rotation(&fleet, "remove-bob", "sops-gpg");

    fleet.feed("gen secret set cosmos/db password --push", "second-value").ok();
    let (old_deploy_key, old_ids) = (fleet.deploy_key(), fleet.live_node_ids());
    fleet.run("gen key rotate --deploy-key --cluster prod").ok();
    fleet.write("../node/user.pub", old_deploy_key + &fleet.deploy_key());
    fleet.push();
    fleet.run("gen apply --keys-only").ok();
    fleet.write("../node/user.pub", fleet.deploy_key());
    fleet.assert_healthy();
    fleet.run("gen node-keys rotate cosmos/hub-1 --cluster prod --push").ok();
    fleet.assert_healthy();
    let ids = fleet.live_node_ids();
    assert!(ids == fleet.locked_node_ids() && ids[0] == old_ids[0] && ids[1] != old_ids[1]);
    assert_eq!(fleet.secret("cosmos/db", "password"), "second-value");
}

#[test]
#[ignore = "needs Flux's controllers"]
fn scaling_down_and_up_keeps_node_ids() {
    let fleet = Fleet::over_https().running("age");
    let mut replicas = 2;
    let mut scale = |to: usize| {
        fleet.edit("gen.yaml", &format!("replicas: {replicas}"), &format!("replicas: {to}"));
        replicas = to;
        fleet.run("gen render --push").ok();
        fleet.assert_healthy();
        fleet.live_node_ids()
    };
    let three = scale(3);
    assert_eq!(three, fleet.locked_node_ids());
    assert_eq!(scale(1), three[..1]);
    assert_eq!(scale(3), three);
}

/// A new, empty cluster takes the place of the fleet's.
fn rebuild(fleet: &mut Fleet) {
    fleet.cluster = Cluster::start(&fleet.path(super::tls::CERTIFICATE));
    fleet.write(KUBECONFIG, fleet.cluster.kubeconfig());
    fleet.run("gen key verify --cluster prod").ok();
    fleet.run("gen apply --cluster prod --context test").ok();
    fleet.assert_healthy();
}

#[test]
#[ignore = "needs Flux's controllers"]
fn a_lost_cluster_comes_back_from_a_clone_and_one_key() {
    let mut fleet = Fleet::over_ssh().running("pgp");
    let ids = fleet.live_node_ids();
    std::fs::remove_dir_all(fleet.path("")).unwrap();
    std::fs::create_dir(fleet.path("")).unwrap();
    fleet.git("clone ../node/fleet.git .");
    rebuild(&mut fleet);
    assert_eq!((fleet.secret("cosmos/db", "password"), fleet.live_node_ids()), ("first-value".to_owned(), ids));
}

/// As `flux bootstrap` leaves a cluster, with an app whose Secret is encrypted.
fn install_with_flux(fleet: &Fleet) {
    let export = |args: &str| fleet.run(&format!("flux {args} --export")).ok();
    let components =
        fleet::components().map_or_else(|| export("install"), |file| std::fs::read_to_string(file).unwrap());
    let source =
        export(&format!("create source git flux-system --url {} --branch main --secret-ref flux-system", fleet.url()));
    let root = export("create kustomization flux-system --source flux-system --path ./clusters/prod --prune");
    fleet.write(COMPONENTS, components);
    fleet.write(SYNC, source + &root);
    fleet.write("clusters/prod/flux-system/kustomization.yaml", "resources: [gotk-components.yaml, gotk-sync.yaml]\n");
    fleet.write("clusters/prod/apps.yaml", kustomization("apps", "apps", DECRYPTION));
    fleet.write(APP_SECRET, secret("token"));
    let key = age_key(fleet, "../cluster.agekey");
    fleet.write(".sops.yaml", format!("creation_rules:\n- {{encrypted_regex: '^(data|stringData)$', age: {key}}}\n"));
    fleet.run(&format!("sops encrypt --in-place {APP_SECRET}")).ok();
    fleet.commit_all();
    fleet.push();
    match fleet::components() {
        Some(file) => fleet.run(&format!("kubectl apply --server-side --field-manager flux --filename '{file}'")).ok(),
        None => fleet.run("flux install --timeout 40s").ok(),
    };
    fleet
        .run(&format!("flux create secret git flux-system --url {} --username git --password {TOKEN}", fleet.url()))
        .ok();
    fleet
        .run("kubectl create secret generic my-key --namespace flux-system --from-file age.agekey=../cluster.agekey")
        .ok();
    fleet.run(&format!("kubectl apply --server-side --field-manager flux --filename {SYNC}")).ok();
}

#[test]
#[ignore = "needs Flux's controllers"]
fn a_cluster_that_flux_installed_is_adopted_and_can_then_be_rotated_and_rebuilt() {
    let mut fleet = Fleet::over_https();
    install_with_flux(&fleet);
    fleet.assert_reconciles();
    let before = fleet.cluster.applied("");
    fleet.run("gen bootstrap --cluster prod --sops-key ../cluster.agekey --node-keys cosmos/hub=2 --branch adopt").ok();
    fleet.merge("adopt");
    fleet.assert_reconciles();
    let after = fleet.cluster.applied("");
    assert!(before.len() > 20 && before.iter().all(|(path, object)| after[path] == *object));
    assert_eq!(fleet.live_node_ids(), fleet.locked_node_ids());

    fleet.run("gen key import --from-cluster --push").ok();
    let operator = fleet.yaml("gen.yaml")["operators"]["admin"].as_str().unwrap().to_owned();
    fleet.run(&format!("gen key add {operator} --push")).ok();
    fleet.assert_healthy();
    fleet.run("gen key rotate --branch rotate").ok();
    finish_rotation(&fleet, "rotate", "my-key");
    rebuild(&mut fleet);
    assert_eq!(fleet.secret("default/token", "token"), "canary-value");
}
