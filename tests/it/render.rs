//! `gen render`.

use crate::support::*;

#[test]
fn scaling_down_and_up_keeps_node_ids_without_any_key() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.remove(KEY_FILE);
    let before = (sandbox.snapshot("bundles"), sandbox.read("gen.lock"));
    sandbox.edit("gen.yaml", "replicas: 3", "replicas: 1");
    sandbox.run("gen render").ok();
    assert!(!sandbox.read("bundles/prod/node-keys/kustomization.yaml").contains("hub-1"));
    assert!(!sandbox.read("bundles/prod/node-keys/cosmos/hub-peers.yaml").contains("hub-1"));
    sandbox.run("gen check --strict").ok();
    sandbox.edit("gen.yaml", "replicas: 1", "replicas: 3");
    sandbox.run("gen render").ok();
    assert!(before == (sandbox.snapshot("bundles"), sandbox.read("gen.lock")));
    sandbox.edit("gen.yaml", "replicas: 3", "replicas: 4");
    assert!(sandbox.run("gen render").ok().contains("  cosmos/hub-3  "));
    assert_eq!((sandbox.commits(), sandbox.git("status --short").as_str()), (4, ""));
}

#[test]
fn peers_follow_the_ordinals_the_port_and_the_domain() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit("gen.yaml", "replicas: 3", "replicas: 1\n        ordinalStart: 2\n        p2pPort: 30000");
    sandbox.edit("gen.yaml", "version: v2.8.8", "version: v2.8.8\n      clusterDomain: corp.example");
    sandbox.run("gen render").ok();
    let id = &sandbox.yaml("gen.lock")["clusters"]["prod"]["nodeKeys"]["cosmos/hub-2"];
    let expected = format!("{}@hub-p2p-2.cosmos.svc.corp.example:30000", id.as_str().unwrap());
    assert_eq!(sandbox.yaml("bundles/prod/node-keys/cosmos/hub-peers.yaml")["data"]["persistent_peers"], expected);
}

#[test]
fn a_dry_run_shows_the_change_and_writes_nothing() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit("gen.yaml", "branch: main", "branch: live");
    let before = sandbox.snapshot("..");
    assert!(sandbox.run("gen render --dry-run").ok().contains("-    branch: main\n+    branch: live\n"));
    assert!(before == sandbox.snapshot("..") && sandbox.commits() == 1);
}

#[test]
fn what_no_commit_wrote_goes_into_the_next_commit() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit("gen.yaml", "name: hub", "name: spoke");
    sandbox.run("gen render --no-commit").ok();
    sandbox.run("gen bootstrap --cluster second --no-commit").ok();
    assert!(sandbox.commits() == 1 && sandbox.git("diff --cached --name-only").is_empty());
    assert!(!sandbox.exists("bundles/prod/node-keys/cosmos/hub-peers.yaml") && sandbox.exists(HUB_0));
    sandbox.run("gen render --message 'chore: rename'").ok();
    assert_eq!(
        (sandbox.git("log -1 --format=%s").as_str(), sandbox.git("status --short").as_str()),
        ("chore: rename", "")
    );
}

#[test]
fn a_hand_edit_stops_it_and_the_patch_that_is_shown_keeps_the_edit() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit(SYNC, "  url:", "  verify:\n    mode: HEAD\n  url:");
    let edited = sandbox.read(SYNC);
    let message = sandbox.run("gen bootstrap").refused(&[&format!("{SYNC}:12"), "--force"]);
    assert_eq!(sandbox.read(SYNC), edited);
    let patch: String =
        message.lines().filter_map(|line| line.strip_prefix("    ")).map(|line| format!("{line}\n")).collect();
    let kustomization = "clusters/prod/flux-system/kustomization.yaml";
    sandbox.write(kustomization, sandbox.read(kustomization) + &patch);
    sandbox.run("gen render --force").ok();
    assert!(!sandbox.read(SYNC).contains("verify") && sandbox.read(kustomization).ends_with(&patch));
    assert!(sandbox.run("gen build clusters/prod/flux-system").ok().contains("  verify:\n    mode: HEAD\n"));
}

#[test]
fn a_missing_or_unreadable_key_is_never_made_anew() {
    let sandbox = Sandbox::bootstrapped();
    for file in [HUB_0, CLUSTER_KEY] {
        sandbox.remove(file);
        sandbox.run("gen render --force").refused(&[file, "gen.lock lists", "git checkout"]);
        sandbox.write(file, "kind: ConfigMap\n");
        sandbox.run("gen render --force").refused(&[file, "not encrypted"]);
        sandbox.git("restore .");
    }
}

#[test]
fn a_lost_lock_comes_back_from_the_keys_themselves() {
    let mut sandbox = Sandbox::bootstrapped();
    let before = sandbox.snapshot("");
    sandbox.remove("gen.lock");
    sandbox.run("gen render").ok();
    assert!(before == sandbox.snapshot(""));
    sandbox.remove("gen.lock");
    sandbox.set_var("HOME", sandbox.path("../tmp"));
    sandbox.run("gen render").refused(&[CLUSTER_KEY, "no key here opens"]);
}

#[test]
fn it_never_changes_recipients_keys_or_the_cluster_path() {
    let sandbox = Sandbox::bootstrapped();
    let other = age_key(&sandbox, "../other.txt");
    let cases = [
        ("operators:\n", format!("operators:\n  new: {other}\n"), "recipients are not those"),
        ("  prod:\n", "  prod:\n    sops: {type: age}\n".to_owned(), "another type"),
        ("  prod:\n", "  prod:\n    path: elsewhere\n".to_owned(), "git mv"),
        ("  prod:\n", "  renamed:\n".to_owned(), "gone from gen.yaml"),
    ];
    for (old, new, expected) in cases {
        sandbox.edit("gen.yaml", old, &new);
        sandbox.run("gen render --force").refused(&[expected]);
        assert_eq!(sandbox.git("status --short"), " M gen.yaml");
        sandbox.git("restore .");
    }
}

#[test]
fn a_retired_cluster_leaves_the_lock_and_the_rules() {
    let sandbox = Sandbox::bootstrapped();
    let before = ["gen.yaml", "gen.lock", ".sops.yaml"].map(|file| sandbox.read(file));
    sandbox.run("gen bootstrap --cluster old").ok();
    sandbox.write("gen.yaml", &before[0]);
    sandbox.git("rm -r clusters/old bootstrap/old bundles/old");
    sandbox.run("gen render").ok();
    assert_eq!(before, ["gen.yaml", "gen.lock", ".sops.yaml"].map(|file| sandbox.read(file)));
}

#[test]
fn changing_the_kind_of_node_keys_keeps_the_keys() {
    let sandbox = Sandbox::bootstrapped();
    let key = sandbox.decrypted(HUB_0)["data"].clone();
    sandbox.edit("gen.yaml", "replicas: 3", "replicas: 3\n        kind: Secret");
    assert!(sandbox.findings().contains(&finding("stale-file", HUB_0)));
    sandbox.run("gen render").ok();
    let secret = sandbox.decrypted(HUB_0);
    assert!(secret["kind"] == "Secret" && secret["stringData"] == key);
}

#[test]
fn a_plan_that_flux_could_not_build_is_refused() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit("gen.yaml", "replicas: 3", "replicas: 2");
    for (path, text, expected) in [
        ("clusters/prod/values.yaml", "replicas: 1\n", "values.yaml:1"),
        (".sourceignore", "/*\n!/clusters/\n", ".sourceignore"),
    ] {
        sandbox.write(path, text);
        sandbox.run("gen render").refused(&[expected, "would not build"]);
        sandbox.remove(path);
    }
    sandbox.write("clusters/prod/remote/kustomization.yaml", "resources: ['https://example.com/org/repo?ref=v1']");
    let output = sandbox.run("gen render");
    assert!(output.stderr.contains("not built") && output.status == Some(0));
}

#[test]
fn it_writes_through_no_symbolic_link() {
    let sandbox = Sandbox::new();
    for target in ["../home", "docs"] {
        sandbox.write("docs/a.txt", "");
        std::os::unix::fs::symlink(target, sandbox.path("bundles")).unwrap();
        sandbox.run("gen bootstrap --repo .").refused(&["bundles"]);
        sandbox.remove("bundles");
        assert_eq!(sandbox.snapshot("..").len(), 1);
    }
}

#[test]
fn vendored_and_external_installations_get_no_components() {
    let sandbox = Sandbox::new();
    let clusters =
        "clusters:\n  a: {flux: {manifests: external}}\n  b: {flux: {manifests: vendored, version: v2.9.4}}\n";
    sandbox.write("gen.yaml", format!("version: 1\ngit: {{url: '{URL}'}}\n{clusters}"));
    sandbox.run("gen bootstrap --repo . --cluster a").refused(&["gotk-components.yaml", "flux install --export"]);
    let own = "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}";
    sandbox.write("clusters/b/flux-system/gotk-components.yaml", own);
    sandbox.run("gen bootstrap --repo . --cluster a").ok();
    assert!(
        !sandbox.exists("clusters/a/flux-system") && sandbox.read("clusters/b/flux-system/gotk-components.yaml") == own
    );
    sandbox.run("gen check --strict").ok();
    assert_eq!(sandbox.git("status --short"), "");
}

#[test]
fn a_node_key_copied_over_another_is_refused() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write(&HUB_0.replace("hub-0", "hub-1"), sandbox.read(HUB_0));
    sandbox.run("gen render --force").refused(&["hub-1.sops.yaml", "holds cosmos/hub-0"]);
    sandbox.edit(&HUB_0.replace("hub-0", "hub-1"), "name: hub-0", "name: hub-1");
    sandbox.run("gen render --force").refused(&["hub-1.sops.yaml", "the same key"]);
}

#[test]
fn keys_that_are_lost_with_the_lock_are_not_made_anew() {
    for key in [HUB_0, CLUSTER_KEY] {
        let sandbox = Sandbox::bootstrapped();
        sandbox.remove("gen.lock");
        sandbox.remove(key);
        sandbox.run("gen render").refused(&[key, "git checkout"]);
    }
}

#[test]
fn an_emptied_configuration_does_not_strip_a_cluster() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write("gen.yaml", "");
    sandbox.run("gen bootstrap --repo . --cluster prod").refused(&["gen.yaml", "empty or missing"]);
}

#[test]
fn dropping_a_component_announces_the_crds_that_go_with_it() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit("gen.yaml", "    flux:\n", "    flux:\n      components: [source-controller, kustomize-controller]\n");
    let output = sandbox.run("gen render --dry-run");
    assert!(
        output.stderr.contains("delete these CRDs") && output.stderr.contains("helmreleases."),
        "{}",
        output.stderr
    );
    assert!(!output.stderr.contains("kustomizations."));
}

#[test]
fn a_time_that_a_yaml_tool_respelled_still_verifies() {
    let sandbox = Sandbox::bootstrapped();
    let clean = sandbox.decrypted(HUB_0);
    sandbox.write(HUB_0, sandbox.read(HUB_0).replace("Z\"\n", "+00:00\"\n"));
    assert!(sandbox.read(HUB_0).contains("+00:00"));
    assert_eq!(sandbox.decrypted(HUB_0), clean);
}
