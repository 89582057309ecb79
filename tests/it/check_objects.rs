//! Verdicts on objects, held against a real API server's strict dry run.

use crate::api_server::ApiServer;
use crate::support::*;

const CRD: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.org}
spec:
  group: example.org
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [size, mode]
            x-kubernetes-validations: [{rule: self.size <= self.limit}]
            properties:
              size: {type: integer, minimum: 1}
              limit: {type: integer, default: 5}
              mode: {type: string, enum: [a, b], default: a}
              port: {x-kubernetes-int-or-string: true}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
";

/// A valid object, and edits of it with the verdict on each.
type Family = (String, &'static [(&'static str, &'static str, bool)]);

#[rustfmt::skip]
fn families() -> Vec<Family> {
    let deployment = "spec: {replicas: 2, selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a, tier: web}}, \
        spec: {containers: [{name: main, image: web, env: [{name: A, value: b}], ports: [{containerPort: 80}], \
        imagePullPolicy: Always, resources: {limits: {cpu: 100m}}}]}}}";
    let cron = "spec: {schedule: '1 2 * * *', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, \
        containers: [{name: a, image: a}]}}}}}";
    let binding = "roleRef: {kind: Role, name: a}\nsubjects: [{kind: ServiceAccount, name: a}]";
    let release = "spec: {interval: 1m, chartRef: {kind: OCIRepository, name: web}, values: {any: [1]}}";
    vec![
        (manifest("apps/v1", "Deployment", "x", deployment), &[
            ("replicas: 2", "replica: 2", false), ("replicas: 2", "replicas: '2'", false), ("replicas: 2", "replicas: null", true),
            ("value: b", "value: 1", false), ("value: b", "value: '1'", true),
            ("name: main, ", "", false), ("name: main", "name: Main", false), ("Always", "Sometimes", false),
            ("100m", "0.5", true), ("100m", "1 core", false), ("Port: 80", "Port: web", false),
            ("tier: web", "tier: a b", false), ("tier: web", "tier: ''", true), ("app: a, ", "", false),
            ("selector: {matchLabels: {app: a}}, ", "", false), ("name: x", "name: X", false), ("name: x", "name: a.b", true),
            ("containers:", "restartPolicy: Never, containers:", false), ("image: web", "image: web, livenessProbe: {periodSeconds: 1}", false),
            ("image: web", "image: web, livenessProbe: {tcpSocket: {port: '80'}}", false),
            ("image: web", "image: web, livenessProbe: {httpGet: {port: 80}}", true),
        ]),
        (manifest("v1", "Service", "x", "spec: {ports: [{port: 80, targetPort: web}]}"), &[
            ("web", "8080", true), ("web", "[1]", false), ("port: 80, ", "", false), ("name: x", "name: a.b", false),
            ("ports:", "type: Cluster, ports:", false), ("web", "'80'", false), ("web}", "web}, {port: 81}", false),
            ("web}", "web, name: a}, {port: 81, name: b}", true),
        ]),
        (manifest("batch/v1", "CronJob", "x", cron), &[("1 2 * * *", "* * *", false), ("1 2 * * *", "@every 1h", true), ("Never", "Always", false)]),
        (manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "x", binding), &[("ServiceAccount", "Serviceaccount", false)]),
        (config_map("x", "a: b"), &[
            ("a: b", "a: 1", false), ("a: b", "a: {b: c}", false), ("a: b", "a/b: c", false), ("\ndata", "\nspec", false),
            ("name: x", "name: x, labels: {a: 1}", false), ("name: x", "name: x, annotations: {a b: c}", false),
            ("name: x", "name: x, annotations: {a.b/c: d e}", true), ("name: x", "name: x, label: {a: b}", false),
        ]),
        (manifest("example.org/v1", "Widget", "x", "spec: {size: 2}"), &[
            ("size: 2", "size: 0", false), ("size: 2", "size: 6", false), ("size: 2", "size: 6, limit: 6", true),
            ("size: 2", "limit: 2", false), ("2}", "2, mode: c}", false), ("2}", "2, port: web}", true),
            ("2}", "2, port: true}", false), ("2}", "2, free: {a: 1}}", true), ("2}", "2, other: 1}", false),
        ]),
        (manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "x", release), &[
            ("interval: 1m, ", "", false), ("1m", "1 minute", false), ("values:", "value:", false),
            ("chartRef: {kind: OCIRepository, name: web}, ", "", false), ("OCIRepository", "Bucket", false),
        ]),
    ]
}

fn cases() -> impl Iterator<Item = (String, bool)> {
    families().into_iter().flat_map(|(object, edits)| {
        let edited: Vec<_> = edits.iter().map(|(old, new, valid)| (object.replacen(old, new, 1), *valid)).collect();
        assert!(edited.iter().all(|(text, _)| *text != object));
        edited.into_iter().chain([(object, true)])
    })
}

#[test]
fn objects_get_the_expected_verdicts() {
    let sandbox = Sandbox::with_app("");
    sandbox.write("app/crd.yaml", CRD);
    let is_wrong = |(object, valid): &(String, bool)| {
        sandbox.write("app/x.yaml", object);
        // The server takes some of the valid ones with a warning, and so does gen.
        let report: serde_json::Value = serde_json::from_str(&sandbox.run("gen check --format json").stdout).unwrap();
        let is_refusal = |it: &serde_json::Value| {
            it["rule"] == "invalid-object" && it["file"] == "app/x.yaml" && it["severity"] == "error"
        };
        report["findings"].as_array().unwrap().iter().any(is_refusal) == *valid
    };
    assert_eq!(cases().filter(is_wrong).collect::<Vec<_>>(), []);
}

#[test]
#[ignore = "needs the peers"]
fn the_api_server_gives_the_same_verdicts() {
    let (sandbox, server) = (Sandbox::new(), ApiServer::start(&peers(), &[]).unwrap());
    let apply = |text: &str, flags: &[&str]| {
        sandbox.write("x.yaml", text);
        let mut kubectl = server.kubectl();
        kubectl.args(["apply", "--server-side", "--validate=strict", "-f"]).arg(sandbox.path("x.yaml")).args(flags);
        kubectl.output().unwrap().status.success()
    };
    assert!(apply(CRD, &[]) && apply(&sandbox.run("flux install --export").ok(), &[]));
    assert!(
        server
            .kubectl()
            .args(["wait", "--for=condition=Established", "crd", "--all"])
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(
        cases().filter(|(object, valid)| apply(object, &["--dry-run=server"]) != *valid).collect::<Vec<_>>(),
        []
    );
}

#[test]
fn schemas_come_from_a_folder_of_crds_or_a_catalog() {
    let sandbox = Sandbox::with_app("");
    sandbox.write("app/x.yaml", manifest("example.org/v1", "Widget", "x", "spec: {size: big}"));
    sandbox.write("../crds/widget.yaml", CRD);
    let schema = &documents(CRD)[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    sandbox.write("../catalog/example.org/widget_v1.json", schema.to_string());
    sandbox.run("gen check").ok();
    for dir in ["crds", "catalog"] {
        let output = sandbox.run(&format!("gen check --schemas ../{dir}"));
        assert!(output.status == Some(1) && output.stdout.contains("`spec.size`"), "{}", output.stdout);
    }
}
