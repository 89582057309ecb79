//! `gen drift`.

mod added_fields;
mod bootstrap;
mod charts;
mod ignore;
mod live_values;

use serde_json::{Value, json};

use super::{CANARY, Live};
use crate::support::*;

const WEB: &str = "\
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: web, image: 'web:1', env: [{name: URL, value: 'https://${TOKEN}@a'}], envFrom: [secretRef: {name: env}]}";

fn installed() -> Live {
    let live = Live::new(Sandbox::bootstrapped());
    live.run("gen apply --no-wait").ok();
    live
}

fn marked(name: &str, mark: &str) -> String {
    config_map(name, "a: b")
        .replace("default}", &format!("default, annotations: {{kustomize.toolkit.fluxcd.io/{mark}}}}}"))
}

/// Each object's change and name, once no format has shown a secret.
#[track_caller]
fn drift(live: &Live, flags: &str, status: i32) -> (Vec<String>, Value) {
    let mut last = String::new();
    for format in ["text", "markdown", "json"] {
        let output = live.run(&format!("gen drift --format {format} {flags}"));
        let all = format!("{}{}", output.stdout, output.stderr);
        assert_eq!(output.status, Some(status), "{all}");
        assert!([CANARY, "Y2FuYXJ5", "ENC[", "priv_key"].iter().all(|secret| !all.contains(secret)), "{all}");
        last = output.stdout;
    }
    let report: Value = serde_json::from_str(&last).unwrap();
    let describe = |object: &Value| format!("{} {}", object["change"], object["name"]).replace('"', "");
    (report["objects"].as_array().unwrap().iter().map(describe).collect(), report)
}

#[test]
#[ignore = "needs the peers"]
fn secrets_are_compared_with_a_key_and_never_shown() {
    let live = installed();
    let spec = "decryption: {provider: sops, secretRef: {name: sops-gpg}}\npostBuild: {substituteFrom: [{kind: Secret, name: vars}]}";
    live.write(APP, kustomization("app", "bundles/prod/app", spec));
    live.write(
        "bundles/prod/app/kustomization.yaml",
        "namespace: default\nresources: [web.yaml]\nsecretGenerator: [{name: env, envs: [a.env]}]",
    );
    live.write("bundles/prod/app/web.yaml", manifest("apps/v1", "Deployment", "web", WEB));
    live.write("bundles/prod/app/a.env", format!("PASSWORD={CANARY}\n"));
    live.run("gen secret encrypt bundles/prod/app/a.env").ok();
    live.feed("gen secret set flux-system/vars TOKEN", CANARY).ok();
    live.reconcile();
    assert_eq!(drift(&live, "", 0).1["notCompared"], json!([]));
    let (objects, report) = drift(&live, "--no-decrypt", 0);
    assert!(objects.is_empty() && report["notCompared"].as_array().unwrap().len() == 7, "{report:#}");

    let key = json!({"data": {"node_key.json": format!("{{\"priv_key\": \"{CANARY}\"}}")}});
    live.feed("kubectl patch configmap hub-1 --namespace cosmos --patch-file /dev/stdin", &key.to_string()).ok();
    live.kubectl(&format!("set env deployment/web URL={CANARY}-2"));
    live.kubectl("set image deployment/web web=web:2");
    let (objects, report) = drift(&live, "", 1);
    assert_eq!(
        (objects, &report["dangers"][0]["kind"]),
        (vec!["changed hub-1".to_owned(), "changed web".to_owned()], &json!("node-id"))
    );
    assert_eq!(report["objects"][0]["fields"][0]["manager"], "kubectl-patch");
    let fields = &report["objects"][1]["fields"];
    assert_eq!(
        (&fields[0]["secret"], &fields[1]["old"], &fields[1]["manager"]),
        (&json!(true), &json!("web:2"), &json!("kubectl-set"))
    );
    // Without a key, what is clear in git is compared all the same.
    let (objects, report) = drift(&live, "--no-decrypt", 1);
    assert_eq!(
        (objects, report["objects"][0]["fields"].as_array().unwrap().len()),
        (vec!["changed web".to_owned()], 1)
    );

    // This server repeats the value that it refuses.
    let rule = json!({"expression": "false", "messageExpression": "string(object.data['node_key.json'] + oldObject.data['node_key.json'])"});
    let resources = json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"], "resourceNames": ["hub-1"]}]);
    let admission = |kind: &str, spec: Value| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "echo"}, "spec": spec}).to_string()
    };
    live.create(&admission(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": {"resourceRules": resources}, "validations": [rule]}),
    ));
    live.create(&admission(
        "ValidatingAdmissionPolicyBinding",
        json!({"policyName": "echo", "validationActions": ["Deny"]}),
    ));
    while !live.run("kubectl label configmap hub-1 --namespace cosmos a=b --dry-run=server").stderr.contains(CANARY) {}
    assert!(drift(&live, "", 1).1["objects"][0]["notes"][0].as_str().unwrap().contains("may hold a secret"));
}

#[test]
#[ignore = "needs the peers"]
fn objects_beyond_the_list_that_is_read_ahead_are_compared_too() {
    let live = installed();
    let maps = |names: &[&str]| names.iter().map(|name| config_map(name, "a: b")).collect::<Vec<_>>().join("---\n");
    live.write(APP, kustomization("app", "app", ""));
    live.write("app/all.yaml", maps(&["a", "b", "x", "z"]));
    live.reconcile();
    live.create(&maps(&["c", "d", "e", "f", "g", "h", "i", "j", "k"]));
    assert!(drift(&live, "", 0).0.is_empty());
    for name in ["a", "z"] {
        live.run(&format!(r#"kubectl patch configmap {name} --patch '{{"data":{{"a":"c"}}}}'"#)).ok();
    }
    live.run("kubectl delete configmap b").ok();
    assert_eq!(drift(&live, "", 1).0, ["changed a", "missing b", "changed z"]);
}

#[test]
#[ignore = "needs the peers"]
fn a_field_that_the_server_does_not_know_is_not_passed_over() {
    let live = installed();
    live.write(APP, kustomization("app", "app", ""));
    live.write("app/a.yaml", config_map("a", "a: b"));
    live.reconcile();
    live.write("app/a.yaml", config_map("a", "a: b\nimutable: true"));
    let output = live.run("gen drift");
    assert_ne!(output.status, Some(0));
    assert!(output.stdout.contains(".imutable: field not declared"), "{}{}", output.stdout, output.stderr);
}

#[test]
#[ignore = "needs the peers"]
fn only_what_flux_would_change_is_drift() {
    let live = installed();
    live.write(APP, kustomization("app", "app", "postBuild: {substituteFrom: [{kind: ConfigMap, name: outside}]}"));
    live.create(&config_map("outside", "TOKEN: live").replace("default", "flux-system"));
    let web = manifest("apps/v1", "Deployment", "web", &WEB.replace("${TOKEN}", "live"));
    let all = [
        config_map("plain", "a: b\n  old: b"),
        marked("once", "ssa: IfNotPresent"),
        marked("ignored", "ssa: Ignore"),
        config_map("held", "a: b"),
    ];
    live.write("app/all.yaml", all.join("---\n"));
    live.write("app/web.yaml", &web);
    live.write(
        "app/gone.yaml",
        [config_map("gone", "a: b"), marked("kept", "prune: disabled"), kustomization("child", "child", "")]
            .join("---\n"),
    );
    live.write("child/a.yaml", config_map("grandchild", "a: b"));
    assert!(drift(&live, "", 1).0.contains(&"missing web".to_owned()));
    live.reconcile();
    live.write("app/web.yaml", manifest("apps/v1", "Deployment", "web", WEB));
    live.kubectl("scale deployment web --replicas 3");
    live.kubectl("label configmap plain other=manager --field-manager other");
    live.kubectl("annotate configmap held kustomize.toolkit.fluxcd.io/reconcile=disabled");
    for name in ["once", "ignored", "held"] {
        live.kubectl(&format!("patch configmap {name} --patch '{{\"data\": {{\"a\": \"c\"}}}}'"));
    }
    // A controller copies the labels of its owner.
    live.create(&config_map("copy", "a: b").replace(
        "default}",
        "default, labels: {kustomize.toolkit.fluxcd.io/name: app, kustomize.toolkit.fluxcd.io/namespace: flux-system}}",
    ));
    assert_eq!(drift(&live, "", 0).1["notCompared"], json!([]));

    live.edit("app/all.yaml", "\n  old: b", "");
    live.write("app/web.yaml", web.replace("{app: web}", "{app: other}"));
    live.remove("app/gone.yaml");
    let expected =
        ["pruned gone", "pruned grandchild", "orphaned kept", "changed plain", "changed web", "pruned child"];
    let (objects, report) = drift(&live, "", 1);
    assert_eq!(objects, expected);
    assert!(report["objects"][4]["notes"][0].as_str().unwrap().contains("immutable"));
    // Where there is an inventory, it alone says what Flux would prune.
    let entries = json!([{"id": "default_gone__ConfigMap", "v": "v1"}, {"id": "default_absent__ConfigMap", "v": "v1"}]);
    live.set_status("kustomization app --namespace flux-system", json!({"inventory": {"entries": entries}}));
    assert_eq!(drift(&live, "", 1).0, ["pruned gone", "changed plain", "changed web"]);
    live.edit(APP, "prune: true", "prune: false");
    assert_eq!(drift(&live, "", 1).0[0], "orphaned gone");

    live.write("app/broken.yaml", "a: [\n");
    assert_eq!(drift(&live, "", 2).0, ["changed app"]);
}

#[test]
#[ignore = "needs the peers"]
fn the_role_for_ci_finds_drift_and_can_change_nothing() {
    let live = installed();
    live.feed("gen secret set default/db password", CANARY).ok();
    live.run(&format!("gen ci init github --drift {}", crate::ci::FROM_GIT)).ok();
    live.run("actionlint .github/workflows/gen.yml .github/workflows/gen-drift.yml").ok();
    assert_eq!(live.findings(), []);
    live.reconcile();
    live.kubectl("apply -f .github/gen-drift-role.yaml");
    let token = live.kubectl("create token gen-drift --namespace gen-drift");
    live.write("../ci", live.server.kubeconfig(live.server.port, token.trim()));
    let flags = "--kubeconfig ../ci --no-decrypt";
    assert!(drift(&live, flags, 0).0.is_empty());
    let as_ci = |args: &str| live.run(&format!("kubectl --kubeconfig ../ci {args}"));
    while as_ci("annotate namespace cosmos --overwrite a=b").status == Some(0) {}
    assert!(
        as_ci("set image deployment/helm-controller --namespace flux-system manager=x").stderr.contains("dry runs")
    );
    assert!(as_ci("get secret db").stderr.contains("Forbidden"));
    live.kubectl("set image deployment/helm-controller --namespace flux-system manager=x");
    live.kubectl(
        "patch clusterrole flux-view-flux-system --type json --patch '[{\"op\": \"remove\", \"path\": \"/rules/0\"}]'",
    );
    assert_eq!(drift(&live, flags, 1).0, ["changed flux-view-flux-system", "changed helm-controller"]);
    live.write("../guest", live.server.kubeconfig(live.server.port, "guest"));
    live.run("gen drift --kubeconfig ../guest").refused(&["Forbidden"]);
}

#[test]
#[ignore = "needs the peers"]
fn a_variable_that_a_webhook_may_have_set_is_no_drift() {
    let live = installed();
    live.write(APP, kustomization("app", "app", ""));
    live.write("app/a.yaml", config_map("a", "a: web.example.com"));
    live.write("app/webhook.yaml", crate::admission::for_kustomizations());
    live.reconcile();
    live.write("app/a.yaml", config_map("a", "a: web.${DOMAIN}"));
    assert_eq!(drift(&live, "", 0).0, [""; 0]);
    live.write("app/a.yaml", config_map("a", "a: web.${DOMAIN}\n  b: c"));
    assert_eq!(drift(&live, "", 1).0.len(), 1);
}
