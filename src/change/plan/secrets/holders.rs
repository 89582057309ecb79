//! The files that hold a Secret of a given name, wherever they lie, and the clusters that read each.

use std::cell::OnceCell;

use rayon::prelude::*;

use super::{Listed, SecretName, list};
use crate::analysis::{Analysis, EntryPoint, Graph, Options, Secrets};
use crate::base::diag::{Error, Result};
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

/// The SOPS files of one version of a repository. Its clusters are built only if a Secret lies outside gen's folders.
pub(crate) struct Holders<'a> {
    rows: Vec<Listed>,
    analysis: Analysis<'a>,
    graphs: OnceCell<Result<Vec<Graph>>>,
}

impl<'a> Holders<'a> {
    /// `files` are those of `work` that git tracks, or would.
    pub(crate) fn new(work: &'a dyn Tree, files: Vec<String>, options: Options) -> Result<Self> {
        let analysis = Analysis::open(work, options)?;
        let (rows, _) = list(work, analysis.config(), &files);
        Ok(Self { rows, analysis: analysis.listing(files), graphs: OnceCell::new() })
    }

    /// The files with a Secret of this name, in this namespace or in none.
    fn candidates<'s>(&'s self, secret: &'s SecretName) -> impl Iterator<Item = &'s Listed> {
        self.rows.iter().filter(|row| {
            (row.kind.as_deref(), row.name.as_ref()) == (Some("Secret"), Some(&secret.name))
                && row.namespace.as_ref().is_none_or(|namespace| *namespace == secret.namespace)
        })
    }

    /// The file that `gen secret list` shows under this name, if no other one could be meant. This builds nothing.
    pub(crate) fn only_file(&self, secret: &SecretName) -> Option<String> {
        match self.candidates(secret).collect::<Vec<_>>()[..] {
            [row] if row.namespace.is_some() || secret.namespace.is_empty() => Some(row.file.clone()),
            _ => None,
        }
    }

    pub(crate) fn of(&self, secret: &SecretName) -> Result<Vec<Holder>> {
        let mut found = Vec::new();
        for row in self.candidates(secret) {
            let is_gens = row.bootstrap || path::is_within(&row.file, "bundles");
            found.extend(holder(row, if is_gens { &[] } else { self.graphs()? }, secret));
        }
        found.dedup_by(|a, b| a.file == b.file);
        Ok(found)
    }

    fn graphs(&self) -> Result<&[Graph]> {
        let analysis = &self.analysis;
        let graph = |entry: &EntryPoint| analysis.graph_without_charts(entry, Secrets::Redacted);
        let build = || Ok(analysis.all_clusters()?.par_iter().map(graph).collect());
        self.graphs.get_or_init(build).as_deref().map_err(Error::clone)
    }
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
