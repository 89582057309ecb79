//! `gen init`.

use serde_json::{Value, json};

use crate::helm::write_chart;
use crate::support::*;

/// Runs it, and returns the settings that it wrote. No other file may change, in the repository or in HOME.
#[track_caller]
fn init(sandbox: &Sandbox, flags: &str) -> Value {
    let before = sandbox.snapshot("..");
    let shown = sandbox.run(&format!("gen init --dry-run {flags}")).ok();
    assert_eq!(sandbox.snapshot(".."), before);
    sandbox.run(&format!("gen init {flags}")).ok();
    let mut after = sandbox.snapshot("..");
    assert_eq!((after.remove("fleet/gen.yaml"), after), (Some(shown.into_bytes()), before));
    sandbox.yaml("gen.yaml")
}

fn upgrade_plan(version: &str) -> String {
    manifest("upgrade.cattle.io/v1", "Plan", "server", &format!("spec: {{version: {version}}}"))
}

fn source(api: &str, kind: &str, name: &str, url: &str) -> String {
    let metadata = format!("metadata: {{name: {name}, namespace: flux-system}}");
    format!(
        "apiVersion: source.toolkit.fluxcd.io/{api}\nkind: {kind}\n{metadata}\nspec: {{interval: 1m, url: '{url}'}}\n"
    )
}

#[test]
fn a_plain_repository_needs_no_setting_and_gets_no_commit() {
    let sandbox = Sandbox::with_app("");
    sandbox.git("init");
    sandbox.commit_all();
    assert_eq!(init(&sandbox, ""), json!({"version": 1}));
    assert_eq!((sandbox.commits(), sandbox.git("status --short")), (1, "?? gen.yaml".to_owned()));
    assert!(sandbox.read("gen.yaml").contains("#   clusters/prod\n"));

    // What the comments offer works, and a cluster that comes later is checked too.
    sandbox.write(
        "gen.yaml",
        sandbox.read("gen.yaml").replace("# kubernetes:", "kubernetes:").replace("# flux:", "flux:"),
    );
    sandbox.write("clusters/lab/flux-system/gotk-sync.yaml", sandbox.read(SYNC).replace("prod", "lab"));
    let (edited, printed) = (sandbox.read("gen.yaml"), sandbox.run("gen init").ok());
    assert!(
        printed.contains("stays as it is") && printed.contains("lab      clusters/lab   2.8   1.34\n"),
        "{printed}"
    );
    assert_eq!(sandbox.read("gen.yaml"), edited);
}

#[test]
fn it_ends_with_what_was_checked_and_what_to_do_next() {
    let sandbox = Sandbox::with_app("");
    sandbox.write("app/old.yaml", config_map("old", "port: 80"));
    sandbox.write("app/plan.yaml", upgrade_plan("v1.33.2+k3s1"));
    insta::assert_snapshot!(sandbox.run("gen init").ok() + "\n" + &sandbox.read("gen.yaml"));
}

#[test]
fn the_version_of_kubernetes_is_taken_only_where_it_is_certain() {
    let tuppr = manifest(
        "tuppr.home-operations.com/v1alpha1",
        "KubernetesUpgrade",
        "k",
        "spec: {kubernetes: {version: v1.36.4}}",
    );
    for (file, text, expected) in [
        ("app/plan.yaml", tuppr, json!("1.36")),
        ("app/plan.yaml", upgrade_plan("v1.30.1+rke2r1"), json!("1.30")),
        ("talos/talconfig.yaml", "talosVersion: v1.11.0\nkubernetesVersion: v1.35.4\n".to_owned(), json!("1.35")),
        ("app/plan.yaml", upgrade_plan("v1.11.0"), Value::Null),
        (
            "app/plan.yaml",
            upgrade_plan("v1.33.0+k3s1") + "---\n" + &upgrade_plan("v1.34.0+k3s1").replace("server", "agent"),
            Value::Null,
        ),
    ] {
        let sandbox = Sandbox::with_app("");
        sandbox.write(file, &text);
        assert_eq!(init(&sandbox, "")["kubernetes"], expected, "{text}");
    }
}

#[test]
fn clusters_of_different_versions_are_listed_and_their_names_stay_text() {
    let (sandbox, odd) = (Sandbox::new(), "clusters/a: b\nhelm: false #");
    sandbox.write("clusters/prod/plan.yaml", upgrade_plan("v1.33.2+k3s1"));
    sandbox.write(&format!("{odd}/plan.yaml"), upgrade_plan("v1.34.0+k3s1"));
    let listed = json!({"prod": {"path": "clusters/prod", "kubernetes": "1.33"}, &odd[9..]: {"path": odd, "kubernetes": "1.34"}});
    assert_eq!(init(&sandbox, ""), json!({"version": 1, "entryPoints": listed}));
}

#[test]
fn where_no_cluster_is_found_the_user_names_its_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("deploy/a.yaml", config_map("a", "a: b"));
    sandbox.run("gen init").refused(&["found no cluster", "--path"]);
    assert_eq!(init(&sandbox, "--path deploy --cluster edge")["entryPoints"], json!({"edge": {"path": "deploy"}}));
    sandbox.run("gen check --strict --complete").ok();
}

#[test]
fn it_writes_no_file_that_flux_would_fail_on() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", config_map("a", "a: b"));
    sandbox.run("gen init --path .").refused(&["/gen.yaml", ".sourceignore"]);
    assert!(!sandbox.exists("gen.yaml"));
    sandbox.write(".sourceignore", "/gen.yaml\n");
    init(&sandbox, "--path .");
    sandbox.run("gen check --strict --complete").ok();
}

#[test]
fn a_source_is_taken_for_this_repository_only_if_its_folders_are_here_unused_and_sound() {
    let sandbox = Sandbox::with_app("");
    for (name, path) in
        [("pushed", "platform"), ("namesake", "app"), ("foreign", "absent"), ("broken", "broken"), ("whole", "")]
    {
        let unit = kustomization(name, path, "")
            .replace("GitRepository, name: flux-system", &format!("OCIRepository, name: {name}"));
        let source = source("v1", "OCIRepository", name, &format!("oci://registry.example.com/{name}"));
        sandbox.write(&format!("clusters/prod/{name}.yaml"), format!("{source}---\n{unit}"));
    }
    let staged =
        source("v1", "GitRepository", "staged", URL).replace("{interval: 1m,", "{interval: 1m, ref: {branch: next},");
    let unit = kustomization("staged", "staged", "").replace("name: flux-system}", "name: staged}");
    sandbox.write("clusters/prod/staged.yaml", format!("{staged}---\n{unit}"));
    sandbox.write("staged/a.yaml", config_map("staged", "a: b"));
    sandbox.write("platform/a.yaml", config_map("platform", "a: b"));
    sandbox.write("broken/a.yaml", config_map("broken", "port: 80"));
    assert_eq!(init(&sandbox, ""), json!({"version": 1, "sources": {"flux-system/pushed": "."}}));
}

#[test]
fn a_chart_repository_whose_charts_are_all_here_is_built_from_them() {
    let sandbox = Sandbox::with_app("");
    write_chart(&sandbox, "charts/web", "1.0.0");
    for (name, charts) in [("own", &["web"][..]), ("public", &["web", "db"])] {
        sandbox.write(&format!("app/{name}.yaml"), source("v1", "HelmRepository", name, "https://charts.example.com"));
        for chart in charts {
            let from = format!("{{kind: HelmRepository, name: {name}, namespace: flux-system}}");
            let spec = format!("spec: {{interval: 1m, chart: {{spec: {{chart: {chart}, sourceRef: {from}}}}}}}");
            let release = format!("{name}-{chart}");
            sandbox.write(
                &format!("app/{release}.yaml"),
                manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", &release, &spec),
            );
        }
    }
    assert_eq!(init(&sandbox, ""), json!({"version": 1, "chartRepositories": {"flux-system/own": "charts"}}));
}

#[test]
fn only_what_cannot_be_in_git_is_declared_external() {
    let variables = "postBuild: {substituteFrom: [{kind: Secret, name: synced}, {kind: Secret, name: typo}]}";
    let sandbox =
        Sandbox::with_app(&format!("decryption: {{provider: sops, secretRef: {{name: sops-age}}}}\n{variables}"));
    let producer = manifest("external-secrets.io/v1", "ExternalSecret", "synced", "").replace("default", "flux-system");
    sandbox.write("clusters/prod/synced.yaml", producer);
    sandbox.write("app/uses.yaml", config_map("uses", "url: a-${HOST}"));
    sandbox.write("app/key.sops.yaml", Sandbox::bootstrapped().read(HUB_0));
    let declared =
        ["sops-age", "synced"].map(|name| json!({"kind": "Secret", "namespace": "flux-system", "name": name}));
    assert_eq!(init(&sandbox, "")["external"], json!(declared));
    let report = sandbox.run("gen check").ok();
    assert!(report.contains("flux-system/typo") && !report.contains("sops-age"), "{report}");
}

#[test]
fn a_misspelt_key_keeps_its_finding() {
    let sandbox = Sandbox::with_app("decryption: {provider: sops, secretRef: {name: sops-agee}}");
    sandbox.write("app/key.sops.yaml", Sandbox::bootstrapped().read(HUB_0));
    let before = sandbox.findings();
    assert!(before.iter().any(|(_, file)| file == APP), "{before:?}");
    assert_eq!((init(&sandbox, ""), sandbox.findings()), (json!({"version": 1}), before));
}

#[test]
fn the_gate_asks_for_the_new_file_to_be_committed_with_git() {
    let sandbox = Sandbox::with_app("");
    sandbox.git("init");
    sandbox.commit_all();
    sandbox.run("gen init").ok();
    let gate = "gen ci init github --install-from https://git.example.com/gen.git --rev v0.1.0";
    sandbox.run(gate).refused(&["not committed", "git add gen.yaml && git commit"]);
    sandbox.commit_all();
    sandbox.run(gate).ok();
}
