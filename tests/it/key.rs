//! `gen key`.

mod reach;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::adopt::secret;
use crate::support::*;

const TOKEN: &str = "bundles/prod/secrets/default/token.sops.yaml";
const AGE_CLUSTER_KEY: &str = "bootstrap/prod/sops-age.sops.yaml";

/// The cluster `prod` with an age key, a node key and a secret, and the operators `admin` and `bob`. Returns bob's
/// recipient, whose identity is in `../bob.txt`.
fn with_bob() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!("gen bootstrap --repo . --cluster prod --url {URL} --sops-type age --node-keys cosmos/hub=1"))
        .ok();
    sandbox.feed("gen secret set default/token token", "canary-value").ok();
    let bob = age_key(&sandbox, "../bob.txt");
    sandbox.run(&format!("gen key add {bob} --name bob")).ok();
    (sandbox, bob)
}

/// Runs a command with the age identities of one file, and no others.
fn run_as(sandbox: &Sandbox, key_file: &str, command: &str) -> Output {
    sandbox.run(&format!("env XDG_CONFIG_HOME=/nonexistent SOPS_AGE_KEY_FILE={key_file} {command}"))
}

fn sops_opens(sandbox: &Sandbox, key_file: &str, file: &str) -> bool {
    run_as(sandbox, key_file, &format!("sops decrypt {file}")).status == Some(0)
}

fn cluster_key(sandbox: &Sandbox, cluster: &str) -> String {
    sandbox.yaml("gen.lock")["clusters"][cluster]["key"].as_str().unwrap().to_owned()
}

fn entries(sandbox: &Sandbox, file: &str) -> BTreeMap<String, String> {
    serde_json::from_value(sandbox.decrypted(file)["stringData"].clone()).unwrap()
}

#[test]
#[ignore = "needs the peers"]
fn a_newcomer_opens_everything_and_no_value_is_encrypted_again() {
    let (sandbox, bob) = with_bob();
    for file in [TOKEN, HUB_0, AGE_CLUSTER_KEY] {
        assert!(sops_opens(&sandbox, "../bob.txt", file));
    }
    assert!(!sandbox.git("show --unified=0").contains("ENC["));
    assert!(sandbox.run(&format!("gen key add {bob}")).ok().contains("Nothing to change"));
    sandbox.run(&format!("gen key add {bob} --name robert")).refused(&["`bob` already"]);
    sandbox.run(&format!("gen key add {} --name bob", age_key(&sandbox, "../x.txt"))).refused(&["another key"]);
    sandbox.run(&format!("gen key add {}", cluster_key(&sandbox, "prod"))).refused(&["a key of the cluster"]);
    assert!(sandbox.run("gen key list").ok().contains(&format!("prod  operator     bob       {bob}\n")));
    sandbox.run("gen check --strict").ok();
    run_as(&sandbox, "../bob.txt", "gen key verify").ok();
}

#[test]
#[ignore = "needs the peers"]
fn nothing_that_a_leaver_had_opens_a_later_secret_and_flux_opens_both_commits() {
    let (sandbox, bob) = with_bob();
    let nodes = sandbox.run("gen node-keys list").ok();
    sandbox.write("../old-cluster.txt", run_as(&sandbox, "../bob.txt", "gen key export").ok());
    let before = [TOKEN, HUB_0, AGE_CLUSTER_KEY].map(|file| sandbox.read(file));

    let printed = sandbox.run("gen key remove bob").ok();
    let order = [
        "gen apply --keys-only",
        "Get the commit",
        "gen key rotate --finish",
        "Still exposed",
        "prod cosmos/hub-0",
        "tokens",
    ];
    assert!(order.map(|text| printed.find(text).unwrap()).is_sorted(), "{printed}");
    sandbox.write("../secret.txt", entries(&sandbox, AGE_CLUSTER_KEY).into_values().collect::<String>());
    for (file, old) in [TOKEN, HUB_0].iter().zip(&before) {
        sandbox.write("../old.yaml", old);
        assert!(sops_opens(&sandbox, "../secret.txt", "../old.yaml") && sops_opens(&sandbox, "../secret.txt", file));
    }

    sandbox.feed("gen secret set default/token token", "later").ok();
    sandbox.feed("gen secret set default/new token", "later").ok();
    for file in [TOKEN, HUB_0, AGE_CLUSTER_KEY, "bundles/prod/secrets/default/new.sops.yaml"] {
        assert!(
            !sops_opens(&sandbox, "../bob.txt", file) && !sops_opens(&sandbox, "../old-cluster.txt", file),
            "{file}"
        );
    }
    // With the old `sops` block, and so the old data key, the old values open and the new ones do not.
    for (file, old) in [TOKEN, HUB_0, AGE_CLUSTER_KEY].iter().zip(&before) {
        let (_, block) = old.split_once("\nsops:").unwrap();
        for (text, opens) in [(old.clone(), true), (sandbox.read(file), false)] {
            sandbox.write("../grafted.yaml", format!("{}\nsops:{block}", text.split_once("\nsops:").unwrap().0));
            assert_eq!(sops_opens(&sandbox, "../bob.txt", "--ignore-mac ../grafted.yaml"), opens, "{file}");
        }
    }
    assert_eq!(
        (sandbox.run("gen node-keys list").ok(), sandbox.run(&format!("git grep {bob}")).stdout),
        (nodes, String::new())
    );
    sandbox.run("gen check --strict").ok();
    sandbox.run("gen key verify").ok();
    sandbox.run("gen key remove admin").refused(&["last operator"]);
    sandbox.run("gen key remove admn").refused(&["did you mean `admin`"]);
    sandbox.run(&format!("gen key remove {bob}")).refused(&["neither an operator nor a recipient"]);
}

#[test]
fn earlier_keys_stay_in_the_secret_until_the_followed_branch_needs_none() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.git("init --bare ../remote.git");
    sandbox.git("remote add origin ../remote.git");
    sandbox.git("push origin main");
    let first = cluster_key(&sandbox, "prod");
    sandbox.run("gen key rotate --push").refused(&["--branch"]);
    sandbox.run("gen key rotate --branch rotate").ok();
    let second = cluster_key(&sandbox, "prod");
    sandbox.run("gen key rotate").ok();
    let mut names = [format!("{first}.asc"), format!("{second}.asc"), "sops.asc".to_owned()];
    names.sort();
    assert!(entries(&sandbox, CLUSTER_KEY).keys().eq(&names));
    let readers = sandbox.yaml(HUB_0)["sops"]["pgp"].clone();
    assert_eq!((readers.as_array().unwrap().len(), &readers[0]["fp"]), (1, &json!(cluster_key(&sandbox, "prod"))));
    sandbox.run("gen check --strict").ok();
    assert_eq!(sandbox.run("gen key export --all").ok().matches("BEGIN PGP PRIVATE KEY").count(), 3);

    sandbox.run("gen key rotate --finish").refused(&["origin/main", HUB_0]);
    sandbox.git("switch main");
    sandbox.git("merge rotate");
    sandbox.run("gen key rotate --finish").refused(&["origin/main", "push"]);
    sandbox.git("push origin main");
    sandbox.run("gen key rotate --finish").ok();
    assert!(entries(&sandbox, CLUSTER_KEY).keys().eq(["sops.asc"]));
    assert_eq!(
        sandbox.snapshot("keys").into_values().collect::<Vec<_>>(),
        [sandbox.run("gen key export --public").ok().into_bytes()]
    );
    assert!(sandbox.run("gen key rotate --finish").ok().contains("Nothing to change"));
    sandbox.run("gen check --strict").ok();
}

#[test]
fn a_secret_merged_beside_a_rotation_keeps_it_from_finishing() {
    let (sandbox, _) = with_bob();
    sandbox.feed("gen secret set default/late token --branch late", "value").ok();
    sandbox.git("switch main");
    sandbox.run("gen key rotate").ok();
    sandbox.git("merge late");
    let verified = sandbox.run("gen key verify");
    assert!(
        verified.status == Some(1) && verified.stdout.contains("the cluster's key opens 3 of the 3"),
        "{}",
        verified.stdout
    );
    sandbox.run("gen key rotate --finish").refused(&["default/late.sops.yaml"]);
    sandbox.run("gen key rotate").ok();
    sandbox.run("gen key rotate --finish").ok();
}

#[test]
fn a_large_change_is_committed_whole_through_a_pack() {
    let sandbox = Sandbox::bootstrapped();
    let secret = |number| {
        format!(
            "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: s{number}, namespace: cosmos}}\nstringData: {{a: b}}\n"
        )
    };
    sandbox.write("../all.yaml", (0..120).map(secret).collect::<String>());
    sandbox.run("gen secret import ../all.yaml").ok();
    assert!(sandbox.git("count-objects --verbose").contains("in-pack: 120\n"));
    assert_eq!(sandbox.git("show --name-only --format=").lines().count(), 120);
    assert_eq!(sandbox.git("status --short") + &sandbox.git("fsck --no-progress"), "");
}

#[test]
fn a_change_of_keys_is_all_or_nothing() {
    let (sandbox, _) = with_bob();
    let stranger = age_key(&sandbox, "../stranger.txt");
    let before = sandbox.snapshot("");
    for command in ["gen key rotate", "gen key remove bob", &format!("gen key add {stranger}")] {
        run_as(&sandbox, "../stranger.txt", command).refused(&["no key here opens"]);
    }
    sandbox.run("gen key remove bob --dry-run").ok();
    sandbox.script(".git/hooks/pre-commit", "exit 1");
    assert_eq!(sandbox.run("gen key rotate").status, Some(2));
    sandbox.remove(".git/hooks/pre-commit");
    assert!(before == sandbox.snapshot(""));

    sandbox.feed("gen secret set default/token other --no-commit", "draft").ok();
    sandbox.run("gen key rotate").refused(&[TOKEN, "not committed"]);
    sandbox.edit(TOKEN, "name: token", "name: renamed");
    sandbox.commit_all();
    let before = sandbox.snapshot("");
    sandbox.run("gen key rotate").refused(&[TOKEN, "MAC", "--skip"]);
    assert!(before == sandbox.snapshot("") && sandbox.git("status --short").is_empty());
}

#[test]
fn operators_join_and_leave_one_cluster_at_a_time() {
    let (sandbox, _) = with_bob();
    sandbox.run("gen bootstrap --cluster staging").ok();
    let eve = age_key(&sandbox, "../eve.txt");
    let prod = || ["bootstrap/prod", "bundles/prod"].map(|dir| sandbox.snapshot(dir));
    let (before, staging_key) = (prod(), cluster_key(&sandbox, "staging"));
    sandbox.run(&format!("gen key add {eve} --name eve --cluster staging")).ok();
    run_as(&sandbox, "../eve.txt", "gen key verify --cluster staging").ok();
    assert_eq!(run_as(&sandbox, "../eve.txt", "gen key verify --cluster prod").status, Some(1));
    sandbox.run("gen key remove eve --cluster prod").refused(&["of the cluster prod"]);
    sandbox.run("gen key rotate").refused(&["--cluster"]);

    run_as(&sandbox, "../eve.txt", "gen key remove bob --cluster staging").ok();
    sandbox.run("gen key remove eve").ok();
    assert!(before == prod() && staging_key != cluster_key(&sandbox, "staging"));
    let config = sandbox.yaml("gen.yaml");
    assert!(config["operators"].as_object().unwrap().keys().eq(["admin", "bob"]));
    assert_eq!(
        (&config["clusters"]["prod"]["operators"], &config["clusters"]["staging"]["operators"]),
        (&json!(["admin", "bob"]), &json!(["admin"]))
    );
    sandbox.run("gen check --strict").ok();
}

#[test]
fn edits_of_gen_yaml_by_hand_are_carried_out_by_the_key_commands() {
    let (sandbox, bob) = with_bob();
    let eve = age_key(&sandbox, "../eve.txt");
    sandbox.edit("gen.yaml", "operators:\n", &format!("operators:\n  eve: {eve}\n"));
    sandbox.run("gen render").refused(&["gen key add"]);
    sandbox.run(&format!("gen key add {eve}")).ok();
    let key = cluster_key(&sandbox, "prod");
    sandbox.edit("gen.yaml", &format!("  bob: {bob}\n"), "");
    sandbox.run(&format!("gen key remove {bob}")).ok();
    assert_ne!(key, cluster_key(&sandbox, "prod"));
    sandbox.run("gen check --strict").ok();
}

#[test]
#[ignore = "needs the peers"]
fn a_pgp_operator_joins_runs_gpg_once_for_a_rotation_and_leaves() {
    let mut sandbox = Sandbox::bootstrapped();
    let admin = sandbox.read(KEY_FILE);
    let carol = sandbox.gpg_key("carol", "future-default");
    sandbox.run(&format!("gen key add {carol} --name carol")).ok();
    sandbox.remove(KEY_FILE);
    sandbox.run(&format!("sops decrypt {HUB_0}")).ok();
    sandbox.script("../gpg", "echo \"$*\" >> \"$HOME/calls\"\nexec gpg \"$@\"");
    sandbox.set_var("SOPS_GPG_EXEC", sandbox.path("../gpg"));
    sandbox.run("gen key rotate").ok();
    assert!(sandbox.read("../home/calls").matches("--decrypt").count() <= 2);

    let listing = sandbox.run(&format!("gpg --with-colons --list-keys {carol}")).ok();
    let subkey = listing.lines().filter_map(|line| line.strip_prefix("fpr:")).next_back().unwrap().trim_matches(':');
    sandbox.write(KEY_FILE, admin);
    sandbox.write("notes.env", "A=b\n");
    let me = sandbox.yaml("gen.yaml")["operators"]["admin"].as_str().unwrap().to_owned();
    sandbox.run(&format!("sops --config /dev/null encrypt --in-place --age {me} --pgp {subkey} notes.env")).ok();
    sandbox.commit_all();
    sandbox.run("gen key remove carol").ok();
    assert!(!sandbox.exists(&format!("keys/{carol}.asc")) && !sandbox.read("notes.env").contains("sops_pgp"));
    sandbox.run("gen check --strict").ok();
}

#[test]
fn the_drill_names_each_file_that_a_key_does_not_open() {
    let (sandbox, bob) = with_bob();
    let report = |output: Output| serde_json::from_str::<Value>(&output.stdout).unwrap()["clusters"][0].clone();
    let sound = report(sandbox.run("gen key verify --format json"));
    assert_eq!(
        (&sound["operator"], &sound["flux"]),
        (&json!({"opened": 3, "total": 3}), &json!({"opened": 2, "total": 2}))
    );

    sandbox.edit(TOKEN, &cluster_key(&sandbox, "prod"), &bob);
    let output = sandbox.run("gen key verify");
    assert!(
        output.status == Some(1)
            && output.stdout.contains(&format!("{TOKEN}:1: the key of the cluster prod does not open")),
        "{}",
        output.stdout
    );
    sandbox.git("restore .");
    sandbox.edit(
        "gen.lock",
        sandbox.yaml("gen.lock")["clusters"]["prod"]["nodeKeys"]["cosmos/hub-0"].as_str().unwrap(),
        &"a".repeat(40),
    );
    assert_eq!(report(sandbox.run("gen key verify --format json"))["problems"][0]["file"], HUB_0);
    sandbox.remove(KEY_FILE);
    let locked_out = report(sandbox.run("gen key verify --format json"));
    assert_eq!((&locked_out["operator"]["opened"], locked_out["problems"].as_array().unwrap().len()), (&json!(0), 3));
}

#[test]
fn the_drill_asks_no_key_service() {
    let (mut sandbox, _) = with_bob();
    let text = sandbox.read(TOKEN).replace("    age:\n", "    hc_vault:\n        - {vault_address: 'http://127.0.0.1:1', engine_path: a, key_name: b, enc: c}\n    age:\n");
    sandbox.write(TOKEN, text);
    sandbox.remove(KEY_FILE);
    sandbox.script("../bin/sops", ": > \"$HOME/ran\"");
    sandbox.set_var("PATH", sandbox.path("../bin"));
    assert!(sandbox.run("gen key verify").stderr.contains(&format!("only a cloud key may open {TOKEN}")));
    assert!(!sandbox.exists("../home/ran"));
}

#[test]
fn a_foreign_key_is_held_beside_the_current_one_and_what_is_no_key_is_refused() {
    let sandbox = Sandbox::bootstrapped();
    let (key, other) = (cluster_key(&sandbox, "prod"), age_key(&sandbox, "../other.txt"));
    for bytes in encodings(&sandbox.read("../other.txt")) {
        sandbox.write("../other.txt", bytes);
        sandbox.run("gen key import ../other.txt").ok();
    }
    assert!(entries(&sandbox, CLUSTER_KEY).keys().eq([&format!("{other}.agekey"), "sops.asc"]));
    for (text, expected) in
        [("", "no private key"), (other.as_str(), "not an age identity"), (&secret("token"), "no Secret here")]
    {
        assert!(!sandbox.feed("gen key import -", text).refused(&[expected]).contains("canary"));
    }
    assert_eq!((cluster_key(&sandbox, "prod"), sandbox.commits()), (key, 2));
    sandbox.run("gen check --strict").ok();
}

#[test]
fn a_new_deploy_key_keeps_the_host_keys() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "../hosts",
        "example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAOhB7/zzhC+HXDdGOdLwJln5NYwm6UNXx3chmQSVTG4",
    );
    sandbox.run("gen bootstrap --repo . --cluster prod --url git@example.com:a.git --known-hosts ../hosts").ok();
    let before = entries(&sandbox, "bootstrap/prod/git-auth.sops.yaml");
    let printed = sandbox.run("gen key rotate --deploy-key").ok();
    let after = entries(&sandbox, "bootstrap/prod/git-auth.sops.yaml");
    assert!(before["identity"] != after["identity"] && before["known_hosts"] == after["known_hosts"]);
    assert!(
        printed.contains(&after["identity.pub"]) && sandbox.read("gen.lock").contains(after["identity.pub"].trim())
    );
    sandbox.run("gen check --strict").ok();
}
