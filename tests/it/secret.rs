//! `gen secret set`, `list` and `remove`.

mod create;
mod edit;
mod encrypt;
mod import;
mod share;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::*;

const DB: &str = "bundles/prod/secrets/default/db.sops.yaml";
const HCLOUD: &str = "bootstrap/prod/secrets/kube-system/hcloud.sops.yaml";

/// A repository whose Secret default/db has `user` and `password`.
fn with_db() -> Sandbox {
    let sandbox = Sandbox::bootstrapped();
    sandbox.feed("gen secret set default/db user", "admin").ok();
    sandbox.feed("gen secret set default/db password", "canary").ok();
    sandbox
}

/// The numbers of lines that the last commit added and removed, by file.
fn last_change(sandbox: &Sandbox) -> String {
    sandbox.git("show --numstat --format=")
}

#[track_caller]
fn assert_no_canary(sandbox: &Sandbox) {
    assert!(!sandbox.run("git cat-file --batch-all-objects --batch").ok().contains("canary"));
    for file in ["", ".git", "../tmp"].into_iter().flat_map(|dir| files_below(&sandbox.path(dir))) {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("canary"), "{}", file.display());
    }
}

#[test]
fn changing_one_value_changes_three_lines_and_setting_it_again_commits_nothing() {
    let sandbox = with_db();
    sandbox.feed("gen secret set default/db user", "root").ok();
    assert_eq!(last_change(&sandbox), format!("3\t3\t{DB}"));
    let (commits, text) = (sandbox.commits(), sandbox.read(DB));
    assert_eq!(sandbox.feed("gen secret set default/db user", "root").ok(), "Nothing to change.\n");
    assert_eq!((sandbox.commits(), sandbox.read(DB)), (commits, text));
    assert_eq!(sandbox.decrypted("default/db")["stringData"], json!({"user": "root", "password": "canary"}));
    assert_eq!(sandbox.findings(), []);
    assert_no_canary(&sandbox);
}

#[test]
fn creating_a_secret_takes_no_private_key_and_changing_one_does() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.remove(KEY_FILE);
    sandbox.feed("gen secret set default/db a", "canary").ok();
    sandbox.feed("gen secret set kube-system/hcloud token --bootstrap", "canary").ok();
    let key = sandbox.yaml("gen.lock")["clusters"]["prod"]["key"].as_str().unwrap().to_owned();
    assert_eq!([DB, HCLOUD].map(|file| sandbox.read(file).contains(&key)), [true, false]);
    sandbox.feed("gen secret set default/db b", "canary").refused(&[DB, "no key here opens", "takes a key"]);
    assert_eq!(sandbox.git("status --porcelain"), "");
}

#[test]
fn two_branches_that_each_add_secrets_merge_cleanly_and_pass_check() {
    let sandbox = Sandbox::bootstrapped();
    for name in ["one", "two"] {
        sandbox.git(&format!("switch --create {name} main"));
        sandbox.feed(&format!("gen secret set apps/{name} a"), "x").ok();
        sandbox.feed(&format!("gen secret set kube-system/{name} a --bootstrap"), "x").ok();
    }
    sandbox.git("switch main");
    sandbox.git("merge one");
    sandbox.git("merge --no-edit two");
    assert_eq!(sandbox.findings(), []);
    assert_eq!(sandbox.run("gen render").ok(), "Nothing to change.\n");
}

#[test]
fn values_reach_the_cluster_byte_for_byte() {
    let sandbox = Sandbox::bootstrapped();
    let values: [&[u8]; 7] =
        [b"", b"0123", b"pa$$word ${HOME}", b" two\r\nlines \n\n", b"\xff\0", b"\x1b[0m", b"a: b # c\n"];
    for (index, value) in values.iter().enumerate() {
        sandbox.write("../value", value);
        sandbox.run(&format!("gen secret set default/db k{index} --from-file ../value")).ok();
    }
    let patch = "{target: {kind: Kustomization, name: gen-secrets}, patch: '- {op: add, path: /spec/postBuild, value: {substitute: {HOME: x}}}'}";
    sandbox.write("clusters/prod/kustomization.yaml", format!("resources: [flux-system, gen]\npatches: [{patch}]\n"));
    let built = documents(&sandbox.run("gen build --cluster prod --decrypt").ok());
    let secret = built.iter().find(|object| object["metadata"]["name"] == "db").unwrap();
    for (index, value) in values.iter().enumerate() {
        let [text, encoded] = ["stringData", "data"].map(|field| secret[field][format!("k{index}")].as_str());
        assert_eq!(text.map_or_else(|| BASE64_STANDARD.decode(encoded.unwrap()).unwrap(), Into::into), *value);
    }
}

#[test]
fn a_value_with_dollars_goes_under_data_in_a_secret_that_flux_may_substitute_in() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write(DB, manifest("v1", "Secret", "db", "stringData: {a: '${KEPT}'}"));
    assert!(sandbox.run(&format!("gen secret encrypt {DB}")).stderr.contains("substitute: disabled"));
    sandbox.feed("gen secret set default/db b", "$$").ok();
    let secret = sandbox.decrypted(DB);
    assert_eq!((&secret["stringData"], &secret["data"]), (&json!({"a": "${KEPT}"}), &json!({"b": "JCQ="})));
}

#[test]
fn only_a_single_piped_line_loses_its_line_break() {
    let sandbox = Sandbox::bootstrapped();
    for (key, value) in [("a", "token\n"), ("b", "token\r\n"), ("c", "two\nlines\n"), ("d --from-file -", "token\n")] {
        sandbox.feed(&format!("gen secret set default/db {key}"), value).ok();
    }
    assert_eq!(
        sandbox.decrypted(DB)["stringData"],
        json!({"a": "token", "b": "token", "c": "two\nlines\n", "d": "token\n"})
    );
}

#[test]
fn bad_requests_are_refused_without_repeating_a_value() {
    let sandbox = with_db();
    sandbox.write("../large", vec![b'a'; (1 << 20) - 3]);
    let cases = [
        ("default/db a canary", "never taken from an argument"),
        ("default/db a=canary", "never taken from an argument"),
        ("default/db 'canary !'", "cannot be the key"),
        ("db a", "no namespace"),
        ("Default/db a", "cannot be a namespace"),
        ("default/a_b a", "cannot be the name"),
        ("default/db a --from-file ../large", "1 MiB"),
        ("default/db a --from-file ../absent", "absent"),
        ("default/db a --type kubernetes.io/tls", "will not change"),
        ("default/db a --cluster other", "no cluster `other`"),
        ("flux-system/sops-gpg a", "the key with which Flux decrypts"),
        (&format!("{CLUSTER_KEY} sops.asc"), "gen key rotate"),
    ];
    let commits = sandbox.commits();
    for (args, problem) in cases {
        assert!(!sandbox.feed(&format!("gen secret set {args}"), "canary").refused(&[problem]).contains("canary"));
    }
    sandbox.feed("gen secret set default/db a", "\n").refused(&["empty"]);
    assert_eq!((sandbox.commits(), sandbox.git("status --porcelain")), (commits, String::new()));
}

#[test]
fn list_shows_names_and_keys_without_a_key() {
    let sandbox = with_db();
    sandbox.run("gen bootstrap --cluster other").ok();
    sandbox.feed("gen secret set default/db a", "x").refused(&["several clusters"]);
    sandbox.feed("gen secret set kube-system/hcloud token --bootstrap --cluster prod", "canary").ok();
    sandbox.remove(KEY_FILE);
    let text = sandbox.run("gen secret list --cluster prod").ok();
    let rows: Vec<Vec<&str>> = text.lines().skip(1).map(|line| line.split_whitespace().collect()).collect();
    let expected = [
        ["prod", "kube-system/hcloud", HCLOUD, "token"],
        ["prod", "flux-system/sops-gpg", CLUSTER_KEY, "sops.asc"],
        ["prod", "default/db", DB, "user,password"],
    ];
    assert_eq!(rows, expected);
    let report: Value = serde_json::from_str(&sandbox.run("gen secret list --bootstrap --format json").ok()).unwrap();
    let names: Vec<&Value> = report["secrets"].as_array().unwrap().iter().map(|secret| &secret["name"]).collect();
    assert_eq!(names, ["sops-gpg", "hcloud", "sops-gpg"]);
}

#[test]
fn remove_takes_out_a_value_or_with_no_key_the_whole_secret() {
    let sandbox = with_db();
    sandbox.feed("gen secret set kube-system/hcloud token --bootstrap", "x").ok();
    sandbox.run("gen secret remove default/db absent").refused(&["no key `absent`", "user, password"]);
    sandbox.run("gen secret remove default/db user").ok();
    assert_eq!(last_change(&sandbox), format!("2\t3\t{DB}"));
    sandbox.remove(KEY_FILE);
    for (target, problem) in
        [("kube-system/hcloud", "--bootstrap"), ("gen.yaml", "not encrypted"), (HUB_0, "gen.lock lists")]
    {
        sandbox.run(&format!("gen secret remove {target}")).refused(&[problem]);
    }
    sandbox.run("gen secret remove kube-system/hcloud --bootstrap").ok();
    sandbox.run("gen secret remove default/db").ok();
    sandbox.run("gen secret remove default/db").refused(&["no secret default/db"]);
    assert!(!sandbox.exists(DB) && !sandbox.exists(HCLOUD) && sandbox.findings().is_empty());
    assert_eq!(sandbox.git("status --porcelain"), "");
}

#[test]
fn list_cuts_a_long_row_short() {
    let sandbox = Sandbox::bootstrapped();
    sandbox
        .feed("gen secret import - default/db", &(0..300).map(|key| format!("{key:0250}=v\n")).collect::<String>())
        .ok();
    assert!(sandbox.run("gen secret list").ok().ends_with("...\n"));
}
