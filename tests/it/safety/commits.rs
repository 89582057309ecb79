//! A commit holds what its message says, and brings no new error.

use serde_json::json;

use super::*;
use crate::live::Live;

const HUB: &str = "clusters/prod/hub.yaml";

#[test]
fn only_render_and_bootstrap_take_up_a_draft_in_gen_yaml() {
    let sandbox = with_db();
    let bob = age_key(&sandbox, "../bob.txt");
    sandbox.edit("gen.yaml", "replicas: 3", "replicas: 1");
    let ci = format!("ci init github {}", crate::ci::FROM_GIT);
    for command in
        ["secret set cosmos/api a", "secret remove default/db", "node-keys rotate cosmos/hub-2", "key rotate", &ci]
    {
        sandbox.feed(&format!("gen {command}"), "b").ok();
        assert_eq!(sandbox.git("status --short"), " M gen.yaml", "{command}");
        assert_head_passes(&sandbox);
    }
    for command in ["secret set shop/api a", &format!("key add {bob}")] {
        refused_untouched(&sandbox, &format!("gen {command}"), "b", &["gen.yaml", "not committed"]);
    }
    sandbox.run("gen render").ok();
    assert!(committed(&sandbox).contains(&"gen.yaml".to_owned()));
}

#[test]
fn what_is_committed_but_not_rendered_waits_for_render() {
    let sandbox = Sandbox::bootstrapped();
    for replicas in [("replicas: 3", "replicas: 1"), ("replicas: 1", "replicas: 5")] {
        sandbox.edit("gen.yaml", replicas.0, replicas.1);
        sandbox.commit_all();
        let set = sandbox.feed("gen secret set default/db password", replicas.1);
        assert_eq!((set.status, committed(&sandbox)), (Some(0), vec![DB.to_owned()]), "{}", set.stderr);
        refused_untouched(&sandbox, "gen node-keys rotate cosmos/hub-0", "", &["not rendered", "`gen render`"]);
    }
}

#[test]
fn a_secret_is_not_encrypted_to_an_operator_whom_a_draft_removes() {
    let sandbox = Sandbox::bootstrapped();
    let bob = age_key(&sandbox, "../bob.txt");
    sandbox.run(&format!("gen key add {bob} --name bob")).ok();
    sandbox.edit("gen.yaml", &format!("  bob: {bob}\n"), "");
    refused_untouched(&sandbox, "gen secret set default/db a", "b", &["operators of the cluster prod"]);
    sandbox.run("gen key remove bob --no-commit").refused(&["no operator"]);
    sandbox.run(&format!("gen key remove {bob} --no-commit")).ok();
    refused_untouched(&sandbox, "gen secret set default/db a", "b", &["gen.lock", "not committed"]);
    sandbox.run("gen render").ok();
    assert_eq!(sandbox.run(&format!("git grep {bob} HEAD")).status, Some(1));
}

#[test]
fn an_operators_command_takes_up_no_other_operator() {
    let sandbox = Sandbox::bootstrapped();
    let (bob, eve) = (age_key(&sandbox, "../bob.txt"), age_key(&sandbox, "../eve.txt"));
    sandbox.edit("gen.yaml", "operators:\n", &format!("operators:\n  bob: {bob}\n  eve: {eve}\n"));
    refused_untouched(&sandbox, &format!("gen key add {bob}"), "", &["gen.yaml", "not committed"]);
}

#[test]
fn a_secret_with_uncommitted_changes_is_not_committed_under_another_message() {
    let sandbox = with_db();
    sandbox.feed("gen secret set default/db draft --no-commit", "two").ok();
    for command in ["set default/db user", "remove default/db", "remove default/db password"] {
        refused_untouched(&sandbox, &format!("gen secret {command}"), "three", &[DB, "not committed"]);
    }
}

#[test]
fn node_keys_are_not_scaled_below_the_replicas() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write(HUB, full_node(3));
    sandbox.commit_all();
    refused_untouched(&sandbox, "gen bootstrap --node-keys cosmos/hub=2", "", &["node-key-replicas", "hub.yaml:5"]);
    sandbox.edit("gen.yaml", "replicas: 3", "replicas: 2");
    refused_untouched(&sandbox, "gen render --dry-run", "", &["node-key-replicas"]);
    sandbox.write(HUB, full_node(2).replace("old", "draft"));
    refused_untouched(&sandbox, "gen render", "", &["would not hold your changes to clusters/prod/hub.yaml"]);
    sandbox.write(HUB, full_node(2));
    sandbox.run("gen render").ok();
    assert_eq!(sandbox.git("status --short"), "");
    assert_head_passes(&sandbox);
}

#[test]
fn keys_may_come_before_their_replicas_and_old_errors_stop_nothing() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write(HUB, full_node(3));
    sandbox.write("clusters/prod/bad.yaml", config_map("bad", "a: 1"));
    sandbox.commit_all();
    sandbox.run("gen bootstrap --node-keys cosmos/hub=4").ok();
    sandbox.feed("gen secret set default/db a", "b").ok();
    let expected = [finding("invalid-object", "clusters/prod/bad.yaml"), finding("node-key-replicas", HUB)];
    assert_eq!(sandbox.findings(), expected);
}

#[test]
fn the_keys_of_running_nodes_are_listed_once_all_are_imported() {
    let (sandbox, source) = (Sandbox::new(), Sandbox::bootstrapped());
    sandbox.run(&format!("gen bootstrap --repo . --cluster prod --url {URL}")).ok();
    sandbox.write(HUB, full_node(2));
    sandbox.commit_all();
    for (ordinal, listed) in [(0, json!(null)), (1, json!(2))] {
        let key = source.decrypted(&HUB_0.replace('0', &ordinal.to_string()))["data"]["node_key.json"].clone();
        sandbox.feed(&format!("gen node-keys import cosmos/hub-{ordinal} -"), key.as_str().unwrap()).ok();
        assert_eq!(sandbox.yaml("gen.yaml")["clusters"]["prod"]["nodeKeys"][0]["replicas"], listed);
        assert_head_passes(&sandbox);
    }
}

#[test]
fn a_secret_that_flux_applies_already_gets_no_second_file() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write("clusters/prod/db.yaml", manifest("v1", "Secret", "db", "stringData: {a: hunter2}"));
    sandbox.run("gen secret encrypt clusters/prod/db.yaml").ok();
    sandbox.feed("gen secret set default/db b", "c").ok();
    assert_eq!(sandbox.git("show --name-only --format="), "clusters/prod/db.yaml");
    refused_untouched(&sandbox, "gen secret set bundles/prod/secrets/default/db.sops.yaml b", "c", &["two-owners"]);
    sandbox.feed("gen secret set default/cloud token --bootstrap", "a").ok();
    refused_untouched(&sandbox, "gen secret set default/cloud other", "c", &["overwrite", "--bootstrap"]);
}

/// Arguments of `gen secret set`, and a value, that the API server would refuse.
const INVALID: [(&str, &str); 6] = [
    (".dockerconfigjson --type kubernetes.io/dockerconfigjson", "hunter2"),
    (".dockerconfigjson --type kubernetes.io/dockerconfigjson", "[\"hunter2\"]"),
    ("config --type kubernetes.io/dockercfg", "{}"),
    ("token --type kubernetes.io/basic-auth", "hunter2"),
    ("known_hosts --type kubernetes.io/ssh-auth", "hunter2"),
    ("token --type kubernetes.io/service-account-token", "hunter2"),
];

#[test]
fn a_typed_secret_is_never_committed_in_a_form_that_the_server_refuses() {
    let sandbox = Sandbox::bootstrapped();
    for (args, value) in INVALID {
        let said = refused_untouched(&sandbox, &format!("gen secret set default/db {args}"), value, &["type"]);
        assert!(!said.contains("hunter2"));
    }
    sandbox.feed("gen secret set default/db tls.key --type kubernetes.io/tls", "key").ok();
    assert_eq!(sandbox.decrypted(DB)["stringData"], json!({"tls.key": "key", "tls.crt": ""}));
    sandbox.feed("gen secret set default/db tls.crt", "cert").ok();
    assert_eq!(sandbox.decrypted(DB)["stringData"], json!({"tls.key": "key", "tls.crt": "cert"}));
    refused_untouched(&sandbox, "gen secret remove default/db tls.key", "", &["needs the key `tls.key`"]);
    for body in [
        "type: kubernetes.io/tls\nstringData: {tls.crt: hunter2}",
        "type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: hunter2}",
        "stringData: {pin: 0123}",
    ] {
        sandbox.write("clusters/prod/own.yaml", manifest("v1", "Secret", "own", body));
        refused_untouched(&sandbox, "gen secret encrypt clusters/prod/own.yaml", "", &["own.yaml"]);
        refused_untouched(&sandbox, "gen secret import clusters/prod/own.yaml", "", &[]);
    }
}

#[test]
fn an_immutable_secret_changes_only_if_flux_may_recreate_it() {
    let sandbox = Sandbox::bootstrapped();
    let secret = manifest("v1", "Secret", "db", "immutable: true\nstringData: {a: b}");
    sandbox.feed("gen secret import -", &secret).ok();
    refused_untouched(&sandbox, "gen secret set default/db a", "c", &["immutable", "force: enabled"]);
    let forced = secret.replace("name: db", "name: db, annotations: {kustomize.toolkit.fluxcd.io/force: enabled}");
    sandbox.feed("gen secret import -", &forced).ok();
    sandbox.feed("gen secret set default/db a", "c").ok();
}

#[test]
#[ignore = "needs the peers"]
fn the_api_server_agrees_on_typed_secrets() {
    let live = Live::new(Sandbox::bootstrapped());
    let takes = |secret: &str| live.feed("kubectl apply --server-side --dry-run=server -f -", secret).status == Some(0);
    for (args, value) in INVALID {
        let (key, kind) = args.split_once(" --type ").unwrap();
        assert!(!takes(&manifest("v1", "Secret", "db", &format!("type: {kind}\nstringData: {}", json!({key: value})))));
    }
    let valid = [
        ("tls.key", "tls"),
        (".dockerconfigjson", "dockerconfigjson"),
        ("username", "basic-auth"),
        ("ssh-privatekey", "ssh-auth"),
    ];
    for (key, kind) in valid {
        live.feed(&format!("gen secret set default/{kind} {key} --type kubernetes.io/{kind}"), "{}").ok();
        assert!(takes(&live.run(&format!("gen secret decrypt default/{kind}")).ok()), "{kind}");
    }
    assert_head_passes(&live);
}

fn namespaces(sandbox: &Sandbox) -> serde_json::Value {
    sandbox.yaml("gen.yaml")["clusters"]["prod"]["namespaces"].clone()
}

#[test]
fn a_namespace_that_nothing_creates_is_added_with_the_secret() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write("clusters/prod/apps.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: apps}\n");
    refused_untouched(&sandbox, "gen secret set apps/db a", "b", &["apps.yaml:1", "not committed"]);
    sandbox.commit_all();
    for secret in
        ["apps/db", "kube-system/db", "flux-system/db", "own/db --namespace-exists", "own/more", "early/db --bootstrap"]
    {
        sandbox.feed(&format!("gen secret set {secret} a"), "b").ok();
    }
    assert_eq!(namespaces(&sandbox), json!(["cosmos"]));
    sandbox.feed("gen secret set one/db a", "b").ok();
    let in_namespace = |name: &str| manifest("v1", "Secret", "db", "stringData: {a: hunter2}").replace("default", name);
    sandbox.feed("gen secret import -", &[in_namespace("two"), in_namespace("three")].join("---\n")).ok();
    sandbox.write("bundles/prod/secrets/four.yaml", in_namespace("four"));
    sandbox.run("gen secret encrypt bundles/prod/secrets/four.yaml").ok();
    sandbox.edit("gen.yaml", "nodeKeys:\n", "nodeKeys:\n      - {name: other, namespace: five, replicas: 1}\n");
    sandbox.run("gen render").ok();
    assert_eq!(namespaces(&sandbox), json!(["cosmos", "one", "three", "two", "four", "five"]));
    assert_eq!(documents(&sandbox.read("clusters/prod/gen/namespaces.yaml")).len(), 6);
    assert_head_passes(&sandbox);
}

#[test]
fn where_an_unbuilt_part_may_create_the_namespace_the_user_decides() {
    let in_flux =
        |api: &str, kind: &str, spec: &str| manifest(api, kind, "other", spec).replace("default", "flux-system");
    let source =
        in_flux("source.toolkit.fluxcd.io/v1", "GitRepository", "spec: {interval: 1m, url: 'https://example.com/b'}");
    let release = |more: &str| {
        let chart = "chart: {spec: {chart: a, sourceRef: {kind: GitRepository, name: other}}}";
        in_flux("helm.toolkit.fluxcd.io/v2", "HelmRelease", &format!("spec: {{interval: 1m, {chart}, {more}}}"))
    };
    for (part, is_unsure) in [
        (kustomization("other", "x", "").replace("name: flux-system}", "name: other}"), true),
        (in_flux("fluxcd.controlplane.io/v1", "ResourceSet", "spec: {}"), true),
        (release("values: {namespaces: [shop, mall]}"), true),
        (release("targetNamespace: shop, install: {createNamespace: true}"), false),
    ] {
        let sandbox = Sandbox::bootstrapped();
        sandbox.write("clusters/prod/other.yaml", format!("{source}---\n{part}"));
        sandbox.commit_all();
        if is_unsure {
            let flags = ["other.yaml", "--namespace-exists", "--create-namespace"];
            refused_untouched(&sandbox, "gen secret set shop/db a", "b", &flags);
            sandbox.feed("gen secret set shop/db a --namespace-exists", "b").ok();
        }
        sandbox.feed("gen secret set shop/more a", "b").ok();
        sandbox.feed("gen secret set mall/db a --create-namespace", "b").ok();
        assert_eq!(namespaces(&sandbox), json!(["cosmos", "mall"]));
    }
}

#[test]
fn a_workload_that_is_removed_and_added_again_is_held_to_its_last_render() {
    let sandbox = crate::workload::rendered(&[]);
    let config = sandbox.read("gen.yaml");
    sandbox.run("gen workload remove edge").ok();
    sandbox.write("gen.yaml", config.replace("template: v28", "template: v30"));
    refused_untouched(&sandbox, "gen render", "", &["skips a minor", "removed earlier", "--force"]);
    sandbox.run("gen render --force").ok();
}

fn with_nodes() -> Sandbox {
    let sandbox = Sandbox::bootstrapped();
    sandbox.run("gen bootstrap --node-keys cosmos/hub=2").ok();
    sandbox.write("clusters/prod/hub.yaml", full_node(2));
    sandbox.commit_all();
    sandbox
}

#[test]
fn more_replicas_are_committed_with_their_keys() {
    let sandbox = with_nodes();
    sandbox.edit("gen.yaml", "replicas: 2", "replicas: 3");
    sandbox.write("clusters/prod/hub.yaml", full_node(3));
    sandbox.run("gen render").ok();
    assert_eq!(sandbox.git("status --short"), "");
}

#[test]
fn running_nodes_lose_their_keys_and_secrets_their_namespace_only_by_force() {
    for (setting, cause) in [("nodeKeys", "no longer has its node keys"), ("namespaces", "the Namespace cosmos")] {
        let sandbox = with_nodes();
        let mut config = sandbox.yaml("gen.yaml");
        config["clusters"]["prod"].as_object_mut().unwrap().remove(setting).unwrap();
        sandbox.write("gen.yaml", serde_yaml::to_string(&config).unwrap());
        refused_untouched(&sandbox, "gen render", "", &[cause, "--force"]);
        // What mends it in the work tree alone is not in the commit.
        sandbox.remove("clusters/prod/hub.yaml");
        sandbox.write("clusters/prod/ns.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: cosmos}}");
        sandbox.run("gen render --no-commit").ok();
        refused_untouched(&sandbox, "gen render", "", &[cause, "--force"]);
        sandbox.remove("clusters/prod/ns.yaml");
        sandbox.run("gen render --force").ok();
        assert_head_passes(&sandbox);
    }
}

#[test]
fn a_render_commits_a_change_of_keys_that_was_only_written() {
    for command in ["node-keys rotate cosmos/hub-0", "key rotate"] {
        let sandbox = with_nodes();
        sandbox.run(&format!("gen {command} --no-commit")).ok();
        sandbox.run("gen render").ok();
        assert_head_passes(&sandbox);
        assert_eq!(sandbox.git("status --short -- bundles bootstrap gen.lock"), "");
    }
}

#[test]
fn setting_the_committed_value_does_not_pass_over_another_in_the_work_tree() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.feed("gen secret set default/db password", "one").ok();
    sandbox.feed("gen secret set default/db password --no-commit", "two").ok();
    refused_untouched(&sandbox, "gen secret set default/db password", "one", &["not committed"]);
}
