//! Each rule of `gen check` on a fault, and on a near miss.

use crate::support::*;

const FILE: &str = "app/x.yaml";
const DECRYPTION: &str = "decryption: {provider: sops, secretRef: {name: sops-gpg}}";
const VARIABLES: &str = "postBuild: {substitute: {PORT: '80', HOST: web}}";

/// With `bad` in `file`, the rule finds one fault there, and with `good` nothing finds any.
#[track_caller]
fn rule(sandbox: &Sandbox, rule: &str, file: &str, bad: &str, good: &str) {
    sandbox.write(file, bad);
    assert_eq!(sandbox.findings(), [finding(rule, file)], "{bad}");
    sandbox.write(file, good);
    assert_eq!(sandbox.findings(), [], "{good}");
}

fn secret(value: &str) -> String {
    manifest("v1", "Secret", "db", &format!("stringData:\n  password: {value}"))
}

fn release(spec: &str) -> String {
    manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", &format!("spec: {{interval: 1m, {spec}}}"))
}

#[test]
fn plaintext_secrets_are_found_and_never_shown() {
    let sandbox = Sandbox::with_app("");
    let pairs = [("canary-7", "''"), ("yourS3cr3t", "your-password"), ("'!@#%^&*'", "'***'"), ("'12'", "${PASSWORD}")];
    for (bad, good) in pairs {
        rule(&sandbox, "plaintext-secret", FILE, &secret(bad), &secret(good));
    }
    for bytes in encodings(&secret("canary-7")) {
        sandbox.write(FILE, bytes);
        for format in ["text", "json", "github", "sarif"] {
            let output = sandbox.run(&format!("gen check --format {format}"));
            assert!(
                output.stdout.contains("plaintext-secret") && !output.stdout.contains("canary"),
                "{}",
                output.stdout
            );
        }
    }
    sandbox.remove(FILE);
    sandbox.write(
        "app/kustomization.yaml",
        "namespace: default\nresources: [base.yaml]\nsecretGenerator: [{name: a, envs: [a.env]}]",
    );
    rule(&sandbox, "plaintext-secret", "app/a.env", "TOKEN=canary-7\n", "TOKEN=changeme\n");
}

#[test]
fn private_keys_and_node_keys_are_found_in_any_file() {
    let sandbox = Sandbox::bootstrapped();
    let pem = |body: &str| format!("-----BEGIN {0} KEY-----\n{body}\n-----END {0} KEY-----\n", "PRIVATE");
    rule(&sandbox, "private-key", "notes.md", &pem(&"QUJD".repeat(16)), &pem("..."));
    rule(&sandbox, "private-key", "notes.md", &sandbox.read(KEY_FILE), "AGE-SECRET-KEY-1...");
    let node_key = sandbox.decrypted(HUB_0)["data"]["node_key.json"].as_str().unwrap().to_owned();
    rule(&sandbox, "plaintext-secret", "node_key.json", &node_key, r#"{"type": "tendermint/PrivKeyEd25519"}"#);
}

#[test]
fn sops_files_must_be_encrypted_where_their_rule_says_and_decrypted_by_flux() {
    let sealed = Sandbox::bootstrapped().read(HUB_0).replace("cosmos", "default");
    let sandbox = Sandbox::with_app(DECRYPTION);
    let with = |entry: &str| sealed.replacen("\ndata:\n", &format!("\ndata:\n    {entry}\n"), 1);
    rule(&sandbox, "unencrypted-value", FILE, &with("extra: canary"), &with("extra: ''"));
    rule(&sandbox, "unencrypted-value", "a.sops.env", "A=canary\n", "A=\n");
    let cipher = sealed.lines().find_map(|line| line.trim().strip_prefix("node_key.json: ")).unwrap();
    rule(&sandbox, "encrypted-metadata", FILE, &sealed.replacen("name: hub-0", &format!("name: {cipher}"), 1), &sealed);
    sandbox.write(APP, kustomization("app", "app", ""));
    assert_eq!(sandbox.findings(), [finding("no-decryption", FILE)]);
}

#[test]
fn recipients_are_held_against_the_clusters_key_and_the_rules() {
    let (sandbox, file) = (Sandbox::bootstrapped(), "clusters/prod/key.yaml");
    let renamed = |text: String| text.replacen("name: hub-0", "name: other", 1);
    sandbox.write(file, renamed(Sandbox::bootstrapped().read(HUB_0)));
    assert_eq!(sandbox.findings(), [finding("wrong-recipients", file), finding("undecryptable", file)]);
    sandbox.write(file, renamed(sandbox.read(HUB_0)));
    assert_eq!(sandbox.findings(), []);

    let plain = Sandbox::with_app(DECRYPTION);
    plain.write(FILE, sandbox.read(CLUSTER_KEY));
    let rules = |recipient: &str| format!("creation_rules: [{{path_regex: 'app/.*', age: {recipient}}}]");
    plain.write(".sops.yaml", rules(&age_key(&plain, "../other.txt")));
    assert_eq!(plain.findings(), [finding("wrong-recipients", FILE)]);
    plain.write(".sops.yaml", rules(sandbox.yaml("gen.yaml")["operators"]["admin"].as_str().unwrap()));
    assert_eq!(plain.findings(), []);
}

#[test]
fn node_keys_must_cover_the_nodes_replicas() {
    let sandbox = Sandbox::bootstrapped();
    let node = |replicas: u32| {
        format!(
            "apiVersion: cosmos.strange.love/v1\nkind: CosmosFullNode\nmetadata: {{name: hub, namespace: cosmos}}\nspec: {{replicas: {replicas}}}"
        )
    };
    rule(&sandbox, "node-key-replicas", "clusters/prod/hub.yaml", &node(4), &node(3));
}

#[test]
fn builds_that_fail_and_files_that_nothing_lists() {
    let sandbox = Sandbox::with_app("");
    rule(
        &sandbox,
        "build-failed",
        "app/kustomization.yaml",
        "resources: [base.yaml, gone.yaml]",
        "resources: [base.yaml]",
    );
    rule(&sandbox, "unlisted-file", FILE, &config_map("x", "a: b"), "replicas: 3");
    rule(&sandbox, "build-failed", "app/base.yaml", "a: [", &config_map("base", "a: b"));
}

#[test]
fn variables_must_be_set_and_keep_their_type() {
    let sandbox = Sandbox::with_app(VARIABLES);
    for good in ["a: ${HOST}", "a: ${HOTS:=x}", "a: $${HOTS}", "a: $HOTS"] {
        rule(&sandbox, "unset-variable", FILE, &config_map("x", "a: x${HOTS}"), &config_map("x", good));
    }
    rule(&sandbox, "substitution-type", FILE, &config_map("x", "a: \"${PORT}\""), &config_map("x", "a: :${PORT}"));
    sandbox.write(FILE, config_map("x", "a: x${HOTS}"));
    sandbox.write(APP, kustomization("app", "app", "postBuild: {substituteFrom: [{kind: Secret, name: in-cluster}]}"));
    assert_eq!(sandbox.findings(), [finding("missing-object", APP)]);
    sandbox.run("gen check --strict --var HOST=a").ok();
}

#[test]
fn objects_need_a_namespace_and_an_api_that_is_served() {
    let sandbox = Sandbox::with_app("");
    let budget = |version: &str| manifest(version, "PodDisruptionBudget", "x", "spec: {minAvailable: 1}");
    rule(&sandbox, "removed-api", FILE, &budget("policy/v1beta1"), &budget("policy/v1"));
    let provider = |version: &str| {
        manifest(&format!("notification.toolkit.fluxcd.io/{version}"), "Provider", "x", "spec: {type: slack}")
    };
    rule(&sandbox, "removed-api", FILE, &provider("v1beta1"), &provider("v1beta3"));
    let good = config_map("x", "a: b");
    rule(&sandbox, "missing-namespace", FILE, &good.replace(", namespace: default", ""), &good);
    // A later Kubernetes than gen knows serves this one.
    let later = "apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingAdmissionPolicy\nmetadata: {name: x}";
    rule(&sandbox, "invalid-object", FILE, &later.replace("Policy", "Polizy"), later);
}

#[test]
fn dependencies_must_exist_and_end() {
    let sandbox = Sandbox::with_app("");
    let after = |name: &str| kustomization("app", "app", &format!("dependsOn: [{{name: {name}}}]"));
    sandbox.write("other/x.yaml", config_map("other", "a: b"));
    sandbox.write("clusters/prod/other.yaml", kustomization("other", "other", ""));
    rule(&sandbox, "missing-dependency", APP, &after("others"), &after("other"));
    sandbox.write("clusters/prod/other.yaml", kustomization("other", "other", "dependsOn: [{name: app}]"));
    let findings = sandbox.findings();
    assert_eq!(findings.iter().map(|(rule, _)| rule).collect::<Vec<_>>(), ["dependency-cycle"]);
}

#[test]
fn an_object_has_one_owner() {
    let sandbox = Sandbox::with_app("");
    sandbox.write("clusters/prod/other.yaml", kustomization("other", "app", ""));
    assert_eq!(sandbox.findings(), [finding("two-owners", "app/base.yaml")]);
    sandbox.write("clusters/prod/other.yaml", kustomization("other", "app", "targetNamespace: kube-public"));
    assert_eq!(sandbox.findings(), []);
}

#[test]
fn sources_and_values_must_exist() {
    let sandbox = Sandbox::with_app("");
    let good = kustomization("app", "app", "");
    sandbox.write(
        "app/chart.yaml",
        manifest(
            "source.toolkit.fluxcd.io/v1",
            "OCIRepository",
            "web",
            "spec: {interval: 1m, url: 'oci://example.org/web'}",
        ),
    );
    let chart = |name: &str| format!("chartRef: {{kind: OCIRepository, name: {name}}}");
    rule(&sandbox, "missing-source", FILE, &release(&chart("wep")), &release(&chart("web")));
    let values = |name: &str, key: &str| {
        release(&format!(
            "{}, valuesFrom: [{{kind: ConfigMap, name: {name}, valuesKey: {key}, targetPath: a}}]",
            chart("web")
        ))
    };
    rule(&sandbox, "missing-values", FILE, &values("bass", "a"), &values("base", "a"));
    rule(&sandbox, "missing-values", FILE, &values("base", "b"), &values("base", "a"));
    sandbox.write(APP, good.replace("name: flux-system}", "name: fleet}"));
    assert!(sandbox.findings().contains(&finding("missing-source", APP)));
}

#[test]
fn specs_that_would_surprise_their_author() {
    let sandbox = Sandbox::with_app("");
    let checks = |wait: bool| {
        kustomization(
            "app",
            "app",
            &format!(
                "wait: {wait}\nhealthChecks: [{{apiVersion: v1, kind: ConfigMap, name: base, namespace: default}}]"
            ),
        )
    };
    rule(&sandbox, "surprising-spec", APP, &checks(true), &checks(false));
    sandbox.write(FILE, kustomization("flux-system", "app", ""));
    assert!(sandbox.findings().contains(&finding("surprising-spec", FILE)));
}

#[test]
fn secrets_in_patches_copies_and_other_objects_are_found_and_masked() {
    let sandbox = Sandbox::with_app("");
    let leaks = |file: &str, text: String| {
        let before = sandbox.exists(file).then(|| sandbox.read(file));
        sandbox.write(file, &text);
        assert!(sandbox.findings().iter().any(|(rule, _)| rule == "plaintext-secret"), "{text}");
        for line in ["gen check", "gen build --cluster prod"] {
            assert!(!sandbox.run(line).stdout.contains("canary"), "{text}");
        }
        before.map_or_else(|| sandbox.remove(file), |before| sandbox.write(file, before));
    };
    let inline = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {p: canary-123}}";
    let operation = "- {op: add, path: /stringData/p, value: canary-123}";
    sandbox.write("app/db.yaml", secret("''").replace("name: db", "name: empty"));
    leaks("app/x.yaml.dec", secret("canary-123"));
    leaks(FILE, secret("canary-123").replace("stringData", "stringdata"));
    leaks(FILE, secret("canary-123").replace("Secret", "secret"));
    leaks(FILE, secret("|\n    title: '{{ .Title }}'\n    password: canary-123"));
    leaks(FILE, release(&format!("values: {{extraObjects: [{inline}]}}")));
    leaks(APP, kustomization("app", "app", &format!("patches: [{{patch: '{}'}}]", inline.replace("db", "empty"))));
    leaks(APP, kustomization("app", "app", &format!("patches: [{{target: {{kind: Secret}}, patch: '{operation}'}}]")));
    sandbox.write("app/.patch.yaml", operation);
    leaks(
        "app/kustomization.yaml",
        "resources: [db.yaml]\npatches: [{target: {kind: Secret}, path: .patch.yaml}]".into(),
    );
    sandbox.remove("app/.patch.yaml");
    sandbox.write(FILE, secret("|\n    title: '{{ .Title }}'\n    password: ${PASSWORD}"));
    assert_eq!(sandbox.findings(), []);
}

#[test]
fn ciphertext_without_its_sops_block_cannot_be_opened() {
    let sealed = Sandbox::bootstrapped().read(HUB_0).replace("cosmos", "default");
    rule(&Sandbox::with_app(DECRYPTION), "undecryptable", FILE, sealed.split("\nsops:").next().unwrap(), &sealed);
}

#[test]
fn flux_gets_neither_ignored_files_nor_unlisted_folders() {
    let sandbox = Sandbox::with_app("");
    sandbox.git("init");
    sandbox.write("app/new/kustomization.yaml", "resources: [x.yaml]");
    sandbox.write("app/new/x.yaml", config_map("x", "a: b"));
    sandbox.write("app/kustomization.yaml", "resources: [base.yaml]");
    assert_eq!(sandbox.findings(), [finding("unlisted-file", "app/new/kustomization.yaml")]);
    sandbox.write("app/kustomization.yaml", "resources: [base.yaml, new]");
    assert_eq!(sandbox.findings(), []);
    sandbox.write(".gitignore", "x.yaml\n");
    assert_eq!(sandbox.findings(), [finding("build-failed", "app/new/kustomization.yaml")]);
    assert!(sandbox.run("gen check").stdout.contains("git ignores it"));
}

#[test]
fn a_kustomization_cannot_supply_what_it_needs_first() {
    let sandbox = Sandbox::with_app("");
    sandbox.write(FILE, config_map("vars", "a: b").replace("default", "flux-system"));
    let reads = |optional: bool| {
        kustomization(
            "app",
            "app",
            &format!("postBuild: {{substituteFrom: [{{kind: ConfigMap, name: vars, optional: {optional}}}]}}"),
        )
    };
    rule(&sandbox, "deadlock", APP, &reads(false), &reads(true));
    sandbox.write("inner/x.yaml", config_map("inner", "a: b"));
    sandbox.write(FILE, kustomization("inner", "inner", ""));
    let good = kustomization("app", "app", "");
    rule(&sandbox, "deadlock", APP, &kustomization("app", "app", "dependsOn: [{name: inner}]"), &good);
    let moved = good.replace("namespace: flux-system", "namespace: default");
    rule(
        &sandbox,
        "missing-source",
        APP,
        &moved,
        &moved.replace("flux-system}", "flux-system, namespace: flux-system}"),
    );
}

#[test]
fn a_quantity_may_become_a_number() {
    let sandbox = Sandbox::with_app(VARIABLES);
    sandbox.write(FILE, manifest("v1", "ResourceQuota", "x", "spec:\n  hard:\n    cpu: \"${PORT}\""));
    assert_eq!(sandbox.findings(), []);
}
