//! Every cluster as some files build it, and what differs between two such builds.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::files::Files;
use crate::analysis::{Analysis, EntryPoint, Graph, Options, Secrets, State, Unit};
use crate::base::diag::{Error, Result};
use crate::base::tree::{Cached, Tree, path};
use crate::engine::flux::{self, Extent};
use crate::format::yaml::Node;
use crate::k8s::object::ObjectKey;

/// What no edit changes.
struct Setup {
    options: Options,
    /// The files that git carries.
    carried: Vec<String>,
    entries: Vec<EntryPoint>,
}

/// A cluster is known by its position among the graphs.
pub(crate) struct Fleet<'a> {
    setup: Arc<Setup>,
    pub(super) files: Files<'a>,
    pub(super) graphs: Vec<Graph>,
    /// The files that any build has read.
    pub(super) read: HashSet<String>,
}

pub(super) struct Difference<'f> {
    pub(super) cluster: usize,
    pub(super) key: ObjectKey,
    pub(super) old: Option<&'f Node>,
    pub(super) new: Option<&'f Node>,
}

impl<'a> Fleet<'a> {
    /// `carried` are the files of `tree` that git holds.
    pub(crate) fn open(tree: &'a dyn Tree, carried: Vec<String>, options: Options) -> Result<Self> {
        let options = Options { cluster: None, ..options };
        let entries = Analysis::open(tree, options.clone())?.listing(carried.clone()).clusters()?;
        Self::build(Arc::new(Setup { options, carried, entries }), Files { base: tree, changes: BTreeMap::new() })
    }

    /// The same clusters, from other files.
    pub(super) fn with(&self, files: Files<'a>) -> Result<Self> {
        Self::build(self.setup.clone(), files)
    }

    fn build(setup: Arc<Setup>, files: Files<'a>) -> Result<Self> {
        let (graphs, read) = {
            let analysis = Analysis::open(Cached::new(files.tree()), setup.options.clone())?;
            let analysis = analysis.carrying(carried(&setup, &files));
            let graph = |entry: &EntryPoint| analysis.graph_without_charts(entry, Secrets::Redacted);
            let graphs: Vec<Graph> = setup.entries.par_iter().map(graph).collect();
            (graphs, analysis.files_read())
        };
        Ok(Self { setup, files, graphs, read })
    }

    pub(super) fn options(&self) -> &Options {
        &self.setup.options
    }

    pub(super) fn carried(&self) -> Vec<String> {
        carried(&self.setup, &self.files)
    }

    /// The cluster of that name, or the only one.
    pub(crate) fn cluster(&self, name: Option<&str>) -> Result<usize> {
        let names: Vec<&str> = self.graphs.iter().map(|graph| graph.name.as_str()).collect();
        match name {
            None if names.len() == 1 => Ok(0),
            None => Err(Error::new("the repository has several clusters")
                .hint(format!("pass `--cluster` with one of: {}", names.join(", ")))),
            Some(name) => names.iter().position(|own| *own == name).ok_or_else(|| {
                Error::new(format!("there is no cluster `{}`", name.escape_debug()))
                    .hint(format!("use one of: {}", names.join(", ")))
            }),
        }
    }

    pub(super) fn name(&self, cluster: usize) -> &str {
        &self.graphs[cluster].name
    }

    /// Some clusters in a sentence.
    pub(super) fn names(&self, clusters: &[usize]) -> String {
        clusters.iter().map(|cluster| self.name(*cluster)).collect::<Vec<_>>().join(" and ")
    }

    /// The folder that its Flux starts at.
    pub(super) fn folder(&self, cluster: usize) -> String {
        self.setup.entries[cluster].path()
    }

    /// The Flux Kustomization of that folder, as the cluster has it.
    pub(super) fn root(&self, cluster: usize) -> &Node {
        let graph = &self.graphs[cluster];
        graph.find(&graph.root().key).unwrap_or(&graph.root().definition)
    }

    /// Fails unless `after` differs from this only in the clusters `named`, and there only as `is_wanted` allows.
    pub(super) fn require_only(
        &self,
        after: &Self,
        named: &[usize],
        is_wanted: impl Fn(&Difference<'_>) -> bool,
    ) -> Result<()> {
        let mut unwanted = Vec::new();
        for (cluster, (old, new)) in self.graphs.iter().zip(&after.graphs).enumerate() {
            self.require_built(after, cluster, named)?;
            let is_unwanted = |difference: &Difference<'_>| !named.contains(&cluster) || !is_wanted(difference);
            unwanted.extend(differences(cluster, old, new).into_iter().find(is_unwanted));
        }
        let Some(first) = unwanted.first() else { return Ok(()) };
        let verb = match (first.old, first.new) {
            (None, _) => "add",
            (_, None) => "remove",
            _ => "change",
        };
        let same: Vec<&str> =
            unwanted.iter().filter(|other| other.key == first.key).map(|other| self.name(other.cluster)).collect();
        Err(Error::new(format!("it would also {verb} the {} in {}", first.key, same.join(", "))))
    }

    /// Fails if the edits stop a build of a cluster, or could reach a part of it that gen cannot build.
    fn require_built(&self, after: &Self, cluster: usize, named: &[usize]) -> Result<()> {
        let name = self.name(cluster);
        for unit in after.graphs[cluster].units.iter().filter(|unit| !unit.has_objects()) {
            let before = self.graphs[cluster].unit(&unit.key);
            let is_newly_stopped = before.map_or(matches!(unit.state, State::Failed(_)), Unit::has_objects);
            if is_newly_stopped && unit.release().is_none() {
                let error = Error::new(format!("the {} of {name} would not build", unit.key));
                let cause = unit.failure().or(unit.gap().map(|gap| gap.to_error()));
                return Err(cause.iter().fold(error, Error::caused_by));
            }
            if before.is_some() && unit.is_kustomization() && self.may_reach(after, unit, cluster, named) {
                return Err(Error::new(format!(
                    "it may also change the {} of {name}, which gen cannot build; `gen tree` says why",
                    unit.key
                )));
            }
        }
        Ok(())
    }

    fn may_reach(&self, after: &Self, unit: &Unit, cluster: usize, named: &[usize]) -> bool {
        if unit.spec("path").is_some_and(Node::has_unknown) {
            let is_shared = |file: &String| {
                let is_own = |own: &usize| {
                    path::is_within(file, &self.folder(*own)) || file.contains(&format!("/{}/", self.name(*own)))
                };
                self.files.exists(file).unwrap_or(true) && !named.iter().any(is_own)
            };
            let mut edited =
                after.files.changes.iter().filter(|(file, text)| self.files.changes.get(*file) != Some(text));
            return !named.contains(&cluster) && edited.any(|(file, _)| is_shared(file));
        }
        let may_be_ours = matches!(unit.state, State::Failed(_))
            || (matches!(unit.state, State::NoSource) && !unit.path().is_empty());
        let inputs = |fleet: &Self| {
            flux::input_digest(&fleet.files.tree(), &unit.path(), unit.definition.get("spec"), Extent::All)
        };
        may_be_ours && inputs(self) != inputs(after)
    }
}

fn carried(setup: &Setup, files: &Files<'_>) -> Vec<String> {
    let kept = setup.carried.iter().filter(|file| !files.changes.contains_key(*file));
    kept.chain(files.changes.iter().filter(|(_, text)| text.is_some()).map(|(file, _)| file)).cloned().collect()
}

/// Each object, by the unit that applies it and by its own key.
fn applied(graph: &Graph) -> HashMap<(&ObjectKey, ObjectKey), &Node> {
    let objects = graph.units.iter().flat_map(|unit| unit.objects.iter().map(move |object| (unit, object)));
    objects.map(|(unit, object)| ((&unit.key, ObjectKey::of(object)), object)).collect()
}

fn differences<'f>(cluster: usize, old: &'f Graph, new: &'f Graph) -> Vec<Difference<'f>> {
    let (old, mut new) = (applied(old), applied(new));
    let mut all = Vec::new();
    for (keys, object) in old {
        let counterpart = new.remove(&keys);
        if counterpart.is_none_or(|counterpart| !counterpart.same_data(object)) {
            all.push(Difference { cluster, key: keys.1, old: Some(object), new: counterpart });
        }
    }
    all.extend(new.into_iter().map(|((_, key), object)| Difference { cluster, key, old: None, new: Some(object) }));
    all.sort_by(|a, b| a.key.cmp(&b.key));
    all
}
