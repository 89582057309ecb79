//! `gen build --cluster` and `gen tree`: entry points, sources, substitution and secrets.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::*;

const FLUX_BUILD: &str = "flux build kustomization flux-system --dry-run --recursive --path clusters/prod \
    --kustomization-file clusters/prod/flux-system/gotk-sync.yaml --local-sources GitRepository/flux-system/flux-system=.";

fn built(sandbox: &Sandbox, flags: &str, name: &str) -> Value {
    let objects = documents(&sandbox.run(&format!("gen build --cluster prod {flags}")).ok());
    objects.into_iter().find(|object| object["metadata"]["name"] == name).unwrap()
}

fn clusters(sandbox: &Sandbox) -> Value {
    let tree: Value = serde_json::from_str(&sandbox.run("gen tree --format json").ok()).unwrap();
    tree["clusters"].as_array().unwrap().iter().map(|cluster| cluster["name"].clone()).collect()
}

#[test]
#[ignore = "needs the peers"]
fn objects_equal_those_of_flux_build() {
    let sandbox = Sandbox::with_app(
        "targetNamespace: web\nnamePrefix: a-\nnameSuffix: -z\ncomponents: [../extra]\n\
         commonMetadata: {labels: {team: a}, annotations: {note: b}}\nimages: [{name: web, newTag: v2}]\n\
         patches: [{target: {kind: Pod}, patch: '- {op: add, path: /spec/hostname, value: h}'}]\n\
         postBuild: {substitute: {A: Hello-World, N: '7', E: ''}}",
    );
    let expressions = [
        "${A}",
        "${A,,}",
        "${A^^}",
        "${A,}",
        "${A:2}",
        "${A:2:3}",
        "${A#He}",
        "${A##*l}",
        "${A%l*}",
        "${A%%l*}",
        "${A/l/L}",
        "${A//l/L}",
        "${A/#H/J}",
        "${A/%d/t}",
        "${#A}",
        "${B:=d}",
        "${B:-${A}}",
        "${E:-d}",
        "${E=d}",
        "$${A}",
        "$A",
        "$$",
    ];
    let entries: Vec<String> =
        expressions.iter().enumerate().map(|(number, text)| format!("k{number}: x{text}")).collect();
    sandbox.write("app/deep/er/vars.yml", config_map("vars", &entries.join("\n  ")));
    sandbox.write(
        "app/pod.yaml",
        manifest("v1", "Pod", "p", "spec: {priority: '${N}', containers: [{name: a, image: web}]}"),
    );
    let off = "name: off, annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}";
    sandbox.write("app/off.yaml", config_map("x", "a: ${A}").replace("name: x", &off.replace("off", "kept")));
    sandbox.write("app/own/kustomization.yaml", "configMapGenerator: [{name: made, literals: [a=b]}]");
    sandbox.write("app/own/unlisted.yaml", config_map("unlisted", "a: b"));
    sandbox.write(
        "extra/kustomization.yaml",
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [x.yaml]",
    );
    sandbox.write("extra/x.yaml", config_map("extra", "a: b"));
    let [ours, theirs] = ["gen build --cluster prod", FLUX_BUILD].map(|line| {
        let mut objects = documents(&sandbox.run(line).ok());
        objects.sort_by_key(|object| format!("{}{}", object["kind"], object["metadata"]["name"]));
        objects
    });
    assert_eq!((ours.len(), theirs.len()), (9, 9));
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
}

#[test]
#[ignore = "needs the peers"]
fn secrets_are_masked_unless_decrypted_in_every_form_that_sops_writes() {
    let sandbox = Sandbox::with_app("decryption: {provider: sops}");
    let recipient = age_key(&sandbox, KEY_FILE);
    let files = [
        ("a.env", "A=canary\n"),
        ("b.json", "{\"a\": [\"canary\", 1]}"),
        ("c.ini", "[s]\na = canary\n"),
        ("d.bin", "canary\0"),
    ];
    for (name, text) in files {
        sandbox.write(&format!("app/{name}"), text);
        sandbox.run(&format!("sops encrypt --in-place --age {recipient} app/{name}")).ok();
    }
    let generator = "{name: s, envs: [a.env], files: [b.json, c.ini, d.bin], options: {disableNameSuffixHash: true}}";
    sandbox.write(
        "app/kustomization.yaml",
        format!("namespace: default\nresources: [base.yaml]\nsecretGenerator: [{generator}]"),
    );
    assert_eq!(sandbox.findings(), []);
    let (masked, clear) = (built(&sandbox, "", "s"), built(&sandbox, "--decrypt", "s"));
    let value =
        |key: &str| String::from_utf8(BASE64_STANDARD.decode(clear["data"][key].as_str().unwrap()).unwrap()).unwrap();
    assert_eq!(value("A"), "canary");
    for (name, _) in &files[1..] {
        assert_eq!(value(name), sandbox.run(&format!("sops decrypt app/{name}")).ok());
        assert_eq!(masked["data"][name], masked["data"]["A"]);
    }
    assert_ne!(masked["data"]["A"], clear["data"]["A"]);
}

#[test]
fn variables_come_from_the_build_and_from_flags_and_secret_ones_stay_hidden() {
    let sources = "[{kind: ConfigMap, name: vars}, {kind: Secret, name: vars}, {kind: Secret, name: elsewhere}]";
    let sandbox = Sandbox::with_app(&format!("postBuild: {{substituteFrom: {sources}}}"));
    let vars = config_map("vars", "A: one") + "---\n" + &manifest("v1", "Secret", "vars", "stringData: {S: canary}");
    sandbox.write("clusters/prod/vars.yaml", vars.replace("default", "flux-system"));
    sandbox.write("app/base.yaml", config_map("base", "a: ${A}-${B}-${C}\n  s: ${S}"));
    for bytes in encodings("# note\nC=three\n") {
        sandbox.write("../vars.env", bytes);
        assert_eq!(built(&sandbox, "--var B=two --vars ../vars.env", "base")["data"]["a"], "one-two-three");
    }
    assert!(!sandbox.run("gen build --cluster prod").ok().contains("canary"));
    assert_eq!(built(&sandbox, "--decrypt", "base")["data"], json!({"a": "one-${B}-${C}", "s": "canary"}));
}

#[test]
fn a_root_that_substitutes_in_its_own_definition_uses_the_result() {
    let sandbox = Sandbox::with_app("");
    sandbox.write(SYNC, sandbox.read(SYNC) + "  postBuild:\n    substitute:\n      A: one\n      B: ${A}-two\n");
    sandbox.write("clusters/prod/x.yaml", config_map("x", "a: ${B}"));
    assert_eq!(built(&sandbox, "", "x")["data"]["a"], "one-two");
    assert_eq!(sandbox.findings(), []);
}

#[test]
fn another_source_is_a_note_unless_it_is_mapped() {
    let sandbox = Sandbox::with_app("");
    let source = manifest(
        "source.toolkit.fluxcd.io/v1",
        "GitRepository",
        "team",
        "spec: {interval: 1m, url: 'https://example.org/team'}",
    );
    let child = kustomization("team", "deploy", "").replace("name: flux-system}", "name: team, namespace: default}");
    sandbox.write("clusters/prod/team.yaml", format!("{source}---\n{child}"));
    sandbox.write("../team/deploy/x.yaml", config_map("theirs", "a: b"));
    let output = sandbox.run("gen build --cluster prod");
    assert!(output.stderr.contains("not built") && output.ok().contains("name: base"));
    assert_eq!(
        built(&sandbox, "--source team=../team", "theirs")["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"],
        "team"
    );
}

#[test]
fn copies_of_an_artifact_generator_and_ignore_rules_are_followed() {
    let sandbox = Sandbox::with_app("");
    let spec = "spec:\n  sources: [{alias: repo, kind: GitRepository, name: flux-system}]\n  \
                artifacts: [{name: copy, copy: [{from: '@repo/app/**', to: '@artifact/moved/'}]}]";
    let generator = manifest("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "g", spec)
        .replace("default", "flux-system");
    let child =
        kustomization("app", "moved", "").replace("GitRepository, name: flux-system", "ExternalArtifact, name: copy");
    sandbox.write(APP, format!("{generator}---\n{child}"));
    sandbox.write("app/broken.yaml", "a: [");
    sandbox.write(".sourceignore", "broken.yaml\n");
    assert_eq!(built(&sandbox, "", "base")["data"]["a"], "b");
}

#[test]
fn entry_points_are_instances_or_else_the_outermost_folders() {
    let sandbox = Sandbox::new();
    sandbox.run("gen tree").refused(&["found no cluster", "--path"]);
    sandbox.write("k8s/clusters/one/more.yaml", kustomization("more", "k8s/clusters/one-more", ""));
    sandbox.write("k8s/clusters/one-more/x.yaml", config_map("x", "a: b"));
    sandbox.write("k8s/clusters/two/x.yaml", config_map("x", "a: b"));
    assert_eq!(clusters(&sandbox), json!(["one", "two"]));
    let sync = format!("spec: {{sync: {{kind: GitRepository, url: '{URL}', path: k8s/clusters/two}}}}");
    sandbox.write("flux.yaml", manifest("fluxcd.controlplane.io/v1", "FluxInstance", "flux", &sync));
    assert_eq!(clusters(&sandbox), json!(["two"]));
    // Flux Operator lets an Alert watch its own kinds.
    let alert = "spec: {providerRef: {name: a}, eventSources: [{kind: FluxInstance, name: flux}]}";
    sandbox.write("k8s/clusters/two/x.yaml", manifest("notification.toolkit.fluxcd.io/v1beta3", "Alert", "a", alert));
    sandbox.run("gen check").ok();
}

#[test]
fn an_artifact_of_one_folder_causes_no_false_error() {
    let sandbox = Sandbox::new();
    let child = |path: &str| kustomization("app", path, "").replace("GitRepository", "OCIRepository");
    sandbox.write("k8s/app/x.yaml", config_map("x", "a: b"));
    sandbox.write("k8s/clusters/one/app.yaml", child("app"));
    assert!(
        sandbox
            .run("gen check --strict --complete")
            .ok()
            .contains("Kustomizations         2  -\nObjects                2  -")
    );
    sandbox.write("k8s/clusters/one/app.yaml", child("apps"));
    assert_eq!(sandbox.findings(), [finding("build-failed", "k8s/clusters/one/app.yaml")]);
}

#[test]
fn the_tree_is_drawn_as_text_and_as_mermaid() {
    let sandbox = Sandbox::with_app("dependsOn: [{name: flux-system}]");
    let expected = "prod\n└── flux-system/flux-system  ./clusters/prod  (3 objects)\n    \
                    └── flux-system/app  ./app  (1 object, after flux-system)\n";
    assert_eq!(sandbox.run("gen tree").ok(), expected);
    assert!(sandbox.run("gen tree --format mermaid").ok().contains("    c0k0 --> c0k1\n    c0k1 -.-> c0k0\n"));
}

#[test]
fn the_tree_says_once_what_two_clusters_share() {
    let sandbox = Sandbox::with_app("");
    sandbox.write(&SYNC.replace("prod", "lab"), sandbox.read(SYNC).replace("clusters/prod", "clusters/lab"));
    sandbox.write(&APP.replace("prod", "lab"), sandbox.read(APP));
    sandbox.write("app/other.yaml", kustomization("other", "other", "").replace("GitRepository", "Bucket"));
    sandbox.write(
        "app/bucket.yaml",
        manifest("source.toolkit.fluxcd.io/v1", "Bucket", "flux-system", "").replace("default", "flux-system"),
    );
    let output = sandbox.run("gen tree");
    assert_eq!(output.stdout.matches("flux-system/other").count(), 2, "{}", output.stdout);
    assert_eq!(output.stderr.matches("app/other.yaml:").count(), 1, "{}", output.stderr);
}

#[test]
fn a_cluster_without_a_sync_file_is_found_beside_one_that_has_it() {
    let sandbox = Sandbox::with_app("");
    for dir in ["clusters/lab", "clusters/base", "clusters/prod/team", "app/inner"] {
        sandbox.write(&format!("{dir}/own.yaml"), kustomization(&dir.replace('/', "-"), dir, ""));
    }
    let tree: serde_json::Value = serde_json::from_str(&sandbox.run("gen tree --format json").ok()).unwrap();
    let names: Vec<_> = tree["clusters"].as_array().unwrap().iter().map(|cluster| &cluster["name"]).collect();
    assert_eq!(names, ["lab", "prod"]);
}
