//! Settings of gen.yaml, and rules of a `.sourceignore`, that have no effect.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity, is_hidden, is_misspelling};
use crate::base::tree::path;
use crate::engine::flux::IGNORE_FILE;
use crate::k8s::object::ObjectKey;
use crate::review::check::{FileContext, Findings, Problem, RepositoryContext};

pub(crate) const RULE: Rule = Rule {
    id: "ignored-setting",
    severity: Severity::Warning,
    page: include_str!("ignored_setting.md"),
    checks: &[
        Check::Render(Problem::IgnoredSetting),
        Check::Repository(check_sources),
        Check::File(check_ignore_rules),
    ],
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
                    error.hint("write the path from the top of the repository; the top itself is `.`"),
                );
            } else if repository.is_whole && known().all(|key| spelling(key) != *name) {
                let near = known().map(spelling).find(|meant| is_misspelling(name, meant));
                // A part that was not built may have the source.
                if repository.is_complete || near.is_some() {
                    let kind = if setting == "sources" { "source named" } else { "HelmRepository named" };
                    let hint = near
                        .map_or("correct the name, or remove it".to_owned(), |near| format!("did you mean `{near}`?"));
                    found.report(Error::at(&place, format!("no cluster has a {kind} `{name}`")).hint(hint));
                }
            }
        }
    }
}

fn check_ignore_rules(file: &FileContext<'_>, found: &mut Findings<'_>) {
    if path::file_name(file.path) != IGNORE_FILE {
        return;
    }
    if matches!(file.bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        let error = Error::at(&file.span(), "the file is UTF-16, so Flux follows none of its rules");
        return found.report(error.hint("save it as UTF-8 without a byte-order mark"));
    }
    for (index, line) in String::from_utf8_lossy(file.bytes).lines().enumerate() {
        let rule = line.trim_start_matches('\u{feff}').trim();
        let (cause, remedy) = match line.trim_end_matches(' ') {
            _ if rule.contains('\r') => ("a lone carriage return", "save the file with LF or CRLF line ends"),
            _ if rule.is_empty() || rule.starts_with('#') => continue,
            line if line.starts_with('\u{feff}') => ("the byte-order mark", "save the file as UTF-8 without that mark"),
            line if line.contains(is_hidden) || line.ends_with(char::is_whitespace) => {
                ("an invisible character, such as a tab,", "type the line again")
            }
            _ => continue,
        };
        let message = format!("Flux takes {cause} for a part of this rule, which then matches nothing");
        found.report(Error::at(&file.span().below(index + 1), message).hint(remedy));
    }
}
