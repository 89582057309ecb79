//! Whether the files are what `gen render` would make of gen.yaml. It plans a render, and reports each difference.

use crate::bundle::{self, Credentials, Inputs, Problem};
use crate::config::{Config, Manifests};
use crate::diag::{Error, Finding, Result, Severity};
use crate::tree::Tree;

const STALE: &str = "stale-file";
const EDITED: &str = "edited-file";
const MISSING: &str = "missing-file";
const RECIPIENTS: &str = "wrong-recipients";
const NO_URL: &str = "no-git-url";
pub(super) const RULES: [&str; 5] = [STALE, EDITED, MISSING, RECIPIENTS, NO_URL];

pub(super) fn check(tree: &dyn Tree, config: &Config, only: Option<&str>) -> Result<Vec<Finding>> {
    let inputs = Inputs {
        work: tree,
        committed: tree,
        given: <_>::default(),
        only,
        keyring: None,
        credentials: Credentials::default(),
        force: false,
    };
    let plan = bundle::plan(config, &inputs)?;
    let error = |rule: &'static str, detail: Error| Finding { rule, severity: Severity::Error, detail };
    let mut findings = Vec::new();
    for (problem, detail) in plan.problems {
        let rule = match problem {
            Problem::Stale => STALE,
            Problem::Edited => EDITED,
            Problem::Missing => MISSING,
            Problem::Recipients => RECIPIENTS,
        };
        findings.push(error(rule, detail));
    }
    for (path, text) in &plan.writes {
        let (rule, message) = match (text, tree.exists(path)?) {
            // This would be the public half of a key that exists only in this plan.
            (_, false) if path.starts_with("keys/") => continue,
            (_, false) => (MISSING, "gen.yaml calls for this file, but it is not here"),
            (Some(_), true) => (STALE, "the file does not match gen.yaml"),
            (None, true) => (STALE, "gen.yaml no longer calls for this file"),
        };
        findings.push(error(rule, Error::in_file(path, message).hint("run `gen render`")));
    }
    if config.url().is_none()
        && config.select(only)?.iter().any(|cluster| cluster.flux.manifests != Manifests::External)
    {
        let detail =
            Error::at(config.locate(&["git"]), "there is no git URL, so Flux has no GitRepository to pull from")
                .hint("run `gen bootstrap --url URL`");
        findings.push(Finding { rule: NO_URL, severity: Severity::Warning, detail });
    }
    Ok(findings)
}
