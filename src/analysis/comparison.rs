//! Two versions of a repository, and their clusters in pairs.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Analysis, EntryPoint, Graph, Options, Repository, Reverted, Secrets, walk};
use crate::analysis::config::Cluster;
use crate::base::diag::{Error, Result};
use crate::base::sides::Sides;
use crate::base::tree::{Cached, Overlay, Tree};

pub(crate) struct Comparison<'a> {
    pub(crate) analyses: Sides<Analysis<'a>>,
    /// The paths that differ, each with whether the head has a file there.
    pub(crate) changed: BTreeMap<String, bool>,
    /// The IDs of the commits. The work tree has none, and nor has a branch without commits.
    pub(crate) commits: Sides<Option<String>>,
    /// The base has commits that the head lacks.
    pub(crate) has_diverged: bool,
    pub(crate) clusters: Vec<ClusterPair>,
}

/// One cluster, on the sides that have it.
pub(crate) struct ClusterPair {
    pub(crate) name: String,
    entries: Sides<Option<EntryPoint>>,
}

impl Comparison<'static> {
    /// `base` is a revision, or `REV...` for a merge base; by default that with the branch which Flux follows. `head` is
    /// the work tree by default.
    pub(crate) fn open(
        repository: &Repository,
        base: Option<&str>,
        head: Option<&str>,
        options: &Options,
    ) -> Result<Self> {
        let repo = repository.git()?.ok_or_else(|| {
            Error::new(format!("{} is not the top of a git repository", repository.root().display()))
                .hint("run it in a clone, or pass `--repo`")
        })?;
        let head = head.map(|name| repo.commit_named(name)).transpose()?;
        let newer: Arc<dyn Tree> = match head {
            Some(commit) => Arc::new(repo.files_at(commit)?),
            None => Arc::new(repo.work_tree()?),
        };
        let tip = head.map_or_else(|| repo.head_commit(), Ok)?;
        let base = match base.map(|name| (name, name.strip_suffix("..."))) {
            None => repo.merge_base(repo.followed(&repository.followed_branch(&newer)?)?, tip)?,
            Some((_, Some(name))) => repo.merge_base(repo.commit_named(name)?, tip)?,
            Some((name, None)) => repo.commit_named(name)?,
        };
        // The head is the base with its changes on top, so that each unchanged file is read once, and as git stores it.
        let (older, options) = (Arc::new(Cached::new(repo.files_at(base)?)), repository.complete(options));
        let of_base = Analysis::open(older.clone(), options.clone());
        let of_base = of_base.map_err(|error| error.note("this is in the base, so nothing was compared"))?;
        let mut base_entries = Ok(Vec::new());
        let changed = rayon::in_place_scope(|scope| {
            scope.spawn(|_| base_entries = of_base.all_clusters());
            repo.changes(base, head)
        })?;
        let of_head = Analysis::open(Overlay::taking(older, newer, &changed), options)?;
        let entries = Sides { base: base_entries?, head: of_head.all_clusters()? };
        Ok(Self {
            commits: Sides { base: base.full(), head: head.and_then(|head| head.full()) },
            has_diverged: repo.merge_base(base, tip).is_ok_and(|common| common != base && common != tip),
            ..Self::pair(Sides { base: of_base, head: of_head }, entries, changed)?
        })
    }

    /// As [`Analysis::into_memory`].
    pub(crate) fn into_memory(self) -> Box<dyn Any> {
        Box::new(self.analyses.map(Analysis::into_memory))
    }
}

impl<'a> Comparison<'a> {
    /// For two trees that are no commits.
    pub(crate) fn of(trees: Sides<impl Tree + 'a>, options: &Options) -> Result<Self> {
        let analyses = trees.map(|tree| Analysis::open(tree, options.clone())).transpose()?;
        let entries = analyses.as_ref().map(Analysis::all_clusters).transpose()?;
        Self::pair(analyses, entries, BTreeMap::new())
    }

    fn pair(
        analyses: Sides<Analysis<'a>>,
        entries: Sides<Vec<EntryPoint>>,
        changed: BTreeMap<String, bool>,
    ) -> Result<Self> {
        // A cluster is known by its folder; or by its name, if it has moved to a folder of its own.
        let is_on_both =
            |entry: &EntryPoint| entries.iter().all(|all| all.iter().any(|other| other.path() == entry.path()));
        let is_same = |a: &EntryPoint, b: &EntryPoint| {
            a.path() == b.path() || (a.name == b.name && !is_on_both(a) && !is_on_both(b))
        };
        let gone = entries.base.iter().filter(|entry| !entries.head.iter().any(|other| is_same(entry, other)));
        let mut clusters = Vec::new();
        for entry in analyses.head.select(entries.head.iter().chain(gone).cloned().collect())? {
            let on_side = |(analysis, known): (&Analysis<'_>, &Vec<EntryPoint>)| match known
                .iter()
                .find(|other| is_same(&entry, other))
            {
                Some(own) => Ok(Some(own.clone())),
                // Flux goes on applying a folder for as long as it is there, whatever gen.yaml says.
                None => Ok::<_, Error>(analysis.tree().exists(&entry.path())?.then(|| entry.again_in(analysis.tree()))),
            };
            let entries = analyses.as_ref().zip(entries.as_ref()).map(on_side).transpose()?;
            clusters.push(ClusterPair { name: entry.name, entries });
        }
        Ok(Self { analyses, changed, commits: Sides::default(), has_diverged: false, clusters })
    }

    pub(crate) fn trees(&self) -> Sides<&(dyn Tree + 'a)> {
        self.analyses.as_ref().map(Analysis::tree)
    }

    /// What the gen.yaml of either side says of a cluster.
    pub(crate) fn settings_of(&self, cluster: &ClusterPair) -> Option<&Cluster> {
        self.analyses.iter().find_map(|analysis| analysis.config()?.clusters.get(&cluster.name))
    }

    /// A release is rendered only if its inputs differ, or if it may hold other units.
    pub(crate) fn graphs(&self, cluster: &ClusterPair, secrets: Secrets<'_>) -> Sides<Option<Graph>> {
        let sides = self.analyses.as_ref().zip(cluster.entries.as_ref());
        walk::two(sides.map(|(analysis, entry)| entry.as_ref().map(|entry| (analysis, entry))), secrets)
    }

    /// The same with the head under the settings of the base.
    pub(crate) fn graphs_under(
        &self,
        reverted: &Reverted<'a>,
        cluster: &ClusterPair,
        secrets: Secrets<'_>,
    ) -> Sides<Option<Graph>> {
        let entry = cluster.entries.head.as_ref().map(|entry| reverted.entry(entry));
        let base = cluster.entries.base.as_ref().map(|entry| (&self.analyses.base, entry));
        walk::two(Sides { base, head: entry.as_ref().map(|entry| (&reverted.analysis, entry)) }, secrets)
    }
}
