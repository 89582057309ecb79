//! Charts in the repository itself, with the real helm as the judge.

mod diff;
mod secrets;
mod subcharts;
mod templates;

use serde_json::{Value, json};

use crate::support::*;

pub(crate) const RELEASE: &str = "app/release.yaml";
pub(crate) const LOCAL: &str =
    "chart: {spec: {chart: ./charts/web, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}";

const DEPLOYMENT: &str = r#"apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {helm.sh/chart: "web-{{ .Chart.Version | replace "+" "_" }}"}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web, app.kubernetes.io/version: "{{ .Chart.Version | replace "+" "_" }}"}
      annotations: {checksum/chart: {{ .Chart.Version | sha256sum }}}
    spec:
      containers: [{name: web, image: "web:{{ .Values.image.tag }}"}]
"#;

const SETTINGS: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-settings", namespace: {{ .Release.Namespace }}}
data:
  {{- range $key, $value := .Values.settings }}
  {{ $key }}: {{ printf "%v" $value | quote }}
  {{- end }}
"#;

pub(crate) fn write_chart(sandbox: &Sandbox, dir: &str, version: &str) {
    let name = dir.rsplit('/').next().unwrap();
    sandbox.write(&format!("{dir}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: {version}\n"));
    sandbox.write(
        &format!("{dir}/values.yaml"),
        "replicas: 1\nimage: {tag: one}\nsettings: {base: default, dropped: default}\n",
    );
    sandbox.write(&format!("{dir}/templates/deployment.yaml"), DEPLOYMENT);
    sandbox.write(&format!("{dir}/templates/settings.yaml"), SETTINGS);
}

pub(crate) fn release(name: &str, spec: &str) -> String {
    let spec: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, &format!("spec:\n  interval: 1m\n{spec}"))
}

/// A repository with the chart `charts/web`, and its release `web` with more lines in its spec.
fn with_release(spec: &str) -> Sandbox {
    let sandbox = Sandbox::with_app("");
    write_chart(&sandbox, "charts/web", "1.0.0");
    sandbox.write(RELEASE, release("web", &format!("{LOCAL}\n{spec}")));
    sandbox
}

fn template(sandbox: &Sandbox, name: &str, text: &str) {
    sandbox.write(&format!("charts/web/templates/{name}.yaml"), text);
}

/// The objects of charts in a build, without the labels that name their release.
#[track_caller]
pub(crate) fn rendered(sandbox: &Sandbox, flags: &str) -> Vec<Value> {
    let mut objects = documents(&sandbox.run(&format!("gen build --helm {flags}")).ok());
    objects.retain_mut(|object| {
        let labels = object["metadata"]["labels"].as_object_mut().unwrap();
        let is_of_chart =
            ["name", "namespace"].iter().all(|key| labels.remove(&format!("helm.toolkit.fluxcd.io/{key}")).is_some());
        if labels.is_empty() {
            object["metadata"].as_object_mut().unwrap().remove("labels");
        }
        is_of_chart
    });
    objects
}

/// What helm itself makes of a chart, with the namespace in which it would apply the objects.
#[track_caller]
pub(crate) fn by_helm(sandbox: &Sandbox, args: &str, namespace: &str, values: Value) -> Vec<Value> {
    let command = format!("helm template {args} --namespace {namespace} --values - --kube-version 1.34.0");
    let mut objects = documents(&sandbox.feed(&command, &values.to_string()).ok());
    objects.iter_mut().for_each(|object| object["metadata"]["namespace"] = json!(namespace));
    assert!(!objects.is_empty());
    objects
}

#[test]
#[ignore = "needs the peers"]
fn values_are_merged_as_helm_controller_merges_them() {
    let sandbox = with_release(
        "valuesFrom:
  - {kind: ConfigMap, name: first}
  - {kind: Secret, name: second, valuesKey: other}
  - {kind: ConfigMap, name: absent, optional: true}
  - {kind: ConfigMap, name: first, valuesKey: absent, optional: true}
  - {kind: ConfigMap, name: first, valuesKey: number, targetPath: replicas}
  - {kind: ConfigMap, name: first, valuesKey: quoted, targetPath: image.tag}
  - {kind: ConfigMap, name: first, valuesKey: large, targetPath: settings.large}
  - {kind: ConfigMap, name: first, valuesKey: list, targetPath: 'settings.a\\.b[1]'}
  - {kind: ConfigMap, name: first, valuesKey: list, targetPath: settings.literal, literal: true}
values:
  replicas: 9
  image: {tag: inline}
  settings: {third: inline, dropped: null, float: 12345678, text: 'yes'}",
    );
    let data = json!({"values.yaml": "settings: {first: one, second: one, third: one, flag: yes}", "number": "3", "quoted": "'007'", "large": "12345678", "list": "{a,1,true}"});
    let secret = "stringData: {other: 'settings: {second: two, third: two}'}";
    sandbox.write(
        "app/values.yaml",
        [manifest("v1", "ConfigMap", "first", &format!("data: {data}")), manifest("v1", "Secret", "second", secret)]
            .join("---\n"),
    );
    let settings = json!({
        "first": "one", "second": "two", "third": "inline", "flag": true, "dropped": null, "float": 12345678, "text": "yes",
        "a.b": [null, ["a", 1, true]], "literal": "{a,1,true}",
    });
    // On a clash with `targetPath`, the inline value wins unless both share the mapping around it.
    let values = json!({"replicas": 9, "image": {"tag": "inline"}, "settings": settings});
    assert_eq!(
        rendered(&sandbox, "--decrypt"),
        by_helm(&sandbox, "web charts/web --set settings.large=12345678", "default", values)
    );
    sandbox.edit(RELEASE, "    - {kind: ConfigMap, name: first, valuesKey: number, targetPath: replicas}\n", "");
    assert_eq!(rendered(&sandbox, "")[1]["spec"]["template"]["spec"]["containers"][0]["image"], "web:007");
    sandbox.edit("app/values.yaml", "'007'", "a,b");
    assert!(sandbox.run("gen build --helm").stderr.contains("the value for `targetPath` has a comma"));
}

#[test]
#[ignore = "needs the peers"]
fn a_malformed_pattern_in_helmignore_fails_or_matches_nothing_as_in_helm() {
    let sandbox = with_release("");
    let lines =
        r"[a-] [-a] []a] [] [^] [^^] [a-c-e] [c-a] [*][ \*[ a\ \[ *[ a*[ a*c*[ x*[ !a*[ s*[l-] s*[k-m] s*[^k-m]";
    let mut refused = 0;
    for line in lines.split(' ') {
        sandbox.write("charts/web/.helmignore", line);
        let (theirs, ours) = (sandbox.run("helm template web charts/web"), sandbox.run("gen build --helm"));
        assert_eq!(ours.stderr.contains("not a valid pattern"), theirs.stderr.contains("Error: syntax"), "{line}");
        assert_eq!(ours.stdout.contains("web-settings"), theirs.stdout.contains("web-settings"), "{line}");
        refused += usize::from(ours.stderr.contains("not a valid pattern"));
    }
    assert_eq!(refused, 12);
}

#[test]
#[ignore = "needs the peers"]
fn values_files_replace_the_defaults_and_dependencies_are_found() {
    let sandbox = with_release("targetNamespace: a-namespace-with-a-name-that-is-long-enough-for-all-of-it");
    write_chart(&sandbox, "charts/base", "2.0.0");
    sandbox.write("charts/base/.helmignore", "settings.*\n");
    sandbox.edit("charts/base/templates/deployment.yaml", "{{ .Release.Name }}", "base");
    sandbox.write(
        "charts/web/Chart.yaml",
        sandbox.read("charts/web/Chart.yaml")
            + "dependencies: [{name: base, version: 2.x, repository: 'file://../base'}]\n",
    );
    sandbox.write("one.yaml", "replicas: 2\nimage: {tag: file}\nsettings: {a: one, b: one}");
    sandbox.write("two.yaml", encodings("settings: {b: two}\nbase: {replicas: 7}\n")[3].clone());
    sandbox.edit(
        RELEASE,
        "chart: ./charts/web,",
        "chart: ./charts/web, valuesFiles: [one.yaml, ./two.yaml, absent.yaml],",
    );
    assert!(sandbox.run("gen build --helm").stderr.contains("`absent.yaml` does not exist"));
    sandbox.edit(RELEASE, "valuesFiles", "ignoreMissingValuesFiles: true, valuesFiles");
    let ours = rendered(&sandbox, "");
    sandbox.run("helm dependency update charts/web").ok();
    sandbox.write("charts/web/values.yaml", "");
    // source-controller numbers a chart with other values.
    sandbox.edit("charts/web/Chart.yaml", "1.0.0", "1.0.0+1");
    let namespace = "a-namespace-with-a-name-that-is-long-enough-for-all-of-it";
    let digest = sandbox.feed("sha256sum", &format!("{namespace}-web")).ok();
    let values =
        json!({"replicas": 2, "image": {"tag": "file"}, "settings": {"a": "one", "b": "two"}, "base": {"replicas": 7}});
    let theirs = by_helm(&sandbox, &format!("{}-{} charts/web", &namespace[..40], &digest[..12]), namespace, values);
    // Now the dependency is packed in `charts/`.
    for mut objects in [ours, rendered(&sandbox, "")] {
        objects.retain(|object| theirs.contains(object));
        assert_eq!((objects.len(), theirs.len()), (3, 3));
    }
    assert!(sandbox.snapshot("../tmp").is_empty());
}

const CRD: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
";

fn hook(name: &str, event: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, annotations: {{helm.sh/hook: {event}}}}}\n")
}

#[test]
#[ignore = "needs the peers"]
fn post_renderers_labels_hooks_and_crds_are_handled_as_in_the_cluster() {
    let sandbox = with_release(
        "releaseName: other
commonMetadata: {labels: {team: a}}
postRenderers:
  - kustomize: {images: [{name: web, newTag: two}], patches: [{target: {name: '.*'}, patch: '- {op: add, path: /metadata/finalizers, value: [a.b/c]}'}]}
  - kustomize: {images: [{name: web, newName: site}]}",
    );
    sandbox.write(
        "charts/web/crds/all.yaml",
        format!("{}---\n# Source: web/templates/a.yaml\n{CRD}", config_map("no-crd", "a: b")),
    );
    template(&sandbox, "hooks", &[hook("before", "pre-install"), hook("probe", "test")].join("---\n"));
    let describe = || -> Vec<String> {
        let line = |object: &Value| {
            let metadata = &object["metadata"];
            json!([
                metadata["name"],
                metadata["namespace"],
                metadata["labels"]["team"],
                metadata["finalizers"].is_array()
            ])
            .to_string()
            .replace('"', "")
        };
        rendered(&sandbox, "").iter().map(line).collect()
    };
    assert_eq!(
        describe(),
        [
            "[widgets.example.com,null,null,false]",
            "[other-settings,default,a,true]",
            "[other,default,a,true]",
            "[before,default,a,true]"
        ]
    );
    assert_eq!(rendered(&sandbox, "")[2]["spec"]["template"]["spec"]["containers"][0]["image"], "site:two");
    sandbox.edit(RELEASE, "releaseName", "test: {enable: true}\n  install: {crds: Skip}\n  releaseName");
    assert_eq!(describe()[2..], ["[before,default,a,true]", "[probe,default,a,true]"]);
    sandbox.edit(RELEASE, "crds: Skip", "disableHooks: true");
    assert_eq!(describe()[3..], ["[probe,default,a,true]"]);
}

#[test]
#[ignore = "needs the peers"]
fn check_sees_the_objects_the_crds_and_the_schema_of_a_chart() {
    let sandbox = with_release("values: {replicas: 2}");
    assert!(sandbox.run("gen check --no-helm").ok().contains("Helm releases          0  1 not rendered"));
    assert!(sandbox.run("gen build --cluster prod").stderr.contains("1 Helm release was not rendered"));
    assert!(sandbox.snapshot("../home").is_empty());
    template(
        &sandbox,
        "secret",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: made}\nstringData: {password: {{ randAlpha 9 }}, user: web}",
    );
    assert!(sandbox.run("gen check --strict").ok().contains("Helm releases          1  -"));
    assert_eq!(rendered(&sandbox, "")[0]["stringData"], json!({"password": "***", "user": "***"}));
    let fails = |parts: &[&str]| {
        let output = sandbox.run("gen check");
        assert!(
            output.status == Some(1) && parts.iter().all(|part| output.stdout.contains(part)),
            "{}{}",
            output.stdout,
            output.stderr
        );
    };
    sandbox.edit(RELEASE, "replicas: 2", "replicas: two");
    fails(&[
        "invalid-object]: app/release.yaml:7: in the Deployment default/web of the HelmRelease default/web",
        "spec.replicas",
    ]);
    sandbox.write(
        "charts/web/values.schema.json",
        json!({"properties": {"replicas": {}, "image": {}, "settings": {}}, "additionalProperties": false}).to_string(),
    );
    sandbox.edit(RELEASE, "replicas: two", "replica: 2");
    fails(&["build-failed]: app/release.yaml:7: HelmRelease default/web", "replica"]);
    sandbox.edit(RELEASE, "values:", "install: {disableSchemaValidation: true}\n  values:");

    // One chart asks for the CRD of another, and for what the cluster has anyway.
    write_chart(&sandbox, "charts/operator", "1.0.0");
    sandbox.write("charts/operator/templates/crd.yaml", CRD);
    sandbox.write("app/operator.yaml", release("operator", &LOCAL.replace("web", "operator")));
    let asks = r#"{{ if and (.Capabilities.APIVersions.Has "example.com/v1/Widget") (.Capabilities.APIVersions.Has "apps/v1/Deployment") (eq .Capabilities.KubeVersion.Minor "34") }}"#;
    template(
        &sandbox,
        "widget",
        &format!("{asks}\napiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: a}}\nsize: large\n{{{{ end }}}}"),
    );
    sandbox.write("app/mine.yaml", manifest("example.com/v1", "Widget", "mine", "colour: red"));
    fails(&["in the Widget default/a of the HelmRelease default/web", "app/mine.yaml:4"]);
    let dir = sandbox.run("gen cache dir").ok();
    sandbox.write("../home/.cache/gen/mine", "");
    sandbox.run("gen cache clean").ok();
    assert!(dir.ends_with("home/.cache/gen\n") && sandbox.snapshot("../home/.cache").len() == 1);
}

#[test]
fn charts_are_rendered_with_no_helm_unless_a_flag_or_a_setting_says_no() {
    let mut sandbox = with_release("values: {replicas: two}");
    sandbox.git("init --initial-branch main");
    sandbox.set_var("PATH", "/absent");
    let status = |flags: &str| sandbox.run(&format!("gen check {flags}")).status.unwrap();
    assert_eq!([status(""), status("--no-helm"), status("--no-helm --helm")], [1, 0, 1]);
    sandbox.write("gen.yaml", "helm: false\n");
    assert_eq!([status(""), status("--helm")], [0, 1]);
}

#[test]
fn a_chart_without_end_is_refused_and_named() {
    let sandbox = with_release("");
    let endless = [
        "{{ define `a` }}{{ include `a` . }}{{ end }}{{ include `a` . }}",
        "{{ $s := `ab` }}{{ range until 64 }}{{ $s = print $s $s }}{{ end }}",
        "{{ $m := dict }}{{ $_ := set $m `m` $m }}{{ toYaml $m }}",
    ];
    for text in endless {
        template(&sandbox, "endless", text);
        let report = sandbox.run("gen check").stdout;
        assert!(report.contains("web/templates/endless.yaml:1: ") && report.contains("limit"), "{report}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn the_kustomizations_releases_and_variables_of_a_chart_are_followed() {
    let sandbox = with_release("");
    let inner = kustomization("inner", "inner", "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}");
    template(&sandbox, "inner", &inner);
    template(&sandbox, "vars", &config_map("vars", "ZONE: eu").replace("default", "flux-system"));
    template(&sandbox, "nested", &release("nested", &LOCAL.replace("charts/web", "charts/leaf")));
    write_chart(&sandbox, "charts/leaf", "1.0.0");
    sandbox.write("inner/map.yaml", config_map("zone", "zone: ${ZONE}"));
    let built = sandbox.run("gen build --helm").ok();
    assert!(built.contains("zone: eu") && built.contains("name: nested-settings"), "{built}");
    sandbox.run("gen check --helm --strict").ok();

    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox.write("inner/map.yaml", config_map("zone", "zone: ${ZONE}-west\nwrong: true"));
    let report = sandbox.run("gen check --helm");
    assert!(report.stdout.contains("error[invalid-object]: inner/map.yaml"), "{}", report.stdout);
    let diff = sandbox.run("gen diff --helm --base HEAD");
    assert!(diff.stdout.contains("eu-west"), "{}{}", diff.stdout, diff.stderr);
}

#[test]
fn a_schema_of_an_older_draft_fails_only_where_helm_refuses_it() {
    let sandbox = with_release("");
    sandbox
        .write("charts/web/values.schema.json", r#"{"properties": {"a": {"minimum": 0, "exclusiveMinimum": true}}}"#);
    let [old, new] = ["2.6", "2.7"].map(|flux| sandbox.run(&format!("gen check --flux {flux}")).stdout);
    assert!(!old.contains("error[") && old.contains("this version of Helm may overlook"), "{old}");
    assert!(new.contains("error[build-failed]") && new.contains("/properties/a/exclusiveMinimum"), "{new}");
}
