//! Which of a repository's clusters a live one is.

use super::{Client, sync};
use crate::analysis::config::Config;
use crate::analysis::{Analysis, EntryPoint, Options, Repository};
use crate::base::diag::{Error, Result};

/// The one of the selected clusters that `client` leads to, as told by the path that its Flux follows.
pub(super) fn identify(client: &Client, analysis: &Analysis<'_>) -> Result<EntryPoint> {
    let (mut entries, paths) = (analysis.clusters()?, sync::synced_paths(client)?);
    let names: Vec<String> = entries.iter().map(|entry| entry.name.clone()).collect();
    entries.retain(|entry| paths.is_empty() || paths.contains(&entry.path()));
    match (entries.pop(), paths.first()) {
        (Some(entry), _) if entries.is_empty() => Ok(entry),
        (None, Some(path)) => {
            Err(Error::new(format!("the cluster at {} syncs another path, ./{path}", client.server()))
                .hint(format!("check `--context`; it should lead to the cluster {}", names.join(" or "))))
        }
        _ => Err(Error::new(format!("cannot tell which cluster is at {}", client.server()))
            .hint(format!("pass `--cluster` with one of: {}", names.join(", ")))),
    }
}

/// gen.yaml, and the name of its cluster that `client` leads to. With `cluster`, it must be that one.
pub(crate) fn identify_managed(
    client: &Client,
    repository: &Repository,
    cluster: Option<&str>,
) -> Result<(Config, String)> {
    let (_, config) = repository.managed()?;
    let options = Options { cluster: cluster.map(str::to_owned), ..Options::default() };
    let name = identify(client, &repository.analysis(&options)?)?.name;
    config.url().iter().try_for_each(|url| sync::require_source(client, url))?;
    Ok((config, name))
}
