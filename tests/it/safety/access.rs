//! Who can open a file is never more than gen.yaml says.

use serde_json::json;

use super::*;

const SHARED: &str = "shared/pull.sops.yaml";

fn operators_of(sandbox: &Sandbox, cluster: &str) -> serde_json::Value {
    sandbox.yaml("gen.yaml")["clusters"][cluster]["operators"].clone()
}

fn add_by_hand(sandbox: &Sandbox, cluster: &str) {
    sandbox.edit("gen.yaml", "clusters:\n", &format!("clusters:\n  {cluster}:\n    sops: {{type: age}}\n"));
}

#[test]
fn a_new_cluster_gets_the_operators_that_all_clusters_share_whichever_way_it_is_added() {
    let sandbox = Sandbox::bootstrapped();
    add_by_hand(&sandbox, "staging");
    sandbox.run("gen render").ok();
    assert_eq!(operators_of(&sandbox, "staging"), json!(null));
    let carol = age_key(&sandbox, "../carol.txt");
    sandbox.run(&format!("gen key add {carol} --name carol --cluster staging")).ok();
    for (cluster, command) in [("one", "render"), ("two", "bootstrap --cluster two")] {
        add_by_hand(&sandbox, cluster);
        sandbox.run(&format!("gen {command}")).ok();
    }
    sandbox.run("gen bootstrap --cluster three").ok();
    for cluster in ["one", "two", "three"] {
        assert_eq!(operators_of(&sandbox, cluster), json!(["admin"]));
        assert_eq!(sandbox.run(&format!("git grep {carol} -- bootstrap/{cluster}")).status, Some(1));
    }
    sandbox.run(&format!("gen bootstrap --cluster carols --recipient {carol}")).ok();
    refused_untouched(&sandbox, "gen bootstrap --cluster four", "", &["share no operator", "--recipient"]);
    add_by_hand(&sandbox, "four");
    refused_untouched(&sandbox, "gen render", "", &["share no operator", "`operators`"]);
}

/// `prod` and `staging` share a folder, and carol is an operator of `prod` alone. Also returns her key and prod's.
fn sharing() -> (Sandbox, [String; 2]) {
    let sandbox = Sandbox::bootstrapped();
    sandbox.run("gen bootstrap --cluster staging").ok();
    let carol = age_key(&sandbox, "../carol.txt");
    sandbox.run(&format!("gen key add {carol} --name carol --cluster prod")).ok();
    for cluster in ["prod", "staging"] {
        sandbox.edit("gen.yaml", &format!("  {cluster}:\n"), &format!("  {cluster}:\n    sops: {{paths: [shared]}}\n"));
    }
    sandbox.run("gen render").ok();
    sandbox.write(SHARED, "token: hunter2\n");
    sandbox.run(&format!("gen secret encrypt {SHARED}")).ok();
    let key = sandbox.yaml("gen.lock")["clusters"]["prod"]["key"].as_str().unwrap().to_owned();
    (sandbox, [carol, key])
}

#[track_caller]
fn assert_closed_to(sandbox: &Sandbox, before: &serde_json::Value, keys: &[String]) {
    assert!(keys.iter().all(|key| before.to_string().contains(key) && !sandbox.read(SHARED).contains(key)));
    assert_ne!(before["token"], sandbox.yaml(SHARED)["token"]);
    assert_eq!(sandbox.decrypted(SHARED)["token"], "hunter2");
    assert_eq!(sandbox.git("status --short"), "");
    assert_head_passes(sandbox);
    sandbox.run("gen key verify").ok();
}

#[test]
fn a_retired_cluster_and_its_operators_lose_the_shared_files() {
    for commits_first in [true, false] {
        let (sandbox, [carol, first_key]) = sharing();
        sandbox.run("gen key rotate --cluster prod").ok();
        let key = sandbox.yaml("gen.lock")["clusters"]["prod"]["key"].as_str().unwrap().to_owned();
        let (before, mut config) = (sandbox.yaml(SHARED), sandbox.yaml("gen.yaml"));
        config["clusters"].as_object_mut().unwrap().remove("prod");
        sandbox.write("gen.yaml", serde_yaml::to_string(&config).unwrap());
        sandbox.git("rm -r --quiet clusters/prod bootstrap/prod bundles/prod");
        if commits_first {
            sandbox.commit_all();
        }
        let own_key = sandbox.read(KEY_FILE);
        sandbox.remove(KEY_FILE);
        refused_untouched(&sandbox, "gen render", "", &[SHARED, "retired"]);
        sandbox.write(KEY_FILE, own_key);
        sandbox.run("gen render").ok();
        assert!([&first_key, &key].iter().all(|key| !sandbox.exists(&format!("keys/{key}.asc"))));
        assert_closed_to(&sandbox, &before, &[carol, key]);
    }
}

#[test]
fn a_cluster_that_stops_sharing_a_folder_loses_its_files() {
    let (sandbox, keys) = sharing();
    let before = sandbox.yaml(SHARED);
    sandbox.edit("gen.yaml", "  prod:\n    sops: {paths: [shared]}\n", "  prod:\n");
    sandbox.run("gen render").ok();
    assert_closed_to(&sandbox, &before, &keys);
}

#[test]
fn a_rotation_is_not_finished_over_a_part_that_was_not_built() {
    let sandbox = with_db();
    let other = kustomization("other", "x", "decryption: {provider: sops, secretRef: {name: sops-gpg}}");
    let source = "spec: {interval: 1m, url: 'https://example.com/other'}";
    let source =
        manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "other", source).replace("default", "flux-system");
    sandbox.write(
        "clusters/prod/other.yaml",
        format!("{source}---\n{}", other.replace("name: flux-system}", "name: other}")),
    );
    sandbox.commit_all();
    sandbox.run("gen key rotate").ok();
    refused_untouched(&sandbox, "gen key rotate --finish", "", &["Kustomization flux-system/other", "--allow-unbuilt"]);
    sandbox.run("gen key rotate --finish --allow-unbuilt").ok();
    assert!(!sandbox.run("gen key list").ok().contains("earlier key"));
}

/// Runs `command` on two branches, and takes `file` from the one into the other.
fn merge_badly(sandbox: &Sandbox, command: &str, file: &str) {
    for branch in ["a", "b"] {
        sandbox.git(&format!("switch --force-create {branch} main"));
        sandbox.run(command).ok();
    }
    sandbox.git(&format!("checkout a -- {file}"));
    sandbox.commit_all();
}

#[test]
fn check_sees_without_a_key_that_a_file_holds_another_key_than_gen_lock_lists() {
    let hub_3 = &HUB_0.replace('0', "3");
    for (command, file) in [
        ("gen bootstrap --node-keys cosmos/hub=4", &**hub_3),
        ("gen node-keys rotate cosmos/hub-0", HUB_0),
        ("gen key rotate", CLUSTER_KEY),
    ] {
        let sandbox = Sandbox::bootstrapped();
        merge_badly(&sandbox, command, file);
        assert_eq!(sandbox.run("gen key verify").status, Some(1));
        sandbox.remove(KEY_FILE);
        assert_eq!(sandbox.findings(), [finding("edited-file", file)], "{command}");
        sandbox.run("gen render").refused(&[file, "gen.lock lists", "merge"]);
    }
}

#[test]
fn a_new_node_key_is_told_from_the_file_of_format_1_that_it_replaced() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("cp -R '{}/fixtures/released/format-1/repository/.' .", env!("CARGO_MANIFEST_DIR"))).ok();
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox.run("gen node-keys rotate cosmos/hub-0 --cluster prod").ok();
    assert_head_passes(&sandbox);
    sandbox.git(&format!("checkout HEAD~1 -- {HUB_0}"));
    assert_eq!(sandbox.findings(), [finding("edited-file", HUB_0)]);
}

#[test]
#[ignore = "needs the peers"]
fn plain_sops_encrypts_the_whole_of_helm_values() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("gen bootstrap --repo . --cluster prod --url {URL} --sops-type age")).ok();
    sandbox.edit("gen.yaml", "type: age", "type: age\n      paths: [apps]");
    sandbox.run("gen render").ok();
    for file in
        ["apps/values.yaml", "apps/a/values.sops.yaml", "apps/values-prod.yml", "clusters/prod/a/values.a.b.yaml"]
    {
        sandbox.write(file, "auth: {password: hunter2}\n");
        assert!(!sandbox.run(&format!("sops encrypt {file}")).ok().contains("hunter2"), "{file}");
        sandbox.remove(file);
    }
    let secret = manifest("v1", "Secret", "values", "stringData: {a: hunter2}");
    for file in [
        "apps/helm-values.yaml",
        "apps/values/a.yaml",
        "bundles/prod/secrets/values.sops.yaml",
        "bootstrap/prod/values.yaml",
    ] {
        sandbox.write(file, &secret);
        let encrypted = sandbox.run(&format!("sops encrypt {file}")).ok();
        assert!(encrypted.contains("kind: Secret") && !encrypted.contains("hunter2"), "{file}");
        sandbox.remove(file);
    }
    let file = "clusters/prod/values-db.yaml";
    sandbox.write(file, &secret);
    sandbox.run(&format!("sops encrypt --in-place {file}")).ok();
    assert!(sandbox.findings().contains(&finding("encrypted-metadata", file)));
    sandbox.write(file, &secret);
    sandbox.run(&format!("gen secret encrypt {file}")).ok();
    assert_eq!(sandbox.yaml(file)["kind"], "Secret");
    assert_head_passes(&sandbox);
}

#[test]
fn a_cluster_that_was_retired_without_a_commit_loses_the_shared_files_in_the_next_one() {
    let (sandbox, keys) = sharing();
    let (before, mut config) = (sandbox.yaml(SHARED), sandbox.yaml("gen.yaml"));
    config["clusters"].as_object_mut().unwrap().remove("prod");
    sandbox.write("gen.yaml", serde_yaml::to_string(&config).unwrap());
    sandbox.run("rm -r clusters/prod bootstrap/prod bundles/prod").ok();
    sandbox.run("gen render --no-commit").ok();
    sandbox.run("gen render").ok();
    assert_closed_to(&sandbox, &before, &keys);
}

#[test]
fn a_cluster_that_replaces_another_gets_no_operator_whom_that_one_lacked() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.run("gen bootstrap --cluster staging").ok();
    let carol = age_key(&sandbox, "../carol.txt");
    sandbox.run(&format!("gen key add {carol} --name carol --cluster staging")).ok();
    let mut config = sandbox.yaml("gen.yaml");
    config["clusters"].as_object_mut().unwrap().remove("prod");
    config["clusters"]["next"] = json!({"sops": {"type": "age"}});
    sandbox.write("gen.yaml", serde_yaml::to_string(&config).unwrap());
    sandbox.git("rm -r --quiet clusters/prod bootstrap/prod bundles/prod");
    sandbox.run("gen render").ok();
    assert_eq!(operators_of(&sandbox, "next"), json!(["admin"]));
}

#[test]
fn check_sees_that_a_merge_has_mixed_up_two_deploy_keys() {
    let sandbox = Sandbox::new();
    sandbox.run("ssh-keygen -q -t ed25519 -N '' -f ../host").ok();
    sandbox.write("../hosts", format!("git.example.com {}", sandbox.read("../host.pub")));
    sandbox.run("gen bootstrap --repo . --cluster prod --sync-branch main --url git@git.example.com:a/b.git --known-hosts ../hosts").ok();
    merge_badly(&sandbox, "gen key rotate --deploy-key", "bootstrap/prod/git-auth.sops.yaml");
    assert_eq!(sandbox.findings(), [finding("edited-file", "bootstrap/prod/git-auth.sops.yaml")]);
}
