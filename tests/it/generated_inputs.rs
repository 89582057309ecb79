//! A directory of tenants: an ArtifactGenerator makes their artifacts and Namespaces, and a ResourceSet takes those as inputs.

use crate::support::*;

const FLEET: &str = "app/fleet.yaml";
const GENERATOR: &str = "apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
metadata: {name: tenants, namespace: flux-system}
spec:
  sources: [{alias: repo, kind: GitRepository, name: flux-system}]
  pathPattern: '@repo/tenants/{tenant}'
  commonMetadata: {labels: {tier: apps}}
  serviceAccountName: generator
  managedNamespaces: {prune: true, allowedNames: [\"ns == 'ops'\", \"ns.startsWith('team-')\"]}
  artifacts:
    - name: '{tenant}'
      namespace: 'team-{tenant}'
      copy: [{from: '@repo/tenants/{tenant}/**', to: '@artifact/'}]
";
const SET: &str = "apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSetInputProvider
metadata: {name: tenants, namespace: flux-system}
spec:
  type: ExternalArtifact
  selectors: [{namespace: '*', matchLabels: {tier: apps}}]
---
apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSet
metadata: {name: tenants, namespace: flux-system}
spec:
  inputsFrom: [{name: tenants}]
  resourcesTemplate: |
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata:
      name: << inputs.tenant >>
      namespace: << inputs.namespace >>
      annotations: {id: 'n<< inputs.id >>', revision: '<< inputs.revision >>'}
    spec:
      interval: 1m
      prune: true
      sourceRef: {kind: ExternalArtifact, name: << inputs.name >>}
";

fn fleet() -> Sandbox {
    let sandbox = Sandbox::with_app("");
    sandbox.write(FLEET, format!("{GENERATOR}---\n{SET}"));
    for tenant in ["Red", "blue"] {
        sandbox.write(&format!("tenants/{tenant}/a.yaml"), config_map(&tenant.to_lowercase(), "a: b"));
    }
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox
}

/// The names of the Kustomizations that the set yields, and the report.
fn outcome(sandbox: &Sandbox) -> (String, String) {
    let objects = documents(&sandbox.run("gen build --cluster prod").ok());
    let yielded = objects.iter().filter(|object| object["spec"]["sourceRef"]["kind"] == "ExternalArtifact");
    let mut names: Vec<&str> = yielded.map(|object| object["metadata"]["name"].as_str().unwrap()).collect();
    names.sort();
    (names.join(" "), sandbox.run("gen check").stdout)
}

#[test]
fn each_selected_artifact_is_an_input_with_its_labels() {
    let sandbox = fleet();
    let built = sandbox.run("gen build --cluster prod").ok();
    // The Adler-32 checksum of `team-red/red`.
    assert!(built.contains("id: n495584378") && built.matches("kind: ConfigMap").count() == 3, "{built}");
    let selector = "{namespace: '*', matchLabels: {tier: apps}}";
    for (selectors, names, gap) in [
        (selector, "blue red", false),
        ("{namespace: '*', matchExpressions: [{key: tenant, operator: NotIn, values: [red]}]}", "blue", false),
        ("{namespace: team-red}, {namespace: '*', name: red}", "red", false),
        ("{matchLabels: {tier: apps}}", "", true),
    ] {
        sandbox.write(FLEET, format!("{GENERATOR}---\n{}", SET.replace(selector, selectors)));
        let (yielded, report) = outcome(&sandbox);
        assert_eq!((yielded.as_str(), report.contains("selects no artifact")), (names, gap), "{report}");
        assert!(report.contains("0 errors") && (gap || !report.contains("not built")), "{report}");
    }
}

#[test]
fn artifacts_that_gen_cannot_list_in_time_are_a_gap() {
    let sandbox = fleet();
    sandbox.edit(FLEET, "  selectors:", "  filter: {limit: 1}\n  selectors:");
    assert!(outcome(&sandbox).1.contains("more artifacts than its `filter.limit`"));
    sandbox.write(FLEET, format!("{GENERATOR}---\n{SET}"));
    let other = GENERATOR.replace("name: tenants", "name: more").replace("{tenant}'\n      n", "{tenant}-2'\n      n");
    sandbox.write("tenants/blue/more.yaml", &other);
    assert!(outcome(&sandbox).1.contains("found only after the set"));
    sandbox.remove("tenants/blue/more.yaml");
    let spec = "spec: {interval: 1m, url: 'https://git.example.com/other'}";
    let source = manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "other", spec);
    let other = other.replace("name: flux-system}", "name: other, namespace: default}");
    sandbox.write("app/more.yaml", format!("{source}---\n{other}"));
    let (names, report) = outcome(&sandbox);
    assert!(names == "blue red" && report.contains("whose names or labels gen does not know"), "{report}");
}

#[test]
fn a_folder_that_leaves_takes_its_namespace_if_the_generator_prunes() {
    const DANGER: &str = "Namespace team-blue is deleted, with everything in it";
    let sandbox = fleet();
    let diff = || sandbox.run("gen diff").stdout;
    sandbox.remove("tenants/blue/a.yaml");
    assert!(
        diff().contains(DANGER) && diff().contains("ConfigMap default/blue") && !diff().contains("team-red"),
        "{}",
        diff()
    );
    sandbox.edit(FLEET, "{prune: true, ", "{");
    assert!(!diff().contains(DANGER), "{}", diff());
    sandbox.remove(FLEET);
    assert!(diff().contains(DANGER) && diff().contains("Namespace team-red is deleted"), "{}", diff());
}

#[test]
fn a_namespace_that_the_generator_may_not_manage_is_an_error() {
    let sandbox = fleet();
    for (namespace, problem) in [
        ("ops", "0 errors"),
        ("flux-system", "0 errors"),
        (
            "dev-{tenant}",
            "fleet.yaml:12: the generator cannot manage the namespace dev-red, since none of `allowedNames`",
        ),
        ("kube-system", "fleet.yaml:12: the generator cannot manage the namespace kube-system\n"),
    ] {
        sandbox.write(FLEET, GENERATOR.replace("team-{tenant}", namespace));
        let report = sandbox.run("gen check").stdout;
        assert!(report.contains(problem), "{namespace}: {report}");
    }
}
