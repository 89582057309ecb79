//! Settings of gen.yaml that have no effect.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity, is_misspelling};
use crate::k8s::object::ObjectKey;
use crate::review::check::{Findings, Problem, RepositoryContext};

pub(crate) const RULE: Rule = Rule {
    id: "ignored-setting",
    severity: Severity::Warning,
    page: include_str!("ignored_setting.md"),
    checks: &[Check::Render(Problem::IgnoredSetting), Check::Repository(check_sources)],
};

fn check_sources(repository: &RepositoryContext<'_>, found: &mut Findings<'_>) {
    let Some(config) = repository.settings else { return };
    for (setting, folders) in [("sources", &config.sources), ("chartRepositories", &config.chart_repositories)] {
        let is_of_setting = |key: &&ObjectKey| (key.kind == "HelmRepository") == (setting == "chartRepositories");
        let known = || repository.gathered.sources.iter().filter(is_of_setting);
        for (name, dir) in folders {
            let place = config.locate(&[setting, name]);
            let spelling = |key: &ObjectKey| {
                if name.contains('/') { format!("{}/{}", key.namespace, key.name) } else { key.name.to_string() }
            };
            if !repository.tree.has_folder(dir) {
                let error = Error::at(&place, format!("the repository has no folder `{dir}`"));
                found.report_as(
                    Severity::Error,
                    error.hint("name a folder from the top of the repository, which is `.`"),
                );
            } else if repository.is_whole && known().all(|key| spelling(key) != *name) {
                let near = known().map(spelling).find(|meant| is_misspelling(name, meant));
                // A part that was not built may have the source.
                if repository.is_complete || near.is_some() {
                    let kind = if setting == "sources" { "source of files" } else { "HelmRepository" };
                    let hint = near
                        .map_or("correct the name, or remove it".to_owned(), |near| format!("did you mean `{near}`?"));
                    found.report(Error::at(&place, format!("no cluster has a {kind} `{name}`")).hint(hint));
                }
            }
        }
    }
}
