//! ResourceSets, from a repository to the reports. No operator runs here.

use crate::support::*;

const SET: &str = "app/tenants.yaml";
const TENANTS: &str = "apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSet
metadata: {name: tenants, namespace: flux-system}
spec:
  inputs:
    - {tenant: red, size: small}
    - {tenant: blue, size: large}
  resourcesTemplate: |
    apiVersion: v1
    kind: Namespace
    metadata: {name: << inputs.tenant >>}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: vars
      namespace: << inputs.tenant >>
      annotations: {fluxcd.controlplane.io/copyFrom: default/shared}
    ---
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: apps, namespace: << inputs.tenant >>}
    spec:
      interval: 1m
      prune: true
      path: ./tenant
      targetNamespace: << inputs.tenant >>
      sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
      postBuild:
        substituteFrom: [{kind: ConfigMap, name: vars}]
        substitute:
          SIZE: << inputs.size >>
";

fn tenants() -> Sandbox {
    let sandbox = Sandbox::with_app("");
    sandbox.write(SET, TENANTS);
    sandbox.write("app/shared.yaml", config_map("shared", "ZONE: eu"));
    sandbox.write("tenant/settings.yaml", config_map("settings", "place: ${SIZE}-${ZONE}"));
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox
}

#[test]
fn what_a_set_yields_is_followed_drawn_and_checked_at_the_line_of_its_template() {
    let sandbox = tenants();
    let built = sandbox.run("gen build --cluster prod").ok();
    assert!(built.contains("place: small-eu") && built.contains("place: large-eu"), "{built}");
    let tree = sandbox.run("gen tree").ok();
    assert!(
        tree.contains("flux-system/tenants  ResourceSet  (6 objects)") && tree.contains("blue/apps  ./tenant"),
        "{tree}"
    );
    let chart = sandbox.run("gen tree --format mermaid").ok();
    for node in regex::Regex::new(r"c0k\d+").unwrap().find_iter(&chart) {
        assert!(chart.contains(&format!("{}[", node.as_str())), "{chart}");
    }
    sandbox.run("gen check --strict").ok();
    sandbox.edit(SET, "size: large", "size: 3");
    let report = sandbox.run("gen check").stdout;
    assert!(report.contains("app/tenants.yaml:32: ") && report.contains("for the input 2 (tenant: blue)"), "{report}");
}

#[test]
fn an_input_that_leaves_takes_its_objects_and_all_below_them() {
    let sandbox = tenants();
    sandbox.edit(SET, "    - {tenant: blue, size: large}\n", "");
    let diff = sandbox.run("gen diff --fail-on danger");
    let shown = ["Namespace blue is deleted, with everything in it", "ConfigMap blue/settings: deleted"];
    assert!(diff.status == Some(1) && shown.iter().all(|part| diff.stdout.contains(part)), "{}", diff.stdout);
    assert!(!diff.stdout.contains("red/"), "{}", diff.stdout);
}

#[test]
fn inputs_that_only_the_cluster_has_are_a_gap_until_a_sample_is_given() {
    let sandbox = tenants();
    let provider =
        manifest("fluxcd.controlplane.io/v1", "ResourceSetInputProvider", "pulls", "spec: {type: GitHubPullRequest}");
    sandbox.write("app/provider.yaml", provider.replace("default", "flux-system"));
    sandbox.edit(SET, "  inputs:", "  inputsFrom: [{name: pulls}]\n  inputs:");
    let report = sandbox.run("gen check --strict").ok();
    assert!(
        report.contains("has inputs that only the cluster can get") && report.contains("flux-system/pulls: [{id:"),
        "{report}"
    );
    sandbox.write("gen.yaml", "inputs: {pulls: [{tenant: preview}]}\n");
    let report = sandbox.run("gen check");
    assert!(report.status == Some(1) && report.stdout.contains("no key \"size\""), "{}", report.stdout);
}

#[test]
fn an_input_that_fills_a_secret_is_a_leak_and_is_not_shown() {
    let sandbox = tenants();
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: default}, stringData: {password: '<< inputs.p >>'}}";
    let spec = format!("spec:\n  inputs: [{{p: hunter2}}]\n  resources: [{secret}]");
    sandbox.write("app/db.yaml", manifest("fluxcd.controlplane.io/v1", "ResourceSet", "db", &spec));
    let [check, diff] = ["check", "diff"].map(|command| sandbox.run(&format!("gen {command}")).stdout);
    assert!(check.contains("the input `p` is in clear") && diff.contains("ResourceSet default/db"), "{check}{diff}");
    assert!(!check.contains("hunter2") && !diff.contains("hunter2"), "{check}{diff}");
}
