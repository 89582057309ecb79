//! Which files and rules a change of keys reaches.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::adopt::{APP_SECRET, DECRYPTION, live_repository};

const MANIFEST: &str = "--encrypted-regex ^(data|stringData)$";

/// Has sops encrypt a file, by flags alone.
fn encrypt(sandbox: &Sandbox, file: &str, text: &str, flags: &str) -> String {
    sandbox.write(file, text);
    sandbox.run(&format!("sops --config /dev/null encrypt --in-place {flags} {file}")).ok();
    sandbox.read(file)
}

fn admin(sandbox: &Sandbox) -> String {
    sandbox.yaml("gen.yaml")["operators"]["admin"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs the peers"]
fn a_leaver_loses_files_of_every_form_and_place_and_bystanders_keep_theirs() {
    let (sandbox, bob) = with_bob();
    sandbox.run("gen bootstrap --node-keys cosmos/hub=0").ok();
    let (admin, key, backup) = (admin(&sandbox), cluster_key(&sandbox, "prod"), age_key(&sandbox, "../backup.txt"));
    let for_flux = [
        ("apps/a.json", "{\"a\": 1}"),
        ("apps/b.env", "A=b\n"),
        ("apps/c.ini", "[s]\na = b\n"),
        ("apps/d.pem", "bytes\n"),
        ("apps/e.yaml", "a: b # why\n---\nc: d\n"),
    ];
    for (file, text) in for_flux {
        encrypt(&sandbox, file, text, &format!("--age {key},{backup}"));
    }
    encrypt(&sandbox, "talos/secrets.yaml", "a: b\n", &format!("--age {admin},{bob}"));
    let tenants = encrypt(&sandbox, "clusters/prod/tenant.enc", "a: b\n", &format!("--age {backup}"));
    let [one, two] =
        ["one", "two"].map(|name| encrypt(&sandbox, "../part.yaml", &secret(name), &format!("{MANIFEST} --age {key}")));
    sandbox.write("clusters/prod/joined.yaml", format!("{}---\n{one}---\n{two}", config_map("clear", "a: b")));
    let inner =
        BASE64_STANDARD.encode(encrypt(&sandbox, "../inner.yaml", "a: canary-value\n", &format!("--age {key}")));
    sandbox
        .write("clusters/prod/outer.yaml", manifest("v1", "Secret", "outer", &format!("data:\n  value.yaml: {inner}")));
    sandbox.commit_all();
    let clear =
        |key_file: &str| for_flux.map(|(file, _)| run_as(&sandbox, key_file, &format!("sops decrypt {file}")).ok());
    let (before, built) = (clear("../backup.txt"), sandbox.run("gen key export").ok());
    sandbox.write("../old.txt", built);
    let objects = run_as(&sandbox, "../old.txt", "gen build --cluster prod --decrypt").ok();

    sandbox.run("gen key remove bob").ok();
    sandbox.run("gen key rotate --finish").ok();
    sandbox.write("../new.txt", sandbox.run("gen key export").ok());
    assert_eq!(sandbox.run(&format!("git grep -e {bob} -e {key} -e {inner}")).stdout, "");
    assert!(before == clear("../backup.txt") && before == clear("../new.txt"));
    assert_eq!(objects, run_as(&sandbox, "../new.txt", "gen build --cluster prod --decrypt").ok());
    assert!(sops_opens(&sandbox, "../new.txt", HUB_0));
    assert!(
        sops_opens(&sandbox, KEY_FILE, "talos/secrets.yaml")
            && !sops_opens(&sandbox, "../new.txt", "talos/secrets.yaml")
    );
    assert_eq!(sandbox.read("clusters/prod/tenant.enc"), tenants);
}

#[test]
#[ignore = "needs the peers"]
fn what_cannot_be_changed_is_named_and_stops_all_unless_it_is_skipped() {
    let (sandbox, bob) = with_bob();
    let own = encrypt(&sandbox, "private/bob.yaml", "a: b\n", &format!("--age {bob}"));
    let inline: String = own.lines().map(|line| format!("    {line}\n")).collect();
    sandbox.write("private/kustomization.yaml", format!("patches:\n- patch: |\n{inline}"));
    sandbox.commit_all();
    sandbox.run("gen key remove bob").refused(&["private/bob.yaml", "private/kustomization.yaml", "--skip"]);
    sandbox.run("gen key remove bob --skip privat").refused(&["no `privat`"]);
    let printed = sandbox.run("gen key remove bob --skip ./private/").ok();
    assert!(printed.split_once("Still exposed").unwrap().1.contains("private/bob.yaml"));
    assert_eq!(sandbox.read("private/bob.yaml"), own);
}

#[test]
#[ignore = "needs the peers"]
fn inputs_of_generators_and_patches_keep_a_rotation_from_finishing() {
    let (sandbox, _) = with_bob();
    let key = cluster_key(&sandbox, "prod");
    sandbox.run("gen key rotate").ok();
    sandbox.write(APP, kustomization("app", "app", &DECRYPTION.replace("my-key", "sops-age")));
    sandbox.write("app/base.yaml", manifest("v1", "Secret", "patched", ""));
    sandbox.write(
        "app/kustomization.yaml",
        "resources: [base.yaml]\npatches: [{path: patch.yaml}]\nsecretGenerator: [{name: made, namespace: default, envs: [a.env], files: [b.pem]}]\n",
    );
    let inputs = ["app/a.env", "app/b.pem", "app/patch.yaml"];
    for (file, text, flags) in
        [(inputs[0], "A=b\n", ""), (inputs[1], "bytes", ""), (inputs[2], &secret("patched"), MANIFEST)]
    {
        encrypt(&sandbox, file, text, &format!("{flags} --age {key}"));
    }
    sandbox.commit_all();
    sandbox.run("gen key rotate --finish").refused(&inputs);
    sandbox.run("gen key rotate").ok();
    sandbox.run("gen key rotate --finish").ok();
    sandbox.run("gen key verify").ok();
}

#[test]
#[ignore = "needs the peers"]
fn a_shared_file_stays_open_to_the_other_cluster_and_its_operators() {
    let (sandbox, _) = with_bob();
    sandbox.run("gen bootstrap --cluster staging --sops-type age").ok();
    for cluster in ["prod", "staging"] {
        let text = sandbox.read("gen.yaml");
        let (above, below) = text.split_once(&format!("  {cluster}:\n")).unwrap();
        sandbox.write(
            "gen.yaml",
            format!("{above}  {cluster}:\n{}", below.replacen("type: age", "type: age\n      paths: [shared]", 1)),
        );
    }
    sandbox.run("gen render").ok();
    encrypt(&sandbox, "shared/token.yaml", &secret("token"), &format!("{MANIFEST} --age {}", admin(&sandbox)));
    sandbox.commit_all();
    sandbox.run(&format!("gen key add {}", admin(&sandbox))).ok();
    for cluster in ["prod", "staging"] {
        sandbox.write(&format!("../{cluster}.txt"), sandbox.run(&format!("gen key export --cluster {cluster}")).ok());
    }
    let openers =
        || ["../prod.txt", "../staging.txt", "../bob.txt"].map(|key| sops_opens(&sandbox, key, "shared/token.yaml"));
    assert_eq!(openers(), [true, true, true]);
    sandbox.run("gen key remove bob --cluster prod").ok();
    assert_eq!(openers(), [false, true, true]);
    sandbox.run("gen key remove bob").ok();
    assert_eq!(openers(), [false, false, false]);
    assert!(!sandbox.findings().iter().any(|(rule, _)| rule == "wrong-recipients"));
}

#[test]
#[ignore = "needs the peers"]
fn the_users_rules_follow_their_files_and_key_groups_keep_their_threshold() {
    let (sandbox, key) = live_repository();
    let [bob, second] = ["../bob.txt", "../second.txt"].map(|file| age_key(&sandbox, file));
    let rules = format!(
        "keys:\n  - &prod {key} # the cluster\n  - &bob {bob}\ncreation_rules:\n  - path_regex: both\n    key_groups:\n      \
         - age: [*prod, *bob]\n      - age: [{second}]\n  - path_regex: list\n    key_groups:\n      - age:\n          - *bob\n          \
         - *prod\n  - age: >-\n      {bob},\n      {key}\n"
    );
    sandbox.write("vault/.sops.yaml", rules);
    let files = ["vault/both.yaml", "vault/list.yaml", "vault/other.yaml"];
    let create = |file: &str| {
        sandbox.write(file, "a: b\n");
        sandbox.run(&format!("sops --config vault/.sops.yaml encrypt --in-place {file}")).ok();
    };
    files.into_iter().for_each(create);
    sandbox.commit_all();
    sandbox.run("gen bootstrap --sops-key ../cluster.agekey").ok();
    sandbox.run(&format!("gen key add {bob} --name bob")).ok();
    assert!(sops_opens(&sandbox, "../bob.txt", APP_SECRET) && sandbox.read(".sops.yaml").contains(" # prod\n"));
    sandbox.run("gen key remove bob").refused(&["vault/both.yaml", "2 groups"]);
    sandbox.run("env SOPS_AGE_KEY_FILE=../second.txt gen key remove bob").ok();
    sandbox.run("gen check --strict").ok();
    assert!(
        sandbox.read("vault/.sops.yaml").contains(&format!("&prod {} # the cluster", cluster_key(&sandbox, "prod")))
    );

    sandbox.write("../new.txt", sandbox.run("gen key export").ok());
    sandbox.write("../two.txt", sandbox.read("../new.txt") + &sandbox.read("../second.txt"));
    for _ in ["as rewritten", "as made anew by the rules"] {
        assert_eq!(files.map(|file| sops_opens(&sandbox, "../new.txt", file)), [false, true, true]);
        assert!(sops_opens(&sandbox, "../two.txt", files[0]));
        assert!(files.iter().all(|file| !sandbox.read(file).contains(&bob) && !sandbox.read(file).contains(&key)));
        files.into_iter().for_each(create);
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_rotation_stops_where_a_copy_of_the_key_would_be_left_behind() {
    let (sandbox, key) = live_repository();
    sandbox.run("gen bootstrap --sops-key ../cluster.agekey").ok();
    let elsewhere = kustomization("team", "team", DECRYPTION).replace("namespace: flux-system", "namespace: team");
    sandbox.write(
        "clusters/prod/team.yaml",
        elsewhere.replace("name: flux-system}", "name: flux-system, namespace: flux-system}"),
    );
    encrypt(&sandbox, "team/token.yaml", &secret("team"), &format!("{MANIFEST} --age {key}"));
    sandbox.commit_all();
    sandbox.run("gen key rotate").refused(&["team/token.yaml", "would not get the new key"]);
    sandbox.run("gen key rotate --skip team --dry-run").ok();
    encrypt(
        &sandbox,
        "apps/key.yaml",
        &secret("my-key").replace("default", "flux-system"),
        &format!("{MANIFEST} --age {key}"),
    );
    sandbox.commit_all();
    sandbox.run("gen key rotate --skip team").refused(&["apps/key.yaml", "would put the old key back"]);
}

#[test]
#[ignore = "needs the peers"]
fn nobody_is_removed_while_an_operator_uses_the_key_that_they_could_open() {
    let (sandbox, _) = live_repository();
    sandbox.write(KEY_FILE, sandbox.read("../cluster.agekey"));
    assert!(
        sandbox.run("gen bootstrap --sops-key ../cluster.agekey").stderr.contains("also that of the operator admin")
    );
    for name in ["bob", "alice"] {
        sandbox.run(&format!("gen key add {} --name {name}", age_key(&sandbox, &format!("../{name}.txt")))).ok();
    }
    sandbox.run("gen key remove bob").refused(&["gen key remove admin"]);
    for name in ["admin", "bob"] {
        run_as(&sandbox, "../alice.txt", &format!("gen key remove {name}")).ok();
    }
    assert_eq!(
        [KEY_FILE, "../bob.txt", "../alice.txt"].map(|key| sops_opens(&sandbox, key, APP_SECRET)),
        [false, false, true]
    );
    sandbox.run("gen check --strict").ok();
}

#[test]
fn a_file_that_was_merged_beside_a_removal_takes_no_new_value_until_it_is_closed() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("gen bootstrap --repo . --cluster prod --url {URL} --sops-type age")).ok();
    let bob = age_key(&sandbox, "../bob");
    sandbox.run(&format!("gen key add {bob} --name bob")).ok();
    sandbox.write("../bob", sandbox.read("../bob") + &sandbox.run("gen key export").ok());
    sandbox.run("gen key remove bob --branch leave").ok();
    sandbox.git("switch main");
    let commands = ["gen secret set default/late a", "gen secret set default/early a --bootstrap"];
    commands.iter().for_each(|command| drop(sandbox.feed(command, "old").ok()));
    sandbox.git("merge --no-edit leave");
    commands.iter().for_each(|command| drop(sandbox.feed(command, "new").refused(&[&bob, "gen key remove RECIPIENT"])));
    assert_eq!([sandbox.run("gen key verify").status, sandbox.run("gen check").status], [Some(1); 2]);
    assert!(sandbox.findings().iter().all(|(rule, _)| rule == "wrong-recipients"));
    sandbox.run(&format!("gen key remove {bob}")).ok();
    commands.iter().for_each(|command| drop(sandbox.feed(command, "new").ok()));
    for file in ["bundles/prod/secrets/default/late.sops.yaml", "bootstrap/prod/secrets/default/early.sops.yaml"] {
        sandbox.run(&format!("env HOME=/absent SOPS_AGE_KEY_FILE=../bob gen secret decrypt {file}")).refused(&[]);
    }
    sandbox.run("gen key verify").ok();
    sandbox.run("gen secret remove bootstrap/prod/sops-age.sops.yaml").refused(&["gen key rotate"]);
}

#[test]
fn an_operator_of_one_cluster_does_not_get_a_later_one() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.run("gen bootstrap --cluster staging").ok();
    sandbox.run(&format!("gen key add {} --name sam --cluster staging", age_key(&sandbox, "../sam"))).ok();
    sandbox.run("gen bootstrap --cluster later").ok();
    assert_eq!(sandbox.yaml("gen.yaml")["clusters"]["later"]["operators"], serde_json::json!(["admin"]));
}
