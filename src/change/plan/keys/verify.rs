//! The recovery drill: whether the user's key opens every file of a cluster, and the cluster's key all that Flux needs.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::access::{Access, ClusterAccess};
use super::directory::Directory;
use super::hazards::{decrypted_by, uses_own_secret};
use super::inventory::{self, Carrier, Part};
use super::user_rules::UserRules;
use super::{KeyContext, cluster_keys, is_operator};
use crate::analysis::config::{Config, Lock};
use crate::analysis::{State, planned_graph};
use crate::base::diag::{Error, Result, Span, how_to_restore};
use crate::change::plan::secrets::AllowedRecipients;
use crate::change::plan::{git_auth, node_keys};
use crate::format::keys::{Keyring, PrivateKey};
use crate::format::sops::SopsFile;

/// The result for one cluster.
#[derive(Default)]
pub(crate) struct Drill {
    pub(crate) cluster: String,
    /// Nothing was tried, since the user is none of its operators.
    pub(crate) is_skipped: bool,
    /// The cluster's files, for the user's key.
    pub(crate) operator: Tally,
    /// What Flux decrypts, for the cluster's key.
    pub(crate) flux: Tally,
    pub(crate) problems: Vec<Error>,
    pub(crate) notes: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) opened: usize,
    pub(crate) total: usize,
}

impl Tally {
    fn count(&mut self, results: Vec<Result<()>>, problems: &mut Vec<Error>) {
        self.total += results.len();
        self.opened += results.iter().flatten().count();
        problems.extend(results.into_iter().filter_map(Result::err));
    }
}

struct Examiner<'a> {
    context: &'a KeyContext<'a>,
    config: &'a Config,
    lock: &'a Lock,
    access: &'a Access<'a>,
    directory: Directory,
    rules: UserRules,
    allowed: AllowedRecipients,
}

/// Also returns what there is to say of files that are no cluster's.
pub(crate) fn verify(context: &KeyContext<'_>, cluster: Option<&str>) -> Result<(Vec<Drill>, Vec<String>)> {
    let (config, lock) = (&Config::require(context.work)?, &Lock::load(context.work)?);
    config.select(cluster)?;
    let access = &Access::new(context.work, config, lock)?;
    let (directory, rules) =
        (Directory::new(context.work, context.files, access), UserRules::load(context.work, context.files)?);
    let examiner =
        Examiner { context, config, lock, access, directory, rules, allowed: AllowedRecipients::load(context.work)? };
    let inventory = inventory::take(context.work, context.files);
    let unread =
        inventory.unread.iter().map(|(file, cause)| format!("{file} was not looked into: {}", cause.message()));
    let mut notes: Vec<String> = unread.collect();
    let mut by_cluster: BTreeMap<&str, Vec<&Carrier>> = BTreeMap::new();
    for carrier in &inventory.carriers {
        let owners = examiner.owners(carrier);
        if owners.is_empty()
            && cluster.is_none()
            && let Some(error) =
                carrier.parts.iter().find_map(|part| part.file.decrypt_unverified(context.keyring).err())
        {
            notes.push(format!("{} belongs to no cluster, and was not opened: {}", carrier.path, error.message()));
        }
        owners.into_iter().for_each(|name| by_cluster.entry(name).or_default().push(carrier));
    }
    let targets = access.targets.iter().filter(|target| cluster.is_none_or(|name| target.cluster.name == name));
    let is_users = |target: &&ClusterAccess<'_>| is_operator(context.work, config, target.cluster, context.keyring);
    let own: BTreeSet<&String> = targets.clone().filter(is_users).map(|target| &target.cluster.name).collect();
    let drill = |target: &ClusterAccess<'_>| match &target.cluster.name {
        // Someone whose key is no cluster's may have lost it, which is what the drill is there to show.
        name if !own.is_empty() && !own.contains(name) => {
            Ok(Drill { cluster: name.clone(), is_skipped: true, ..Drill::default() })
        }
        name => examiner.drill(target, by_cluster.get(name.as_str()).map_or(&[], Vec::as_slice)),
    };
    Ok((targets.map(drill).collect::<Result<_>>()?, notes))
}

/// Whether opening the file would have sops ask a key service, which a command that only reads must not do.
fn needs_cloud(carrier: &Carrier, keyring: &Keyring) -> bool {
    let has_cloud_key = |part: &&Part| part.file.readers().len() > part.recipients.len();
    carrier.parts.iter().filter(has_cloud_key).any(|part| part.file.decrypt_unverified(keyring).is_err())
}

impl Examiner<'_> {
    /// The names of the clusters that a file belongs to.
    fn owners(&self, carrier: &Carrier) -> BTreeSet<&str> {
        let recipients = self.directory.all_usual(carrier.parts.iter().flat_map(|part| &part.recipients));
        let owners = self.access.owners(Some(&carrier.path), &recipients, self.rules.govern(&carrier.path));
        let suspects = self.access.targets.iter().take_while(|_| carrier.has_unreadable_parts());
        let named = suspects.filter(|target| carrier.require_readable(target.held.all()).is_err());
        owners.iter().map(|owner| owner.target).chain(named).map(|target| target.cluster.name.as_str()).collect()
    }

    fn drill(&self, target: &ClusterAccess<'_>, carriers: &[&Carrier]) -> Result<Drill> {
        let (KeyContext { work, keyring, .. }, cluster) = (self.context, target.cluster);
        let mut drill = Drill { cluster: cluster.name.clone(), ..Drill::default() };
        let keys = cluster_keys::private_keys(*work, self.lock, cluster, keyring);
        let through_cluster = keyring.with(keys.iter().flatten().cloned());
        // The user's own rules need not name operators, who reach those files by the cluster's key.
        let keyring_for =
            |carrier: &Carrier| if self.rules.govern(&carrier.path) { &through_cluster } else { *keyring };
        let open = |carrier: &Carrier| {
            carrier.require_readable(target.held.all())?;
            carrier.parts.iter().try_for_each(|part| part.file.open(keyring_for(carrier)).map(drop))
        };
        let (for_cloud, own): (Vec<&Carrier>, Vec<&Carrier>) =
            carriers.par_iter().copied().partition(|carrier| needs_cloud(carrier, keyring_for(carrier)));
        drill.notes.extend(
            for_cloud
                .iter()
                .map(|carrier| format!("only a cloud key may open {} for you, and none was tried", carrier.path)),
        );
        let parts = own.iter().flat_map(|carrier| carrier.parts.iter().map(|part| (&carrier.path, &part.file)));
        drill.problems.extend(parts.filter_map(|(path, file)| self.allowed.require_only(path, file).err()));
        drill.operator.count(own.into_par_iter().map(open).collect(), &mut drill.problems);
        let keys = match keys {
            Ok(keys) => keys,
            Err(error) => {
                // The Secret is one of the files, so its fault may be listed already.
                if drill.problems.iter().all(|listed| listed.span() != error.span()) {
                    drill.problems.push(error);
                }
                drill.notes.push("what Flux decrypts was not tried, for want of the cluster's key".to_owned());
                return Ok(drill);
            }
        };
        if let Some(entry) = self.lock.clusters.get(&cluster.name) {
            drill.problems.extend(node_keys::mismatches(
                *work,
                cluster,
                &entry.node_keys,
                &keyring.only(keys.iter().cloned()),
            ));
            if entry.git.is_some() && !work.exists(&git_auth::path(cluster))? {
                drill.problems.push(
                    Error::in_file(&git_auth::path(cluster), "the git credential is missing")
                        .hint(how_to_restore(&git_auth::path(cluster))),
                );
            }
        }
        self.play_flux(target, keys, &mut drill);
        Ok(drill)
    }

    fn play_flux(&self, target: &ClusterAccess<'_>, keys: Vec<PrivateKey>, drill: &mut Drill) {
        let (cluster, current) = (target.cluster, cluster_keys::id_of(&keys[0]));
        let (graph, keyring) =
            (planned_graph(self.context.work, self.config, cluster), self.context.keyring.only(keys));
        let mut files = Vec::new();
        drill.problems.extend(graph.failures());
        for unit in graph.kustomizations() {
            match &unit.state {
                State::Partial(_) | State::NotBuilt(_) | State::NoSource => {
                    drill.notes.push(format!("the {} was not built, and so not tried", unit.key))
                }
                State::Built if uses_own_secret(unit, cluster) => files.extend(decrypted_by(unit)),
                State::Built if decrypted_by(unit).next().is_some() => {
                    drill.notes.push(format!("the {} decrypts with another Secret, which was not tried", unit.key));
                }
                State::Built | State::NotRendered | State::Failed(_) => {}
            }
        }
        let (files, for_cloud): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|(_, file)| file.opens_with(&current).is_some());
        drill.notes.extend(for_cloud.iter().map(|(span, _)| format!("{span} needs a cloud key, which was not tried")));
        let open = |(span, file): &(Span, &SopsFile)| {
            file.decrypt_unverified(&keyring).map(drop).map_err(|cause| {
                Error::at(
                    span,
                    format!("the key of the cluster {} does not open this, and Flux needs it", cluster.name),
                )
                .note(cause.message())
                .hint(format!(
                    "list its folder in the cluster's `sops.paths`, run `gen render`, and then `gen key add --cluster {}` with \
                     your own public key, which gives each file the recipients that it lacks",
                    cluster.name
                ))
            })
        };
        drill.flux.count(files.par_iter().map(open).collect(), &mut drill.problems);
    }
}
