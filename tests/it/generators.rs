//! The artifacts of ArtifactGenerators.

use serde_json::{Value, json};

use crate::support::*;

const REPO: &str = "{alias: repo, kind: GitRepository, name: flux-system, namespace: flux-system}";

/// The tests leave some of their files unused.
const LISTED: &str = "--ignore unlisted-file";

fn findings(sandbox: &Sandbox) -> Vec<(String, String)> {
    sandbox.findings().into_iter().filter(|(rule, _)| rule != "unlisted-file").collect()
}

fn generator(name: &str, spec: &str) -> String {
    manifest("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", name, &format!("spec: {{{spec}}}"))
        .replace("namespace: default", "namespace: flux-system")
}

fn user(artifact: &str, path: &str) -> String {
    kustomization("app", path, "")
        .replace("GitRepository, name: flux-system", &format!("ExternalArtifact, name: {artifact}"))
}

/// The ConfigMaps `a`, `b` and `c` in `apps/a.yaml`, `apps/Web/b.yaml` and `apps/Web/deep/c.yaml`.
fn with_apps() -> Sandbox {
    let sandbox = Sandbox::with_app("");
    for (dir, name) in [("apps", "a"), ("apps/Web", "b"), ("apps/Web/deep", "c")] {
        sandbox.write(&format!("{dir}/{name}.yaml"), config_map(name, "a: b"));
    }
    sandbox
}

fn copying(sandbox: &Sandbox, copy: &str, path: &str) {
    let spec = format!("sources: [{REPO}], artifacts: [{{name: out, copy: [{copy}]}}]");
    sandbox.write(APP, format!("{}---\n{}", generator("g", &spec), user("out", path)));
}

#[track_caller]
fn config_maps(sandbox: &Sandbox) -> Vec<Value> {
    let objects = documents(&sandbox.run("gen build --cluster prod").ok());
    objects.into_iter().filter(|object| object["kind"] == "ConfigMap").collect()
}

#[track_caller]
fn names(sandbox: &Sandbox) -> String {
    let mut names: Vec<String> =
        config_maps(sandbox).iter().map(|one| one["metadata"]["name"].as_str().unwrap().into()).collect();
    names.sort();
    names.concat()
}

#[test]
fn only_a_final_double_star_strips_a_folder_and_a_matched_folder_is_copied_whole() {
    let sandbox = with_apps();
    for (from, more, path, expected) in [
        ("apps/**", "", "out/Web", "bc"),
        ("apps/*", "", "out/apps", "abc"),
        ("apps/*.yaml", "", "out/apps", "a"),
        ("apps/**/*.yaml", "", "out/apps", "b"),
        ("apps/Web/", "", "out/Web", "bc"),
        ("apps/a.yaml", "", "out", "a"),
        ("apps/**", "exclude: [deep]", "out", "ab"),
        ("apps/**", "exclude: ['Web/*.yaml']", "out", "ac"),
        ("apps/", "exclude: ['apps/Web/**']", "out", "a"),
    ] {
        copying(&sandbox, &format!("{{from: '@repo/{from}', to: '@artifact/out/', {more}}}"), path);
        assert_eq!(names(&sandbox), expected, "{from} {more}");
    }
}

#[test]
fn a_copy_that_source_watcher_fails_on_is_an_error_whether_or_not_its_artifact_is_used() {
    let sandbox = with_apps();
    for (from, more, problem) in [
        ("app/*.yml", "", "no file matches"),
        ("apps/{a,b}*.yaml", "", "no file matches"),
        ("absent", "", "no file matches"),
        ("apps/*.yaml", "exclude: [a.yaml]", "is excluded"),
        ("apps/a.yaml", "strategy: Extract", "cannot be extracted"),
        ("../apps", "", "leads outside"),
        ("apps/[", "", "not valid"),
    ] {
        copying(&sandbox, &format!("{{from: '@repo/{from}', to: '@artifact/', {more}}}"), "");
        sandbox.expect_verdicts(LISTED, &[&format!("error: .*{problem}")]);
        sandbox.edit(APP, "ExternalArtifact, name: out", "GitRepository, name: flux-system");
        sandbox.edit(APP, "path: ./", "path: ./app");
        assert_eq!(findings(&sandbox), [finding("build-failed", APP)]);
    }
}

#[test]
fn merge_joins_mappings_of_files_that_are_matched_themselves() {
    let sandbox = with_apps();
    sandbox.write("prod/a.yaml", "data: {more: '1'}\n---\ndata: {last: x}\n");
    let merging = |from: &str| {
        let first = "{from: '@repo/apps/a.yaml', to: '@artifact/prod/a.yaml'}";
        copying(&sandbox, &format!("{first}, {{from: '@repo/{from}', to: '@artifact/', strategy: Merge}}"), "prod");
    };
    merging("prod/*.yaml");
    assert_eq!(config_maps(&sandbox)[0]["data"], json!({"a": "b", "more": "1", "last": "x"}));
    sandbox.write("prod/a.yaml", "- a\n");
    assert_eq!(findings(&sandbox), [finding("build-failed", "prod/a.yaml")]);
    sandbox.write("prod/a.yaml", config_map("a", "only: this"));
    merging("prod/");
    assert_eq!(config_maps(&sandbox)[0]["data"], json!({"only": "this"}));
}

#[test]
fn extract_unpacks_the_archives_that_a_glob_finds_at_any_depth() {
    let sandbox = with_apps();
    sandbox.run("tar -czf apps/Web/deep/pack.tgz -C apps a.yaml").ok();
    copying(&sandbox, "{from: '@repo/apps/**', to: '@artifact/out', strategy: Extract}", "out");
    assert_eq!(names(&sandbox), "a");
    sandbox.write("apps/Web/deep/pack.tgz", "not an archive, and long enough to be no empty one");
    sandbox.expect_verdicts(LISTED, &["error: cannot extract apps/Web/deep/pack.tgz"]);
}

fn patterned(source: &str, pattern: &str) -> String {
    let artifact = "{name: 'app-{app}', copy: [{from: '@repo/apps/{app}/**', to: '@artifact/{app}/'}]}";
    generator("each", &format!("sources: [{source}], pathPattern: '@repo/{pattern}', artifacts: [{artifact}]"))
}

#[test]
fn a_path_pattern_makes_an_artifact_for_each_folder_and_for_no_other_name() {
    let sandbox = with_apps();
    sandbox.write(APP, user("app-web", "Web"));
    sandbox.write("clusters/prod/each.yaml", patterned(REPO, "apps/{app}"));
    assert_eq!(names(&sandbox), "bc");
    sandbox.expect_verdicts(LISTED, &[]);
    sandbox.expect_verdicts(
        &format!("{LISTED} --flux 2.8"),
        &["error: .*name.* its pattern", "error: .*pathPattern.* is an unknown field"],
    );
    sandbox.write(APP, user("app-shop", ""));
    assert_eq!(findings(&sandbox), [finding("missing-source", APP)]);
}

#[test]
fn a_fault_of_a_path_pattern_is_reported_once_whether_or_not_an_artifact_is_used() {
    for (folder, pattern, problem) in [
        ("web", "apps/{app}", "both give the artifact `app-web`"),
        ("a_b", "apps/{app}", "not a valid name"),
        ("a b", "apps/{app}", "cannot be the value of a label"),
        ("shop", "apps/{name}", "has no capture `app`"),
        ("shop", "apps/{app", "not part of a valid capture"),
        ("shop", "{app}/{app}", "a capture twice"),
    ] {
        let sandbox = with_apps();
        sandbox.write(&format!("apps/{folder}/d.yaml"), config_map("d", "a: b"));
        sandbox.write("clusters/prod/each.yaml", patterned(REPO, pattern));
        sandbox.expect_verdicts(LISTED, &[&format!("error: .*{problem}")]);
        sandbox.write(APP, user("app-web", ""));
        sandbox.expect_verdicts(LISTED, &[&format!("error: .*{problem}")]);
    }
}

#[test]
fn one_generator_feeds_another_across_namespaces_and_a_cycle_is_an_error() {
    let sandbox = with_apps();
    let first = |source: &str| {
        let artifact = "{name: app-all, namespace: team, copy: [{from: '@repo/apps/', to: '@artifact/'}]}";
        sandbox.write(
            "clusters/prod/first.yaml",
            generator("first", &format!("sources: [{source}], artifacts: [{artifact}]")),
        );
    };
    first(REPO);
    sandbox.write(APP, user("app-web", "Web"));
    let all = "{alias: repo, kind: ExternalArtifact, name: app-all, namespace: team}";
    sandbox.write("clusters/prod/each.yaml", patterned(all, "apps/{app}"));
    assert_eq!(names(&sandbox), "bc");
    first(&REPO.replace("name: flux-system", "name: absent"));
    assert_eq!(findings(&sandbox), [finding("missing-source", "clusters/prod/first.yaml")]);
    first(all);
    sandbox.expect_verdicts(LISTED, &["error: sources include each other"]);
}

#[test]
fn aliases_and_names_must_be_unique_and_a_revision_must_be_an_alias() {
    let sandbox = with_apps();
    let artifact = "{name: out, revision: '@other', copy: [{from: '@repo/apps/', to: '@artifact/'}]}";
    let spec = format!("sources: [{REPO}, {REPO}], artifacts: [{artifact}, {}]", artifact.replace("other", "repo"));
    sandbox.write("clusters/prod/g.yaml", generator("g", &spec));
    sandbox.expect_verdicts(
        LISTED,
        &[
            r"error: `spec.artifacts\[0\].revision`",
            r"error: `spec.artifacts\[1\].name`",
            r"error: `spec.sources\[1\].alias`",
        ],
    );
}

#[test]
fn a_pushed_source_may_hold_only_the_folder_above_the_clusters() {
    let sandbox = Sandbox::new();
    sandbox.write("k8s/apps/Web/b.yaml", config_map("b", "a: b"));
    let source = REPO.replace("GitRepository", "OCIRepository");
    sandbox.write("k8s/clusters/prod/each.yaml", patterned(&source, "apps/{app}"));
    sandbox.write("k8s/clusters/prod/app.yaml", user("app-web", "Web"));
    assert_eq!(names(&sandbox), "b");
    sandbox.expect_verdicts("", &[]);
}

#[test]
fn an_optional_copy_may_find_nothing() {
    let sandbox = with_apps();
    for from in ["none.yaml", "none/**"] {
        let optional = format!("{{from: '@repo/{from}', to: '@artifact/', optional: true}}");
        copying(&sandbox, &format!("{optional}, {{from: '@repo/apps/a.yaml', to: '@artifact/out/'}}"), "out");
        assert_eq!((names(&sandbox), findings(&sandbox)), ("a".to_owned(), Vec::new()), "{from}");
    }
}
