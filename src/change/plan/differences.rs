//! How the files differ from what gen.yaml says, for `gen check`. It plans a render with no keyring, so the two cannot
//! disagree.

use super::{Credentials, Inputs, Problem, ignored_settings, render};
use crate::analysis::config::Config;
use crate::base::diag::{Error, Result};
use crate::base::tree::Tree;
use crate::review::check::Checker;

pub(crate) fn differences(tree: &dyn Tree, config: &Config, only: Option<&str>) -> Result<Vec<(Problem, Error)>> {
    let inputs = Inputs {
        work: tree,
        committed: tree,
        will_commit: false,
        removed_workloads: &<_>::default(),
        given: <_>::default(),
        only,
        keyring: None,
        credentials: Credentials::default(),
        force: false,
    };
    let plan = render(config, &inputs)?;
    let mut found = plan.problems;
    for (path, text) in &plan.writes {
        let (problem, message) = match (text, tree.exists(path)?) {
            // This would be the public half of a key that exists only in this plan.
            (_, false) if path.starts_with("keys/") => continue,
            (_, false) => (Problem::Missing, "gen.yaml calls for this file, but it is not here"),
            (Some(_), true) => (Problem::Stale, "the file does not match gen.yaml"),
            (None, true) => (Problem::Stale, "gen.yaml no longer calls for this file"),
        };
        found.push((problem, Error::in_file(path, message).hint("run `gen render`")));
    }
    for cluster in config.select(only)? {
        found.extend(
            ignored_settings::find(tree, config, cluster)
                .into_iter()
                .map(|(_, error)| (Problem::IgnoredSetting, error)),
        );
    }
    Ok(found)
}

/// Runs every rule.
pub(crate) const CHECKER: Checker<'static> = Checker { render: differences, ignore: &[] };
