//! The settings under `flux` in gen.yaml keep their effect, and so do edits to a vendored file.

use crate::adopt::{COMPONENTS, exported, live_repository};
use crate::support::*;

const LISTING: &str = "clusters/prod/flux-system/kustomization.yaml";
const FEWER: &str = "components: [source-controller, kustomize-controller]";

fn state(sandbox: &Sandbox, setting: &str) {
    sandbox.edit("gen.yaml", "    flux:\n", &format!("    flux:\n      {setting}\n"));
}

fn upgrade(sandbox: &Sandbox, version: &str, export_flags: &str, flags: &str) -> Output {
    sandbox.feed(&format!("gen flux upgrade --from - {flags}"), &exported(sandbox, version, export_flags))
}

/// An adopted cluster with a vendored Flux of an earlier version.
fn adopted(flags: &str) -> Sandbox {
    let (sandbox, _) = live_repository();
    sandbox.write(COMPONENTS, exported(&sandbox, "v2.7.0", flags));
    sandbox.commit_all();
    sandbox.run("gen bootstrap").ok();
    sandbox
}

#[test]
#[ignore = "needs the peers"]
fn an_export_without_the_clusters_options_is_refused_with_the_flags_that_keep_them() {
    let sandbox = Sandbox::bootstrapped();
    for setting in [
        "registry: example.com/flux",
        "imagePullSecret: pull",
        "tolerationKeys: [a, b]",
        "watchAllNamespaces: false",
        "networkPolicy: false",
        "clusterDomain: eu.local",
        "logLevel: debug",
        "components: [kustomize-controller, source-controller, image-reflector-controller]",
    ] {
        state(&sandbox, setting);
    }
    sandbox.run("gen render").ok();
    let settings = |sandbox: &Sandbox| sandbox.yaml("gen.yaml")["clusters"]["prod"]["flux"].as_object().unwrap().len();
    let before = settings(&sandbox);
    // The second time, the file is vendored already.
    for version in ["v2.8.9", "v2.9.0"] {
        let message = upgrade(&sandbox, version, "", "--force").refused(&["`registry`", "`tolerationKeys`"]);
        let flags = message.split("--export ").nth(1).unwrap().split('`').next().unwrap();
        upgrade(&sandbox, version, flags, "").ok();
        assert_eq!(settings(&sandbox), before + 1);
        sandbox.run("gen check --strict").ok();
    }
}

#[test]
#[ignore = "needs the peers"]
fn an_option_that_only_the_vendored_file_has_is_kept_until_gen_yaml_changes_it() {
    let sandbox = adopted("--registry example.com/flux");
    sandbox.edit("gen.yaml", "      registry: example.com/flux\n", "");
    sandbox.commit_all();
    sandbox.run("gen check --strict").ok();
    upgrade(&sandbox, "v2.8.0", "", "").refused(&["--registry=example.com/flux"]);
    state(&sandbox, "registry: other.example.com/flux");
    sandbox.commit_all();
    sandbox.run("gen flux upgrade").refused(&["`registry` has no effect"]);
    upgrade(&sandbox, "v2.8.0", "--registry other.example.com/flux", "").ok();
    sandbox.run("gen flux upgrade").ok();
    assert!(sandbox.read(COMPONENTS).contains("other.example.com/flux/source-controller"));
}

#[test]
#[ignore = "needs the peers"]
fn an_upgrade_waits_until_edits_by_hand_are_patches() {
    let sandbox = adopted("");
    let original = sandbox.read(COMPONENTS);
    let extra = format!("{original}---\n{}", config_map("extra", "a: b"));
    for (edited, part) in [
        (extra, "the ConfigMap extra was added"),
        (original.replacen("memory: 1Gi", "memory: 2Gi", 1), "limits.memory` of the Deployment source-controller"),
        (
            original.replacen("            cpu: 1000m\n", "", 1),
            "limits.cpu` of the Deployment source-controller was removed",
        ),
        (
            original.replacen("- --log-encoding=json\n", "- --log-encoding=json\n        - --concurrent=9\n", 1),
            "args[]",
        ),
    ] {
        sandbox.write(COMPONENTS, edited);
        sandbox.commit_all();
        sandbox.run("gen flux upgrade").refused(&[COMPONENTS, part, "patches"]);
        upgrade(&sandbox, "v2.9.0", "", "").refused(&[part]);
    }
    assert!(sandbox.run("gen flux upgrade --force --dry-run").stderr.contains("an edit is dropped"));
    sandbox.feed("gen flux upgrade --from - --dry-run", &sandbox.read(COMPONENTS).replace("v2.7.0", "v2.9.0")).ok();

    let patch = "- {op: add, path: /spec/template/spec/containers/0/args/-, value: --concurrent=9}";
    let patches = format!("patches:\n- {{target: {{kind: Deployment, name: source-controller}}, patch: '{patch}'}}\n");
    sandbox.write(LISTING, sandbox.read(LISTING) + &patches);
    sandbox.commit_all();
    sandbox.run("gen flux upgrade").ok();
    assert!(sandbox.run("gen build --cluster prod").ok().contains("--concurrent=9"));
}

#[test]
#[ignore = "needs the peers"]
fn a_setting_that_a_vendored_file_does_not_follow_is_refused_when_new_and_warned_of_when_committed() {
    let sandbox = adopted("--toleration-keys a,b");
    for setting in ["registry: example.com/flux", "watchAllNamespaces: false", "interval: 5m", FEWER] {
        state(&sandbox, setting);
        sandbox.run("gen render").refused(&["gen.yaml:", "has no effect"]);
        sandbox.git("restore gen.yaml");
    }
    sandbox.edit("gen.yaml", "v2.7.0", "v2.7.5");
    sandbox.run("gen render").refused(&["`version` has no effect", "gen flux upgrade"]);
    sandbox.git("restore gen.yaml");

    // Neither what agrees with the file nor a later version in it is a fault.
    state(&sandbox, "networkPolicy: true\n      interval: 60s");
    sandbox.run("gen render").ok();
    sandbox.write(COMPONENTS, exported(&sandbox, "v2.9.0", "--toleration-keys b,a"));
    state(&sandbox, "imagePullSecret: pull");
    sandbox.commit_all();
    assert_eq!(sandbox.findings(), [finding("ignored-setting", "gen.yaml")]);
    sandbox.run("gen render").ok();
    let patch = "- {op: add, path: /spec/template/spec/imagePullSecrets, value: [name: pull]}";
    sandbox.write(
        LISTING,
        sandbox.read(LISTING) + &format!("patches:\n- {{target: {{kind: Deployment}}, patch: '{patch}'}}\n"),
    );
    sandbox.run("gen check --strict").ok();
}

#[test]
fn a_setting_for_an_external_flux_is_refused_unless_its_instance_agrees() {
    let sandbox = Sandbox::new();
    let flux = "flux: {manifests: external, clusterDomain: eu.local, registry: example.com/flux}";
    sandbox.write("gen.yaml", format!("version: 1\ngit: {{url: '{URL}'}}\nclusters:\n  prod: {{{flux}}}\n"));
    sandbox.run("gen bootstrap --repo .").refused(&["`registry` has no effect", "external"]);
    sandbox.edit("gen.yaml", ", registry: example.com/flux", "");
    sandbox.run("gen bootstrap --repo .").ok();
    let spec = "spec: {distribution: {version: 2.x, registry: example.com/flux}}";
    sandbox.write("clusters/prod/flux.yaml", manifest("fluxcd.controlplane.io/v1", "FluxInstance", "flux", spec));
    sandbox.commit_all();
    sandbox.edit("gen.yaml", "eu.local", "eu.local, registry: example.com/flux");
    sandbox.run("gen render").ok();
}

fn with_provider() -> Sandbox {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write(APP, kustomization("app", "app", ""));
    sandbox.write("app/base.yaml", config_map("base", "a: b"));
    sandbox.write(
        "app/chat.yaml",
        manifest("notification.toolkit.fluxcd.io/v1beta3", "Provider", "chat", "spec: {type: slack}"),
    );
    sandbox.commit_all();
    sandbox
}

#[test]
fn a_component_stays_while_git_has_objects_of_its_kinds() {
    let sandbox = with_provider();
    state(&sandbox, FEWER);
    sandbox.run("gen render --force").refused(&["app/chat.yaml:1", "Provider default/chat"]);
    sandbox.remove("app/chat.yaml");
    sandbox.run("gen render").refused(&["Provider default/chat", "commit"]);
    sandbox.git("commit --message gone app/chat.yaml");
    sandbox.run("gen render").ok();
}

#[test]
fn a_component_stays_while_a_part_that_is_not_built_may_need_it_unless_forced() {
    let sandbox = Sandbox::bootstrapped();
    let source = manifest(
        "source.toolkit.fluxcd.io/v1",
        "GitRepository",
        "team",
        "spec: {interval: 1m, url: 'https://git.example.com/team'}",
    );
    let team = kustomization("team", "", "").replace("name: flux-system}", "name: team, namespace: default}");
    sandbox.write(APP, format!("{source}---\n{team}"));
    sandbox.commit_all();
    state(&sandbox, FEWER);
    sandbox.run("gen render").refused(&["Kustomization flux-system/team was not built", "HelmRelease", "--force"]);
    sandbox.run("gen render --force").ok();
    sandbox.run("gen check").ok();
}

#[test]
#[ignore = "needs the peers"]
fn an_export_without_a_component_is_refused_while_git_has_objects_of_its_kinds() {
    let sandbox = with_provider();
    let fewer = "--components source-controller,kustomize-controller";
    upgrade(&sandbox, "v2.9.0", fewer, "--allow-removed-apis --force").refused(&["Provider default/chat"]);
    sandbox.remove("app/chat.yaml");
    upgrade(&sandbox, "v2.9.0", fewer, "").refused(&["Provider default/chat"]);
    sandbox.commit_all();
    upgrade(&sandbox, "v2.9.0", fewer, "").ok();
}

#[test]
fn flux_does_not_move_out_of_a_namespace_that_holds_the_users_objects_unless_forced() {
    let sandbox = with_provider();
    state(&sandbox, "namespace: gitops");
    sandbox.run("gen render").refused(&["prune the Namespace flux-system", "Kustomization flux-system/app", "--force"]);
    sandbox.commit_all();
    sandbox.run("gen render").refused(&["Kustomization flux-system/app"]);
    // The user's Kustomization still names the source in the old namespace, so it must move in the same commit.
    sandbox.run("gen render --force").refused(&["missing-source", "--no-commit"]);
    sandbox.run("gen render --force --no-commit").ok();
}
