//! Which clusters a SOPS file belongs to, and so who may open it.
//!
//! Flux can decrypt only what is encrypted to a cluster's key, so the recipients tell whose a file is wherever it lies.
//! Its folder counts too, where gen's rules cover that.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::cluster_keys::ClusterKeys;
use super::revoke::Revoked;
use crate::analysis::config::{Cluster, Config, Lock};
use crate::base::diag::Result;
use crate::base::tree::{Tree, path};
use crate::format::keys::RecipientId;

pub(super) type Ids = BTreeSet<RecipientId>;

/// What a change does to a cluster's files.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rekeying {
    Untouched,
    /// They get the recipients that they lack.
    Completed,
    /// They also get new data keys, and a new key of the cluster in place of the others.
    Rotated,
}

/// A cluster as it will be after the change.
pub(super) struct ClusterAccess<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) operators: Vec<RecipientId>,
    pub(super) held: ClusterKeys,
    pub(super) rekeying: Rekeying,
}

pub(super) struct Access<'a> {
    pub(super) targets: Vec<ClusterAccess<'a>>,
    /// Someone who leaves the rotated clusters.
    pub(super) leaver: Option<RecipientId>,
    /// The leaver also loses the files that are no cluster's.
    pub(super) leaves_all: bool,
    /// What an edit of gen.yaml has taken away.
    pub(super) revoked: Revoked,
    index: Index,
}

/// The positions of sites, so that the work for one file does not grow with the number of clusters.
#[derive(Default)]
struct Index {
    by_folder: HashMap<String, Vec<usize>>,
    /// By each key in a cluster's Secret.
    by_key: HashMap<RecipientId, Vec<usize>>,
    operators: HashSet<RecipientId>,
}

/// A cluster that a file belongs to.
pub(super) struct Owner<'a> {
    pub(super) target: &'a ClusterAccess<'a>,
    /// The file is not in bootstrap/, which the cluster's own key must not open.
    pub(super) is_for_flux: bool,
}

/// How the recipients of one file, or of one rule, change.
#[derive(Default)]
pub(super) struct Verdict {
    pub(super) dropped: Ids,
    added: Ids,
    /// Old keys of clusters, each with the one that takes its place in a key group.
    successors: Vec<(RecipientId, RecipientId)>,
    pub(super) needs_new_data_key: bool,
}

impl Owner<'_> {
    fn allowed(&self) -> impl Iterator<Item = &RecipientId> {
        self.target.operators.iter().chain(self.target.held.current.iter().filter(|_| self.is_for_flux))
    }
}

impl Verdict {
    pub(super) fn changes_nothing(&self) -> bool {
        !self.needs_new_data_key && self.added.is_empty()
    }

    /// The recipients that a key group is to have.
    pub(super) fn regroup(&self, members: &Ids) -> Ids {
        let successors = self.successors.iter().filter(|(old, _)| members.contains(old)).map(|(_, new)| new);
        members.difference(&self.dropped).chain(&self.added).chain(successors).cloned().collect()
    }
}

impl<'a> Access<'a> {
    /// No change yet. `config` names the operators as they will be.
    pub(super) fn new(work: &dyn Tree, config: &'a Config, lock: &Lock) -> Result<Self> {
        let target = |cluster: &'a Cluster| {
            let held = ClusterKeys::read(work, lock, cluster)?;
            Ok(ClusterAccess { cluster, operators: config.operators_of(cluster), held, rekeying: Rekeying::Untouched })
        };
        let targets = config.clusters.values().map(target).collect::<Result<_>>()?;
        let mut access =
            Self { targets, leaver: None, leaves_all: false, revoked: Revoked::default(), index: Index::default() };
        access.reindex();
        Ok(access)
    }

    /// Must follow any change to the keys that the sites hold.
    pub(super) fn reindex(&mut self) {
        self.index = Index::default();
        for (position, ClusterAccess { cluster, operators, held, .. }) in self.targets.iter().enumerate() {
            let own = [cluster.path.clone(), cluster.bootstrap_dir(), cluster.bundles_dir()];
            for folder in own.into_iter().chain(cluster.sops.paths.iter().cloned()) {
                self.index.by_folder.entry(folder).or_default().push(position);
            }
            held.all().for_each(|key| self.index.by_key.entry(key.clone()).or_default().push(position));
            self.index.operators.extend(operators.iter().cloned());
        }
    }

    pub(super) fn site_mut(&mut self, name: &str) -> &mut ClusterAccess<'a> {
        let position = self.targets.binary_search_by(|target| target.cluster.name.as_str().cmp(name));
        &mut self.targets[position.expect("every cluster has a site, in the order of their names")]
    }

    /// The clusters whose Secret has the key.
    pub(super) fn holders(&self, key: &RecipientId) -> impl Iterator<Item = &ClusterAccess<'a>> {
        self.index.by_key.get(key).into_iter().flatten().map(|&position| &self.targets[position])
    }

    pub(super) fn rotated(&self) -> impl Iterator<Item = &ClusterAccess<'a>> {
        self.targets.iter().filter(|target| target.rekeying == Rekeying::Rotated)
    }

    /// Every key that gen knows the holder of.
    pub(super) fn known(&self) -> impl Iterator<Item = &RecipientId> {
        self.index.operators.iter().chain(self.index.by_key.keys()).chain(self.outsiders())
    }

    /// The keys that lose their access, and may belong to no cluster any more.
    pub(super) fn outsiders(&self) -> impl Iterator<Item = &RecipientId> {
        self.leaver.iter().chain(&self.revoked.keys)
    }

    pub(super) fn is_known(&self, key: &RecipientId) -> bool {
        self.is_operator(key) || self.index.by_key.contains_key(key) || self.outsiders().any(|own| own == key)
    }

    pub(super) fn is_operator(&self, key: &RecipientId) -> bool {
        self.index.operators.contains(key)
    }

    /// Whether the key will be an operator's, or the current one of a cluster.
    pub(super) fn stays(&self, key: &RecipientId) -> bool {
        self.is_operator(key) || self.holders(key).any(|target| target.held.current.as_ref() == Some(key))
    }

    /// The clusters of the file at `path`, or of a rule if there is no path. A file that is under a rule of the user's
    /// does not belong to a cluster by its folder alone.
    pub(super) fn owners(&self, path: Option<&str>, recipients: &Ids, has_users_rule: bool) -> Vec<Owner<'_>> {
        let is_in = |folder: &String| path.is_some_and(|path| path::is_within(path, folder));
        let by_folder = path.into_iter().flat_map(path::upwards).filter_map(|folder| self.index.by_folder.get(folder));
        let by_key = recipients.iter().filter_map(|key| self.index.by_key.get(key));
        let positions: BTreeSet<&usize> = by_folder.chain(by_key).flatten().collect();
        let candidates = || positions.iter().map(|&&position| &self.targets[position]);
        if let Some(target) = candidates().find(|target| is_in(&target.cluster.bootstrap_dir())) {
            return vec![Owner { target, is_for_flux: false }];
        }
        let holds = |target: &ClusterAccess<'_>| target.held.all().any(|key| recipients.contains(key));
        let is_at_home = |target: &&ClusterAccess<'_>| {
            let is_inside = is_in(&target.cluster.path) || target.cluster.sops.paths.iter().any(is_in);
            is_in(&target.cluster.bundles_dir()) || (is_inside && (holds(target) || !has_users_rule))
        };
        let mut targets: Vec<&ClusterAccess<'_>> = candidates().filter(is_at_home).collect();
        // A key that the folder accounts for says nothing of other clusters, even if one of them has it too.
        let explained: BTreeSet<_> =
            targets.iter().flat_map(|target| target.operators.iter().chain(target.held.all())).collect();
        let is_named = |target: &&ClusterAccess<'_>| {
            target.held.all().any(|key| recipients.contains(key) && !explained.contains(key))
        };
        targets.extend(candidates().filter(is_named));
        targets.into_iter().map(|target| Owner { target, is_for_flux: true }).collect()
    }

    /// `opens_alone` says whether one key is enough. Where several are needed, nobody is added, as that would change
    /// who must agree.
    pub(super) fn judge(
        &self,
        path: Option<&str>,
        owners: &[Owner<'_>],
        recipients: &Ids,
        opens_alone: bool,
    ) -> Verdict {
        let mut verdict = Verdict::default();
        let mut retired: Vec<&RecipientId> = self.leaver.iter().filter(|_| self.leaves_all).collect();
        // Whoever could open a file may know the earlier keys of its cluster too.
        let has_leaver = self.leaver.as_ref().is_some_and(|leaver| self.leaves_all && recipients.contains(leaver));
        for owner in owners.iter().filter(|owner| owner.target.rekeying != Rekeying::Untouched || has_leaver) {
            if opens_alone && owner.target.rekeying != Rekeying::Untouched {
                verdict.added.extend(owner.allowed().filter(|id| !recipients.contains(id)).cloned());
            }
            if owner.target.rekeying == Rekeying::Rotated || has_leaver {
                let ClusterKeys { current, earlier } = &owner.target.held;
                retired.extend(earlier.iter().chain(&self.leaver));
                let new = current.iter().filter(|_| owner.is_for_flux);
                verdict.successors.extend(new.flat_map(|new| earlier.iter().map(|old| (old.clone(), new.clone()))));
                verdict.needs_new_data_key = true;
            }
        }
        let allowed: HashSet<&RecipientId> = owners.iter().flat_map(Owner::allowed).collect();
        verdict.dropped =
            retired.into_iter().filter(|key| recipients.contains(key) && !allowed.contains(key)).cloned().collect();
        verdict.dropped.extend(self.revoked.of_file(path, recipients));
        verdict.needs_new_data_key |= !verdict.dropped.is_empty();
        verdict
    }
}
