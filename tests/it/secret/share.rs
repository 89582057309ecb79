//! One Secret in several clusters, and Secrets by name wherever their files are.

use serde_json::json;

use super::assert_no_canary;
use crate::fleet::{BOB_KEY, two_clusters};
use crate::support::*;

const SHARED: &str = "shared/pull.sops.yaml";

fn file_of(cluster: &str) -> String {
    format!("bundles/{cluster}/secrets/apps/db.sops.yaml")
}

/// Both clusters decrypt and apply the folder `shared`.
fn with_shared_folder() -> Sandbox {
    let sandbox = two_clusters();
    sandbox.write("shared/kustomization.yaml", "resources:\n  - base.yaml # mine\n");
    sandbox.write("shared/base.yaml", config_map("base", "a: b"));
    for cluster in ["prod", "staging"] {
        sandbox.edit("gen.yaml", "      type: age\n    ", "      paths: [shared]\n      type: age # shared\n    ");
        let decrypts = "decryption: {provider: sops, secretRef: {name: sops-age}}";
        sandbox.write(&format!("clusters/{cluster}/shared.yaml"), kustomization("shared", "shared", decrypts));
    }
    sandbox.run("gen render --no-commit").ok();
    sandbox.commit_all();
    sandbox
}

#[test]
#[ignore = "needs the peers"]
fn a_copy_opens_with_sops_for_its_own_cluster_alone_and_says_who_gains_access() {
    let sandbox = two_clusters();
    sandbox.feed("gen secret create basic-auth apps/db --username u --cluster prod", "canary").ok();
    let copy = "gen secret copy apps/db --from prod --to staging";
    let (commits, preview) = (sandbox.commits(), sandbox.run(&format!("{copy} --dry-run")).ok());
    let gains = preview.split_once("Who gains access:\n").unwrap().1;
    assert!(
        gains.contains("the operator bob (age1") && gains.contains("the cluster staging") && gains.lines().count() == 2,
        "{gains}"
    );
    assert!(sandbox.run(copy).ok().ends_with(gains));
    assert_eq!(sandbox.run(copy).ok(), "Nothing to change.\n");
    assert_eq!((sandbox.commits(), sandbox.findings()), (commits + 1, vec![]));
    assert_eq!(sandbox.yaml("gen.yaml")["clusters"]["staging"]["namespaces"], json!(["apps"]));

    let original = sandbox.decrypted(&file_of("prod"));
    sandbox.write("../staging.key", sandbox.run("gen key export --cluster staging").ok());
    for key in ["../staging.key", BOB_KEY] {
        let sops = |cluster| {
            sandbox.run(&format!("env HOME=../tmp SOPS_AGE_KEY_FILE={key} sops decrypt {}", file_of(cluster)))
        };
        assert_eq!(documents(&sops("staging").ok())[0], original);
        assert_ne!(sops("prod").status, Some(0));
    }
    assert_no_canary(&sandbox);
}

#[test]
fn a_copy_replaces_no_value_unasked_and_never_takes_a_clusters_own_keys() {
    let sandbox = two_clusters();
    sandbox.feed("gen secret set apps/db a --cluster staging", "one").ok();
    sandbox.feed("gen secret set apps/db b --cluster prod", "two").ok();
    sandbox.feed("gen key git-credential --cluster prod", "token").ok();
    for (args, problem) in [
        ("apps/db --from staging --to prod", "--replace"),
        ("apps/db --from prod --to prod", "same cluster"),
        ("apps/db --from prod --to stage", "no cluster `stage`"),
        ("apps/absent --from prod --to staging", "has no secret"),
        ("flux-system/sops-age --from prod --to staging --replace", "the key with which Flux decrypts"),
        ("flux-system/flux-system --from prod --to staging", "git credentials"),
    ] {
        sandbox.run(&format!("gen secret copy {args}")).refused(&[problem]);
    }
    let replaced = sandbox.run("gen secret copy apps/db --from staging --to prod --replace").ok();
    assert!(replaced.contains("the cluster prod") && !replaced.contains("operator"), "{replaced}");
    assert_eq!(sandbox.decrypted(&file_of("prod"))["stringData"], json!({"a": "one"}));

    sandbox.feed("gen secret set kube-system/cloud token --bootstrap --cluster prod", "x").ok();
    assert!(
        sandbox.run("gen secret copy kube-system/cloud --from prod --to staging").ok().contains("the cluster staging")
    );
    let key = sandbox.run("gen key export --public --cluster staging").ok();
    assert!(!sandbox.read("bootstrap/staging/secrets/kube-system/cloud.sops.yaml").contains(key.trim()));

    let file = "bundles/prod/secrets/default/noted.sops.yaml";
    sandbox.write(
        file,
        manifest("v1", "Secret", "noted", "stringData: {a: b}").replace("noted,", "noted, annotations: {pin: canary},"),
    );
    sandbox.run(&format!("gen secret encrypt {file} --encrypted-regex '^(stringData|pin)$'")).ok();
    sandbox.run("gen secret copy default/noted --from prod --to staging").refused(&["metadata is encrypted"]);
}

#[test]
fn a_repeated_cluster_gives_each_the_same_value_in_one_commit_or_changes_none() {
    let sandbox = two_clusters();
    let (both, commits) = ("--cluster staging --cluster prod", sandbox.commits());
    let created = sandbox.run(&format!("gen secret create generic apps/db --generate a {both}")).ok();
    assert!(
        created.contains("Who gains access:") && created.contains("the operator bob") && !created.contains("admin"),
        "{created}"
    );
    sandbox.feed(&format!("gen secret set apps/db b {both}"), "two").ok();
    sandbox.feed(&format!("gen secret import - apps/db {both}"), "c=three").ok();
    sandbox.run(&format!("gen secret remove apps/db b {both}")).ok();
    let [prod, staging] = ["prod", "staging"].map(|cluster| sandbox.decrypted(&file_of(cluster)));
    assert!(prod == staging && prod["stringData"].as_object().unwrap().keys().eq(["a", "c"]));
    assert_eq!((sandbox.commits(), sandbox.findings()), (commits + 4, vec![]));

    let by_bob = format!("env HOME=../tmp SOPS_AGE_KEY_FILE={BOB_KEY} gen secret set apps/db a {both}");
    sandbox.feed(&by_bob, "x").refused(&[&file_of("prod"), "takes a key"]);
    sandbox.feed("gen secret set apps/db a --cluster prod --cluster stage", "x").refused(&["no cluster `stage`"]);
    sandbox
        .feed(&format!("gen secret set {} a {both}", file_of("prod")), "x")
        .refused(&["cannot be repeated for a file"]);
    for command in ["secret get apps/db a", "secret edit apps/db", "key rotate", "apply"] {
        sandbox.run(&format!("gen {command} {both}")).refused(&["only once"]);
    }
    sandbox.run("gen secret get apps/db a").refused(&["several clusters", &file_of("prod"), &file_of("staging")]);
    assert_eq!((sandbox.commits(), sandbox.git("status --porcelain")), (commits + 4, String::new()));
    sandbox.run(&format!("gen secret remove apps/db {both}")).ok();
    assert!(!sandbox.exists(&file_of("prod")) && !sandbox.exists(&file_of("staging")));
}

#[test]
fn a_secret_in_a_shared_folder_is_made_at_its_path_and_then_reached_by_name() {
    let mut sandbox = with_shared_folder();
    sandbox.feed(&format!("gen secret set {SHARED} token"), "canary").refused(&["namespace"]);
    sandbox.feed("gen secret set elsewhere/a.sops.yaml token", "canary").refused(&["no rule"]);
    sandbox.feed("gen secret set shared/web/a.env token", "canary").refused(&["must end in `.yaml`"]);
    sandbox.feed(&format!("gen secret set {SHARED} token --name default/pull"), "canary").ok();
    assert_eq!(sandbox.read("shared/kustomization.yaml"), "resources:\n  - base.yaml # mine\n  - pull.sops.yaml\n");
    for flags in ["", "--cluster prod", "--cluster staging"] {
        assert_eq!(sandbox.run(&format!("gen secret get default/pull token {flags}")).ok(), "canary");
    }
    assert_eq!(sandbox.decrypted("default/pull --cluster prod"), sandbox.decrypted(SHARED));
    let copied = sandbox.run("gen secret copy default/pull --from prod --to staging");
    assert!(copied.stderr.contains("for staging already") && copied.stdout == "Nothing to change.\n");

    for command in ["set default/pull a", "remove default/pull", "edit default/pull"] {
        sandbox.feed(&format!("gen secret {command} --cluster prod"), "x").refused(&[SHARED, "for staging too"]);
    }
    sandbox.feed("gen secret set default/pull a", "one").ok();
    sandbox.feed("gen secret set default/pull b --cluster prod --cluster staging", "two").ok();
    sandbox.stand_in("editor", "sed -i s/one/three/ \"$1\"");
    sandbox.set_var("EDITOR", "editor");
    sandbox.run("gen secret edit default/pull").ok();
    assert_eq!(sandbox.decrypted(SHARED)["stringData"], json!({"token": "canary", "a": "three", "b": "two"}));
    assert!(!sandbox.exists("bundles/prod/secrets/default") && sandbox.findings().is_empty());
    sandbox.run("gen secret remove default/pull").ok();
    assert_eq!(sandbox.read("shared/kustomization.yaml"), "resources:\n  - base.yaml # mine\n");
    assert!(!sandbox.exists(SHARED) && sandbox.git("status --porcelain").is_empty());
    assert_no_canary(&sandbox);
}

#[test]
fn a_secret_among_others_in_one_file_is_changed_and_removed_alone() {
    let sandbox = with_shared_folder();
    let secrets =
        ["one", "two", "three"].map(|name| manifest("v1", "Secret", name, &format!("stringData: {{a: {name}}}")));
    sandbox.write("clusters/prod/all.sops.yaml", secrets.join("---\n"));
    sandbox.run("gen secret encrypt clusters/prod/all.sops.yaml").ok();
    sandbox.feed("gen secret set default/two a", "x").refused(&["several clusters"]);
    sandbox.run("gen secret get default/two a --cluster staging").refused(&["has no secret"]);
    sandbox.feed("gen secret import - --cluster prod", &secrets[1..].join("---\n").replace("{a:", "{b:")).ok();
    sandbox.run("gen secret remove default/one --cluster prod").ok();
    let left = documents(&sandbox.run("gen secret decrypt default/three").ok());
    let values: Vec<_> = left.iter().map(|secret| secret["stringData"].clone()).collect();
    assert_eq!(values, [json!({"a": "two", "b": "two"}), json!({"a": "three", "b": "three"})]);
}

#[test]
fn a_name_leads_to_the_file_that_the_cluster_applies_and_not_to_another_clusters() {
    let sandbox = with_shared_folder();
    for cluster in ["prod", "staging"] {
        sandbox.write(&format!("shared/{cluster}/kustomization.yaml"), "namespace: default\nresources: []\n");
        sandbox.edit(&format!("clusters/{cluster}/shared.yaml"), "./shared", &format!("./shared/{cluster}"));
    }
    sandbox.commit_all();
    let set = |args: &str, value: &str| sandbox.feed(&format!("gen secret set {args}"), value).ok();
    set("shared/staging/db.sops.yaml a", "staging's");
    assert_eq!(sandbox.run("gen secret get db a").ok(), "staging's");
    assert!(
        set("default/db a --cluster prod --dry-run", "x").contains("create  bundles/prod/secrets/default/db.sops.yaml")
    );
    set("shared/prod/db.sops.yaml a", "x");
    assert!(set("default/db a --cluster prod", "prod's").contains("update  shared/prod/db.sops.yaml"));
    for (name, cluster) in [("db", "prod"), ("default/db", "prod"), ("db", "staging")] {
        assert_eq!(sandbox.run(&format!("gen secret get {name} a --cluster {cluster}")).ok(), format!("{cluster}'s"));
    }
    sandbox.run("gen secret get other/db a --cluster prod").refused(&["has no secret"]);
    sandbox.run("gen secret remove db --cluster prod").ok();
    assert_eq!(
        (sandbox.yaml("shared/prod/kustomization.yaml")["resources"].clone(), sandbox.findings()),
        (json!([]), vec![])
    );
}

#[test]
fn a_name_works_in_a_repository_without_gen_yaml() {
    let sandbox = Sandbox::with_app("decryption: {provider: sops, secretRef: {name: sops-age}}");
    let recipient = age_key(&sandbox, KEY_FILE);
    sandbox.write(
        ".sops.yaml",
        format!("creation_rules: [{{encrypted_regex: '^(data|stringData)$', age: {recipient}}}]\n"),
    );
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox.run("gen secret create generic default/db --generate a --path app/db.sops.yaml").ok();
    sandbox.feed("gen secret set default/db a", "canary").ok();
    assert_eq!(sandbox.run("gen secret get default/db a --cluster prod").ok(), "canary");
    sandbox.run("gen secret get default/absent a").refused(&["no gen.yaml"]);
}
