//! Rules on repositories in memory. tests/it/explain.rs runs the example and the fix of each with the program.

use super::*;
use crate::analysis::Options;
use crate::base::diag::Severity;
use crate::base::tree::Files;

fn kustomization(name: &str, more: &str) -> String {
    format!(
        "{{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {{name: {name}, namespace: flux-system}},
        spec: {{interval: 1h, prune: true, path: ./{name}, sourceRef: {{kind: GitRepository, name: flux-system}}, {more}}}}}"
    )
}

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}";

fn check<const N: usize>(files: [(&str, &str); N]) -> Report {
    let analysis = Analysis::of_commit(Files::of(files), Options::default()).unwrap();
    Checker { render: |_, _, _| unreachable!("there is no gen.yaml"), ignore: &[] }.check(&analysis).unwrap()
}

fn found(report: &Report) -> Vec<(&str, Severity)> {
    report.findings.iter().map(|finding| (finding.rule, finding.severity)).collect()
}

#[test]
fn a_missing_dependency_is_an_error_unless_a_gap_could_hide_it() {
    let apps = kustomization("apps", "dependsOn: [{name: infra}]");
    let whole = check([("clusters/prod/apps.yaml", &apps), ("apps/a.yaml", MAP)]);
    assert_eq!(found(&whole), [("missing-dependency", Severity::Error)]);
    let set = "{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSet, metadata: {name: s, namespace: flux-system},
        spec: {inputsFrom: [{name: live}], resources: [{kind: Kustomization}]}}";
    let partial = check([("clusters/prod/apps.yaml", &apps), ("apps/a.yaml", MAP), ("clusters/prod/set.yaml", set)]);
    assert_eq!(found(&partial), []);
    assert!(partial.gaps.iter().any(|gap| gap.subject == "whether the Kustomization flux-system/infra exists"));
    let maps = set.replace("kind: Kustomization", "kind: ConfigMap");
    let beside = check([("clusters/prod/apps.yaml", &apps), ("apps/a.yaml", MAP), ("clusters/prod/set.yaml", &maps)]);
    assert_eq!(found(&beside), [("missing-dependency", Severity::Error)]);
}

#[test]
fn a_gap_hides_only_what_is_in_its_reach_and_no_near_name() {
    let source =
        "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: far, namespace: flux-system},
        spec: {interval: 1h, url: 'https://example.com/far'}}";
    let verdict = |wanted: &str, target: &str| {
        let far = kustomization("far", target).replace("name: flux-system", "name: far");
        let apps = kustomization("apps", &format!("dependsOn: [{{name: {wanted}}}]"));
        let all = [source, &far, &apps, &kustomization("monitoring", "")].join("\n---\n");
        let other = MAP.replace("name: a", "name: b");
        let report = check([("clusters/prod/all.yaml", &all), ("apps/a.yaml", MAP), ("monitoring/a.yaml", &other)]);
        report.findings.iter().map(|finding| finding.severity).collect::<Vec<_>>()
    };
    assert_eq!(verdict("infra", ""), []);
    assert_eq!(verdict("infra", "targetNamespace: flux-system"), []);
    assert_eq!(verdict("infra", "targetNamespace: team"), [Severity::Error]);
    assert_eq!(verdict("monitorign", ""), [Severity::Warning]);
}

#[test]
fn an_unset_variable_is_one_finding_whatever_it_breaks() {
    let apps = kustomization("apps", "postBuild: {substitute: {A: a}}");
    let verdict = |name: &str, container: &str| {
        let pod = format!(
            "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\n  namespace: default\nspec:\n  containers:\n  - image: a\n    {container}"
        );
        let report = check([("clusters/prod/apps.yaml", &apps), ("apps/a.yaml", &pod)]);
        report.findings.iter().map(|finding| (finding.rule, finding.severity)).collect::<Vec<_>>()
    };
    let unset = ("unset-variable", Severity::Error);
    assert_eq!(verdict("a", "name: \"${N}\""), [unset]);
    assert_eq!(verdict("a-${N}", "name: web-${N}"), [unset]);
    assert_eq!(verdict("a${N}", "name: a\n    ports:\n    - containerPort: ${N}"), [unset]);
    assert_eq!(
        verdict("a${N}", "name: Web"),
        [("unset-variable", Severity::Warning), ("invalid-object", Severity::Error)]
    );
}

#[test]
fn a_pushed_artifact_of_one_folder_serves_an_artifact_generator_too() {
    let root = kustomization("flux-system", "")
        .replace("./flux-system", "./k8s/prod")
        .replace("GitRepository", "OCIRepository");
    let generator = "{apiVersion: source.extensions.fluxcd.io/v1beta1, kind: ArtifactGenerator,
        metadata: {name: all, namespace: flux-system}, spec: {sources: [{alias: repo, kind: OCIRepository, name: flux-system}],
        artifacts: [{name: apps, copy: [{from: '@repo/apps/**', to: '@artifact/apps/'}]}]}}";
    let apps = kustomization("apps", "").replace("GitRepository, name: flux-system", "ExternalArtifact, name: apps");
    let report = check([
        ("k8s/prod/flux-system/gotk-sync.yaml", &root),
        ("k8s/prod/apps.yaml", &format!("{generator}\n---\n{apps}")),
        ("k8s/apps/a.yaml", MAP),
    ]);
    assert_eq!((found(&report), report.counts.kustomizations), (vec![], 2));
}

#[test]
fn the_path_of_a_sync_file_may_start_at_a_pushed_folder() {
    let root =
        kustomization("flux-system", "").replace("./flux-system", "./prod").replace("GitRepository", "OCIRepository");
    let report = check([("k8s/prod/flux-system/gotk-sync.yaml", &root), ("k8s/prod/a.yaml", MAP)]);
    assert_eq!((found(&report), report.counts.objects), (vec![], 2));
}

#[test]
fn a_cluster_is_found_by_the_values_of_its_flux_instance() {
    let report = check([
        ("apps/flux-instance/values.yaml", "instance: {sync: {kind: GitRepository, path: k8s/flux}}"),
        ("k8s/flux/a.yaml", MAP),
    ]);
    assert_eq!((report.counts.clusters, report.counts.objects), (1, 1));
}

#[test]
fn an_object_of_a_crd_without_namespaces_has_two_owners_whatever_their_target_namespaces() {
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: zones.a.example},
        spec: {group: a.example, scope: Cluster, names: {kind: Zone, plural: zones},
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}";
    let zone = "{apiVersion: a.example/v1, kind: Zone, metadata: {name: eu}}";
    let report = check([
        ("clusters/prod/crd.yaml", crd),
        ("clusters/prod/a.yaml", &kustomization("a", "targetNamespace: a")),
        ("clusters/prod/b.yaml", &kustomization("b", "targetNamespace: b")),
        ("a/zone.yaml", zone),
        ("b/zone.yaml", zone),
    ]);
    assert_eq!(found(&report), [("two-owners", Severity::Warning)]);
}

#[test]
fn a_fault_that_two_clusters_reach_is_reported_once_and_fails_only_as_an_error() {
    let apps = kustomization("apps", "");
    let report = check([
        ("clusters/a/apps.yaml", &apps),
        ("clusters/b/apps.yaml", &apps),
        ("apps/a.yaml", MAP),
        ("apps/b.json", MAP),
    ]);
    assert_eq!(found(&report), [("skipped-file", Severity::Warning)]);
    assert_eq!(report.findings[0].clusters, ["a", "b"]);
    assert!(report.fails(true) && !report.fails(false));
}

#[test]
fn a_secret_in_clear_is_found_in_a_file_that_nothing_builds_and_a_placeholder_is_not() {
    let secret = |value: &str| {
        format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{password: {value}}}}}")
    };
    let leaks = |value: &str| {
        leaks_in(&Files::of([("old.yaml", &*secret(value))]), &["old.yaml".to_owned()], None).unwrap().findings.len()
    };
    assert_eq!([leaks("hunter2"), leaks("changeme")], [1, 0]);
}

#[test]
fn every_rule_has_its_own_id_and_a_whole_page() {
    for (position, rule) in rules::ALL.iter().enumerate() {
        assert!(rules::ALL[..position].iter().all(|other| other.id != rule.id), "{}", rule.id);
        let headings: Vec<&str> = rule.page.lines().filter_map(|line| line.strip_prefix("## ")).collect();
        assert_eq!(headings, ["What it finds", "Why it matters", "Example", "Fix"], "{}", rule.id);
        assert!(explain::summary(rule).ends_with('.') && explain::summary(rule).len() <= 80, "{}", rule.id);
    }
}
