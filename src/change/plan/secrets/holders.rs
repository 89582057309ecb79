//! The files that hold a Secret of a given name, wherever they lie, and the clusters that read each.

use super::{Listed, SecretName, list};
use crate::analysis::config::Config;
use crate::analysis::{Analysis, Graph, Options, Secrets};
use crate::base::diag::Result;
use crate::base::tree::{Tree, path};
use crate::k8s::object::{self, Id};

pub(crate) struct Holder {
    pub(crate) file: String,
    pub(crate) bootstrap: bool,
    /// The clusters that a change of the file reaches.
    pub(crate) reaches: Vec<String>,
    /// Those of them in which the Secret has this name. Where the file has no namespace, each may give it another.
    pub(crate) named_in: Vec<String>,
    /// The clusters that `gen secret list` shows for it, which goes by folders alone.
    pub(crate) listed_for: Vec<String>,
}

/// `files` are those of `work` that git tracks, or would.
pub(crate) fn holders(
    work: &dyn Tree,
    files: Vec<String>,
    options: Options,
    secret: &SecretName,
) -> Result<Vec<Holder>> {
    let (mut rows, _) = list(work, Config::load(work)?.as_ref(), &files);
    rows.retain(|row| {
        (row.kind.as_deref(), row.name.as_ref()) == (Some("Secret"), Some(&secret.name))
            && row.namespace.as_ref().is_none_or(|namespace| *namespace == secret.namespace)
    });
    let is_gens = |row: &Listed| row.bootstrap || path::is_within(&row.file, "bundles");
    let mut graphs = Vec::new();
    if !rows.iter().all(is_gens) {
        let analysis = Analysis::open(work, options)?.listing(files);
        let entries = analysis.all_clusters()?;
        graphs.extend(entries.iter().map(|entry| analysis.graph_without_charts(entry, Secrets::Redacted)));
    }
    let mut found: Vec<Holder> =
        rows.iter().filter_map(|row| holder(row, if is_gens(row) { &[] } else { &graphs }, secret)).collect();
    found.dedup_by(|a, b| a.file == b.file);
    Ok(found)
}

fn holder(row: &Listed, graphs: &[Graph], secret: &SecretName) -> Option<Holder> {
    let applies = |graph: &Graph, namespace: Option<&str>| {
        let mut own =
            graph.objects().filter(|object| object::is_secret(object) && object.span.name() == Some(&row.file));
        own.any(|object| namespace.is_none_or(|namespace| Id::of(object).namespace == namespace))
    };
    let names = |test: &dyn Fn(&Graph) -> bool| -> Vec<String> {
        graphs.iter().filter(|graph| test(graph)).map(|graph| graph.name.clone()).collect()
    };
    let may_apply =
        |graph: &Graph| row.clusters.contains(&graph.name) && !graph.kustomizations().all(|unit| unit.is_built());
    let reaches = match graphs.iter().any(|graph| applies(graph, None)) {
        true => names(&|graph| applies(graph, None) || may_apply(graph)),
        false => row.clusters.clone(),
    };
    let (named_in, listed_for) = match row.namespace.is_some() || secret.namespace.is_empty() {
        true => (reaches.clone(), row.clusters.clone()),
        false => {
            (Some(names(&|graph| applies(graph, Some(&secret.namespace)))).filter(|all| !all.is_empty())?, Vec::new())
        }
    };
    Some(Holder { file: row.file.clone(), bootstrap: row.bootstrap, reaches, named_in, listed_for })
}
