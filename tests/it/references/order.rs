//! Whether a new cluster can come up.

use super::{expect, found};
use crate::support::*;

const DEADLOCK: &str = "warning deadlock";
const CRD: &str =
    "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: zones.a.example}
spec: {group: a.example, scope: Cluster, names: {kind: Zone, plural: zones},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}\n";
const ZONE: &str = "{apiVersion: a.example/v1, kind: Zone, metadata: {name: eu}}";
const NAMESPACE: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";

/// `app` applies `user`, and `infra` applies `needed`. Neither waits for the other.
fn two(user: &str, spec: &str, needed: &str) -> Sandbox {
    let sandbox = Sandbox::with_app(spec);
    sandbox.write("app/user.yaml", user);
    sandbox.write("infra/needed.yaml", needed);
    sandbox.write("clusters/prod/infra.yaml", kustomization("infra", "infra", "dependsOn: []"));
    sandbox
}

#[test]
fn a_need_is_a_deadlock_only_if_what_meets_it_waits_for_the_one_in_need() {
    let variables = config_map("vars", "A: b").replace("default", "flux-system");
    let pod = manifest(
        "v1",
        "Pod",
        "web",
        "spec: {containers: [{name: a, image: a, envFrom: [{configMapRef: {name: vars}}]}]}",
    );
    let external = |kind: &str, body: &str| manifest("external-secrets.io/v1", kind, "a", body);
    let cases = [
        two(ZONE, "", CRD),
        two(
            &external("ExternalSecret", "spec: {secretStoreRef: {name: a}}"),
            "wait: true",
            &external("SecretStore", ""),
        ),
        two(&config_map("web", "a: b").replace("default", "shop"), "", NAMESPACE),
        two("", "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}", &variables),
        two(&pod, "wait: true", &config_map("vars", "A: b")),
    ];
    for sandbox in cases {
        expect(&sandbox, "clusters/prod/infra.yaml", "", &[("[]", "[{name: app}]", DEADLOCK)]);
    }
    let template = "template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a, envFrom: [{configMapRef: {name: vars}}]}]}}";
    let idle = manifest(
        "apps/v1",
        "Deployment",
        "web",
        &format!("spec: {{replicas: 0, selector: {{matchLabels: {{a: b}}}}, {template}}}"),
    );
    for (user, spec) in [(&pod, ""), (&idle, "wait: true")] {
        expect(
            &two(user, spec, &config_map("vars", "A: b")),
            "clusters/prod/infra.yaml",
            "",
            &[("[]", "[{name: app}]", "")],
        );
    }
}

#[test]
fn a_crd_beside_its_objects_is_applied_first_and_that_of_a_chart_is_not() {
    let sandbox = two(&format!("{CRD}---\n{ZONE}"), "", NAMESPACE);
    assert_eq!(found(&sandbox, ""), "");
    sandbox.write("chart/Chart.yaml", "apiVersion: v2\nname: zones\nversion: 1.0.0\n");
    sandbox.write("chart/crds/zones.yaml", CRD);
    let spec = "spec: {interval: 1h, chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}}";
    let release = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "zones", spec);
    sandbox.write("app/user.yaml", format!("{release}---\n{ZONE}"));
    assert_eq!(found(&sandbox, ""), DEADLOCK);
    sandbox.write("gen.yaml", "external: [{kind: CustomResourceDefinition, name: zones.a.example}]");
    assert_eq!(found(&sandbox, ""), "");
}

#[test]
fn a_release_cannot_create_the_namespace_that_it_is_in() {
    let release = super::REMOTE_CHART.replace("values: {}", "targetNamespace: shop, install: {createNamespace: true}");
    assert_eq!(found(&two(&release, "", ZONE), ""), DEADLOCK);
    assert_eq!(found(&two(&release.replace("namespace: shop", "namespace: default"), "", ZONE), ""), "");
}

#[test]
fn a_generator_cannot_wait_for_what_is_built_from_its_artifact() {
    let generator = "{apiVersion: source.extensions.fluxcd.io/v1beta1, kind: ArtifactGenerator,
        metadata: {name: all, namespace: flux-system}, spec: {sources: [{alias: repo, kind: GitRepository, name: flux-system}],
        artifacts: [{name: part, copy: [{from: '@repo/app/**', to: '@artifact/app/'}]}]}}";
    let sandbox = two(NAMESPACE, "", generator);
    sandbox.edit(APP, "GitRepository, name: flux-system", "ExternalArtifact, name: part");
    expect(&sandbox, "clusters/prod/infra.yaml", "", &[("[]", "[{name: app}]", DEADLOCK)]);
}
