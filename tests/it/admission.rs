//! Webhooks and policies that give Kustomizations variables which git does not show.

use crate::support::*;

const BAD_HOST: &str = "error: `spec.rules.0..host` of the Ingress";
const GAP: &str = "gap: the variables that the .* may add to Kustomizations";

fn with_host(spec: &str, host: &str) -> Sandbox {
    let sandbox = Sandbox::with_app(spec);
    let ingress = manifest("networking.k8s.io/v1", "Ingress", "web", &format!("spec: {{rules: [{{host: '{host}'}}]}}"));
    sandbox.write("app/ingress.yaml", ingress);
    sandbox
}

/// No server ever calls it, since nothing connects to such an object.
fn webhook(group: &str, resource: &str) -> String {
    format!(
        "apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\nmetadata: {{name: vars}}\n\
         webhooks:\n- {{name: vars.example.com, sideEffects: None, admissionReviewVersions: [v1], \
         clientConfig: {{url: 'https://127.0.0.1:1'}}, \
         rules: [{{apiGroups: ['{group}'], apiVersions: [v1], operations: [CONNECT], resources: ['{resource}']}}]}}\n"
    )
}

pub(crate) fn for_kustomizations() -> String {
    webhook("kustomize.toolkit.fluxcd.io", "kustomizations")
}

#[test]
fn a_variable_is_unknown_only_under_a_webhook_for_kustomizations() {
    let sandbox = with_host("", "web.${DOMAIN}");
    sandbox.expect_verdicts("", &[BAD_HOST]);
    for other in [webhook("*", "*"), webhook("apps", "deployments")] {
        sandbox.write("app/webhook.yaml", other);
        sandbox.expect_verdicts("", &[BAD_HOST]);
    }
    sandbox.write("app/webhook.yaml", for_kustomizations());
    sandbox.expect_verdicts("", &[GAP]);
    assert!(sandbox.run("gen build --cluster prod").ok().contains("web.${DOMAIN}"));
    sandbox.edit("app/ingress.yaml", "web.${DOMAIN}", "web_1");
    sandbox.expect_verdicts("", &[BAD_HOST, GAP]);
}

#[test]
fn a_webhook_may_add_to_the_variables_that_a_kustomization_has() {
    let sandbox = with_host("postBuild: {substitute: {NAME: web}}", "${NAME}.${DOMAIN}");
    sandbox.expect_verdicts("", &["error: the variable `DOMAIN` is not set"]);
    sandbox.write("app/webhook.yaml", for_kustomizations());
    sandbox.expect_verdicts("", &[GAP]);
    assert!(sandbox.run("gen build --cluster prod").ok().contains("web.${DOMAIN}"));
}

#[test]
fn a_policy_counts_if_it_sets_post_build() {
    let sandbox = with_host("", "web.${DOMAIN}");
    for (action, verdicts) in [("mutate", &[GAP][..]), ("validate", &[BAD_HOST])] {
        let rule = format!("{{name: a, {action}: {{patchStrategicMerge: {{spec: {{postBuild: {{}}}}}}}}}}");
        let policy = manifest("kyverno.io/v1", "Policy", "vars", &format!("spec: {{rules: [{rule}]}}"));
        sandbox.write("app/policy.yaml", policy);
        sandbox.write("gen.yaml", "schemas: [crds]");
        sandbox.write("crds/kyverno.io/policy_v1.json", "{}");
        sandbox.expect_verdicts("", verdicts);
    }
}

#[test]
fn a_chart_counts_by_its_webhook_or_while_it_is_not_rendered_by_its_name() {
    let sandbox = with_host("", "web.${DOMAIN}");
    let release = |chart: &str| {
        let source = "{kind: GitRepository, name: flux-system, namespace: flux-system}";
        let spec = format!("spec: {{interval: 1m, chart: {{spec: {{chart: {chart}, sourceRef: {source}}}}}}}");
        sandbox.write("app/release.yaml", manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "hook", &spec));
        sandbox.write(&format!("{chart}/Chart.yaml"), "apiVersion: v2\nname: hook\nversion: 1.0.0\n");
        sandbox.write(&format!("{chart}/templates/webhook.yaml"), for_kustomizations());
    };
    let status = || sandbox.run("gen check").status;
    release("hook");
    sandbox.expect_verdicts("", &[GAP]);
    sandbox.write("gen.yaml", "helm: false");
    assert_eq!(status(), Some(1));
    release("kustomize-mutating-webhook");
    assert_eq!(status(), Some(0));
}
