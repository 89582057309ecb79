//! Whether the repository is what gen.yaml says. It plans a render, and reports each difference.

use super::rules::{
    EDITED_FILE, IGNORED_SETTING, MISSING_FILE, NO_GIT_URL, NODE_KEY_REPLICAS, STALE_FILE, WORKLOAD_RULE,
    WRONG_RECIPIENTS,
};
use super::{Report, Site};
use crate::analysis::{Analysis, Entry};
use crate::bundle::{self, Credentials, Inputs, Problem};
use crate::config::{Config, Manifests};
use crate::diag::{Error, Result, Severity};
use crate::object::Key;

pub(super) fn check(analysis: &Analysis<'_>, entries: &[Entry], config: &Config) -> Result<Report> {
    let (tree, mut report) = (analysis.tree(), Report::default());
    let chosen = config.clusters.values().find(|cluster| entries.iter().any(|entry| entry.path() == cluster.path));
    let only = match chosen {
        _ if analysis.options().is_whole() => None,
        Some(cluster) => Some(cluster.name.as_str()),
        None => return Ok(report),
    };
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
    let plan = bundle::plan(config, &inputs)?;
    for (problem, detail) in plan.problems {
        let rule = match problem {
            Problem::Stale => STALE_FILE,
            Problem::Edited => EDITED_FILE,
            Problem::Missing => MISSING_FILE,
            Problem::Recipients => WRONG_RECIPIENTS,
            Problem::Workload => WORKLOAD_RULE,
        };
        report.error(rule, detail);
    }
    for (path, text) in &plan.writes {
        let (rule, message) = match (text, tree.exists(path)?) {
            // This would be the public half of a key that exists only in this plan.
            (_, false) if path.starts_with("keys/") => continue,
            (_, false) => (MISSING_FILE, "gen.yaml calls for this file, but it is not here"),
            (Some(_), true) => (STALE_FILE, "the file does not match gen.yaml"),
            (None, true) => (STALE_FILE, "gen.yaml no longer calls for this file"),
        };
        report.error(rule, Error::in_file(path, message).hint("run `gen render`"));
    }
    for cluster in config.select(only)? {
        for (_, error) in bundle::ignored_settings::find(tree, config, cluster) {
            report.warning(IGNORED_SETTING, error);
        }
    }
    if config.url().is_none()
        && config
            .select(only)?
            .iter()
            .any(|cluster| cluster.flux.manifests != Manifests::External && !cluster.is_adopted())
    {
        let error =
            Error::at(config.locate(&["git"]), "there is no git URL, so Flux has no GitRepository to pull from");
        report.warning(NO_GIT_URL, error.hint("run `gen bootstrap --url URL`"));
    }
    Ok(report)
}

/// A replica without a key of gen's gets a random one. A key without a replica is only unused, as it must be for a
/// moment when keys are added before their replicas.
pub(super) fn check_replicas(site: &Site<'_>, report: &mut Report) {
    for keys in site.cluster.iter().flat_map(|cluster| &cluster.node_keys) {
        let Some(node) = site.graph.find(&Key::new("CosmosFullNode", &keys.namespace, &keys.name)) else { continue };
        for (path, setting, wanted) in [
            (&["spec", "replicas"][..], "replicas", keys.replicas),
            (&["spec", "ordinals", "start"], "ordinalStart", keys.ordinal_start),
        ] {
            let field = node.dig(path);
            if let Some(found) =
                field.map_or(Some(0), |field| field.text().parse::<u32>().ok()).filter(|found| *found != wanted)
            {
                let message = format!(
                    "`{}` is {found}, but gen.yaml has `{setting}: {wanted}` for the node keys of {}",
                    path.join("."),
                    keys.name
                );
                let is_surplus = setting == "replicas" && found < wanted;
                report.add(
                    NODE_KEY_REPLICAS,
                    if is_surplus { Severity::Warning } else { Severity::Error },
                    Error::at(field.unwrap_or(node).span, message).hint("make the two equal, and run `gen render`"),
                );
            }
        }
    }
}
