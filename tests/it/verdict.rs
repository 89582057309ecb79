//! What makes the verdict fit to gate a merge: settings, ignores, gaps in every format, and nothing shown that is secret.

mod gate;
mod output;

use serde_json::Value;

use crate::support::*;

const SOURCE: &str = "clusters/prod/source.yaml";

fn commit(sandbox: Sandbox) -> Sandbox {
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox
}

/// The Kustomization `app` takes its files from the GitRepository `other`, of which `spec` holds more fields.
fn with_source(spec: &str) -> Sandbox {
    let sandbox = Sandbox::with_app("");
    sandbox.edit(APP, "GitRepository, name: flux-system", "GitRepository, name: other");
    let source =
        manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "other", &format!("spec: {{interval: 1m, {spec}}}"));
    sandbox.write(SOURCE, source.replace("default", "flux-system"));
    sandbox
}

fn with_foreign_source() -> Sandbox {
    with_source("url: 'https://git.example.com/acme/other'")
}

/// The output, after a check of the exit status and of some of its parts.
#[track_caller]
fn says(sandbox: &Sandbox, command: &str, status: i32, parts: &[&str]) -> String {
    let output = sandbox.run(command);
    let text = output.stdout + &output.stderr;
    assert_eq!(output.status, Some(status), "{command}:\n{text}");
    for part in parts {
        assert!(text.contains(part), "no `{part}` from {command}:\n{text}");
    }
    text
}

#[test]
fn settings_need_no_cluster_and_leave_the_search_for_clusters_on() {
    let sandbox = Sandbox::with_app("");
    for settings in ["", "# Nothing yet.\n", "---\n", "version: 1\n", "variables:\ncheck:\n  ignore:\n"] {
        sandbox.write("gen.yaml", settings);
        says(&sandbox, "gen check --strict --complete", 0, &["In 1 cluster ", "Kustomizations         2  -"]);
    }
    sandbox.edit(APP, "  prune", "  dependsOn: [{name: infra}]\n  prune");
    says(&sandbox, "gen check", 1, &["missing-dependency", "external:", "name: infra"]);
    sandbox.write("gen.yaml", "external: [{kind: Kustomization, name: 'inf*'}]");
    says(&sandbox, "gen check --strict --complete", 0, &[]);
    sandbox.write("gen.yaml", "external: [{kind: Kustomization, name: infra, clusters: [lab]}]");
    assert_eq!(sandbox.findings(), [finding("missing-dependency", APP)]);
}

#[test]
fn a_setting_that_names_nothing_is_reported() {
    let sandbox = with_foreign_source();
    for (settings, status, part) in [
        ("sources: {other: .}", 0, " 0 gaps."),
        (
            "sources: {other: ., nosuch: nodir}",
            1,
            "error[ignored-setting]: gen.yaml:1: the repository has no folder `nodir`",
        ),
        ("sources: {other: ., nosuch: app}", 1, "no cluster has a source named `nosuch`"),
        ("sources: {flux-system/othre: .}", 1, "did you mean `flux-system/other`?"),
        ("sources: {other: .}\nchartRepositories: {other: app}", 1, "no cluster has a HelmRepository named `other`"),
        ("chartRepositories: {'https://charts.example.com': app}", 2, "not its URL"),
        ("sources: {other: ../elsewhere}", 2, "outside the repository"),
        ("helm: true\nflux:\u{a0}2.9\n", 2, "no-break space"),
    ] {
        sandbox.write("gen.yaml", settings);
        says(&sandbox, "gen check --strict", status, &[part]);
    }
}

#[test]
fn at_the_top_of_a_repository_the_hint_keeps_flux_from_reading_the_settings() {
    let sandbox = Sandbox::new();
    sandbox.write("map.yaml", config_map("a", "a: b"));
    sandbox.write("gen.yaml", "entryPoints: {all: {path: .}}");
    says(&sandbox, "gen check", 1, &["add `/gen.yaml` to `.sourceignore`", "or write a kustomization.yaml"]);
    sandbox.write(".sourceignore", "/gen.yaml\n");
    says(&sandbox, "gen check --strict", 0, &["Objects                1  -"]);
}

#[test]
fn a_comment_ignores_one_finding_and_one_that_ignores_none_is_a_warning() {
    let sandbox = Sandbox::with_app("");
    let loose = |name: &str| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n");
    let ignored = format!("# gen: ignore missing-namespace\n{}", loose("a"));
    for text in encodings(&ignored).into_iter().chain([ignored.replace('\n', "\r").into()]) {
        sandbox.write("app/a.yaml", text);
        says(&sandbox, "gen check --strict", 0, &["1 ignored"]);
    }
    sandbox.write("app/a.yaml", format!("{ignored}---\n{}", loose("b")));
    says(&sandbox, "gen check", 1, &["app/a.yaml:6", "1 error, 0 warnings, 1 ignored"]);
    sandbox.write("gen.yaml", "check: {ignore: [{rule: missing-namespace, path: 'app/**'}]}");
    says(&sandbox, "gen check --strict", 0, &["2 ignored"]);
    sandbox.write("app/a.yaml", format!("# gen: ignore missing-namespace\n{}", config_map("a", "a: b")));
    assert_eq!(sandbox.findings(), [finding("unused-ignore", "app/a.yaml"), finding("unused-ignore", "gen.yaml")]);
}

#[test]
fn a_pinned_source_is_its_tag_and_the_work_trees_files_are_not_unlisted() {
    let sandbox = commit(with_source(&format!("url: '{URL}', ref: {{tag: v1}}")));
    sandbox.git("tag v1");
    sandbox.remove("app/base.yaml");
    sandbox.write("app/next.yaml", config_map("next", "a: b"));
    sandbox.write("stray/map.yaml", config_map("stray", "a: b"));
    assert_eq!(sandbox.findings(), [finding("unlisted-file", "stray/map.yaml")]);
    says(&sandbox, "gen diff --base HEAD", 0, &[]);
    sandbox.commit_all();
    sandbox.git("tag v2");
    sandbox.edit(SOURCE, "tag: v1", "tag: v2");
    says(&sandbox, "gen diff --base HEAD --fail-on danger", 1, &["ConfigMap default/base", "ConfigMap default/next"]);
}

#[test]
fn a_link_that_flux_skips_is_a_warning() {
    let sandbox = commit(Sandbox::with_app(""));
    sandbox.write(".shared/map.yaml", config_map("shared", "a: b"));
    sandbox.write(".shared/notes.md", "text");
    for link in ["../.shared/map.yaml app/map.yaml", "../.shared app/more", "../.shared/notes.md app/notes.md"] {
        sandbox.run(&format!("ln -s {link}")).ok();
    }
    assert_eq!(sandbox.findings(), [finding("skipped-file", "app/map.yaml"), finding("skipped-file", "app/more")]);
    assert!(!sandbox.run("gen build --cluster prod").ok().contains("shared"));
    sandbox.write(".sourceignore", "/app/map.yaml\n/app/more\n");
    assert_eq!(sandbox.findings(), []);
}

#[test]
fn a_gap_is_in_every_format_and_fails_only_with_complete() {
    let sandbox = with_foreign_source();
    let reason = "flux-system/other is not this repository";
    says(&sandbox, "gen check --strict", 0, &[reason, "flux-system/other: \".\""]);
    says(&sandbox, "gen check --complete", 1, &[reason]);
    let github = says(&sandbox, "gen check --format github", 0, &[]);
    assert!(
        github.lines().any(|line| line.starts_with("::notice file=clusters/prod/app.yaml") && line.contains(reason))
    );
    for (format, pointer) in [
        ("json", "/notChecked/0/message"),
        ("sarif", "/runs/0/invocations/0/toolExecutionNotifications/0/message/text"),
    ] {
        let report: Value = serde_json::from_str(&sandbox.run(&format!("gen check --format {format}")).ok()).unwrap();
        assert!(report.pointer(pointer).unwrap().as_str().unwrap().contains(reason), "{report}");
    }
    let sandbox = commit(sandbox);
    for format in ["text", "json", "markdown"] {
        let report = says(&sandbox, &format!("gen diff --base HEAD --format {format}"), 0, &[]);
        assert!(report.contains(reason) || report.contains("1 built on neither side"), "{report}");
    }
}

#[test]
fn a_change_that_reaches_what_is_not_built_is_a_danger() {
    let sandbox = commit(with_foreign_source());
    sandbox.edit(APP, "interval: 1m", "interval: 5m");
    says(&sandbox, "gen diff --base HEAD --fail-on danger", 0, &[]);
    sandbox.edit(SOURCE, "interval: 1m", "interval: 1m, ref: {tag: v2}");
    for format in ["text", "json", "markdown"] {
        let command = format!("gen diff --base HEAD --fail-on danger --format {format}");
        says(&sandbox, &command, 1, &["gen cannot tell what that does", "Kustomization flux-system/app"]);
    }
}

#[test]
fn the_diff_names_the_file_and_marks_a_downgrade() {
    let sandbox = Sandbox::with_app("");
    sandbox
        .write("app/pod.yaml", manifest("v1", "Pod", "web", "spec: {containers: [{name: web, image: 'web:1.10.0'}]}"));
    let sandbox = commit(sandbox);
    for (from, to, is_downgrade) in [("1.10.0", "1.9.0", true), ("1.9.0", "1.11.0", false)] {
        sandbox.edit("app/pod.yaml", from, to);
        assert_eq!(says(&sandbox, "gen diff --base HEAD", 1, &["app/pod.yaml"]).contains("downgrade"), is_downgrade);
        let report: Value = serde_json::from_str(&sandbox.run("gen diff --base HEAD --format json").stdout).unwrap();
        assert_eq!(report["versions"][0]["downgrade"], is_downgrade);
        assert_eq!(report["objects"][0]["file"], "app/pod.yaml");
    }
}
