//! Fields that were added in the cluster, and that Flux removes or leaves.

use serde_json::Value;

use super::{WEB, drift, installed, marked};
use crate::support::*;

fn paths(object: &Value) -> Vec<String> {
    let describe = |field: &Value| format!("{} {}", field["change"].as_str().unwrap(), field["path"].as_str().unwrap());
    object["fields"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
#[ignore = "needs the peers"]
fn a_field_that_was_added_with_kubectl_is_drift_where_flux_would_remove_it() {
    let live = installed();
    let service = manifest("v1", "Service", "web", "spec: {ports: [{name: a, port: 80}]}");
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: own}}\n".to_owned();
    let web = manifest("apps/v1", "Deployment", "web", WEB);
    let all = [config_map("plain", "a: b"), marked("merged", "ssa: Merge"), namespace, service, web].join("---\n");
    live.write(APP, kustomization("app", "app", ""));
    live.write("app/all.yaml", &all);
    // kubectl then owns the defaults too, which the server would put back.
    live.feed("kubectl apply -f -", &all).ok();
    live.reconcile();
    live.kubectl("label configmap merged by=hand");
    live.kubectl("label configmap plain kept=yes --field-manager flux-client-side-apply");
    live.kubectl("label configmap plain by=operator --field-manager operator");
    assert!(drift(&live, "", 0).0.is_empty());

    live.kubectl(r#"patch configmap plain --patch '{"data": {"extra": "x"}}'"#);
    live.kubectl("annotate namespace own by=hand");
    live.kubectl(r#"patch service web --patch '{"spec": {"ports": [{"name": "b", "port": 81}]}}'"#);
    live.kubectl("set env deployment/web DEBUG=1");
    let before = live.versions();
    let (objects, report) = drift(&live, "", 1);
    assert_eq!(objects, ["changed own", "changed plain", "changed web", "changed web"]);
    let found: Vec<String> = report["objects"].as_array().unwrap().iter().flat_map(paths).collect();
    let env = "removed spec.template.spec.containers[web].env[DEBUG]";
    assert_eq!(found, ["removed metadata.annotations.by", "removed data.extra", env, "removed spec.ports[81]"]);
    assert_eq!(report["objects"][1]["fields"][0]["manager"], "kubectl-patch");
    assert_eq!(live.versions(), before);

    let patch = "- {op: add, path: /spec/template/spec/containers/0/args/-, value: --override-manager=operator}";
    let listing = "clusters/prod/flux-system/kustomization.yaml";
    live.write(
        listing,
        live.read(listing)
            + &format!("patches:\n- {{target: {{name: kustomize-controller, kind: Deployment}}, patch: '{patch}'}}\n"),
    );
    assert_eq!(paths(&drift(&live, "", 1).1["objects"][1]), ["removed data.extra", "removed metadata.labels.by"]);
}
