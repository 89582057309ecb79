//! Finds what is wrong with a repository, without a key and without the network.

mod format;
mod generated;

use globset::Glob;

pub(crate) use self::format::json;
use crate::config::Config;
use crate::diag::{Error, Finding, Result, nearest};
use crate::tree::Tree;

pub(crate) struct Report {
    pub(crate) findings: Vec<Finding>,
    pub(crate) clusters: usize,
    pub(crate) ignored: usize,
}

/// Checks one cluster, or all of them.
pub(crate) fn check(tree: &dyn Tree, config: &Config, cluster: Option<&str>) -> Result<Report> {
    let mut findings = generated::check(tree, config, cluster)?;
    let found = findings.len();
    for ignore in &config.check.ignore {
        if !generated::RULES.contains(&ignore.rule.as_str()) {
            let hint = nearest(&ignore.rule, generated::RULES)
                .map_or("docs/rules.md lists them".to_owned(), |near| format!("did you mean `{near}`?"));
            return Err(Error::at(config.locate(&["check", "ignore"]), format!("there is no rule `{}`", ignore.rule))
                .hint(hint));
        }
        let glob = ignore.path.as_ref().and_then(|path| Glob::new(path).ok()).map(|glob| glob.compile_matcher());
        let covers = |finding: &Finding| {
            glob.as_ref().is_none_or(|glob| finding.detail.span().name().is_some_and(|file| glob.is_match(&*file)))
        };
        findings.retain(|finding| finding.rule != ignore.rule || !covers(finding));
    }
    findings.sort_by_cached_key(|finding| (finding.detail.span().name(), finding.detail.span().line(), finding.rule));
    Ok(Report { ignored: found - findings.len(), findings, clusters: config.select(cluster)?.len() })
}
