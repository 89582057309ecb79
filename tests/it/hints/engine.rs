//! The hints of builds, charts and schemas.

use crate::support::*;

const DEPLOYMENT: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, \
                          spec: {template: {spec: {containers: [{name: web, image: old}]}}}}";

/// A kustomization of the ConfigMap `a` and the Deployment `web`, with `more` lines.
fn with_kustomization(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("kustomization.yaml", format!("resources: [cm.yaml, web.yaml]\n{more}\n"));
    sandbox.write("cm.yaml", config_map("a", "image: new"));
    sandbox.write("web.yaml", DEPLOYMENT);
    sandbox
}

fn with_object(object: &str) -> Sandbox {
    let sandbox = Sandbox::with_app("");
    sandbox.write("app/x.yaml", object);
    sandbox
}

/// Asserts that `gen check` gives the hint, and has nothing to say after the edit.
#[track_caller]
fn follow(sandbox: &Sandbox, hint: &str, file: &str, [old, new]: [&str; 2]) {
    let report = sandbox.run("gen check").stdout;
    assert!(report.contains(&format!("hint: {hint}")), "{report}");
    sandbox.edit(file, old, new);
    sandbox.expect_verdicts("", &[]);
}

#[test]
fn a_malformed_selector_keeps_its_hint_on_a_line_of_its_own() {
    for more in [
        "patches: [{path: web.yaml, target: {name: '*'}}]",
        "replacements: [{sourceValue: x, targets: [{select: {name: '*'}}]}]",
        "replacements: [{sourceValue: x, targets: [{select: {name: web}, reject: [{name: '*'}]}]}]",
    ] {
        let sandbox = with_kustomization(more);
        sandbox.run("gen build").refused(&["kustomization.yaml:2", "\n  hint: write `.*` for any text"]);
        sandbox.edit("kustomization.yaml", "'*'", "'.*'");
        sandbox.run("gen build").ok();
    }
}

#[test]
fn a_missing_file_is_not_taken_for_another_with_the_same_ending() {
    for (entry, hint) in [("service.yaml", "create it"), ("cn.yaml", "`cm.yaml`?"), ("web.yml", "`web.yaml`?")] {
        let sandbox = with_kustomization("");
        sandbox.write("kustomization.yaml", format!("resources: [{entry}]"));
        sandbox.run("gen build").refused(&[hint]);
    }
}

#[test]
fn an_index_in_brackets_is_not_taken_for_a_field_to_create() {
    let target = "{select: {name: web}, fieldPaths: ['spec.template.spec.containers[0].image']}";
    let sandbox = with_kustomization(&format!("replacements: [{{sourceValue: other, targets: [{target}]}}]"));
    sandbox.run("gen build").refused(&["as `containers.0`"]);
    sandbox.edit("kustomization.yaml", "containers[0]", "containers.0");
    assert!(sandbox.run("gen build").ok().contains("image: other"));
}

#[test]
fn a_list_whose_item_lacks_its_dash_is_refused() {
    let sandbox = with_kustomization("");
    sandbox.write("web.yaml", format!("apiVersion: v1\nkind: List\nitems:\n  {DEPLOYMENT}\n"));
    sandbox.run("gen build").refused(&["start each item with `- `"]);
    sandbox.edit("web.yaml", "items:\n  ", "items:\n- ");
    assert!(sandbox.run("gen build").ok().contains("kind: Deployment"));
}

#[test]
fn a_plugin_is_not_to_be_replaced_by_a_decrypted_secret() {
    let sandbox = with_kustomization("generators: [ksops.yaml]");
    sandbox.write("ksops.yaml", manifest("viaduct.ai/v1", "ksops", "secrets", ""));
    sandbox.run("gen build").refused(&["no decrypted Secret: list its SOPS file under `resources`"]);
}

#[test]
fn what_the_source_ignores_is_allowed_in_the_source() {
    let sandbox = Sandbox::with_app("");
    sandbox.edit(SYNC, "spec: {interval", r#"spec: {ignore: "/*\n!/clusters", interval"#);
    let hint = "Flux does not see it: allow it with a last line `!/PATH` in the source's `ignore`";
    follow(&sandbox, hint, SYNC, ["!/clusters", r"!/clusters\n!/app"]);
}

#[test]
fn the_rule_that_leaves_a_file_out_takes_its_name_literally() {
    let sandbox = Sandbox::with_app("");
    sandbox.write("app/values[1].yaml", "a: b\n");
    sandbox.write(".sourceignore", "# rules\n");
    follow(&sandbox, r"add `/app/values\[1].yaml`", ".sourceignore", ["# rules", r"/app/values\[1].yaml"]);
}

#[test]
fn a_text_with_a_variable_in_it_is_quoted_by_another_variable() {
    let sandbox = Sandbox::with_app(r#"postBuild: {substitute: {A: "a: b"}}"#);
    sandbox.write("app/base.yaml", config_map("base", "k: x-${A}"));
    assert!(sandbox.run("gen check").stdout.contains(r#"define `quote: '"'`"#));
    sandbox.edit(APP, "{A:", r#"{quote: '"', A:"#);
    sandbox.edit("app/base.yaml", "x-${A}", "${quote}x-${A}${quote}");
    let objects = documents(&sandbox.run("gen build --cluster prod").ok());
    assert!(objects.iter().any(|object| object["data"]["k"] == "x-a: b"));
}

#[test]
fn a_kind_that_an_old_flux_lacks_is_not_moved_to_a_version_that_never_had_it() {
    let sandbox = with_object(&manifest("source.toolkit.fluxcd.io/v1", "ExternalArtifact", "x", "spec: {}"));
    sandbox.write("gen.yaml", "flux: '2.4'\n");
    follow(&sandbox, "upgrade Flux", "gen.yaml", ["2.4", "2.7"]);
}

fn crd(group: &str, served: bool) -> String {
    let size = "{type: integer, minimum: 1, exclusiveMinimum: true}";
    format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
         metadata: {{name: pools.{group}, annotations: {{api-approved.kubernetes.io: approved}}}}\n\
         spec: {{group: {group}, scope: Namespaced, names: {{kind: Pool, plural: pools}}, versions: [{{name: v1, \
         served: {served}, storage: true, schema: {{openAPIV3Schema: {{type: object, properties: {{size: {size}}}}}}}}}]}}\n"
    )
}

#[test]
fn the_hints_about_a_crd_name_values_that_pass() {
    let pool = |served, size| {
        with_object(&format!("{}---\n{}", crd("a.example", served), manifest("a.example/v1", "Pool", "x", size)))
    };
    follow(&pool(false, ""), "set `served: true`", "app/x.yaml", ["served: false", "served: true"]);
    follow(&pool(true, "size: 1"), "it must be above 1", "app/x.yaml", ["size: 1", "size: 2"]);
    let hint =
        "use a domain of your own, or set the annotation `api-approved.kubernetes.io` to a URL or to `unapproved`";
    follow(&with_object(&crd("a.k8s.io", true)), hint, "app/x.yaml", [": approved", ": unapproved"]);
}

#[test]
fn the_hints_about_a_pod_end_its_finding() {
    let pod = "apiVersion: v1\nkind: Pod\nspec:\n  containers: [{name: a, image: 'a:1', ports: [{containerPort: 80, name: http}]}]\n\
               metadata:\n  name: x\n  namespace: default\n";
    follow(&with_object(&pod.replace("http", "'80'")), "use up to 15 lower-case", "app/x.yaml", ["'80'", "http"]);
    let annotation = "  annotations: {scheduler.alpha.kubernetes.io/critical-pod: ''}\n";
    let sandbox = with_object(&[pod, annotation].concat());
    sandbox.edit("app/x.yaml", "spec:", "spec:\n  priorityClassName: system-node-critical");
    follow(&sandbox, "replace it with `priorityClassName`", "app/x.yaml", [annotation, ""]);
}

#[test]
fn damaged_versions_are_deleted_first_since_a_pull_reads_them_too() {
    let (sandbox, file) = (Sandbox::with_app(""), ".gen/schemas/prod/versions.json");
    sandbox.write(file, "{");
    sandbox.run("gen check").refused(&["hint: delete the file and commit that; `gen schema pull` then"]);
    sandbox.remove(file);
    sandbox.expect_verdicts("", &[]);
}

#[test]
fn a_misspelt_folder_is_named() {
    let sandbox = Sandbox::with_app("");
    sandbox.write("apps/production/a.yaml", config_map("a", "a: b"));
    sandbox.write("clusters/prod/more.yaml", kustomization("more", "apps/prodution", ""));
    assert!(sandbox.run("gen check").stdout.contains("did you mean `apps/production`?"));
}
