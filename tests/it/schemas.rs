//! Schemas from catalogs and from `yaml-language-server` comments.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::http::{Answer, Server};
use crate::support::*;

const FILE: &str = "/a.example/pool_v1.json";
const HAS_CRD: &str = "external: [{kind: CustomResourceDefinition, name: pools.a.example}]";
const NO_SCHEMA: &str = "gap: the fields of a.example/v1 Pool, for which there is no schema";

fn schema() -> String {
    let fields = json!({"replicas": {"type": "integer"}, "mode": {"type": "string", "enum": ["Active", "Standby"]}});
    json!({"properties": {"spec": {"type": "object", "additionalProperties": false, "properties": fields}}}).to_string()
}

/// A server, and the paths that it was asked for. It fails a request that has credentials.
fn serve(answer: impl Fn(&str) -> Answer + Send + Sync + 'static) -> (Server, impl Fn() -> Vec<String>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let server = Server::start(move |request| {
        log.lock().unwrap().push(request.path.clone());
        if request.headers.contains_key("authorization") { Answer::new(400, "") } else { answer(&request.path) }
    });
    (server, move || std::mem::take(&mut *asked.lock().unwrap()))
}

fn only(file: &'static str) -> impl Fn(&str) -> Answer {
    move |path| if path == file { Answer::new(200, schema()) } else { Answer::new(404, "no") }
}

fn pool(spec: &str) -> String {
    manifest("a.example/v1", "Pool", "p", &format!("spec: {spec}"))
}

fn with_pool(settings: &str, spec: &str) -> Sandbox {
    let sandbox = Sandbox::with_app("");
    sandbox.write("gen.yaml", format!("{settings}\n{HAS_CRD}"));
    sandbox.write("app/pool.yaml", pool(spec));
    sandbox
}

#[test]
fn a_catalog_does_not_show_that_the_cluster_has_the_crd() {
    let (server, _) = serve(only(FILE));
    let sandbox = with_pool("", "{}");
    sandbox.write("gen.yaml", format!("catalogs: [{}]", server.url));
    sandbox.expect_verdicts("--fetch", &["gap: whether the cluster has the CustomResourceDefinition pools.a.example"]);
}

#[test]
fn catalogs_are_asked_in_order_only_with_fetch_and_once_for_a_hit_or_a_miss() {
    let (server, asked) = serve(only("/second/a.example/pool_v1.json"));
    let sandbox = with_pool(&format!("catalogs: [{0}/first, {0}/second/, {0}/third]", server.url), "{replicas: two}");
    sandbox.expect_verdicts("", &[&format!("{NO_SCHEMA}.*--fetch")]);
    assert!(asked().is_empty());
    for requests in [vec![format!("/first{FILE}"), format!("/second{FILE}")], vec![]] {
        sandbox.expect_verdicts("--fetch", &["error: `spec.replicas` of the Pool must be an integer.*catalog"]);
        assert_eq!(asked(), requests);
    }
    sandbox.expect_verdicts("", &[NO_SCHEMA]);
}

#[test]
fn an_old_answer_is_asked_for_again_and_serves_while_the_server_fails() {
    let is_down = Arc::new(Mutex::new(false));
    let switch = is_down.clone();
    let (server, asked) =
        serve(move |path| if *switch.lock().unwrap() { Answer::new(503, "") } else { only(FILE)(path) });
    let sandbox = with_pool(&format!("catalogs: [{}]", server.url), "{replicas: 1}");
    sandbox.expect_verdicts("--fetch", &[]);
    for answer in files_below(&sandbox.path("../home/.cache/gen/answers")) {
        let text = std::fs::read_to_string(&answer).unwrap();
        std::fs::write(answer, format!("{} 1", text.split_once(' ').unwrap().0)).unwrap();
    }
    *is_down.lock().unwrap() = true;
    sandbox.expect_verdicts("--fetch", &[]);
    assert_eq!(asked(), [FILE, FILE]);
    sandbox.run("gen cache clean").ok();
    sandbox.expect_verdicts("--fetch", &[&format!("{NO_SCHEMA}.*answers 503")]);
}

#[test]
fn what_a_catalog_does_not_know_is_an_error_only_as_a_near_miss() {
    let (server, _) = serve(only(FILE));
    let mut sandbox = with_pool("", "{}");
    sandbox.set_var("GEN_CATALOGS", &server.url);
    for (spec, verdict) in [
        ("{replcas: 1}", "error: `spec.replcas` .*did you mean `replicas`"),
        ("{topology: a}", "warning: `spec.topology` of the Pool is an unknown field"),
        ("{mode: active}", "error: `spec.mode` .*did you mean `Active`"),
        ("{mode: Draining}", "warning: `spec.mode` of the Pool has a value that is not allowed"),
    ] {
        sandbox.write("app/pool.yaml", pool(spec));
        sandbox.expect_verdicts("--fetch", &[verdict]);
    }
}

#[test]
fn a_schema_in_the_repository_comes_before_any_catalog() {
    let (server, asked) = serve(only(FILE));
    let sandbox = with_pool(&format!("catalogs: [{}]\nschemas: [crds]", server.url), "{topology: a}");
    sandbox.write(&format!("crds{FILE}"), schema());
    sandbox.expect_verdicts("--fetch", &["error: `spec.topology` of the Pool is an unknown field"]);
    assert!(asked().is_empty());
}

#[test]
fn a_comment_is_followed_only_to_a_listed_host_and_only_for_its_own_kind() {
    let (server, asked) = serve(only(FILE));
    let (sandbox, host) = (with_pool("", "{}"), server.url.trim_start_matches("http://"));
    let comment = |url: &str| {
        let other = config_map("first", "a: b");
        let text = format!("{other}---\n# yaml-language-server: $schema={url}\n{}", pool("{replicas: two}"));
        sandbox.write("app/pool.yaml", text.replace('\n', "\r\n"));
    };
    comment(&format!("{}{FILE}", server.url));
    sandbox.expect_verdicts("--fetch", &[&format!("{NO_SCHEMA}.*schemaHosts:.*{host}")]);
    sandbox.write("gen.yaml", format!("schemaHosts: ['{host}']\n{HAS_CRD}"));
    for url in [format!("{}/a.example/tank_v1.json", server.url), format!("http://me:word@{host}{FILE}")] {
        comment(&url);
        sandbox.expect_verdicts("--fetch", &[NO_SCHEMA]);
    }
    assert!(asked().is_empty());
    comment(&format!("{}{FILE}", server.url));
    sandbox.expect_verdicts("--fetch", &["error: `spec.replicas` of the Pool must be an integer"]);
}

#[test]
fn a_redirect_to_another_host_and_an_answer_that_is_no_schema_leave_a_gap() {
    let (other, asked) = serve(only(FILE));
    let target = format!("{}{FILE}", other.url);
    let (server, _) = serve(move |path| match path.starts_with("/moved") {
        true => Answer::new(302, "").header("Location", &target),
        false => Answer::new(200, "<html>"),
    });
    let sandbox = with_pool(&format!("catalogs: [{0}/moved, {0}/page]", server.url), "{}");
    sandbox.expect_verdicts("--fetch", &[&format!("{NO_SCHEMA}.*redirects to.*is not the JSON schema")]);
    assert!(asked().is_empty());
}

#[test]
fn a_catalog_or_a_host_that_gen_would_not_ask_is_refused_with_its_line() {
    for (settings, problem) in [
        ("catalogs:\n- http://example.com/schemas", "only over HTTPS"),
        ("catalogs:\n- https://me:word@example.com", "credentials"),
        ("catalogs:\n- schemas", "not valid"),
        ("schemaHosts:\n- https://example.com", "not the name of a host"),
    ] {
        with_pool(settings, "{}").run("gen check").refused(&["gen.yaml:2", problem]);
    }
}

#[test]
fn a_change_of_saved_schemas_that_hides_a_finding_loosens_the_gate() {
    let crd = |fields: &str| {
        let version = format!(r#"{{"name": "v1", "served": true, "schema": {{"openAPIV3Schema": {fields}}}}}"#);
        format!(
            r#"{{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {{"group": "a.example",
            "scope": "Namespaced", "names": {{"kind": "Pool"}}, "versions": [{version}]}}}}"#
        )
    };
    let wider = schema().replace("replicas", "topology");
    for (file, strict, loose) in [
        (".gen/schemas/prod/a.example/pool.json", crd(&schema()), Some(crd(&wider))),
        (".gen/schemas/prod/a.example/pool.json", crd(&schema()), None),
        ("crds/a.example/pool_v1.json", schema(), Some(wider.clone())),
    ] {
        let sandbox = with_pool("schemas: [crds]", "{}");
        sandbox.write("crds/README", "");
        sandbox.write(file, strict);
        sandbox.git("init --initial-branch main");
        sandbox.commit_all();
        loose.map_or_else(|| sandbox.remove(file), |text| sandbox.write(file, text));
        let reports = || ["gen check --base HEAD", "gen diff"].map(|line| sandbox.run(line).stdout);
        assert!(reports().iter().all(|report| !report.contains("it hides")), "{:?}", reports());
        sandbox.write("app/pool.yaml", pool("{topology: 1}"));
        let parts = [file, "it hides error[invalid-object] app/pool.yaml:4"];
        assert!(reports().iter().all(|report| parts.iter().all(|part| report.contains(part))), "{:?}", reports());
    }
}

#[test]
fn an_earlier_version_among_the_pulled_files_loosens_the_gate() {
    const VERSIONS: &str = ".gen/schemas/prod/versions.json";
    let sandbox = Sandbox::with_app("postBuild: {substitute: {A: b}}");
    sandbox.write(VERSIONS, r#"{"flux": "2.9"}"#);
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox.write(VERSIONS, r#"{"flux": "2.8"}"#);
    sandbox.write("app/base.yaml", config_map("base", "a: x${UNSET}"));
    let report = sandbox.run("gen check --base HEAD").stdout;
    assert!(
        report.contains("changes `.gen/schemas/`") && report.contains("it hides error[unset-variable]"),
        "{report}"
    );
}
