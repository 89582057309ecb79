//! Values that are secret, or unknown.

use super::*;

const CANARY: &str = "canary-value";
const SPREAD: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: "of-{{ .Values.password | trunc 6 }}"}
data:
  url: "db://me:{{ .Values.password }}@host"
  encoded: {{ printf "me:%s" .Values.password | b64enc }}
  upper: {{ .Values.domain | upper }}
  {{ .Values.password }}: key
  number: "{{ .Values.long | int64 }}"
  hosts: {{ .Values.hosts | toJson | quote }}
  public: {{ .Values.image.tag }}
{{- if .Values.fails }}{{ fail (printf "cannot use %s here" (.Values.password | b64enc)) }}{{ end }}
"#;

#[test]
#[ignore = "needs the peers"]
fn a_decrypted_value_is_masked_wherever_it_lands_and_never_reaches_the_disk() {
    let sandbox = Sandbox::bootstrapped();
    write_chart(&sandbox, "charts/web", "1.0.0");
    template(&sandbox, "spread", SPREAD);
    sandbox.write(APP, kustomization("app", "app", "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"));
    let spec = "valuesFrom: [{kind: Secret, name: db, valuesKey: password, targetPath: password}]\nvalues:\n  domain: a.${DOMAIN}\n  long: ${LONG}\n  hosts:\n    ${DOMAIN}: a";
    sandbox.write(RELEASE, release("web", &format!("{LOCAL}\n{spec}")));
    sandbox.feed("gen secret set default/db password", CANARY).ok();
    sandbox.feed("gen secret set flux-system/vars DOMAIN", CANARY).ok();
    sandbox.feed("gen secret set flux-system/vars LONG", "912345678901234567").ok();
    sandbox.commit_all();
    let is_clean = |text: &str| {
        ["canary", "CANARY", "Y2FuYXJ5", "bWU6Y2Fu", "dbobsz", "9123456", "8123456"]
            .iter()
            .all(|part| !text.contains(part))
    };
    let run = |args: &str, status: i32| {
        let output = sandbox.run(args);
        let all = output.stdout + &output.stderr;
        assert!(output.status == Some(status) && is_clean(&all), "{all}");
        all
    };
    assert!(run("gen check", 0).contains("Helm releases          1  -"));
    assert!(run("gen build --helm", 0).contains("db://me:***@host"));
    assert!(sandbox.run("gen build --helm --decrypt").ok().contains("db://me:canary-value@host"));

    sandbox.edit(RELEASE, "domain:", "image: {tag: two}\n    domain:");
    assert!(run("gen diff --no-decrypt", 1).contains("data.public"));
    let report = run("gen diff --helm", 1);
    assert!(report.contains("data.public") && !report.contains("data.url"), "{report}");
    sandbox.feed("gen secret set flux-system/vars DOMAIN --no-commit", "canary-other").ok();
    sandbox.feed("gen secret set flux-system/vars LONG --no-commit", "812345678901234567").ok();
    for format in ["text", "json", "markdown"] {
        assert!(run(&format!("gen diff --helm --format {format}"), 1).contains("data.upper"));
    }
    sandbox.edit(RELEASE, "domain:", "fails: true\n    domain:");
    assert!(run("gen diff --helm", 2).contains("cannot use *** here"));
    let failed = sandbox.run("gen build --helm --decrypt");
    assert!(failed.stderr.contains("cannot use *** here") && is_clean(&failed.stderr), "{}", failed.stderr);
    assert!(sandbox.snapshot("../tmp").is_empty() && sandbox.snapshot("../home/.cache").is_empty());
}

#[test]
#[ignore = "needs the peers"]
fn values_that_the_cluster_makes_leave_a_gap_even_if_optional() {
    let sandbox = with_release("valuesFrom: [{kind: Secret, name: db, optional: true}]");
    assert_eq!(rendered(&sandbox, "").len(), 2);
    sandbox.write("app/db.yaml", manifest("external-secrets.io/v1", "ExternalSecret", "db", "spec: {}"));
    assert!(rendered(&sandbox, "").len() == 2 && sandbox.run("gen check").ok().contains("may have other objects"));
    // The values of a Secret in clear are masked too.
    sandbox.write(
        "app/db.yaml",
        manifest("v1", "Secret", "db", &format!("stringData: {{values.yaml: 'settings: {{base: {CANARY}}}'}}")),
    );
    assert_eq!(rendered(&sandbox, "")[0]["data"], json!({"base": "***", "dropped": "default"}));
}
