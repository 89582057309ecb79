//! Finds the workload that the user means. `cluster` is the one that they have named.

use std::collections::BTreeSet;

use super::Declared;
use crate::analysis::config::{Config, Via};
use crate::base::diag::{Error, Result, nearest};

/// The workloads of the selected clusters.
pub(crate) fn all<'a>(config: &'a Config, cluster: Option<&str>) -> Result<Vec<Declared<'a>>> {
    Ok(config.select(cluster)?.into_iter().flat_map(|cluster| Declared::all(config, cluster)).collect())
}

/// The workload of a name, if gen.yaml has one.
pub(crate) fn named<'a>(config: &'a Config, cluster: Option<&str>, name: &str) -> Result<Option<Declared<'a>>> {
    let named: Vec<Declared<'a>> =
        all(config, cluster)?.into_iter().filter(|declared| declared.workload.name == name).collect();
    require_one_cluster(&named).map(|()| named.first().copied())
}

fn require_one_cluster(named: &[Declared<'_>]) -> Result<()> {
    let clusters: BTreeSet<&str> = named.iter().map(|declared| declared.cluster.name.as_str()).collect();
    match named.first().filter(|_| clusters.len() > 1) {
        Some(first) => Err(Error::new(format!("several clusters have, or had, a workload {}", first.workload.name))
            .hint(format!("pass `--cluster` with one of: {}", Vec::from_iter(clusters).join(", ")))),
        None => Ok(()),
    }
}

pub(crate) fn find<'a>(config: &'a Config, cluster: Option<&str>, name: &str) -> Result<Declared<'a>> {
    let known = all(config, cluster)?;
    named(config, cluster, name)?.ok_or_else(|| {
        let hint = nearest(name, known.iter().map(|declared| declared.workload.name.as_str())).map_or(
            "`gen workload list` shows the workloads; add a new one under its cluster's `workloads`".to_owned(),
            |near| format!("did you mean `{near}`?"),
        );
        Error::at(&config.locate(&["clusters"]), format!("there is no workload `{}`", name.escape_debug())).hint(hint)
    })
}

/// The latest description of a workload, which tells where its cluster is. It may have left gen.yaml by now.
pub(crate) fn last_declared<'a>(
    configs: impl Iterator<Item = &'a Config>,
    cluster: Option<&str>,
    name: &str,
) -> Result<Option<Declared<'a>>> {
    let all = configs.flat_map(|config| all(config, cluster).unwrap_or_default());
    let named: Vec<Declared<'a>> = all.filter(|declared| declared.workload.name == name).collect();
    require_one_cluster(&named).map(|()| named.first().copied())
}

/// A workload on the one site on which an ID can be.
pub(crate) fn any_on_site<'a>(config: &'a Config, cluster: Option<&str>) -> Result<Declared<'a>> {
    let all: Vec<Declared<'a>> =
        all(config, cluster)?.into_iter().filter(|declared| declared.workload.via == Via::Cse).collect();
    let place = |declared: &Declared<'a>| (declared.workload.vcd.site(), &declared.workload.vcd.org);
    let only = all.first().filter(|first| all.iter().all(|other| place(other) == place(first)));
    only.copied().ok_or_else(|| {
        Error::new("cannot tell which site has the cluster with this ID")
            .hint("name the workload, and pass the ID with `--id`")
    })
}
