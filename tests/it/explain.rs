//! `gen explain`, and the examples on the rules' pages.

use std::fs;
use std::path::Path;

use regex::Regex;
use serde_json::Value as Json;

use crate::support::*;

fn rules(sandbox: &Sandbox) -> Vec<Json> {
    let listed: Json = serde_json::from_str(&sandbox.run("gen explain --format json").ok()).unwrap();
    listed["rules"].as_array().unwrap().clone()
}

/// Writes the files of a section, makes its changes and runs its commands.
fn carry_out(sandbox: &Sandbox, section: &str) {
    let block = Regex::new(r#"(?ms)^```(\w+)(?: title="(.*?)")?\n(.*?)^```$"#).unwrap();
    assert!(block.is_match(section), "{section}");
    for block in block.captures_iter(section) {
        match &block[1] {
            "yaml" => sandbox.write(&block[2], &block[3]),
            "diff" => {
                let without = |sign: char| -> String {
                    block[3]
                        .split_inclusive('\n')
                        .filter(|line| !line.starts_with(sign))
                        .map(|line| &line[1..])
                        .collect()
                };
                let text = sandbox.read(&block[2]);
                assert!(text.contains(&without('+')), "{}", &block[0]);
                sandbox.write(&block[2], text.replacen(&without('+'), &without('-'), 1));
            }
            _ => {
                sandbox.write("../step.sh", &block[3]);
                sandbox.run("bash -e ../step.sh").ok();
            }
        }
    }
}

#[test]
#[ignore = "needs the peers"]
fn each_example_breaks_its_rule_and_each_fix_leaves_no_finding() {
    for rule in rules(&Sandbox::new()) {
        let (id, page) = (rule["id"].as_str().unwrap(), rule["explanation"].as_str().unwrap());
        let (example, fix) = page.split_once("\n## Example\n").unwrap().1.split_once("\n## Fix\n").unwrap();
        let sandbox = Sandbox::new();
        sandbox.git("config --global user.name Test");
        sandbox.git("config --global user.email test@example.com");
        sandbox.run(fix.rsplit('`').nth(1).unwrap()).ok();

        carry_out(&sandbox, example);
        let report = sandbox.run(&format!(
            "gen check --strict --format json{}",
            if id == "gate-loosened" { " --base HEAD" } else { "" }
        ));
        let found: Json = serde_json::from_str(&report.stdout).unwrap_or_else(|_| panic!("{id}: {}", report.stderr));
        assert!(found["findings"].as_array().unwrap().iter().any(|finding| finding["rule"] == id), "{id}: {found:#}");

        carry_out(&sandbox, fix);
        let report = sandbox.run("gen check --strict --base HEAD");
        assert!(report.stdout.contains("0 errors, 0 warnings"), "{id}: {}{}", report.stdout, report.stderr);
    }
}

#[test]
fn a_rule_is_explained_outside_a_repository_and_a_misspelt_one_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    let listed = sandbox.run("gen explain").ok();
    assert_eq!(listed.lines().count(), rules(&sandbox).len());
    assert!(listed.lines().any(|line| line.starts_with("two-owners ") && line.ends_with("apply the same object.")));
    assert!(sandbox.run("gen explain two-owners").ok().starts_with("# two-owners (error)\n\nTwo Kustomizations"));
    sandbox.run("gen explain two-owner").refused(&["did you mean `two-owners`"]);
}

#[test]
fn the_page_of_rules_is_current() {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/rules.md")).unwrap();
    let written = Sandbox::new().run("gen explain --format markdown").ok();
    assert!(written == page, "run `cargo run -- explain --format markdown > docs/rules.md`");
}
