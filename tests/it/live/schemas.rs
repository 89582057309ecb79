//! `gen schema pull`, and the versions of a live cluster.

use serde_json::json;

use super::Live;
use crate::support::*;

const POOL: &str = ".gen/schemas/prod/a.example/pool.json";

fn crd(kind: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let fields = json!({"description": {"type": "string", "description": "Prose."}, "size": {"type": "integer"}});
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "description": "Prose.", "properties": fields}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.a.example"), "annotations": {"note": "Prose."}},
        "spec": {"group": "a.example", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
    })
    .to_string()
}

fn pool(spec: &str) -> String {
    manifest("a.example/v1", "Pool", "p", &format!("spec: {spec}"))
}

#[test]
#[ignore = "needs the peers"]
fn pulled_crds_and_the_version_judge_objects_without_a_network() {
    let live = Live::new(Sandbox::with_app(""));
    live.git("init");
    live.write("app/tank.yaml", crd("Tank"));
    live.write("app/pool.yaml", pool("{description: a, depth: 1}"));
    live.commit_all();
    ["Pool", "Tank"].into_iter().for_each(|kind| live.create(&crd(kind)));
    live.run("gen schema pull").refused(&["app/pool.yaml:4", "`spec.depth` of the Pool is an unknown field"]);
    live.write("app/pool.yaml", pool("{description: a}"));
    live.commit_all();
    live.run("gen schema pull --dry-run").ok();
    assert!(!live.exists(".gen"));
    live.run("gen schema pull --no-commit").ok();
    for _ in 0..2 {
        live.run("gen schema pull").ok();
        assert_eq!((live.commits(), live.git("status --short")), (3, String::new()));
    }
    assert_eq!(live.git("ls-files .gen"), format!("{POOL}\n.gen/schemas/prod/versions.json"));
    assert!(!live.read(POOL).contains("Prose"));
    live.expect_verdicts("", &[]);

    live.write(
        "app/pod.yaml",
        manifest("v1", "Pod", "p", "spec: {containers: [{name: a, image: a}], schedulingGroup: {}}"),
    );
    live.expect_verdicts("", &["error: .*unknown field in Kubernetes 1.34"]);
    live.write("gen.yaml", "kubernetes: '1.36'");
    live.expect_verdicts("", &[]);
    live.write(POOL, "<<<<<<< HEAD\n");
    assert_eq!(live.findings(), [finding("invalid-object", POOL)]);

    live.commit_all();
    live.kubectl("delete crd pools.a.example");
    assert!(live.run("gen schema pull").stderr.contains("checked for Kubernetes 1.36, and the server is v1.34"));
    assert_eq!(live.git("ls-files .gen"), ".gen/schemas/prod/versions.json");
}

#[test]
#[ignore = "needs the peers"]
fn apply_drift_and_status_say_when_the_server_has_other_versions() {
    let live = Live::new(Sandbox::bootstrapped());
    let says = |command: &str, text: &str| live.run(command).stderr.contains(text);
    let commands = ["gen apply --no-wait", "gen drift", "gen status"];
    live.edit("gen.yaml", "    flux:\n", "    kubernetes: '1.33'\n    flux:\n");
    live.run("gen render").ok();
    for command in commands {
        assert!(says(command, "checked for Kubernetes 1.33, and the server is v1.34"), "{command}");
    }
    live.edit("gen.yaml", "1.33", "1.34");
    live.run("gen render").ok();
    assert!(commands.iter().all(|command| !says(command, "is checked for")));
    live.kubectl(
        "label --namespace flux-system deployment kustomize-controller --overwrite app.kubernetes.io/version=v2.9.1",
    );
    assert!(commands[1..].iter().all(|command| says(command, "checked for Flux 2.8, and the cluster runs Flux 2.9")));
}
