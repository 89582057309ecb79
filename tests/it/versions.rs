//! What each version of Kubernetes and of Flux accepts.

use crate::adopt::exported;
use crate::support::*;

fn with_object(object: &str) -> Sandbox {
    let sandbox = Sandbox::with_app("");
    sandbox.write("app/object.yaml", object);
    sandbox
}

fn pod(more: &str) -> String {
    manifest("v1", "Pod", "p", &format!("spec: {{containers: [{{name: a, image: a}}], {more}}}"))
}

fn class(version: &str) -> String {
    format!(
        "apiVersion: storage.k8s.io/{version}\nkind: VolumeAttributesClass\nmetadata: {{name: a}}\ndriverName: a.example\nparameters: {{a: b}}\n"
    )
}

#[test]
fn a_field_a_value_or_a_kind_passes_in_the_versions_that_have_it_and_where_none_is_set() {
    for (object, has_it, lacks_it, verdict) in [
        (pod("hostnameOverride: a"), "1.34", "1.33", "is an unknown field in Kubernetes 1.33.*1.34 and later"),
        (pod("volumes: [{name: a, emptyDir: {mode: 448}}]"), "1.38", "1.36", "emptyDir.mode.*1.37 and later"),
        (pod("workloadRef: {name: a, podGroup: b}"), "1.35", "1.36", "it is in Kubernetes 1.35;"),
        (pod("tolerations: [{key: a, operator: Gt, value: '1'}]"), "1.35", "1.34", "not allowed.*1.35 and later"),
        (class("v1"), "1.34", "1.30", "Kubernetes 1.30 does not serve storage.k8s.io/v1 Vol"),
        (class("v1beta1"), "1.36", "1.37", "Kubernetes 1.37 removed .*move it to storage.k8s.io/v1"),
    ] {
        let sandbox = with_object(&object);
        sandbox.expect_verdicts("", &[]);
        sandbox.write("gen.yaml", format!("kubernetes: '{has_it}'"));
        sandbox.expect_verdicts("", &[]);
        sandbox.expect_verdicts(&format!("--kubernetes {lacks_it}"), &[&format!("error: .*{verdict}")]);
    }
}

#[test]
fn what_no_known_version_has_is_an_error_unless_the_cluster_is_newer() {
    let sandbox = with_object(&pod("teleport: true"));
    sandbox.expect_verdicts("", &["error: `spec.teleport`"]);
    sandbox.expect_verdicts("--kubernetes 1.37", &["error: `spec.teleport`"]);
    sandbox.expect_verdicts("--kubernetes 1.38", &["warning: `spec.teleport`"]);
    sandbox.write("app/object.yaml", pod("volumes: [{name: a, emptyDir: {mode: wide}}]"));
    sandbox.expect_verdicts("", &["error: .*must be an integer"]);
    sandbox.run("gen check --kubernetes latest").refused(&["not a version of Kubernetes"]);
    sandbox.run("gen check --flux 3").refused(&["not a version of Flux"]);
}

#[test]
fn a_new_version_of_kubernetes_is_not_committed_while_it_breaks_an_object() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write("clusters/prod/class.yaml", class("v1beta1"));
    sandbox.commit_all();
    sandbox.edit("gen.yaml", "    flux:\n", "    kubernetes: '1.37'\n    flux:\n");
    sandbox.run("gen render").refused(&["clusters/prod/class.yaml:1", "Kubernetes 1.37 removed"]);
}

#[test]
fn an_inline_oci_repository_needs_flux_2_10_and_is_held_to_its_schema() {
    let release = |spec: &str| {
        let body = format!("spec: {{interval: 1m, chart: {{kind: OCIRepository, spec: {spec}}}}}");
        manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", &body)
    };
    let sandbox = with_object(&release("{url: 'oci://registry.invalid/web', ref: {tag: 1.0.0}}"));
    sandbox.write("gen.yaml", "helm: false");
    let says = |flags: &str, text: &str| sandbox.run(&format!("gen check {flags}")).stdout.contains(text);
    assert!(says("", "0 errors, 0 warnings") && says("--flux 2.10", "0 errors, 0 warnings"));
    assert!(says("--flux 2.9", "`spec.chart.spec.sourceRef` of the HelmRelease is missing"));
    sandbox.write("app/object.yaml", release("{ref: {tag: 1.0.0}}"));
    assert!(says("--flux 2.10", "`spec.chart.spec.url` of the HelmRelease is missing"));
}

#[test]
fn a_supposed_flux_counts_in_place_of_the_crds_that_the_cluster_applies() {
    let sandbox = Sandbox::bootstrapped();
    let alert = |more: &str| {
        let spec =
            format!("spec: {{providerRef: {{name: a}}, eventSources: [{{kind: Kustomization, name: a}}], {more}}}");
        sandbox.write("clusters/prod/alert.yaml", manifest("notification.toolkit.fluxcd.io/v1", "Alert", "a", &spec));
    };
    alert("");
    sandbox.write(
        "gen.yaml",
        sandbox.read("gen.yaml") + "external: [{kind: Provider, name: a}, {kind: Kustomization, name: a}]\n",
    );
    sandbox.expect_verdicts("", &["error: this cluster's Flux does not serve"]);
    sandbox.expect_verdicts("--flux 2.10", &[]);
    alert("summary: a");
    sandbox.expect_verdicts("--flux 2.10", &["warning: `spec.summary` of the Alert is an unknown field"]);
}

#[test]
#[ignore = "needs the peers"]
fn an_upgrade_of_flux_names_what_the_new_version_does_otherwise() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit("gen.yaml", "    flux:\n", "    kubernetes: '1.34'\n    flux:\n");
    sandbox.write(APP, kustomization("app", "app", "postBuild: {substitute: {A: b}}\nimages: [{name: a, newTag: b}]"));
    sandbox.write("app/base.yaml", config_map("base", "a: x${UNSET}"));
    sandbox.commit_all();
    let upgrade =
        |flags: &str| sandbox.feed(&format!("gen flux upgrade --from - {flags}"), &exported(&sandbox, "v2.10.1", ""));
    upgrade("").refused(&["app/base.yaml:5", "`UNSET` is not set, so Flux fails"]);
    let notes = upgrade("--no-commit").stderr;
    for part in
        ["app/base.yaml:5: the variable `UNSET`", "besides the `images` of", "1.35 to 1.37, and gen.yaml names 1.34"]
    {
        assert!(notes.contains(part), "{notes}");
    }
}

#[test]
fn a_field_is_required_in_the_versions_that_require_it() {
    let sandbox = with_object("apiVersion: flowcontrol.apiserver.k8s.io/v1\nkind: FlowSchema\nmetadata: {name: a}\n");
    let lacks = |flags: &str, field: &str| {
        let report = sandbox.run(&format!("gen check {flags}")).stdout;
        report.lines().any(|line| line.contains(&format!("`{field}` of the")) && line.ends_with("is missing"))
    };
    assert!(lacks("--kubernetes 1.37", "spec"));
    let request = manifest("certificates.k8s.io/v1beta1", "PodCertificateRequest", "a", "spec: {podName: a}");
    sandbox.write("app/object.yaml", request);
    for (flags, expected) in
        [("--kubernetes 1.35", [true, false]), ("--kubernetes 1.36", [false, true]), ("", [false; 2])]
    {
        assert_eq!(
            ["spec.pkixPublicKey", "spec.stubPKCS10Request"].map(|field| lacks(flags, field)),
            expected,
            "{flags}"
        );
        assert!(lacks(flags, "spec.signerName"));
    }
    // The schema of 1.33 calls it required, and the server has always done without it.
    sandbox.write(
        "app/object.yaml",
        manifest("networking.k8s.io/v1", "NetworkPolicy", "a", "spec: {policyTypes: [Ingress]}"),
    );
    sandbox.expect_verdicts("--kubernetes 1.33", &[]);
}

#[test]
fn what_a_later_flux_has_come_to_accept_passes_from_that_version_on() {
    let check = "healthCheckExprs: [{apiVersion: a.example/v1, current: 'true'}]";
    let sandbox = Sandbox::with_app("");
    let notification = |version: &str, kind: &str, spec: &str| {
        manifest(&format!("notification.toolkit.fluxcd.io/{version}"), kind, "a", &format!("spec: {{{spec}}}"))
    };
    let git = "spec: {interval: 1m, url: 'https://git.example.com/a', provider: aws, serviceAccountName: a}";
    let oidc = "type: generic-oidc, oidcProviders: [{}], resources: [{kind: GitRepository, name: a, filter: 'true'}]";
    let alert = "providerRef: {name: a}, eventSources: [{kind: ResourceSet, name: a}]";
    for (object, since) in [
        (kustomization("other", "other", check), 9),
        (manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "a", git), 9),
        (notification("v1", "Receiver", oidc), 9),
        (notification("v1beta3", "Provider", "type: mastodon"), 10),
        (notification("v1beta3", "Alert", alert), 8),
    ] {
        sandbox.write("app/object.yaml", &object);
        let is_valid = |flags: &str| !sandbox.run(&format!("gen check {flags}")).stdout.contains("[invalid-object]");
        assert!(is_valid(""), "{object}");
        for minor in 8..=10 {
            assert_eq!(is_valid(&format!("--flux 2.{minor}")), minor >= since, "2.{minor}: {object}");
        }
    }
}
