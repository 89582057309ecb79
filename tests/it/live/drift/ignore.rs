//! A Kustomization's `ignore`.

use super::drift;
use crate::live::Live;
use crate::support::*;

#[test]
#[ignore = "needs the peers"]
fn an_ignored_field_of_a_targeted_object_is_no_drift_and_its_neighbours_still_are() {
    let rules = "ignore: [{paths: [/data/level, /metadata/annotations/a.example~1tuned], target: {kind: ConfigMap, name: 'tun.*'}}]";
    let live = Live::new(Sandbox::with_app(rules));
    // The server has none of Flux's CRDs.
    let unsent = "  namespace: flux-system\n  annotations: {kustomize.toolkit.fluxcd.io/ssa: Ignore}\n";
    live.edit(APP, "  namespace: flux-system\n", unsent);
    live.remove(SYNC);
    live.remove("app/base.yaml");
    for name in ["tuned", "other"] {
        live.write(&format!("app/{name}.yaml"), config_map(name, "level: info\n  size: small"));
    }
    let built = documents(&live.run("gen build --cluster prod").ok());
    for object in built.iter().filter(|object| object["kind"] == "ConfigMap") {
        live.feed("kubectl apply --server-side --field-manager kustomize-controller -f -", &object.to_string()).ok();
    }
    let patch = |name: &str, patch: &str| live.kubectl(&format!("patch configmap {name} --patch '{patch}'"));
    for change in [
        r#"{"data": {"level": "debug"}}"#,
        r#"{"data": {"level": null}}"#,
        r#"{"metadata": {"annotations": {"a.example/tuned": "yes"}}}"#,
    ] {
        patch("tuned", change);
        assert!(drift(&live, "", 0).0.is_empty());
    }
    patch("tuned", r#"{"data": {"size": "large"}}"#);
    patch("other", r#"{"data": {"level": "debug"}}"#);
    let (changes, report) = drift(&live, "", 1);
    assert_eq!(changes, ["changed other", "changed tuned"]);
    assert!(!report["objects"][1].to_string().contains("level"), "{report}");
}
