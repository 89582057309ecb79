//! `gen bootstrap`.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

const HOST_KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAOhB7/zzhC+HXDdGOdLwJln5NYwm6UNXx3chmQSVTG4";

#[test]
fn an_empty_home_gets_one_commit_that_passes_the_check_and_stays_put() {
    let sandbox = Sandbox::new();
    let command = format!("gen bootstrap --repo new --cluster prod --url {URL} --node-keys cosmos/hub=3");
    let output = sandbox.run(&command);
    assert!(output.stderr.contains("Back it up") && output.stderr.contains("gen <gen@localhost>"));
    let printed = output.ok();
    let ids = sandbox.yaml("new/gen.lock")["clusters"]["prod"]["nodeKeys"].clone();
    assert_eq!(ids.as_object().unwrap().values().filter(|id| printed.contains(id.as_str().unwrap())).count(), 3);
    assert_eq!(sandbox.git("-C new log --format='%an <%ae> %D'"), "gen <gen@localhost> HEAD -> main");
    assert_eq!(sandbox.path(KEY_FILE).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    sandbox.run("gen check --strict --repo new").ok();

    let before = sandbox.snapshot("new");
    sandbox.run(&command).ok();
    sandbox.remove(KEY_FILE);
    sandbox.run(&command).ok();
    sandbox.run("gen render --repo new").ok();
    assert!(before == sandbox.snapshot("new") && !sandbox.exists(KEY_FILE));
    assert_eq!(
        (sandbox.git("-C new rev-list --count HEAD").as_str(), sandbox.git("-C new status --short").as_str()),
        ("1", "")
    );
}

#[test]
fn no_git_object_and_no_output_holds_a_private_key_or_the_token() {
    let sandbox = Sandbox::new();
    sandbox.write("../hosts", format!("example.com {HOST_KEY}"));
    let outputs = [
        sandbox.feed(
            &format!("gen bootstrap --repo . --cluster prod --url {URL} --node-keys cosmos/hub=1 --token-stdin"),
            "canary-token\n",
        ),
        sandbox
            .run("gen bootstrap --repo ../second --sops-type age --url git@example.com:a.git --known-hosts ../hosts"),
    ];
    let mut seen: String = outputs.into_iter().map(|output| output.stderr.clone() + &output.ok()).collect();
    for repo in [".", "../second"] {
        seen += &sandbox.git(&format!("-C {repo} cat-file --batch-all-objects --batch"));
    }
    assert!(seen.contains("ENC[AES256_GCM"));
    for secret in ["PRIVATE KEY", "AGE-SECRET-KEY", "priv_key", "canary-token"] {
        assert!(!seen.contains(secret), "{secret}");
    }
    assert_eq!(
        sandbox.decrypted("bootstrap/prod/git-auth.sops.yaml")["stringData"],
        json!({"username": "git", "password": "canary-token"})
    );
}

#[test]
fn without_a_url_there_is_no_source_until_one_is_given() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run("gen bootstrap --repo .").ok().contains("--url URL"));
    let sync = "clusters/default/flux-system/gotk-sync.yaml";
    assert_eq!(sandbox.yaml(sync)["kind"], "Kustomization");
    assert_eq!(sandbox.findings(), [finding("no-git-url", "gen.yaml")]);
    assert_eq!(sandbox.run("gen check --strict").status, Some(1));
    sandbox.git("remote add origin https://user:canary@example.com/fleet.git");
    sandbox.run("gen render").ok();
    assert_eq!(sandbox.yaml(sync)["spec"]["url"], "https://example.com/fleet.git");
    sandbox.run("gen check --strict").ok();
}

#[test]
fn a_public_url_gets_no_credentials_and_the_root_decrypts_from_the_start() {
    let sandbox = Sandbox::bootstrapped();
    let sync = documents(&sandbox.read(SYNC));
    assert!(sync[0]["spec"]["secretRef"].is_null() && !sandbox.exists("bootstrap/prod/git-auth.sops.yaml"));
    assert_eq!(sync[1]["spec"]["decryption"], json!({"provider": "sops", "secretRef": {"name": "sops-gpg"}}));
}

#[test]
fn a_token_is_stored_again_only_when_it_differs() {
    let sandbox = Sandbox::bootstrapped();
    for (token, commits) in [("one\r\n", 2), ("one", 2), ("two", 3)] {
        sandbox.feed("gen bootstrap --token-stdin", token).ok();
        assert_eq!(sandbox.commits(), commits);
    }
    assert_eq!(sandbox.yaml(SYNC)["spec"]["secretRef"]["name"], "flux-system");
    sandbox
        .run("gen bootstrap --url https://other.example.com/a.git")
        .refused(&["git-auth.sops.yaml", "not for https://other.example.com"]);
    sandbox.remove(KEY_FILE);
    sandbox.feed("gen bootstrap --token-stdin", "three").refused(&["git-auth.sops.yaml", "not compared or stored"]);
    assert_eq!(sandbox.commits(), 3);
}

#[test]
fn an_ssh_url_gets_a_deploy_key_and_only_its_own_host_key() {
    let sandbox = Sandbox::new();
    let command = "gen bootstrap --repo . --url git@example.com:acme/fleet.git";
    sandbox.run(command).refused(&["ssh-keyscan -p 22 example.com"]);
    assert!(sandbox.snapshot("..").is_empty() && !sandbox.exists(".git"));
    sandbox.write("../home/.ssh/known_hosts", format!("private.example.net {HOST_KEY}\nexample.com {HOST_KEY}\n"));
    let printed = sandbox.run(command).ok();
    let secret = &sandbox.decrypted("bootstrap/default/git-auth.sops.yaml")["stringData"];
    assert_eq!(secret["known_hosts"], format!("example.com {HOST_KEY}\n"));
    assert!(printed.contains(secret["identity.pub"].as_str().unwrap()));
    assert_eq!(sandbox.yaml("gen.yaml")["git"]["url"], "ssh://git@example.com/acme/fleet.git");
    sandbox.remove("bootstrap/default/git-auth.sops.yaml");
    sandbox.run("gen render").refused(&["git-auth.sops.yaml", "gen.lock lists"]);
}

#[test]
fn more_clusters_leave_the_first_and_the_users_comments_alone() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit("gen.yaml", "  prod:", "  # the big one\n  prod:  # careful");
    let before = ["bootstrap/prod", "bundles/prod", "clusters/prod"].map(|dir| sandbox.snapshot(dir));
    let other = age_key(&sandbox, "../other.txt");
    sandbox.run("gen bootstrap --cluster staging --sops-type age").ok();
    sandbox.run(&format!("gen bootstrap --cluster edge --recipient lab={other}")).ok();
    assert!(before == ["bootstrap/prod", "bundles/prod", "clusters/prod"].map(|dir| sandbox.snapshot(dir)));
    assert!(sandbox.read("gen.yaml").contains("  # the big one\n  prod:  # careful\n"));
    let clusters = &sandbox.yaml("gen.yaml")["clusters"];
    assert_eq!((&clusters["prod"]["operators"], &clusters["edge"]["operators"]), (&json!(["admin"]), &json!(["lab"])));
    sandbox.run("gen secret decrypt bootstrap/edge/sops-gpg.sops.yaml").refused(&[&other]);
    sandbox.run("gen check --strict").ok();
    sandbox.run("gen bootstrap").refused(&["several clusters"]);
    sandbox.run(&format!("gen bootstrap --cluster prod --recipient {other}")).refused(&["not an operator"]);
    assert_eq!(sandbox.commits(), 3);
}

#[test]
fn the_operator_is_the_first_identity_that_sops_would_find() {
    let mut sandbox = Sandbox::new();
    let recipient = age_key(&sandbox, "../mine.txt");
    sandbox.set_var("SOPS_AGE_KEY_FILE", "../absent.txt");
    sandbox.run("gen bootstrap --repo .").refused(&["SOPS_AGE_KEY_FILE"]);
    sandbox.set_var("SOPS_AGE_KEY_FILE", "../mine.txt");
    sandbox.run("gen bootstrap --repo .").ok();
    assert_eq!(sandbox.yaml("gen.yaml")["operators"]["admin"], recipient);
    assert!(!sandbox.exists(KEY_FILE));
    for bytes in encodings(&sandbox.read("../mine.txt")) {
        sandbox.write("../mine.txt", bytes);
        assert_eq!(sandbox.decrypted("bootstrap/default/sops-gpg.sops.yaml")["kind"], "Secret");
    }
}

#[test]
fn a_url_is_cloned_and_not_pushed_to() {
    let sandbox = Sandbox::new();
    sandbox.git("init --bare --initial-branch master ../remote/infra.git");
    let command = format!("gen bootstrap --repo file://{} --url {URL}", sandbox.path("../remote/infra.git").display());
    sandbox.run(&format!("{command} --dry-run")).ok();
    assert!(!sandbox.exists("infra") && !sandbox.exists(KEY_FILE));
    sandbox.run(&command).ok();
    assert!(sandbox.run(&command).ok().contains("Nothing to change"));
    assert_eq!(sandbox.git("-C infra log --format=%D"), "HEAD -> main");
    assert_eq!(sandbox.git("-C ../remote/infra.git for-each-ref"), "");
}

#[test]
fn flux_follows_the_main_branch_and_not_the_review_branch() {
    let sandbox = Sandbox::new();
    sandbox.git("init --initial-branch master");
    sandbox.git("commit --allow-empty --message start");
    sandbox.git("switch --create review");
    sandbox.run(&format!("gen bootstrap --cluster prod --url {URL}")).ok();
    assert_eq!(sandbox.yaml(SYNC)["spec"]["ref"]["branch"], "master");
    assert_eq!(sandbox.git("rev-list --count master..review"), "1");
}

#[test]
fn a_new_folder_inside_another_repository_gets_its_own() {
    let sandbox = Sandbox::new();
    sandbox.git("init");
    sandbox.run("gen bootstrap --repo 'my fleet/é'").ok();
    assert!(sandbox.exists("my fleet/é/.git") && sandbox.commits() == 0);
}

#[test]
fn the_users_own_files_in_the_cluster_path_are_respected() {
    let sandbox = Sandbox::new();
    sandbox.git("init");
    sandbox.write("base/kustomization.yaml", "resources: [ns.yaml]");
    sandbox.write("base/ns.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: cosmos}}");
    sandbox.write("clusters/prod/kustomization.yml", "resources:\n  - ../../base # mine\n");
    sandbox.write(".sops.yaml", "# mine\ncreation_rules:\n  - age: age1mine\n");
    sandbox.commit_all();
    sandbox
        .run(&format!("gen bootstrap --cluster prod --url {URL} --node-keys cosmos/hub=1 --node-keys other/hub=1"))
        .ok();
    assert_eq!(
        sandbox.read("clusters/prod/kustomization.yml"),
        "resources:\n  - ../../base # mine\n  - flux-system\n  - gen\n"
    );
    let namespaces = documents(&sandbox.read("clusters/prod/gen/namespaces.yaml"));
    assert_eq!(namespaces.iter().map(|object| &object["metadata"]["name"]).collect::<Vec<_>>(), ["other"]);
    let rules = sandbox.read(".sops.yaml");
    assert!(rules.starts_with("# mine\n") && rules.ends_with("  - age: age1mine\n"));
    sandbox.run("gen check --strict").ok();
}

#[test]
fn an_installation_of_flux_that_is_not_the_clusters_own_stops_it_even_with_force() {
    for path in ["clusters/flux-system/gotk-sync.yaml", "clusters/prod/eu/flux-system/gotk-sync.yaml"] {
        let sandbox = Sandbox::new();
        sandbox.write(path, "# by flux");
        sandbox.run("gen bootstrap --repo . --cluster prod --force").refused(&[path, "another installation of Flux"]);
        assert_eq!(sandbox.snapshot("..").len(), 1);
    }
}

#[test]
fn bad_flags_are_refused_and_nothing_is_written() {
    let sandbox = Sandbox::new();
    let cases = [
        ("--cluster Prod_1", "--cluster"),
        ("--cluster ../up", "--cluster"),
        ("--url example.com/a", "--url"),
        ("--url https://me:canary@example.com/a.git", "--token-stdin"),
        ("--recipient age1typo", "--recipient"),
        ("--recipient AGE-SECRET-KEY-1CANARY", "private key"),
        ("--recipient 0123456789012345678901234567890123456789", "neither in keys/"),
        ("--node-keys hub=3", "NAMESPACE/NAME=REPLICAS"),
        ("--node-keys a/b=-1", "number of replicas"),
        ("--node-keys a/b=1 --node-keys a/b=2", "twice"),
        ("--path .", "overlaps"),
        ("--path ../outside", "inside the repository"),
        ("--sync-branch a..b", "branch name"),
        ("--token-stdin", "one line"),
    ];
    for (flags, expected) in cases {
        let message = sandbox.run(&format!("gen bootstrap --repo new {flags}")).refused(&[expected]);
        assert!(!message.to_lowercase().contains("canary"), "{message}");
        assert!(sandbox.snapshot("..").is_empty() && !sandbox.exists("new"), "{flags}");
    }
}

#[test]
fn names_that_look_like_other_types_stay_strings() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!(
            "gen bootstrap --repo . --cluster yes --url {URL} --sync-branch 1.10 --node-keys 0123/no=1 --path 'a: b/#c'"
        ))
        .ok();
    let sync = documents(&sandbox.read("a: b/#c/flux-system/gotk-sync.yaml"));
    assert_eq!((&sync[0]["spec"]["ref"]["branch"], &sync[1]["spec"]["path"]), (&json!("1.10"), &json!("./a: b/#c")));
    for file in ["a: b/#c/gen/namespaces.yaml", "bundles/yes/node-keys/0123/no-0.sops.yaml", "gen.yaml"] {
        assert!(sandbox.read(file).contains(" \"0123\"\n"), "{file}");
    }
    assert!(sandbox.read("gen.lock").contains("\"yes\":"));
    sandbox.run("gen check --strict").ok();
}
