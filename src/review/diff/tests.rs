//! Differences between repositories in memory.

use serde_json::{Value as Json, json};

use super::*;
use crate::base::tree::Files;

const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: apps}}";

fn apps(spec: &str) -> String {
    format!(
        "{{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {{name: apps, namespace: flux-system}},
        spec: {{path: ./apps, sourceRef: {{kind: GitRepository, name: flux-system}}, {spec}}}}}"
    )
}

/// Each side is the spec of the Kustomization `apps`, and the objects in its folder.
fn report(base: (&str, &str), head: (&str, &str)) -> Json {
    let graphs = Sides { base, head }.map(|(spec, objects)| {
        let files = Files::of([("clusters/prod/apps.yaml", &*apps(spec)), ("apps/all.yaml", objects)]);
        Analysis::open(files, Options::default()).unwrap().graphs(Secrets::Redacted).unwrap().pop()
    });
    let context = Context { keyring: None, fingerprints: Fingerprints::new() };
    let report = Report::new(vec![(Some("prod".to_owned()), compare_graphs(&graphs, &context, Sender::Flux))]);
    serde_json::from_str(&format::json(&report, &Heading::Live)).unwrap()
}

#[test]
fn another_spelling_of_the_same_objects_is_no_change() {
    let block = "kind: PersistentVolumeClaim\napiVersion: v1\nmetadata:\n  namespace: apps\n  name: 'data'\n";
    assert_eq!(report(("", CLAIM), ("", block))["objects"], json!([]));
}

#[test]
fn a_volume_that_leaves_git_is_deleted_only_if_flux_prunes() {
    let kinds = |spec: &str| report((spec, CLAIM), (spec, ""))["dangers"][0]["kind"].clone();
    assert_eq!(kinds("prune: true"), "deletion");
    assert_ne!(kinds("prune: false"), "deletion");
}

#[test]
fn what_cannot_be_built_is_a_gap_and_never_a_deletion() {
    let remote =
        "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, resources: ['https://example.com/a.yaml']}";
    let graphs = Sides { base: ("apps/all.yaml", CLAIM), head: ("apps/kustomization.yaml", remote) }.map(|file| {
        let files = Files::of([("clusters/prod/apps.yaml", &*apps("prune: true")), file]);
        Analysis::open(files, Options::default()).unwrap().graphs(Secrets::Redacted).unwrap().pop()
    });
    let context = Context { keyring: None, fingerprints: Fingerprints::new() };
    let differences = compare_graphs(&graphs, &context, Sender::Flux);
    assert_eq!((differences.gaps.len(), differences.changes.len()), (1, 0));
    assert!(differences.dangers.iter().map(|danger| danger.kind).eq([DangerKind::NotCompared]));
}

#[test]
fn a_changed_secret_is_named_without_its_values() {
    let secret = |value: &str| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: db, namespace: apps}}, stringData: {{password: {value}}}}}"
        )
    };
    let text = report(("", &secret("hunter2")), ("", &secret("hunter3"))).to_string();
    assert!(text.contains("password") && !text.contains("hunter"), "{text}");
}
