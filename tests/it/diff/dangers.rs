//! Each kind of danger.

use super::{add_cluster, committed, diff, report};
use crate::api_server::ApiServer;
use crate::support::*;

const NAMESPACE: &str = "apiVersion: v1\nkind: Namespace\nmetadata: {name: default}\n";

/// The first section of the report.
#[track_caller]
fn dangers(sandbox: &Sandbox) -> String {
    diff(sandbox, "--fail-on danger", 1).split("\n\n").next().unwrap().to_owned()
}

fn release(name: &str, spec: &str) -> String {
    let chart = "chart: {spec: {chart: web, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts}}}";
    manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, &format!("spec: {{{chart}, {spec}}}"))
}

fn claim() -> String {
    manifest(
        "v1",
        "PersistentVolumeClaim",
        "data",
        "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}",
    )
}

#[test]
fn an_object_that_leaves_git_is_pruned_or_orphaned() {
    let kept = config_map("kept", "a: b")
        .replace("default}", "default, annotations: {kustomize.toolkit.fluxcd.io/prune: Disabled}}");
    let all = [NAMESPACE, &claim(), &kept, &release("web", ""), &release("idle", "suspend: true")].join("---\n");
    let sandbox = committed("", &[("app/all.yaml", &all)]);
    sandbox.remove("app/all.yaml");
    insta::assert_snapshot!("pruned", dangers(&sandbox));
    sandbox.edit(APP, "prune: true", "prune: false");
    insta::assert_snapshot!("orphaned", dangers(&sandbox));
}

#[test]
fn a_removed_kustomization_takes_along_what_its_policy_says() {
    let child = kustomization("child", "child", "");
    let files = [("app/child.yaml", child.as_str()), ("child/claim.yaml", &claim())];
    let sandbox = committed("", &files);
    sandbox.edit(APP, "name: app", "name: renamed");
    insta::assert_snapshot!("renamed", dangers(&sandbox));
    sandbox.remove(APP);
    insta::assert_snapshot!("removed", dangers(&sandbox));
    for spec in ["deletionPolicy: Orphan", "suspend: true"] {
        let sandbox = committed(spec, &files);
        sandbox.remove(APP);
        assert_eq!(dangers(&sandbox).matches(": orphaned").count(), 3, "{spec}");
    }
}

#[test]
fn an_object_that_changes_its_owner_may_be_pruned_on_the_way() {
    let sandbox = committed("", &[("app/claim.yaml", &claim())]);
    sandbox.git("mv app/claim.yaml clusters/prod");
    insta::assert_snapshot!(diff(&sandbox, "", 1));
}

#[test]
fn a_cluster_that_leaves_is_orphaned() {
    let sandbox = committed("", &[]);
    add_cluster(&sandbox, "staging");
    sandbox.commit_all();
    sandbox.git("rm -r clusters/staging");
    insta::assert_snapshot!(dangers(&sandbox));
}

#[test]
fn a_release_is_uninstalled_when_its_name_its_namespace_or_its_chart_changes() {
    let names = ["a", "b", "c", "d", "same"];
    let source = manifest(
        "source.toolkit.fluxcd.io/v1",
        "OCIRepository",
        "web",
        "spec: {url: 'oci://example.com/web', ref: {tag: 2.0.0}}",
    );
    let sandbox = committed(
        "",
        &[("app/source.yaml", &source), ("app/all.yaml", &names.map(|name| release(name, "")).join("---\n"))],
    );
    let changed = [
        release("a", "releaseName: other"),
        release("b", "releaseName: b, targetNamespace: other"),
        release("c", "storageNamespace: other"),
        release("d", "").replace("chart: web", "chart: other"),
        manifest(
            "helm.toolkit.fluxcd.io/v2",
            "HelmRelease",
            "same",
            "spec: {releaseName: same, chartRef: {kind: OCIRepository, name: web}}",
        ),
    ];
    sandbox.write("app/all.yaml", changed.join("---\n"));
    insta::assert_snapshot!(diff(&sandbox, "", 1).split("Objects").next().unwrap());
    sandbox.commit_all();
    sandbox.edit("app/source.yaml", "2.0.0", "2.1.0");
    assert_eq!(report(&sandbox, "--fail-on danger --no-helm", 0)["versions"][0]["to"], "2.1.0");
}

/// Objects, each with an edit and whether the API server refuses it.
fn edits() -> Vec<(String, &'static str, &'static str, bool)> {
    let pods = "template: {metadata: {labels: {a: x, b: x}}, spec: {restartPolicy: Always, containers: [{name: c, image: 'i:1'}]}}";
    let workload = |kind: &str, more: &str| {
        manifest("apps/v1", kind, "NAME", &format!("spec: {{selector: {{matchLabels: {{a: x}}}}, {more}{pods}}}"))
    };
    let job =
        manifest("batch/v1", "Job", "NAME", &format!("spec: {{parallelism: 1, {}}}", pods.replace("Always", "Never")));
    let service = manifest("v1", "Service", "NAME", "spec: {ports: [{port: 80}]}");
    let frozen = manifest("v1", "ConfigMap", "NAME", "immutable: true\ndata: {a: b}");
    let class = manifest("storage.k8s.io/v1", "StorageClass", "NAME", "provisioner: one");
    let binding = manifest(
        "rbac.authorization.k8s.io/v1",
        "RoleBinding",
        "NAME",
        "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: one}",
    );
    let set = workload("StatefulSet", "serviceName: one, ");
    vec![
        (workload("Deployment", ""), "matchLabels: {a", "matchLabels: {b", true),
        (workload("Deployment", ""), "i:1", "i:2", false),
        (workload("DaemonSet", ""), "matchLabels: {a", "matchLabels: {b", true),
        (set.clone(), "serviceName: one", "serviceName: two", true),
        (set.clone(), "serviceName", "podManagementPolicy: Parallel, serviceName", true),
        (set.clone(), "serviceName", "podManagementPolicy: OrderedReady, replicas: 2, serviceName", false),
        (
            set,
            "serviceName",
            "volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}], serviceName",
            true,
        ),
        (job.clone(), "i:1", "i:2", true),
        (job, "parallelism: 1", "parallelism: 2", false),
        (service.clone(), "ports", "clusterIP: None, ports", true),
        (service, "port: 80", "port: 81", false),
        (claim().replace("name: data", "name: NAME"), "2Gi", "1Gi", true),
        (claim().replace("name: data", "name: NAME"), "ReadWriteOnce", "ReadWriteMany", true),
        (frozen.clone(), "a: b", "a: c", true),
        (frozen, "default}", "default, labels: {a: b}}", false),
        (
            manifest("v1", "Secret", "NAME", "stringData: {username: a}"),
            "stringData",
            "type: kubernetes.io/basic-auth\nstringData",
            true,
        ),
        (class.clone(), "provisioner", "reclaimPolicy: Retain\nprovisioner", true),
        (class, "provisioner", "reclaimPolicy: Delete\nallowVolumeExpansion: true\nprovisioner", false),
        (binding, "name: one", "name: two", true),
    ]
}

/// A repository with each edit made to an object of its own, named by its position.
fn edited() -> (Sandbox, [Vec<String>; 2]) {
    let named = |(number, (text, ..)): (usize, &(String, _, _, _))| text.replace("NAME", &format!("n{number:02}"));
    let old: Vec<String> = edits().iter().enumerate().map(named).collect();
    let new: Vec<String> = old.iter().zip(edits()).map(|(text, (_, from, to, _))| text.replacen(from, to, 1)).collect();
    let sandbox = committed("", &[("app/all.yaml", &old.join("---\n"))]);
    sandbox.write("app/all.yaml", new.join("---\n"));
    (sandbox, [old, new])
}

#[test]
fn a_change_to_an_immutable_field_stops_flux_or_recreates_the_object() {
    let (sandbox, _) = edited();
    let text = dangers(&sandbox);
    for (number, (.., refused)) in edits().into_iter().enumerate() {
        assert_eq!(text.contains(&format!("n{number:02} changes an immutable")), refused, "edit {number}:\n{text}");
    }
    insta::assert_snapshot!(text);
    sandbox.edit(APP, "prune", "force: true\n  prune");
    assert!(dangers(&sandbox).contains("Flux deletes it, and its data may go with it"));
}

#[test]
#[ignore = "needs the peers"]
fn the_api_server_refuses_the_same_changes() {
    let (sandbox, [old, new]) = edited();
    let server = ApiServer::start(&peers(), &[]).unwrap();
    let apply = |text: &str| {
        sandbox.write("../object.yaml", text);
        server.kubectl().args(["apply", "--server-side", "-f"]).arg(sandbox.path("../object.yaml")).output().unwrap()
    };
    let created = apply(&old.join("---\n"));
    assert!(created.status.success(), "{}", String::from_utf8_lossy(&created.stderr));
    let accepted = String::from_utf8(apply(&new.join("---\n")).stdout).unwrap();
    for (number, (.., refused)) in edits().into_iter().enumerate() {
        assert_eq!(!accepted.contains(&format!("n{number:02} ")), refused, "edit {number}");
    }
}

#[test]
fn only_wider_permissions_are_a_danger() {
    let rbac = |kind: &str, name: &str, body: &str| manifest("rbac.authorization.k8s.io/v1", kind, name, body);
    let role = |name: &str, rules: &str| rbac("Role", name, &format!("rules: [{rules}]"));
    let binding = |kind: &str, name: &str, role: &str, subjects: &str| {
        rbac(kind, name, &format!("roleRef: {role}\nsubjects: [{subjects}]"))
    };
    let (reader, account) = ("{kind: Role, name: wider}", "{kind: ServiceAccount, name: a}");
    let old = [
        role(
            "wider",
            "{apiGroups: [''], resources: [pods], verbs: [get]}, {apiGroups: [''], resources: [secrets], resourceNames: [a], verbs: [get]}",
        ),
        role("narrower", "{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}"),
        binding("RoleBinding", "more", reader, account),
        binding("RoleBinding", "fewer", reader, &format!("{account}, {{kind: User, name: b}}")),
    ];
    let sandbox = committed("serviceAccountName: tenant", &[("app/all.yaml", &old.join("---\n"))]);
    let new = [
        role("wider", "{apiGroups: [''], resources: [pods, secrets], verbs: [get, delete]}"),
        role("narrower", "{apiGroups: [apps], resources: [deployments], verbs: [list]}"),
        role("new", "{apiGroups: [apps], resources: ['*'], verbs: ['*']}"),
        binding("RoleBinding", "new", "{kind: Role, name: new}", account),
        binding("RoleBinding", "more", reader, &format!("{account}, {{kind: Group, name: everyone}}")),
        binding("RoleBinding", "fewer", reader, account),
        binding("ClusterRoleBinding", "admin", "{kind: ClusterRole, name: cluster-admin}", "{kind: User, name: b}"),
    ];
    sandbox.write("app/all.yaml", new.join("---\n"));
    sandbox.edit(APP, "serviceAccountName: tenant", "");
    insta::assert_snapshot!(dangers(&sandbox));
}

#[test]
fn suspending_is_a_danger_and_resuming_is_none() {
    let sandbox = committed("", &[("app/web.yaml", &release("web", ""))]);
    sandbox.write("app/web.yaml", release("web", "suspend: true"));
    sandbox.edit(APP, "prune", "suspend: true\n  prune");
    sandbox.edit(
        "app/base.yaml",
        "default}",
        "default, annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}}",
    );
    insta::assert_snapshot!(diff(&sandbox, "", 1));
    sandbox.commit_all();
    diff(&sandbox, "--base HEAD --head HEAD~1 --fail-on danger", 0);
}
