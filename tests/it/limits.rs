//! The limit on nodes, and the forms of a file that gen must read exactly as Flux does.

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
