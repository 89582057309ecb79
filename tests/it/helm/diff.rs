//! `gen diff`, with charts.

use super::*;

const NOISE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: noise}
data:
  id: {{ uuidv4 }}
  day: "{{ now | date "2006-01-02" }}"
  epoch: "{{ now | unixEpoch }}"
  certificate: {{ (genCA "a" 1).Cert | quote }}
  mixed: "db://me:{{ randAlphaNum 9 }}@{{ .Values.image.tag }}/a"
---
apiVersion: v1
kind: Secret
metadata: {name: noise}
data:
  config: {{ printf "%s: %s" .Values.image.tag (randAlpha 9) | b64enc }}
  password: {{ randAlpha 9 | b64enc }}
{{- range list "a" "b" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "twin-{{ randAlpha 9 | lower }}"}
data: {which: {{ . }}}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: "migrate-{{ randAlpha 9 | lower }}", annotations: {helm.sh/hook: pre-upgrade}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: "web:{{ .Values.image.tag }}"}]}}}
"#;

fn committed() -> Sandbox {
    let sandbox = with_release("");
    template(&sandbox, "noise", NOISE);
    write_chart(&sandbox, "charts/other", "1.0.0");
    sandbox.write("app/other.yaml", release("other", &LOCAL.replace("web", "other")));
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox
}

#[track_caller]
fn diff(sandbox: &Sandbox, status: i32) -> String {
    let output = sandbox.run("gen diff");
    assert_eq!(output.status, Some(status), "{}{}", output.stdout, output.stderr);
    output.stdout.replace(&sandbox.git("rev-parse --short=7 HEAD"), "0000000")
}

#[test]
#[ignore = "needs the peers"]
fn a_bump_shows_what_it_does_and_nothing_that_changes_anyway() {
    let sandbox = committed();
    diff(&sandbox, 0);
    sandbox.edit("charts/web/Chart.yaml", "1.0.0", "1.1.0");
    assert!(diff(&sandbox, 1).contains("its pods restart"));
    sandbox.edit("charts/web/values.yaml", "tag: one", "tag: two");
    sandbox.remove("charts/web/templates/settings.yaml");
    insta::assert_snapshot!(diff(&sandbox, 1));
    sandbox.run("gen diff --no-helm").ok();
    sandbox.edit("charts/web/Chart.yaml", "1.1.0", "1.0.0");
    assert!(diff(&sandbox, 1).contains("only once its version changes"));
}

#[test]
#[ignore = "needs the peers"]
fn a_release_that_fails_deletes_nothing_and_one_that_leaves_takes_its_objects() {
    let sandbox = committed();
    template(&sandbox, "broken", "{{ fail \"no database\" }}");
    let report = diff(&sandbox, 2);
    assert!(report.contains("no database") && !report.contains("deleted") && !report.contains("removed"), "{report}");
    sandbox.remove("charts/web/templates/broken.yaml");
    sandbox.edit(RELEASE, "interval", "valuesFrom: [{kind: Secret, name: elsewhere}]\n  interval");
    let report = diff(&sandbox, 1);
    assert!(
        report.contains("may have other objects") && !report.contains("deleted") && !report.contains("removed"),
        "{report}"
    );
    sandbox.remove(RELEASE);
    insta::assert_snapshot!(diff(&sandbox, 1));
}

#[test]
fn a_key_that_a_new_version_of_the_chart_drops_is_shown() {
    let sandbox = committed();
    sandbox.edit(RELEASE, "interval", "values: {replicas: 3}\n  interval");
    sandbox.commit_all();
    sandbox.edit("charts/web/Chart.yaml", "1.0.0", "2.0.0");
    sandbox.edit("charts/web/values.yaml", "replicas", "replicaCount");
    sandbox.edit("charts/web/templates/deployment.yaml", ".Values.replicas", ".Values.replicaCount");
    let report = diff(&sandbox, 1);
    assert!(report.contains("its chart does not read the value `replicas`; did you mean `replicaCount`?"), "{report}");
}
