//! What the registry says of its rules, for the terminal, the manual and editors.
//!
//! A rule's page is a summary of one sentence, and then the sections "What it finds", "Why it matters", "Example" and
//! "Fix". In the last two, a block of `yaml title="PATH"` is a file to write, one of `diff title="PATH"` is a change to
//! make, and one of `sh` is to be run. A test does all that.

use serde_json::{Value as Json, json};

use super::rules::{self, Rule};
use crate::analysis::config::Config;

/// The repository that every example starts from.
const START: &str = "Each example starts in a repository that `gen bootstrap --repo . --cluster prod --sops-type age --url \
    https://git.example.com/acme/fleet.git` has made.";

pub(crate) fn summary(rule: &Rule) -> &'static str {
    rule.page.lines().next().unwrap_or_default()
}

/// The first paragraph of what it finds, on one line.
pub(super) fn description(rule: &Rule) -> String {
    rule.page.split("\n\n").nth(2).unwrap_or_default().replace('\n', " ")
}

/// All that there is to say of a rule, as Markdown.
pub(crate) fn page(rule: &Rule) -> String {
    format!("# {} ({})\n\n{}\n{START}\n", rule.id, rule.severity.name(), rule.page)
}

pub(crate) fn json(rule: &Rule) -> Json {
    json!({"id": rule.id, "severity": rule.severity.name(), "summary": summary(rule), "explanation": page(rule)})
}

/// docs/rules.md.
pub(crate) fn manual() -> String {
    let row = |rule: &Rule| format!("| [{0}](#{0}) | {1} | {2} |\n", rule.id, rule.severity.name(), summary(rule));
    let section = |rule: &Rule| format!("\n## {}\n\n{}", rule.id, rule.page.replace("\n## ", "\n### "));
    format!(
        "# The rules of gen check\n\n`gen explain --format markdown` writes this page, and `gen explain RULE` prints one rule. \
         [Checking](check.md) has the flags and\nthe report.\n\n{START}\n\n| Rule | Severity | Finds |\n|---|---|---|\n{}{}",
        rules::ALL.iter().map(row).collect::<String>(),
        rules::ALL.iter().map(section).collect::<String>(),
    )
}

/// The JSON Schema of gen.yaml, with the rules that it may ignore.
pub(crate) fn config_schema() -> Json {
    let mut schema = Config::json_schema();
    let choice = |rule: &Rule| json!({"const": rule.id, "description": summary(rule)});
    schema["$defs"]["Ignore"]["properties"]["rule"]["oneOf"] = rules::ALL.iter().map(choice).collect();
    schema
}
