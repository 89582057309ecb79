//! How `gen check` reports: formats, severities, ignoring, and the base revision.

use serde_json::{Value, json};

use crate::support::*;

const FILE: &str = "app/a, b.yaml";

fn faulty() -> Sandbox {
    let sandbox = Sandbox::with_app("");
    sandbox.write(FILE, config_map("x", "port: 80"));
    sandbox
}

#[test]
fn each_format_names_the_rule_the_file_and_the_line() {
    let sandbox = faulty();
    let report = |format: &str| {
        let output = sandbox.run(&format!("gen check --format {format}"));
        assert_eq!(output.status, Some(1), "{}", output.stderr);
        output.stdout
    };
    let text = report("text");
    assert!(
        text.starts_with("error[invalid-object]: app/a, b.yaml:5: ") && text.contains("\n5 |   port: 80\n  |   ^^^^\n"),
        "{text}"
    );
    let summary = "\n1 error, 0 warnings, 0 gaps.\n\n\
                   In 1 cluster     Checked  Not checked\n\
                   Kustomizations         2  -\n\
                   Objects                5  -\n\
                   Files                  4  -\n";
    assert!(text.ends_with(summary) && report("github").ends_with(summary), "{text}");
    assert!(report("github").starts_with("::error file=app/a%2C b.yaml,line=5,title=invalid-object::"));
    let found = &serde_json::from_str::<Value>(&report("json")).unwrap()["findings"][0];
    assert_eq!(
        json!([found["rule"], found["severity"], found["file"], found["line"]]),
        json!(["invalid-object", "error", FILE, 5])
    );
    let result = &serde_json::from_str::<Value>(&report("sarif")).unwrap()["runs"][0]["results"][0];
    let place = json!({"artifactLocation": {"uri": "app/a%2C%20b.yaml"}, "region": {"startLine": 5, "startColumn": 3}});
    assert_eq!((&result["ruleId"], &result["locations"][0]["physicalLocation"]), (&json!("invalid-object"), &place));
}

#[test]
fn the_mark_stands_under_the_column_however_the_file_is_saved() {
    let sandbox = Sandbox::with_app("");
    let text =
        "{apiVersion: v1, kind: ConfigMap, data: {a: 東京, port: 80}, metadata: {name: x, namespace: default}}\n";
    let shown = format!("1 | {text}  | {}^^^^\n", " ".repeat(50));
    for saved in &encodings(text)[..3] {
        sandbox.write(FILE, saved);
        let report = sandbox.run("gen check").stdout;
        assert!(report.contains(&shown), "{report}");
    }
    // A line that is too long for a terminal is cut around the mark.
    sandbox.write(FILE, text.replace("東京", &"b".repeat(500)));
    let report = sandbox.run("gen check").stdout;
    assert!(report.contains("b, port: 80") && report.lines().all(|line| line.len() < 200), "{report}");
}

#[test]
fn warnings_fail_only_when_strict_and_notes_never() {
    let sandbox = Sandbox::with_app("");
    sandbox.write("app/x.yaml", manifest("example.org/v1", "Widget", "x", ""));
    assert!(sandbox.run("gen check --strict").ok().contains("\nObjects                4  1 without a schema\n"));
    sandbox.write("stray.yaml", config_map("x", "a: b"));
    sandbox.run("gen check").ok();
    assert_eq!(sandbox.run("gen check --strict").status, Some(1));
}

#[test]
fn a_fault_in_a_shared_base_is_reported_once_with_its_clusters() {
    let sandbox = faulty();
    for file in [SYNC, APP] {
        sandbox.write(&file.replace("prod", "test"), sandbox.read(file).replace("prod", "test"));
    }
    let report: Value = serde_json::from_str(&sandbox.run("gen check --format json").stdout).unwrap();
    assert_eq!(sandbox.findings().len(), 1);
    assert_eq!(report["findings"][0]["clusters"], json!(["prod", "test"]));
}

#[test]
fn rules_are_ignored_by_flag_or_by_path() {
    faulty().run("gen check --ignore invalid-object").ok();
    faulty().run("gen check --ignore invalid-objects").refused(&["did you mean `invalid-object`"]);
    let sandbox = Sandbox::bootstrapped();
    sandbox.write(
        "gen.yaml",
        sandbox.read("gen.yaml") + "check:\n  ignore: [{rule: invalid-object, path: '**/old.yaml'}]\n",
    );
    for name in ["old", "new"] {
        sandbox.write(&format!("clusters/prod/{name}.yaml"), config_map(name, "port: 80"));
    }
    assert_eq!(sandbox.findings(), [finding("invalid-object", "clusters/prod/new.yaml")]);
}

#[test]
fn a_base_hides_only_the_findings_that_it_has_too() {
    let sandbox = faulty();
    sandbox.git("init");
    sandbox.commit_all();
    sandbox.write(FILE, format!("# The line moves.\n{}", sandbox.read(FILE)));
    assert!(sandbox.run("gen check --base HEAD").ok().contains("1 in the base too"));
    sandbox.write("app/new.yaml", config_map("new", "port: 80"));
    let output = sandbox.run("gen check --base HEAD");
    assert!(output.status == Some(1) && output.stdout.contains("app/new.yaml") && !output.stdout.contains(FILE));
    sandbox.run("gen check --base nowhere").refused(&["nowhere"]);
}
