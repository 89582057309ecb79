//! The mistakes between objects.

mod generated;
mod order;

use serde_json::Value;

use crate::support::*;

const SHOP: &str = "app/shop.yaml";
const REMOTE_CHART: &str =
    "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: far, namespace: shop},
  spec: {interval: 1h, url: 'oci://registry.example.com/far'}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: far, namespace: shop},
  spec: {interval: 1h, chartRef: {kind: OCIRepository, name: far}, values: {}}}";

/// A committed repository in which every reference holds.
fn shop(more: &str) -> Sandbox {
    let sandbox = Sandbox::with_app("");
    sandbox.write(SHOP, include_str!("../../fixtures/references/shop.yaml"));
    sandbox.write("app/more.yaml", more);
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox
}

fn report(sandbox: &Sandbox, command: &str) -> Value {
    let output = sandbox.run(&format!("{command} --format json"));
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr))
}

/// Each finding as `SEVERITY RULE`, joined by commas.
fn found(sandbox: &Sandbox, flags: &str) -> String {
    let report = report(sandbox, &format!("gen check {flags}"));
    let line = |one: &Value| format!("{} {}", one["severity"].as_str().unwrap(), one["rule"].as_str().unwrap());
    report["findings"].as_array().unwrap().iter().map(line).collect::<Vec<_>>().join(", ")
}

/// Makes each edit by itself, at the last place where it fits.
#[track_caller]
fn expect(sandbox: &Sandbox, file: &str, flags: &str, edits: &[(&str, &str, &str)]) {
    let text = sandbox.read(file);
    assert_eq!(found(sandbox, flags), "");
    for (old, new, expected) in edits {
        let (before, after) = text.rsplit_once(old).unwrap_or_else(|| panic!("no `{old}`"));
        sandbox.write(file, [before, new, after].concat());
        assert_eq!(found(sandbox, flags), *expected, "{old} -> {new}");
    }
    sandbox.write(file, text);
}

const ABSENT: &str = "warning missing-object";

#[test]
fn each_broken_reference_is_one_finding() {
    let edits = [
        ("name: login", "name: other", ABSENT),
        ("key: password", "key: user", "error missing-key"),
        ("{key: site.conf", "{key: site.cfg", "error missing-key"),
        ("name: settings", "name: other", ABSENT),
        ("claimName: uploads", "claimName: other", ABSENT),
        ("serviceAccountName: clerk", "serviceAccountName: other", ABSENT),
        ("serviceAccountName: clerk", "serviceAccountName: default", ""),
        ("name: clerk", "name: other", ABSENT),
        ("name: view}", "name: veiw}", ABSENT),
        ("name: vault", "name: other", ABSENT),
        (", optional: true", "", ABSENT),
        ("storageClassName: quick", "storageClassName: quikc", ABSENT),
        ("storageClassName: quick", "storageClassName: standard", ""),
        ("httpGet: {port: http}", "httpGet: {port: admin}", "error missing-port"),
        ("httpGet: {port: http}", "httpGet: {port: 9000}", ""),
        ("targetPort: http", "targetPort: admin", "error missing-port"),
        ("{number: 80}", "{number: 8080}", "error missing-port"),
        ("{number: 80}", "{name: public}", ""),
        ("name: front\n      port: {number: 80}", "name: redirect\n      port: {name: use-annotation}", ""),
        ("[{port: public}]", "[{port: http}]", "error missing-port"),
        ("[{port: public}]", "[{port: public}, {port: admin}]", "warning missing-port"),
        ("name: front", "name: other", ABSENT),
        ("  annotations: {cert-manager.io/cluster-issuer: acme}\n", "", ABSENT),
        ("kind: Deployment", "kind: StatefulSet", ABSENT),
        ("selector: {app: store}", "selector: {app: other}", "warning unmatched-selector"),
        ("values: [store]", "values: [other]", "warning unmatched-selector"),
        ("{tier: front}}", "{tier: back}}", "warning unmatched-selector"),
        ("name: scaler\n  namespace: shop", "name: scaler\n  namespace: shopp", ABSENT),
        ("acme/web:1", "Acme/Web:1", "error invalid-image"),
        ("kind: ServiceMonitor", "kind: ServiceMonitr", "warning unknown-kind"),
        ("monitoring.coreos.com", "monitoring.coreos.co", "warning unknown-kind"),
    ];
    expect(&shop(""), SHOP, "", &edits);
}

#[test]
fn within_a_gaps_reach_only_a_near_name_a_missing_key_or_the_base_counts() {
    let others = [
        REMOTE_CHART,
        "{apiVersion: acme.example/v1, kind: Database, metadata: {name: db, namespace: shop}}",
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: all, namespace: shop},
          roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: clerk}]}",
    ];
    for other in others {
        let sandbox = shop(other);
        let far = [
            ("name: login", "name: other", ABSENT),
            ("    name: login\n  data", "    name: other\n  data", ABSENT),
            ("selector: {app: store}", "selector: {app: other}", "warning unmatched-selector"),
        ];
        let near = [
            ("name: login", "name: logni", ABSENT),
            ("name: uploads\n  namespace: shop", "name: uploads\n  namespace: default", ABSENT),
            ("key: password", "key: user", "error missing-key"),
            ("selector: {app: store}", "selector: {app: stoer}", "warning unmatched-selector"),
        ];
        expect(&sandbox, SHOP, "", &[&far.map(|(old, new, _)| (old, new, ""))[..], &near].concat());
        expect(&sandbox, SHOP, "--base main...", &far);
        sandbox.edit(SHOP, ", optional: true", "");
        assert_eq!(found(&sandbox, "--base HEAD"), "");
        assert!(report(&sandbox, "gen check").to_string().contains("whether the Secret shop/extras exists"));
    }
}

#[test]
fn the_values_of_a_chart_that_is_not_rendered_are_judged_by_their_form() {
    let edits = [
        ("values: {}", "values: {db: {existingSecret: made-by-the-chart}}", ""),
        ("values: {}", "values: {db: {existingSecret: logni}}", ABSENT),
        ("values: {}", "values: {env: [{secretKeyRef: {name: login, key: user}}]}", "warning missing-key"),
    ];
    expect(&shop(REMOTE_CHART), "app/more.yaml", "", &edits);
}

#[test]
fn a_producer_makes_only_what_it_names() {
    let producers = [
        "{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: extras, namespace: shop}, spec: {encryptedData: {extra: x}}}",
        "{apiVersion: isindir.github.com/v1alpha3, kind: SopsSecret, metadata: {name: a, namespace: shop}, spec: {secretTemplates: [{name: extras, stringData: {extra: changeme}}]}}",
        "{apiVersion: v1, kind: Secret, metadata: {name: extras, namespace: default, annotations: {kubed.appscode.com/sync: ''}}, stringData: {extra: changeme}}",
    ];
    for producer in producers {
        let sandbox = shop(producer);
        sandbox.edit(SHOP, ", optional: true", "");
        expect(&sandbox, "app/more.yaml", "", &[("extras", "other", ABSENT)]);
    }
}

#[test]
fn a_replicator_copies_only_to_the_namespaces_that_it_lists() {
    let annotations = "annotations: {replicator.v1.mittwald.de/replicate-to: 'lab, sh.*'}";
    let sandbox = shop(&format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: extras, namespace: default, {annotations}}}, stringData: {{extra: changeme}}}}"
    ));
    sandbox.edit(SHOP, ", optional: true", "");
    expect(&sandbox, "app/more.yaml", "", &[(", sh.*", "", ABSENT), ("extra:", "other:", "error missing-key")]);
}

#[test]
fn a_sub_path_is_a_key() {
    let spec = "spec: {containers: [{name: a, image: a, volumeMounts: [{name: v, mountPath: /a, subPath: site.conf}]}],
        volumes: [{name: v, configMap: {name: settings}}]}";
    let sandbox = shop(&manifest("v1", "Pod", "a", spec).replace("default", "shop"));
    expect(&sandbox, "app/more.yaml", "", &[("site.conf", "site.cfg", "warning missing-key")]);
}

#[test]
fn the_keys_of_an_encrypted_secret_are_read_without_its_key() {
    let mut sandbox = Sandbox::bootstrapped();
    sandbox.feed("gen secret set default/login password --cluster prod", "throwaway").ok();
    let pod = "spec: {containers: [{name: a, image: a, env: [{name: A, valueFrom: {secretKeyRef: {name: login, key: password}}}]}]}";
    sandbox.write("clusters/prod/pod.yaml", manifest("v1", "Pod", "web", pod));
    sandbox.set_var("HOME", sandbox.path("../tmp"));
    expect(
        &sandbox,
        "clusters/prod/pod.yaml",
        "--ignore node-key-replicas",
        &[("key: password", "key: user", "error missing-key")],
    );
}

#[test]
fn a_team_adds_its_own_references_and_producers() {
    let sandbox = shop(
        "{apiVersion: acme.example/v1, kind: Database, metadata: {name: extra, namespace: shop}, spec: {seed: {from: settings, at: LEVEL}}}",
    );
    sandbox.edit(SHOP, ", optional: true", "");
    let settings = "references: [{kind: Database.acme.example, field: spec.seed.from, names: ConfigMap, key: at}]
producers: [{kind: Database.acme.example, makes: Secret, name: '{metadata.name}s'}]";
    sandbox.write("gen.yaml", settings);
    let edits = [
        ("from: settings", "from: other", ABSENT),
        ("at: LEVEL", "at: X", "error missing-key"),
        ("name: extra", "name: db", ABSENT),
    ];
    expect(&sandbox, "app/more.yaml", "", &edits);
    for (old, new, message) in
        [("names: ConfigMap", "names: Deployment", "with its group"), ("seed.from", "seed..from", "path of a field")]
    {
        sandbox.write("gen.yaml", settings.replace(old, new));
        sandbox.run("gen check").refused(&["gen.yaml:1", message]);
    }
}

#[test]
fn an_entry_that_matches_in_any_build_passes() {
    let sandbox = shop("");
    let patch =
        "patches: [{target: {kind: Deployment, name: web}, patch: '- {op: add, path: /spec/replicas, value: 2}'}]";
    sandbox.write(
        "scale/kustomization.yaml",
        format!("apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n{patch}\n"),
    );
    sandbox.write("other/a.yaml", config_map("other", "a: b"));
    sandbox.write("clusters/prod/other.yaml", kustomization("other", "other", "components: [../scale]"));
    assert_eq!(found(&sandbox, ""), "warning unmatched-patch");
    assert_eq!(found(&sandbox, "--cluster prod"), "");
    let own =
        "resources: [base.yaml, more.yaml, shop.yaml]\ncomponents: [../scale]\nimages: [{name: acme/web, newTag: '2'}]
replacements: [{sourceValue: debug, targets: [{select: {name: settings}, fieldPaths: [data.LEVEL]}]}]\n";
    sandbox.write("app/kustomization.yaml", own);
    let unmatched = "warning unmatched-patch";
    expect(
        &sandbox,
        "app/kustomization.yaml",
        "",
        &[("acme/web", "web", unmatched), ("name: settings", "name: other", unmatched)],
    );
}

#[test]
fn a_variable_that_a_script_sets_or_nothing_defines_may_stay_as_text() {
    let sandbox = shop(&config_map("script", "run: 'ZONE=a; echo ${ZONE} ${HOME}'"));
    sandbox.write("other/a.yaml", config_map("other", "a: b"));
    sandbox.write("clusters/prod/other.yaml", kustomization("other", "other", "postBuild: {substitute: {ZONE: a}}"));
    let literal = "warning literal-variable";
    expect(
        &sandbox,
        "app/more.yaml",
        "",
        &[("ZONE=a; ", "", literal), ("ZONE=a", "TIME_ZONE=a", literal), ("ZONE=a;", "for ZONE in a; do", "")],
    );
    let pod = manifest(
        "v1",
        "Pod",
        "a",
        "spec: {containers: [{name: a, image: a, env: [{name: ZONE, value: a}], args: ['${ZONE}']}]}",
    );
    sandbox.write("app/more.yaml", pod);
    expect(&sandbox, "app/more.yaml", "", &[("value: a", "value: '${ZONE}'", literal)]);
}

#[test]
fn removing_what_a_manifest_or_an_unchanged_chart_still_uses_is_a_danger() {
    let release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: job, namespace: shop}, spec: {interval: 1h,
        chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}}}";
    let sandbox = shop(release);
    sandbox.write("chart/Chart.yaml", "apiVersion: v2\nname: job\nversion: 1.0.0\n");
    let env = "env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: LEVEL}}}]";
    sandbox.write("chart/templates/pod.yaml", format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: job}}\nspec:\n  containers:\n  - name: a\n    image: a\n    {env}\n"));
    sandbox.commit_all();
    let text = sandbox.read(SHOP);
    let dangers = |old: &str, new: &str| {
        sandbox.write(SHOP, text.replace(old, new));
        let report = report(&sandbox, "gen diff --base HEAD");
        let all = report["dangers"].as_array().unwrap().iter().filter(|danger| danger["kind"] == "in-use");
        all.map(|danger| format!("{} {}", danger["subject"].as_str().unwrap(), danger["items"])).collect::<String>()
    };
    assert_eq!(dangers("  LEVEL: info\n", ""), r#"ConfigMap shop/settings ["Pod shop/job"]"#);
    assert_eq!(dangers("name: login\n  data", "name: other\n  data"), r#"Secret shop/login ["Deployment shop/web"]"#);
    assert_eq!(dangers("port: 80,", "port: 81,"), r#"Service shop/front ["Ingress shop/site"]"#);
    assert_eq!(
        dangers("name: http, containerPort", "name: web, containerPort"),
        r#"Deployment shop/web ["Service shop/front"]"#
    );
    assert_eq!(dangers("labels: {tier: front}", "labels: {}"), r#"Service shop/front ["ServiceMonitor shop/metrics"]"#);
    assert_eq!(dangers("uploads", "files"), "");
}
