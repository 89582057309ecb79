//! `gen secret import`.

use super::*;

const LIVE: &str = r#"apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Secret
  type: kubernetes.io/basic-auth
  data: {password: Y2FuYXJ5, raw: /wA=}
  metadata:
    name: db
    namespace: default
    uid: 0a1b
    resourceVersion: "7"
    labels: {team: a, kustomize.toolkit.fluxcd.io/name: old}
    annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"stringData": {"password": "canary"}}'}
- {apiVersion: v1, kind: Secret, metadata: {name: other, namespace: cosmos}, stringData: {a: canary}}
"#;

#[test]
fn live_secrets_lose_what_the_cluster_added_and_a_second_import_changes_nothing() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.feed("gen secret import -", LIVE).ok();
    let annotations = json!({"kustomize.toolkit.fluxcd.io/substitute": "disabled"});
    let expected = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/basic-auth",
        "metadata": {"name": "db", "namespace": "default", "labels": {"team": "a"}, "annotations": annotations},
        "stringData": {"password": "canary"}, "data": {"raw": "/wA="},
    });
    assert_eq!(sandbox.decrypted(DB), expected);
    assert_eq!(sandbox.decrypted("cosmos/other")["stringData"]["a"], "canary");
    assert_eq!(sandbox.feed("gen secret import -", LIVE).ok(), "Nothing to change.\n");
    assert_eq!(sandbox.findings(), []);
    assert_no_canary(&sandbox);
}

#[test]
fn an_env_file_can_be_read_as_kubectl_reads_it_and_adds_to_the_secret() {
    let sandbox = with_db();
    for saved in encodings("# note\nuser=root\n\nURL=a=b#c\\n\nQ=\"é\"\nPIN=007\n") {
        sandbox.write("../.env.production", saved);
        let import = "gen secret import ../.env.production default/db";
        sandbox.run(import).refused(&[".env.production:5", "`Q` is in quotes", "--keep-quotes", "--strip-quotes"]);
        sandbox.run(&format!("{import} --keep-quotes")).ok();
        let expected = json!({"user": "root", "password": "canary", "URL": "a=b#c\\n", "Q": "\"é\"", "PIN": "007"});
        assert_eq!(sandbox.decrypted(DB)["stringData"], expected);
    }
}

#[test]
fn a_plain_sops_file_opens_with_its_own_key_and_becomes_a_bootstrap_secret() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write("../infra/.sops.yaml", format!("creation_rules: [{{age: {}}}]", age_key(&sandbox, "../infra/.kage")));
    sandbox.write("../infra/hcloud.sops.yaml", "token: canary\n");
    sandbox.run("gen secret encrypt ../infra/hcloud.sops.yaml").ok();
    let import = "gen secret import ../infra/hcloud.sops.yaml --bootstrap";
    sandbox.run(import).refused(&["hcloud.sops.yaml", "no key here opens"]);
    sandbox.run(&format!("{import} --age-key-file gen.yaml")).refused(&["gen.yaml:", "not an age identity"]);
    sandbox.run(&format!("{import} --age-key-file ../infra/.kage")).ok();
    assert_eq!(sandbox.decrypted(HCLOUD)["stringData"], json!({"token": "canary"}));
    assert_eq!(
        sandbox.decrypted("kube-system/hcloud")["metadata"],
        json!({"name": "hcloud", "namespace": "kube-system"})
    );
    assert_no_canary(&sandbox);
}

#[test]
fn what_is_no_secret_is_refused_with_its_line() {
    let sandbox = Sandbox::bootstrapped();
    let cases = [
        ("a.env", "A=b\nset B=canary\n", "default/db", "a.env:2"),
        ("a.env", "A=canary\nA=b\n", "default/db", "duplicate key"),
        ("a.env", "A=canary\n", "", "does not name a Secret"),
        ("a.env", "", "default/db", "no values"),
        ("a.env", "A=b\rB=canary\r", "default/db", "carriage return"),
        ("a.env", &(0..5001).map(|key| format!("K{key}=v\n")).collect::<String>(), "default/db", "limit of 5000"),
        ("a.txt", "canary\n", "default/db", "no values"),
        ("a.yaml", "a: b\nc: {d: canary}\n", "default/db", "a.yaml:2"),
        ("a.yaml", &config_map("a", "b: canary"), "", "ConfigMap"),
        ("a.yaml", &manifest("v1", "Secret", "a", "data: {a: canary!}"), "", "not base64"),
        ("a.yaml", "kind: Secret\nmetadata: {name: a}\nstringData: {a: canary}", "", "no namespace"),
        ("a.yaml", "kind: Secret\nmetadata: {name: ../../a, namespace: b}", "", "cannot be the name"),
        ("a.yaml", LIVE, "default/db", "second Secret"),
    ];
    for (file, text, name, problem) in cases {
        sandbox.write(&format!("../{file}"), text);
        assert!(!sandbox.run(&format!("gen secret import ../{file} {name}")).refused(&[problem]).contains("canary"));
    }
    assert_eq!((sandbox.commits(), sandbox.git("status --porcelain")), (1, String::new()));
}

#[test]
fn an_env_file_with_a_value_of_several_lines_or_a_key_twice_is_refused() {
    let sandbox = Sandbox::bootstrapped();
    for (text, part) in [
        ("K=\"AAAA\nMIIBcanary==\"\n", "a.env:1: the value opens a quote"),
        ("K=1\nK=2\n", "a.env:2: duplicate key `K`"),
    ] {
        sandbox.write("../a.env", text);
        assert!(!sandbox.run("gen secret import ../a.env default/a").refused(&[part]).contains("canary"));
    }
}
