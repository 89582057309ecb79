//! `gen check` on generated files.

use crate::support::*;

const NAMESPACES: &str = "clusters/prod/gen/namespaces.yaml";

#[test]
fn stale_edited_and_missing_files_are_each_named_without_a_key() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.remove(KEY_FILE);
    sandbox.edit("gen.yaml", "- cosmos", "- cosmos\n      - web");
    sandbox.edit(SYNC, "prune: true", "prune: false");
    sandbox.remove("clusters/prod/gen/bundles.yaml");
    sandbox.remove(HUB_0);
    let before = sandbox.snapshot("..");
    let expected = [
        ("missing-file", HUB_0),
        ("edited-file", SYNC),
        ("missing-file", "clusters/prod/gen/bundles.yaml"),
        ("build-failed", "clusters/prod/gen/kustomization.yaml"),
        ("stale-file", NAMESPACES),
    ];
    assert_eq!(sandbox.findings(), expected.map(|(rule, file)| finding(rule, file)));
    assert!(before == sandbox.snapshot(".."));
}

#[test]
fn a_clear_value_in_a_generated_sops_file_is_found_and_not_shown() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit(HUB_0, "\ndata:\n", "\ndata:\n    extra: canary\n");
    assert_eq!(sandbox.findings(), [finding("edited-file", HUB_0), finding("unencrypted-value", HUB_0)]);
    assert!(!sandbox.run("gen check").stdout.contains("canary"));
}

#[test]
fn files_as_editors_and_checkouts_save_them_are_no_finding_and_no_change() {
    let sandbox = Sandbox::bootstrapped();
    let clean = sandbox.snapshot("");
    for form in 0..3 {
        for (path, bytes) in &clean {
            sandbox.write(path, &encodings(str::from_utf8(bytes).unwrap())[form]);
        }
        assert_eq!(sandbox.findings(), []);
        assert_eq!(sandbox.run("gen render").ok(), "Nothing to change.\n");
    }
}

#[test]
fn shared_files_may_be_reformatted_but_must_keep_gens_part() {
    let sandbox = Sandbox::bootstrapped();
    let mut rules = sandbox.yaml(".sops.yaml");
    rules["creation_rules"]
        .as_array_mut()
        .unwrap()
        .insert(0, serde_json::json!({"path_regex": "^talos/", "age": "age1mine"}));
    sandbox.write(".sops.yaml", serde_yaml::to_string(&rules).unwrap());
    assert_eq!(sandbox.findings(), []);
    sandbox.edit(".sops.yaml", "^talos/", "yaml$");
    sandbox.edit("clusters/prod/flux-system/kustomization.yaml", "- gotk-sync.yaml\n", "");
    assert_eq!(
        sandbox.findings().into_iter().filter(|(rule, _)| rule == "stale-file").collect::<Vec<_>>(),
        [finding("stale-file", ".sops.yaml"), finding("stale-file", "clusters/prod/flux-system/kustomization.yaml")]
    );
    sandbox.commit_all();
    sandbox.run("gen render").ok();
    assert_eq!(
        (sandbox.findings(), &sandbox.yaml(".sops.yaml")["creation_rules"][5]["age"]),
        (vec![], &"age1mine".into())
    );
}

#[test]
fn a_rule_can_be_ignored_for_some_paths() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit(SYNC, "prune: true", "prune: false");
    sandbox.write(
        NAMESPACES,
        sandbox.read(NAMESPACES) + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: web}}\n",
    );
    sandbox.edit(
        "gen.yaml",
        "clusters:",
        "check:\n  ignore:\n    - {rule: edited-file, path: '**/gen/*', reason: test}\nclusters:",
    );
    assert_eq!(sandbox.findings(), [finding("edited-file", SYNC)]);
    sandbox.edit("gen.yaml", "edited-file", "edited-files");
    sandbox.run("gen check").refused(&["did you mean `edited-file`?"]);
}
