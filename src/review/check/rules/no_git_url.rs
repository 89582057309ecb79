//! A gen.yaml that gives Flux nothing to pull.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::review::check::{Findings, RepositoryContext};

pub(crate) const RULE: Rule = Rule {
    id: "no-git-url",
    severity: Severity::Warning,
    page: include_str!("no_git_url.md"),
    checks: &[Check::Repository(check)],
};

fn check(repository: &RepositoryContext<'_>, found: &mut Findings<'_>) {
    let Some(config) = repository.config.filter(|config| config.url().is_none()) else { return };
    if let Some(cluster) = repository.selected.iter().find(|cluster| cluster.needs_git_url()) {
        let error =
            Error::at(&config.locate(&["git"]), "there is no git URL, so Flux has no GitRepository to pull from");
        found.report(error.hint(format!("run `gen bootstrap --cluster {} --url URL`", cluster.name)));
    }
}
