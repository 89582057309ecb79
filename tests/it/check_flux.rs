//! What Flux's controllers refuse beyond their CRDs.

use crate::support::*;

fn is_refused(sandbox: &Sandbox, object: &str) -> bool {
    sandbox.write("app/x.yaml", object);
    sandbox.findings().contains(&finding("invalid-object", "app/x.yaml"))
}

#[test]
fn ranges_addresses_and_expressions_must_parse() {
    let source =
        |kind, spec| manifest("source.toolkit.fluxcd.io/v1", kind, "x", &format!("spec: {{interval: 1m, {spec}}}"));
    let release = "spec: {interval: 1m, chart: {spec: {chart: a, version: '>=1.2 <2', sourceRef: {kind: HelmRepository, \
        name: a}}}, dependsOn: [{name: a, readyExpr: 'dep.?status.orValue({}).all(k, v, k != \"\")'}]}";
    let git = source("GitRepository", "url: 'ssh://git@example.com:22/acme/web', ref: {semver: 1.x}");
    let oci =
        source("OCIRepository", "url: 'oci://example.com:5000/acme/web', ref: {semver: '*', semverFilter: '.*-rc'}");
    let provider = "spec: {type: github, commitStatusExpr: \"event.reason + '/a'\"}";
    let families: [(String, &[(&str, &str)]); 6] = [
        (manifest("notification.toolkit.fluxcd.io/v1beta3", "Provider", "x", provider), &[("+", "+ +")]),
        (git, &[(":22/", ":"), ("1.x", "latest"), ("1m", "1d")]),
        (oci, &[("/web", "/web:1"), ("/web", "/Web"), ("'.*-rc'", "'*-rc'"), ("semver: '*'", "digest: abc")]),
        (source("HelmRepository", "url: 'https://example.com'"), &[("https", "oci")]),
        (source("Bucket", "bucketName: a, endpoint: 'example.com:9000'"), &[("'example", "'https://example")]),
        (
            manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "x", release),
            &[(">=1.2", "1.2.3.4"), ("!=", "=!="), ("'dep.", "'deps."), ("{interval", "{releaseName: Web, interval")],
        ),
    ];
    let sandbox = Sandbox::with_app("");
    for (object, mistakes) in families {
        assert!(!is_refused(&sandbox, &object), "{object}");
        for (right, wrong) in mistakes {
            assert!(is_refused(&sandbox, &object.replacen(right, wrong, 1)), "{wrong} in {object}");
        }
    }
}

#[test]
fn a_lockdown_confines_a_source_to_its_namespace() {
    let sandbox = Sandbox::with_app("");
    let release = |namespace: &str| {
        let spec =
            format!("spec: {{interval: 1m, chartRef: {{kind: OCIRepository, name: a, namespace: {namespace}}}}}");
        manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "x", &spec)
    };
    assert!(!is_refused(&sandbox, &release("other")));
    let spec = "spec: {distribution: {version: 2.8.x, registry: example.com}, cluster: {multitenant: true}}";
    sandbox.write("app/flux.yaml", manifest("fluxcd.controlplane.io/v1", "FluxInstance", "flux", spec));
    assert!(is_refused(&sandbox, &release("other")));
    let spec = "spec: {imageRepositoryRef: {name: a, namespace: other}, policy: {semver: {range: 1.x}}}";
    assert!(is_refused(&sandbox, &manifest("image.toolkit.fluxcd.io/v1", "ImagePolicy", "x", spec)));
    let spec = "spec: {providerRef: {name: a}, eventSources: [{kind: Bucket, name: a, namespace: other}]}";
    sandbox.write("app/x.yaml", manifest("notification.toolkit.fluxcd.io/v1beta3", "Alert", "x", spec));
    assert!(sandbox.run("gen check").stdout.contains("notification-controller runs with"));
    assert!(!is_refused(&sandbox, &release("default")));
}
