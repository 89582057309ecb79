//! Releases, with functions in the place of templates. tests/it/helm.rs has the real helm.

use serde_json::json;

use super::*;
use crate::base::diag::Span;
use crate::base::tree::Files;
use crate::format::yaml;

struct Templates(fn(&Call<'_>) -> Printed);

impl Renderer for Templates {
    fn template(&self, call: &Call<'_>) -> Result<Printed> {
        Ok(self.0(call))
    }
}

fn config_map(data: Json) -> Printed {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "web"}, "data": data});
    Ok(format!("---\n# Source: web/templates/map.yaml\n{object}"))
}

/// The one object of a release with this spec. Its `valuesFrom` finds a Secret or a ConfigMap with a password.
fn render(spec: &str, templates: fn(&Call<'_>) -> Printed) -> Result<Node> {
    let parse = |text: &str| yaml::parse_one(text, &Span::file("release.yaml")).unwrap();
    let release = &parse(&format!(
        "{{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {{name: web, namespace: apps}}, spec: {spec}}}"
    ));
    let secret = parse("{apiVersion: v1, kind: Secret, stringData: {values.yaml: 'password: hunter2'}}");
    let map = parse("{apiVersion: v1, kind: ConfigMap, data: {values.yaml: '{password: none, size: small}'}}");
    let lookup: &Lookup<'_> = &|reference| Ok(Some(if reference.key.kind == "Secret" { &secret } else { &map }));
    let values = &Values::gather(release, lookup, Some((release, lookup)))?;
    let chart =
        &Draft::packaged(&Files::of([("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")]))?.finish(None)?;
    let masking = Masking { nondeterministic: true, secrets: Some(&|node| node.value = Node::string("***").value) };
    Ok(Job { release, chart, values, kubernetes: "1.34" }.render(&Templates(templates), &[], masking)?.all.remove(0))
}

#[test]
fn values_come_after_values_from_and_objects_name_their_release() {
    let spec = "{valuesFrom: [{kind: ConfigMap, name: a}], values: {size: large}}";
    let object = render(spec, |call| config_map(call.values.clone())).unwrap();
    assert_eq!(yaml::to_json(object.get("data").unwrap()), json!({"password": "none", "size": "large"}));
    assert_eq!(object.text_at(&["metadata", "labels", "helm.toolkit.fluxcd.io/name"]), "web");
}

#[test]
fn what_is_made_from_a_secret_value_is_masked_and_the_rest_is_not() {
    let spec = "{valuesFrom: [{kind: Secret, name: a}], values: {size: large}}";
    let templates = |call: &Call<'_>| {
        config_map(json!({"hash": sha256(call.values["password"].to_string()), "size": call.values["size"]}))
    };
    let object = render(spec, templates).unwrap();
    assert_eq!(yaml::to_json(object.get("data").unwrap()), json!({"hash": "***", "size": "large"}));
}

#[test]
fn an_error_of_the_chart_does_not_repeat_a_secret_value() {
    let spec = "{valuesFrom: [{kind: Secret, name: a}]}";
    let error = render(spec, |call| Err(format!("too short: {}", call.values["password"]))).err().unwrap().to_string();
    assert!(error.contains("too short") && !error.contains("hunter2"), "{error}");
}

#[test]
fn what_differs_between_two_renders_is_marked() {
    let object =
        render("{}", |call| config_map(json!({"token": format!("t{}", call.round), "size": "small"}))).unwrap();
    assert_eq!(yaml::to_json(object.get("data").unwrap()), json!({"token": "(varies)", "size": "small"}));
}
