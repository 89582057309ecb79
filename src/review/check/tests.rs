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
    let set = "{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSet, metadata: {name: s, namespace: flux-system}}";
    let partial = check([("clusters/prod/apps.yaml", &apps), ("apps/a.yaml", MAP), ("clusters/prod/set.yaml", set)]);
    assert_eq!(found(&partial), []);
    assert!(partial.gaps.iter().any(|gap| gap.subject == "whether the Kustomization flux-system/infra exists"));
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
    assert_eq!(found(&report), [("two-owners", Severity::Error)]);
}

#[test]
fn a_fault_that_two_clusters_reach_is_reported_once_and_fails_only_as_an_error() {
    let apps = kustomization("apps", "");
    let loose = MAP.replace(", namespace: default", "");
    let report = check([("clusters/a/apps.yaml", &apps), ("clusters/b/apps.yaml", &apps), ("apps/a.yaml", &loose)]);
    assert_eq!(found(&report), [("missing-namespace", Severity::Warning)]);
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
