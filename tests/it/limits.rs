//! Files that are too large, and files in odd forms: each gives the usual result, or a message with the cause.

use crate::helm::{LOCAL, release, write_chart};
use crate::support::*;

#[test]
fn millions_of_items_are_refused_in_yaml_and_in_json() {
    let sandbox = Sandbox::new();
    let items = "0,".repeat(4_000_000);
    sandbox.write("kustomization.yaml", "resources: [a.yaml]");
    sandbox.write("a.yaml", manifest("example.org/v1", "Widget", "a", &format!("spec: [{items}0]")));
    sandbox.run("gen build").refused(&["a.yaml:4", "limit of 4 million"]);
    sandbox.write("a.json", format!("{{\"a\": [{items}0]}}"));
    sandbox.run("gen secret decrypt a.json").refused(&["a.json", "limit of 4 million"]);
    // Commas in a string are no items.
    sandbox.write("a.json", format!("{{\"a\": \"\\\"{items}0\"}}"));
    assert!(!sandbox.run("gen secret decrypt a.json").refused(&["a.json"]).contains("limit"));
}

#[test]
#[ignore = "needs the peers"]
fn a_sourceignore_is_read_as_flux_reads_it_and_a_spoiled_rule_is_reported() {
    let sandbox = Sandbox::with_app("");
    sandbox.write("app/draft.yaml", config_map("draft", "a: b"));
    let [marked, crlf, unended, utf16] = encodings("draft.yaml\n");
    let cases: [(&[u8], Option<&str>); 9] = [
        (&crlf, None),
        (&unended, None),
        (b"draft.yaml  \n\t\n", None),
        (b"\xef\xbb\xbf# note\ndraft.yaml\n", None),
        (b"# caf\xe9\ndraft.yaml\n", None),
        (&marked, Some("byte-order mark")),
        (&utf16, Some("UTF-16")),
        (b"draft.yaml\t\n", Some("tab")),
        (b"# note\rdraft.yaml\r", Some("carriage return")),
    ];
    // The command line reads the file only with `--ignore-paths`.
    let flux = format!(
        "flux build kustomization app --dry-run --kustomization-file {APP} --ignore-paths none --path {}",
        sandbox.path("app").display()
    );
    for (bytes, cause) in cases {
        sandbox.write("app/.sourceignore", bytes);
        for command in [flux.as_str(), "gen build --cluster prod"] {
            assert_eq!(sandbox.run(command).ok().contains("name: draft"), cause.is_some(), "{command}: {bytes:?}");
        }
        let warning = cause.map(|cause| format!("warning: .*{cause}"));
        sandbox.expect_verdicts("", warning.as_deref().as_slice());
    }
}

#[test]
fn millions_of_lines_are_refused_in_env_and_ini_files() {
    let sandbox = Sandbox::new();
    sandbox.write("kustomization.yaml", "configMapGenerator: [{name: a, envs: [a.env]}]");
    for (file, command) in [("a.env", "build"), ("a.env", "secret decrypt a.env"), ("a.ini", "secret decrypt a.ini")] {
        sandbox.write(file, "a=\n".repeat(2_000_001));
        sandbox.run(&format!("gen {command}")).refused(&[file, "limit of 2000000"]);
    }
}

#[test]
fn thousands_of_ignore_rules_and_deep_expressions_are_refused_with_their_limit() {
    let rules = "x*\n".repeat(5001);
    let with_rules =
        Sandbox::with_app("").read(SYNC).replacen("{interval: 1m,", &format!("{{ignore: {rules:?}, interval: 1m,"), 1);
    let nested = config_map("a", &format!("a: x{}{}", "${A:=".repeat(33), "}".repeat(33)));
    for (file, text, limit) in [
        (".sourceignore", &rules, "limit of 5000"),
        ("charts/web/.helmignore", &rules, "limit of 5000"),
        (SYNC, &with_rules, "limit of 5000"),
        ("app/a.yaml", &nested, "limit of 32"),
    ] {
        let sandbox = Sandbox::with_app("postBuild: {substitute: {B: b}}");
        write_chart(&sandbox, "charts/web", "1.0.0");
        sandbox.write("app/web.yaml", release("web", LOCAL));
        sandbox.write(file, text);
        let report = sandbox.run("gen check");
        assert!(
            report.status == Some(1) && report.stdout.contains(file) && report.stdout.contains(limit),
            "{}",
            report.stdout
        );
    }
}

#[test]
fn a_damaged_schema_is_named_as_the_cause() {
    let sandbox = Sandbox::with_app("");
    sandbox.write("gen.yaml", "schemas: [crds]");
    sandbox.write("app/x.yaml", manifest("example.org/v1", "Widget", "x", "spec: {size: big}"));
    for (schema, verdict) in [
        ("{\"type\": \"object\",}", "gap: .*whose schema cannot be read: invalid JSON: trailing comma"),
        ("{\"type\": \"Object\"}", "error: .*unknown type `Object`"),
    ] {
        sandbox.write("crds/example.org/widget_v1.json", schema);
        sandbox.expect_verdicts("", &[verdict]);
    }
}

#[test]
fn lines_that_end_in_a_carriage_return_are_read_or_named() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write(KEY_FILE, sandbox.read(KEY_FILE).replace('\n', "\r"));
    assert!(sandbox.decrypted(HUB_0)["data"]["node_key.json"].is_string());
    sandbox.write("../a.env", "A=1\rB=2\r");
    for command in ["gen check --vars ../a.env", "gen secret decrypt ../a.env"] {
        sandbox.run(command).refused(&["a.env", "carriage return"]);
    }
}

#[test]
fn what_was_pasted_into_yaml_is_named() {
    let sandbox = Sandbox::new();
    for (text, cause) in
        [("// note\n{\n  \"resources\": []\n}\n", "not `//`"), ("namePrefix: \u{1b}[1ma\n", "colour codes")]
    {
        sandbox.write("kustomization.yaml", text);
        sandbox.run("gen build").refused(&[cause]);
    }
}
