//! Which live values `gen drift` shows.

use serde_json::{Value, json};

use super::{drift, installed};
use crate::live::{CANARY, Live};
use crate::support::*;

const PIN: &str = "48213";

fn release(values: &str) -> String {
    let chart = "chart: {spec: {chart: pg, sourceRef: {kind: HelmRepository, name: charts}}}";
    manifest(
        "helm.toolkit.fluxcd.io/v2",
        "HelmRelease",
        "pg",
        &format!("spec:\n  interval: 1h\n  {chart}\n  values:\n    {values}"),
    )
}

fn web(image: &str, more: &str) -> String {
    let spec = format!(
        "spec:\n  replicas: 1\n  selector: {{matchLabels: {{app: web}}}}\n  template:\n    metadata: {{labels: {{app: web}}}}\n    \
         spec:\n      containers:\n      - name: web\n        image: {image}\n        {more}"
    );
    manifest("apps/v1", "Deployment", "web", &spec)
}

/// A cluster whose Kustomization `app` decrypts, and takes `TOKEN` and `PIN` from a Secret.
fn with_variables() -> Live {
    let live = installed();
    let spec = "decryption: {provider: sops, secretRef: {name: sops-gpg}}\npostBuild: {substituteFrom: [{kind: Secret, name: vars}]}";
    live.feed("gen secret set flux-system/vars TOKEN", CANARY).ok();
    live.feed("gen secret set flux-system/vars PIN", PIN).ok();
    live.write(APP, kustomization("app", "bundles/prod/app", spec));
    live
}

fn write(live: &Live, objects: &[String]) {
    live.write("bundles/prod/app/all.yaml", objects.join("---\n"));
}

/// The field of the report whose path ends so.
#[track_caller]
fn field<'a>(report: &'a Value, end: &str) -> &'a Value {
    let mut fields =
        report["objects"].as_array().unwrap().iter().flat_map(|object| object["fields"].as_array().unwrap());
    fields
        .find(|field| field["path"].as_str().unwrap().ends_with(end))
        .unwrap_or_else(|| panic!("no {end}: {report:#}"))
}

#[test]
#[ignore = "needs the peers"]
fn a_value_that_git_once_took_from_a_secret_is_hidden_with_or_without_that_commit() {
    let live = with_variables();
    write(
        &live,
        &[
            release("auth:\n      password: ${TOKEN}\n      pin: ${PIN}\n    users:\n    - name: ${TOKEN}"),
            web(
                "${TOKEN}/web:1",
                "args:\n        - --token=${TOKEN}\n        env:\n        - name: A\n          value: ${TOKEN}",
            ),
            config_map("plain", "url: https://${TOKEN}@a"),
        ],
    );
    live.reconcile();
    write(
        &live,
        &[release("existingSecret: pg"), web("web:2", "args: [--quiet]"), config_map("plain", "url: https://a")],
    );
    for flags in ["", "--no-decrypt"] {
        let (objects, report) = drift(&live, flags, 1);
        assert_eq!(objects, ["changed plain", "changed web", "changed pg"]);
        assert!(!report.to_string().contains(PIN), "{report:#}");
        assert_eq!(
            (&field(&report, "data.url")["old"], &field(&report, "data.url")["new"]),
            (&json!("***"), &json!("https://a"))
        );
    }
}

#[test]
#[ignore = "needs the peers"]
fn names_and_encrypted_values_of_an_earlier_commit_are_hidden_and_its_clear_values_are_shown() {
    let live = with_variables();
    let ports = "ports:\n        - containerPort: ${PIN}";
    let named = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${TOKEN}-tls\n  namespace: default\n".to_owned();
    write(&live, &[release("hosts:\n      ${TOKEN}: a\n    size: small"), web("web:1", ports), named]);
    live.write("bundles/prod/app/own.yaml", config_map("own", &format!("password: {CANARY}")));
    live.run("gen secret encrypt bundles/prod/app/own.yaml --no-commit").ok();
    live.commit_all();
    live.reconcile();
    write(&live, &[release("hosts: {}\n    size: large"), web("web:2", "")]);
    live.write("bundles/prod/app/own.yaml", config_map("own", "password: none"));
    live.commit_all();
    for flags in ["", "--no-decrypt"] {
        let (objects, report) = drift(&live, flags, 1);
        assert_eq!(objects, ["pruned ${TOKEN}-tls", "changed own", "changed web", "changed pg"]);
        assert!(!report.to_string().contains(PIN), "{report:#}");
        assert_eq!(
            (&field(&report, ".image")["old"], &field(&report, ".size")["old"]),
            (&json!("web:1"), &json!("small"))
        );
    }
}

#[test]
#[ignore = "needs the peers"]
fn of_what_was_typed_into_kubectl_only_fields_that_hold_no_secret_are_shown() {
    let live = with_variables();
    write(&live, &[web("web:1", "resources: {limits: {cpu: 1}}"), config_map("plain", "a: b")]);
    live.reconcile();
    live.kubectl("scale deployment web --replicas 3");
    live.kubectl("set image deployment/web web=web:2");
    live.kubectl("set resources deployment/web --limits cpu=2");
    live.kubectl(&format!("set env deployment/web PASSWORD={CANARY}"));
    live.feed("kubectl apply -f -", &config_map("plain", &format!("a: {CANARY}"))).ok();
    let report = drift(&live, "--no-decrypt", 1).1;
    assert_eq!(
        [".replicas", ".image", ".cpu", "data.a"].map(|end| &field(&report, end)["old"]),
        [&json!(3), &json!("web:2"), &json!("2"), &json!("***")]
    );
    assert_eq!(field(&report, ".env")["old"], json!([{"name": "PASSWORD", "value": "***"}]));

    // This server repeats a live value, in an object that has no secret in git.
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"], "resourceNames": ["plain"]}]);
    let echo = json!([{"expression": "false", "messageExpression": "string(oldObject.data['a'])"}]);
    for (kind, spec) in [
        ("ValidatingAdmissionPolicy", json!({"matchConstraints": {"resourceRules": rules}, "validations": echo})),
        ("ValidatingAdmissionPolicyBinding", json!({"policyName": "echo", "validationActions": ["Deny"]})),
    ] {
        live.create(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "echo"}, "spec": spec}).to_string());
    }
    while !live.run("kubectl label configmap plain a=b --dry-run=server").stderr.contains(CANARY) {}
    assert!(drift(&live, "", 1).1["objects"][0]["notes"][0].as_str().unwrap().contains("may hold a secret"));
}
