//! Every change to a repository, as a plan: gen.yaml and the current files go in, and nothing is written.

pub(crate) mod adopt;
pub(crate) mod apps;
pub(crate) mod ci;
mod cluster_key;
mod components;
pub(crate) mod conflicts;
mod crd_removal;
mod differences;
mod draft;
pub(crate) mod drift_role;
mod edits;
mod encrypted;
mod flux_changes;
mod flux_move;
mod foreign;
mod git_auth;
mod hand_edits;
mod header;
mod identity;
mod ignored_settings;
mod installed;
mod keep_edit;
pub(crate) mod keys;
mod listing;
mod namespaces;
pub(crate) mod node_keys;
pub(crate) mod retire;
pub(crate) mod secrets;
mod sops_rules;
mod sync;
mod templates;
pub(crate) mod upgrade;
pub(crate) mod workloads;

use std::collections::{BTreeMap, BTreeSet};

use secrecy::SecretString;

use self::components::Components;
pub(crate) use self::differences::{CHECKER, differences};
pub(crate) use self::draft::Plan;
use self::draft::{Draft, Problem};
pub(crate) use self::edits::Edits;
use self::encrypted::RecipientSet;
pub(crate) use self::encrypted::public_key_path;
pub(crate) use self::git_auth::path as git_credential_path;
pub(crate) use self::header::is_pristine;
use self::identity::Identities;
pub(crate) use self::identity::{ANNOTATION as KEY_ID_ANNOTATION, migrate};
use crate::analysis::config::{CONFIG_FILE, Cluster, ClusterLock, Config, LOCK_FILE, Lock, not_imported};
use crate::analysis::workload::Topology;
use crate::base::diag::{Error, Result, git_path, shell_word};
use crate::base::tree::{Tree, path};
use crate::format::keys::Keyring;

/// What a plan is made from.
pub(crate) struct Inputs<'a> {
    pub(crate) work: &'a dyn Tree,
    /// The current commit, which decides what the next one must hold.
    pub(crate) committed: &'a dyn Tree,
    /// The plan is committed by itself, without whatever else the work tree has changed.
    pub(crate) will_commit: bool,
    /// What [`workloads::last_rendered`] has found in git's history.
    pub(crate) removed_workloads: &'a BTreeMap<String, Topology>,
    /// Files that the command itself sets, such as gen.yaml with its flags recorded.
    pub(crate) given: BTreeMap<String, String>,
    /// Plan for this cluster alone.
    pub(crate) only: Option<&'a str>,
    /// `None` when no private key may be touched.
    pub(crate) keyring: Option<&'a Keyring>,
    pub(crate) credentials: Credentials,
    /// Overwrite generated files that were edited by hand.
    pub(crate) force: bool,
}

/// What the user hands over besides gen.yaml: what Flux needs to reach the git server, and consent.
#[derive(Default)]
pub(crate) struct Credentials {
    /// The name and the text of a `known_hosts` file.
    pub(crate) known_hosts: Option<(String, String)>,
    /// The user named that file, so it replaces host keys that are stored already.
    pub(crate) replace_host_keys: bool,
    pub(crate) token: Option<Token>,
    /// Nodes that may be running already are to get new keys.
    pub(crate) new_identities: bool,
}

pub(crate) struct Token {
    pub(crate) cluster: String,
    pub(crate) username: String,
    pub(crate) secret: SecretString,
}

/// The changes that make the files match `config`. What stands in their way is listed in the plan.
pub(crate) fn render(config: &Config, inputs: &Inputs<'_>) -> Result<Plan> {
    let components = Components::new(&config.select(inputs.only)?);
    rayon::join(|| plan_with(config, inputs, &components), || components.warm_up()).0
}

fn plan_with(config: &Config, inputs: &Inputs<'_>, components: &Components<'_>) -> Result<Plan> {
    let old = Lock::load(inputs.work)?;
    let mut draft = Draft::new(inputs, components, old.clone())?;
    // After a render with `--no-commit`, only the committed gen.lock still has a retired cluster.
    let mut known =
        Lock::load(inputs.committed).ok().filter(|_| inputs.will_commit).map(|lock| lock.clusters).unwrap_or_default();
    known.extend(old.clusters.clone());
    for (name, entry) in known.iter().filter(|(name, _)| inputs.only.is_none() && !config.clusters.contains_key(*name))
    {
        let retired = forget_cluster(&mut draft, config, name, entry);
        draft.attempt(Problem::Stale, retired);
    }
    for cluster in config.select(inputs.only)? {
        if let Some(lock) = plan_cluster(&mut draft, config, cluster, old.clusters.get(&cluster.name))? {
            draft.plan.lock.clusters.insert(cluster.name.clone(), lock);
        }
    }
    sops_rules::plan(&mut draft, config)?;
    if draft.plan.lock != old || !inputs.work.exists(LOCK_FILE)? {
        draft.write(LOCK_FILE, draft.plan.lock.text());
    }
    [CONFIG_FILE, LOCK_FILE].into_iter().try_for_each(|file| draft.commit_if_changed(file))?;
    Ok(draft.plan)
}

/// The cluster's entry for gen.lock, or `None` if a problem stopped its plan.
fn plan_cluster(
    draft: &mut Draft<'_>,
    config: &Config,
    cluster: &Cluster,
    old: Option<&ClusterLock>,
) -> Result<Option<ClusterLock>> {
    let placed = match old {
        Some(old) if old.path != cluster.path => require_moved(draft, config, cluster, old),
        Some(_) => Ok(()),
        None => foreign::require_none(draft.work(), cluster),
    };
    let mut readers = RecipientSet::new(config.operators_of(cluster));
    let mut identities = Identities::new(old);
    let key = draft.attempt(Problem::Stale, placed);
    let Some(key) = key.and_then(|()| cluster_key::plan(draft, cluster, old, &mut readers, &mut identities)) else {
        return Ok(None);
    };
    let problems = draft.plan.problems.len();
    let git =
        git_auth::plan(draft, config, cluster, old.and_then(|old| old.git.as_ref()), &mut readers, &mut identities);
    let git = git.unwrap_or_else(|| old.and_then(|old| old.git.clone()));
    match &key {
        Some(key) => readers.add(key.clone()),
        None if cluster.node_keys.is_empty() => {}
        None => return Ok(draft.attempt(Problem::Missing, Err(not_imported(&cluster.name)))),
    }
    let old_ids = old.map(|old| &old.node_keys);
    let node_keys = node_keys::plan(draft, config, cluster, old_ids, &mut readers, &mut identities)?;
    let key = key.map(|key| key.to_string()).unwrap_or_default();
    let mut unannotated_keys = identities.unannotated;
    // A file with a problem was not looked at, and must not lose its entry.
    if !draft.plan.problems.is_empty() {
        unannotated_keys.extend(old.into_iter().flat_map(|old| old.unannotated_keys.clone()));
    }
    let lock = ClusterLock { git, key, node_keys, path: cluster.path.clone(), unannotated_keys };
    let Some(workloads) = workloads::files(draft, config, cluster)? else { return Ok(Some(lock)) };
    let mut files = BTreeSet::new();
    for (path, objects) in sync::files(draft, config, cluster, &lock)?.into_iter().chain(workloads) {
        draft.generate(&path, &objects)?;
        files.insert(path);
    }
    draft.keep_folder(&cluster.secrets_dir())?;
    listing::plan(draft, cluster)?;
    ignored_settings::plan(draft, config, cluster);
    files.insert(namespaces::plan(draft, config, cluster)?);
    if draft.plan.problems.len() == problems {
        draft.remove_generated_except(cluster, &files)?;
    }
    flux_move::plan(draft, config, cluster)?;
    crd_removal::plan(draft, config, cluster)?;
    Ok(Some(lock))
}

fn holds_gen_files(tree: &dyn Tree, cluster_path: &str) -> Result<bool> {
    tree.exists(&format!("{cluster_path}/gen/kustomization.yaml"))
}

/// The cluster's Flux follows the old path until it is told otherwise, so gen does not move the files itself.
fn require_moved(draft: &Draft<'_>, config: &Config, cluster: &Cluster, old: &ClusterLock) -> Result<()> {
    let Inputs { work, committed, will_commit, .. } = *draft.inputs;
    if holds_gen_files(work, &old.path)? || (will_commit && holds_gen_files(committed, &old.path)?) {
        let (from, to, parent) = (shell_word(&old.path), shell_word(&cluster.path), path::parent(&cluster.path));
        let command = if work.has_folder(&cluster.path) {
            format!("git mv {from}/* {to}")
        } else if parent.is_empty() || work.has_folder(parent) {
            format!("git mv {from} {to}")
        } else {
            format!("mkdir -p {} && git mv {from} {to}", shell_word(parent))
        };
        return Err(Error::at(
            &config.locate(&["clusters", &cluster.name, "path"]),
            format!("the cluster's files are in `{}`, not in `{}`", old.path, cluster.path),
        )
        .note("a running Flux follows the old path until it is given the new gotk-sync.yaml")
        .hint(format!(
            "to move them, run `{command}` at the top of the repository, commit without pushing, and run `gen render` again"
        )));
    }
    Ok(())
}

/// A cluster that has left gen.yaml leaves gen.lock once the user has removed its files.
fn forget_cluster(draft: &mut Draft<'_>, config: &Config, name: &str, old: &ClusterLock) -> Result<()> {
    let folders = [format!("bootstrap/{name}"), format!("bundles/{name}")];
    if holds_gen_files(draft.work(), &old.path)? || !draft.work().files(&folders[0])?.is_empty() {
        return Err(Error::at(
            &config.locate(&["clusters"]),
            format!("the cluster {name} is gone from gen.yaml, but its files are still here"),
        )
        .note("removing them loses the cluster's keys, and makes a running Flux fail or prune")
        .hint(format!(
            "put the cluster back into gen.yaml, and if you mean to retire it, run `gen cluster remove {name}`; or delete its \
             files with `git rm -r {}`, and run `gen render`",
            [&old.path, &folders[0], &folders[1]].map(|folder| git_path(folder)).join(" ")
        )));
    }
    // A commit that forgot the cluster and kept its files would leave keys that nothing looks after.
    for folder in folders.iter().chain([&old.path]) {
        for file in draft.inputs.committed.files(folder)? {
            if !draft.work().exists(&file)? {
                draft.commit_if_changed(&file)?;
            }
        }
    }
    if let Some(file) = old.key_id().map(|key| public_key_path(&key))
        && !draft.work().exists(&file)?
    {
        draft.commit_if_changed(&file)?;
    }
    draft.plan.lock.clusters.remove(name);
    Ok(())
}
