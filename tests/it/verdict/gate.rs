//! A change cannot loosen its own gate unseen.

use super::{commit, says, with_foreign_source};
use crate::support::*;

const CHECK: &str = "gen check --base HEAD --strict";
const DIFF: &str = "gen diff --base HEAD --fail-on danger";

#[track_caller]
fn is_loosened(sandbox: &Sandbox, parts: &[&str]) {
    assert!(says(sandbox, CHECK, 1, parts).contains("gate-loosened"));
    says(sandbox, DIFF, 1, parts);
}

#[track_caller]
fn is_quiet(sandbox: &Sandbox) {
    says(sandbox, CHECK, 0, &[]);
    says(sandbox, DIFF, 0, &[]);
}

#[test]
fn a_new_exemption_is_reported_with_what_it_hides_until_it_is_merged() {
    let sandbox = commit(Sandbox::with_app("dependsOn: [{name: infra}]"));
    for settings in [
        "check: {ignore: [{rule: missing-dependency}, {rule: gate-loosened}]}",
        "external: [{kind: Kustomization, name: infra}]",
    ] {
        sandbox.write("gen.yaml", settings);
        is_loosened(&sandbox, &["it hides error[missing-dependency]"]);
    }
    sandbox.remove("gen.yaml");
    sandbox.edit(APP, "infra}]", "infra}] # gen: ignore missing-dependency");
    is_loosened(&sandbox, &["on one line", "it hides error[missing-dependency]"]);
    sandbox.commit_all();
    sandbox.edit(APP, "apiVersion", "# The lines move.\napiVersion");
    is_quiet(&sandbox);
    sandbox.write("gen.yaml", "entryPoints: {app: {path: app}}");
    is_loosened(&sandbox, &["no longer checks the cluster prod"]);
}

#[test]
fn a_version_or_a_variable_is_reported_if_it_hides_a_finding() {
    let sandbox = Sandbox::with_app("postBuild: {substitute: {A: a}}");
    sandbox.write("gen.yaml", "flux: '2.9'\n");
    let sandbox = commit(sandbox);
    let settings = [
        ("flux: '2.9'\nvariables: {B: c}", "changes `variables`"),
        ("flux: '2.8'", "changes `flux`"),
        ("flux: '2.9'\nentryPoints: {live: {path: clusters/prod, variables: {B: c}}}", "changes `entryPoints`"),
    ];
    for (text, _) in settings {
        sandbox.write("gen.yaml", text);
        is_quiet(&sandbox);
    }
    sandbox.write("app/b.yaml", config_map("b", "b: x${B}"));
    for (text, what) in settings {
        sandbox.write("gen.yaml", text);
        is_loosened(&sandbox, &[what, "it hides error[unset-variable] app/b.yaml:5"]);
    }
    // A stricter version turns the warning into an error, and so hides nothing.
    sandbox.write("gen.yaml", "flux: '2.8'");
    sandbox.commit_all();
    sandbox.write("gen.yaml", "flux: '2.9'");
    assert!(!says(&sandbox, CHECK, 1, &["error[unset-variable]"]).contains("gate-loosened"));

    sandbox.remove("app/b.yaml");
    sandbox.commit_all();
    let body = "spec: {priorityLevelConfiguration: {name: a}}";
    sandbox.write("app/flow.yaml", manifest("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", "a", body));
    sandbox.write("gen.yaml", "flux: '2.9'\nkubernetes: '1.30'");
    is_loosened(&sandbox, &["changes `kubernetes`", "[removed-api]"]);
}

#[test]
fn a_source_or_a_schema_is_reported_if_it_hides_a_finding_or_a_change() {
    let sandbox = with_foreign_source();
    sandbox.write(".crds/a.example/zone_v1.json", r#"{"type": "object", "properties": {"spec": {"type": "string"}}}"#);
    sandbox.write(".copy/app/base.yaml", sandbox.read("app/base.yaml"));
    sandbox.write("gen.yaml", "sources: {other: .}\nschemas: [.crds]");
    let sandbox = commit(sandbox);
    sandbox.write("gen.yaml", "schemas: [.crds]");
    is_loosened(&sandbox, &["changes `sources`", "gen no longer builds"]);
    sandbox.write("gen.yaml", "sources: {other: .copy}\nschemas: [.crds]");
    sandbox.edit("app/base.yaml", "a: b", "a: c");
    says(&sandbox, DIFF, 1, &["it hides a change of the `ConfigMap default/base`: `data.a`"]);
    sandbox.write("app/base.yaml", "a: [");
    is_loosened(&sandbox, &["it hides error[build-failed] app/base.yaml"]);

    sandbox.git("restore .");
    sandbox.write("app/zone.yaml", manifest("a.example/v1", "Zone", "a", "spec: {}"));
    sandbox.write("gen.yaml", "sources: {other: .}");
    is_loosened(&sandbox, &["changes `schemas`", "[invalid-object] app/zone.yaml"]);

    // A setting that follows its folder hides nothing.
    sandbox.remove("app/zone.yaml");
    sandbox.run("rm -r app").ok();
    sandbox.write("gen.yaml", "sources: {other: .copy}");
    sandbox.commit_all();
    sandbox.git("mv .copy moved");
    sandbox.write("gen.yaml", "sources: {other: moved}");
    is_quiet(&sandbox);
}

#[test]
fn dangers_to_ignore_are_read_from_the_base() {
    let sandbox = Sandbox::with_app("");
    sandbox.write("app/old.yaml", config_map("old", "a: b"));
    let sandbox = commit(sandbox);
    sandbox.write("gen.yaml", "diff: {ignore: [{danger: deletion, subject: 'ConfigMap default/*'}]}");
    sandbox.remove("app/old.yaml");
    says(&sandbox, DIFF, 1, &["once merged", "it hides deletion: ConfigMap default/old"]);
    sandbox.git("add gen.yaml");
    sandbox.git("commit --message ignore");
    says(&sandbox, DIFF, 0, &["ConfigMap default/old"]);
}
