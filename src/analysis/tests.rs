//! Graphs of repositories in memory.

use super::*;
use crate::base::diag::Reach;
use crate::base::tree::Files;
use crate::k8s::object::ObjectKey;

fn kustomization(name: &str, more: &str) -> String {
    format!(
        "{{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {{name: {name}, namespace: flux-system}},
        spec: {{path: ./{name}, sourceRef: {{kind: GitRepository, name: flux-system}}, {more}}}}}"
    )
}

fn config_map(name: &str, data: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: flux-system}}, data: {data}}}")
}

fn graph<const N: usize>(files: [(&str, &str); N]) -> Graph {
    Analysis::open(Files::of(files), Options::default()).unwrap().graphs(Secrets::Redacted).unwrap().remove(0)
}

#[test]
fn a_kustomization_waits_for_the_variables_that_a_later_one_applies() {
    let graph = graph([
        (
            "clusters/prod/a.yaml",
            &kustomization("apps", "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}"),
        ),
        ("clusters/prod/b.yaml", &kustomization("outer", "")),
        ("outer/inner.yaml", &kustomization("inner", "")),
        ("inner/vars.yaml", &config_map("vars", "{ZONE: eu}")),
        ("apps/web.yaml", &config_map("web", "{zone: '${ZONE}'}")),
    ]);
    let (web, unit) = graph.find_with_unit(&ObjectKey::new("ConfigMap", "flux-system", "web")).unwrap();
    assert_eq!((web.text_at(&["data", "zone"]), unit.key.name.as_str()), ("eu", "apps"));
    assert!(!graph.is_partial() && graph.gaps().next().is_none());
}

#[test]
fn a_resource_set_without_its_inputs_is_a_gap_but_a_kind_of_that_name_in_another_group_is_none() {
    let set = |group: &str| {
        let spec = "{inputsFrom: [{name: live}], resources: []}";
        format!("{{apiVersion: {group}/v1, kind: ResourceSet, metadata: {{name: s, namespace: n}}, spec: {spec}}}")
    };
    let of_operator = graph([("clusters/prod/set.yaml", &set("fluxcd.controlplane.io"))]);
    assert!(of_operator.is_partial());
    assert_eq!(of_operator.gaps().map(|gap| gap.reach).collect::<Vec<_>>(), [Reach::Objects]);
    assert!(!graph([("clusters/prod/set.yaml", &set("resources.cattle.io"))]).is_partial());
}

#[test]
fn an_object_of_another_group_is_not_taken_for_a_source() {
    let bucket =
        "{apiVersion: s3.aws.upbound.io/v1beta1, kind: Bucket, metadata: {name: data, namespace: flux-system}}";
    let apps = kustomization("apps", "").replace("GitRepository, name: flux-system", "Bucket, name: data");
    let graph = graph([("clusters/prod/bucket.yaml", bucket), ("clusters/prod/apps.yaml", &apps)]);
    assert!(matches!(graph.units[1].state, State::NoSource));
}

#[test]
fn a_failed_build_is_a_failure_and_another_repository_is_a_gap() {
    let source = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: other, namespace: flux-system},
        spec: {url: 'https://example.com/other'}}";
    let graph = graph([
        ("clusters/prod/a.yaml", &kustomization("absent", "")),
        ("clusters/prod/b.yaml", &kustomization("theirs", "").replace("name: flux-system},", "name: other},")),
        ("clusters/prod/source.yaml", source),
    ]);
    assert_eq!(
        graph.failures().map(|error| error.lacking().map(str::to_owned)).collect::<Vec<_>>(),
        [Some("absent".into())]
    );
    assert_eq!(graph.gaps().map(|gap| gap.subject).collect::<Vec<_>>(), ["Kustomization flux-system/theirs"]);
}

#[test]
fn a_cluster_is_paired_by_its_folder_and_may_be_on_one_side_alone() {
    let map = config_map("a", "{}");
    let trees = crate::base::sides::Sides {
        base: Files::of([("clusters/prod/a.yaml", &*map), ("clusters/old/a.yaml", &map)]),
        head: Files::of([("clusters/prod/a.yaml", &*map), ("clusters/new/a.yaml", &map)]),
    };
    let comparison = Comparison::of(trees, &Options::default()).unwrap();
    let sides = |cluster: &ClusterPair| {
        let graphs = comparison.graphs(cluster, Secrets::Redacted);
        format!("{} {} {}", cluster.name, graphs.base.is_some(), graphs.head.is_some())
    };
    assert_eq!(
        comparison.clusters.iter().map(sides).collect::<Vec<_>>(),
        ["new false true", "prod true true", "old true false"]
    );
}
