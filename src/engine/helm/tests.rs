//! Releases on charts in memory. tests/it/helm has the real helm.

use serde_json::{Value as Json, json};

use super::*;
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::Files;
use crate::engine::stand_ins::SecretValues;
use crate::format::yaml::{self, Node};
use crate::k8s::apis::{Apis, Flux, FluxVersion};
use crate::k8s::object::Reference;

/// Its `valuesFrom` finds a Secret and a ConfigMap called `a`, and nothing else.
struct Release(Node, [Node; 2]);

impl Build for Release {
    fn release(&self) -> &Node {
        &self.0
    }

    fn source(&self, reference: &Reference) -> Result<Option<&Node>> {
        let found = self.1.iter().find(|object| object.kind() == reference.key.kind && reference.key.name == "a");
        found.map(Some).ok_or_else(|| Error::not_built(&reference.span, "it is elsewhere"))
    }

    fn secret_variable(&self, _: &str) -> Option<String> {
        None
    }
}

/// `spec` starts on line 2. The chart has `files` beside its Chart.yaml.
fn with_job<T>(spec: &str, files: &[(&str, &str)], flux: &str, then: impl FnOnce(Job<'_>) -> T) -> T {
    let parse = |text: &str| yaml::parse_one(text, &Span::file("release.yaml")).unwrap();
    let head = "apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web, namespace: apps}";
    let mut release = parse(&format!("{{{head}, spec:\n {spec}}}"));
    release.for_each_mut(&mut |node| {
        node.scalar_mut()
            .into_iter()
            .filter(|scalar| scalar.text.contains("${"))
            .for_each(|scalar| scalar.tag = yaml::Tag::Unknown)
    });
    let secret = parse("{apiVersion: v1, kind: Secret, stringData: {values.yaml: 'password: hunter2'}}");
    let map = parse("{apiVersion: v1, kind: ConfigMap, data: {values.yaml: '{password: none, size: small}'}}");
    let build = Release(release, [secret, map]);
    let (caches, flux) = (&Caches::default(), Flux { version: FluxVersion::parse(flux), ..Flux::default() });
    let files = Files::of([("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")].iter().chain(files).copied());
    let chart = &Draft::packaged(&files).unwrap().finish(None, caches).unwrap();
    let values = &Values::gather(&build, None, SecretValues::StandIns).unwrap();
    then(Job { release: &build.0, chart, values, cluster: &Cluster::new(None, &flux, &Apis::default()), caches })
}

fn config_map(data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: web}}\ndata:\n  {}\n", data.replace('\n', "\n  "))
}

fn render(spec: &str, data: &str) -> Result<Objects> {
    with_job(spec, &[("templates/map.yaml", &config_map(data))], "", |job| job.render().objects)
}

fn data(objects: &Objects) -> Json {
    yaml::to_json(objects.all[0].get("data").unwrap())
}

const SECRET: &str = "{valuesFrom: [{kind: Secret, name: a}], values: {size: large}}";

#[test]
fn values_come_after_values_from_and_objects_name_their_release() {
    let objects =
        render("{valuesFrom: [{kind: ConfigMap, name: a}], values: {size: large}}", "{{ toJson .Values }}").unwrap();
    assert_eq!(data(&objects), json!({"password": "none", "size": "large"}));
    assert_eq!(objects.all[0].label("helm.toolkit.fluxcd.io/name"), "web");
}

#[test]
fn what_is_made_from_a_secret_or_by_chance_is_marked_and_the_rest_is_not() {
    let templates = "hash: {{ .Values.password | sha256sum }}\nurl: db://me:{{ .Values.password }}@{{ .Values.size }}
token: t-{{ randAlpha 5 | lower }}\nday: {{ now | date `2006` | quote }}\nsize: {{ if .Values.password }}{{ .Values.size }}{{ end }}";
    let objects = render(SECRET, templates).unwrap();
    let wanted =
        json!({"hash": "***", "url": "db://me:***@large", "token": "t-(varies)", "day": "(varies)", "size": "large"});
    assert_eq!((data(&objects), objects.doubt.is_none()), (wanted, true));
}

#[test]
fn a_failure_is_a_gap_only_if_the_true_values_could_mend_it() {
    let failure = |spec: &str, templates: &str| render(spec, templates).err().unwrap();
    let certain = failure(
        SECRET,
        "a: {{ .Values.password }}\nb: {{ required (print `none beside ` .Values.password) .Values.absent }}",
    );
    assert_eq!(certain.to_string().lines().next(), Some("web/templates/map.yaml:6: none beside ***"));
    assert!(failure(SECRET, "{{ if ne .Values.password `right` }}{{ fail `wrong` }}{{ end }}").is_not_built());
    let elsewhere = "{valuesFrom: [{kind: Secret, name: b}]}";
    assert!(failure(elsewhere, "a: {{ required `no a` .Values.a }}").is_not_built());
    assert!(!failure(elsewhere, "a: {{ nonsense }}").is_not_built());
    assert!(render(elsewhere, "a: b").unwrap().doubt.is_some());
}

#[test]
fn an_unknown_value_is_shown_as_written_and_a_branch_on_it_is_a_doubt() {
    let spec = "{values: {host: 'a.${DOMAIN}', port: '${PORT}'}}";
    let objects = render(spec, "host: {{ .Values.host | quote }}\nnext: {{ add1 .Values.port }}").unwrap();
    assert_eq!((data(&objects), objects.doubt.is_none()), (json!({"host": "a.${DOMAIN}", "next": "(unknown)"}), true));
    assert!(render(spec, "a: {{ if .Values.port }}b{{ end }}").unwrap().doubt.is_some());
}

#[test]
fn the_parts_and_the_length_of_a_hidden_value_are_hidden_too() {
    let templates = "item: {{ index (splitList `.` .Values.password) 1 | quote }}\nhost: {{ (urlParse .Values.password).host | quote }}
length: {{ len .Values.password | quote }}\ncut: {{ regexSplit `[0-9]` (print `u:` .Values.password) -1 | toJson | quote }}";
    assert_eq!(
        data(&render(SECRET, templates).unwrap()),
        json!({"item": "***", "host": "***", "length": "***", "cut": "\"***\""})
    );
}

#[test]
fn a_schema_judges_what_is_known_at_the_line_of_the_value() {
    let schema = r#"{"properties": {"port": {"type": "integer"}}, "additionalProperties": false}"#;
    let check = |values: &str| {
        with_job(&format!("{{values:\n {values}}}"), &[("values.schema.json", schema)], "", |job| job.render().objects)
    };
    assert_eq!(check("{port: '${PORT}'}").unwrap().gaps.len(), 1);
    for wrong in ["{port: many}", "{prot: '${PORT}'}"] {
        assert_eq!(check(wrong).err().unwrap().span().to_string(), "release.yaml:3");
    }
}

#[test]
fn a_part_of_an_object_has_the_place_of_its_value() {
    let objects = render(
        "{values: {\n count: two,\n more: {a: b}}}",
        "n: {{ .Values.count }}\nown: c\nmore: {{ toJson .Values.more }}",
    )
    .unwrap();
    let lines = [&["n"][..], &["own"], &["more", "a"]]
        .map(|path| objects.all[0].get("data").unwrap().dig(path).unwrap().span.line());
    assert_eq!(lines, [Some(3), Some(1), Some(4)]);
}

#[test]
fn nulls_follow_the_helm_of_the_clusters_flux() {
    let files = [
        ("values.yaml", "{a: {default: null, gone: 1}}"),
        ("templates/map.yaml", &config_map("keys: {{ keys .Values.a | join `,` }}")),
    ];
    let keys = |flux: &str| {
        with_job("{values: {a: {gone: null, own: null, set: 1}}}", &files, flux, |job| {
            data(&job.render().objects.unwrap())
        })
    };
    assert_eq!(["2.8.8", "2.8.7"].map(keys), [json!({"keys": "own,set"}), json!({"keys": "default,own,set"})]);
}

#[test]
fn a_value_is_unused_unless_some_branch_or_some_other_value_could_read_it() {
    let templates = r#"{{ define "part" }}{{ .of.inner }}{{ end }}
{{ if false }}{{ .Values.off }}{{ end }}{{ with .Values.ingress }}{{ .enabled }}{{ end }}{{ toYaml .Values.whole }}
{{ range .Values.jobs }}{{ .image }}{{ end }}{{ include "part" (dict "of" .Values.passed) }}{{ index .Values "a-b" }}"#;
    let values = "{off: 1, ingress: {enable: 1}, whole: {any: {thing: 1}}, jobs: {one: {image: a, imgae: a}}, a-b: '{{ .Values.named }}',
        named: 1, passed: {inner: 1, outer: 1}, open: {any: 1}, replicaCont: 1, image: 1, x-anchors: 1}";
    let files = [("values.yaml", "{replicaCount: 1, open: {}}"), ("templates/a.yaml", templates)];
    let unused = with_job(&format!("{{values: {values}}}"), &files, "", |job| job.unused_values());
    let found: Vec<_> = unused.iter().map(|value| (value.path.as_str(), value.near.as_deref())).collect();
    let wanted = [
        ("ingress.enable", Some("enabled")),
        ("jobs.one.imgae", None),
        ("passed.outer", None),
        ("replicaCont", Some("replicaCount")),
        ("image", None),
    ];
    assert_eq!(found, wanted);
}

#[test]
fn drift_leaves_out_hooks_and_what_the_release_ignores() {
    let spec = "{driftDetection: {ignore: [{paths: [/data/a]}, {paths: [/data/b], target: {kind: Secret}}]}}";
    let files = [("templates/map.yaml", &*config_map("{a: x, b: x}"))];
    let wanted =
        with_job(spec, &files, "", |job| for_drift(&job.render().objects.unwrap().all[0], job.release).unwrap());
    assert_eq!(yaml::to_json(wanted.get("data").unwrap()), json!({"b": "x"}));
    let hook = yaml::parse_one("metadata: {annotations: {helm.sh/hook: test}}", &Span::default()).unwrap();
    assert!(for_drift(&hook, &Node::null()).is_none());
}
