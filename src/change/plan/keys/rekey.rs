//! Writes every affected SOPS file again for its new recipients. If one cannot be, none is.

use std::collections::BTreeMap;

use rayon::prelude::*;
use secrecy::ExposeSecret;

use super::access::{Access, Ids, Rekeying, Verdict};
use super::cluster_keys::{self, id_of};
use super::directory::Directory;
use super::inventory::{self, Carrier, Part};
use super::user_rules::UserRules;
use super::{KeyContext, OutOfReach, hazards};
use crate::analysis::config::{Config, LOCK_FILE, Lock};
use crate::base::diag::{Error, Result, Span, abridged, git_path};
use crate::change::plan::{Edits, cluster_key};
use crate::format::keys::{Keyring, PrivateKey, RecipientId};

/// A change of keys.
#[derive(Default)]
pub(crate) struct Rekeyed {
    pub(crate) edits: Edits,
    /// The clusters that get a new key.
    pub(crate) rotated: Vec<String>,
    /// The files that get a new data key, less those with the clusters' own keys. History still has their values.
    pub(crate) reencrypted: Vec<String>,
    /// The files that should have changed, and were skipped.
    pub(crate) skipped: Vec<String>,
}

/// The parts of a file that change.
struct Job<'a> {
    carrier: &'a Carrier,
    parts: Vec<(&'a Part, Verdict)>,
}

/// Carries out what is done to each cluster. `edits` are those that come first, such as to gen.yaml.
pub(super) fn plan(
    context: &KeyContext<'_>,
    config: &Config,
    mut access: Access<'_>,
    mut edits: Edits,
) -> Result<Rekeyed> {
    let secrets = renew_secrets(context, &mut access, &mut edits)?;
    let (inventory, hazards) = rayon::join(
        || inventory::take(context.work, context.files),
        || hazards::require_none(context, config, &access),
    );
    hazards?;
    let mut rekeyed =
        Rekeyed { rotated: access.rotated().map(|target| target.cluster.name.clone()).collect(), ..Rekeyed::default() };
    let tree = edits.applied_to(context.work);
    let mut directory = Directory::new(&tree, context.files, &access);
    let rules = UserRules::load(context.work, context.files)?;
    let (mut jobs, mut failures) = (Vec::new(), Vec::new());
    for carrier in &inventory.carriers {
        match Job::of(carrier, &access, &directory, &rules) {
            Ok(job) if job.parts.is_empty() => {}
            _ if context.skips(&carrier.path) && !secrets.contains_key(&carrier.path) => {
                rekeyed.skipped.push(carrier.path.clone())
            }
            Ok(job) => jobs.push(job),
            Err(error) => failures.push(error),
        }
    }
    failures.extend(unread(context, &access, inventory.unread));
    failures.extend(out_of_reach(context, &access, &directory, &rules));
    for id in jobs.iter().flat_map(|job| &job.parts).flat_map(|(part, _)| &part.recipients) {
        directory.load(&directory.usual(id), context.keyring);
    }
    // The clusters' keys open their files without GnuPG, and also those that an adopted repository has for them alone.
    let by_id: BTreeMap<RecipientId, &PrivateKey> = secrets.values().flatten().map(|key| (id_of(key), key)).collect();
    let rewrite = |job: &Job<'_>| {
        let recipients = directory.all_usual(job.parts.iter().flat_map(|(part, _)| &part.recipients));
        let keyring = context.keyring.with(recipients.iter().filter_map(|id| by_id.get(id).copied().cloned()));
        job.run(&directory, &keyring, secrets.get(&job.carrier.path).map(Vec::as_slice))
    };
    let mut changed = rules.amend(&access, &directory, &rekeyed.skipped)?;
    for (job, text) in jobs.iter().zip(jobs.par_iter().with_max_len(1).map(rewrite).collect::<Vec<_>>()) {
        let path = &job.carrier.path;
        match text {
            Ok(text) => changed.write(path, text),
            Err(error) => failures.push(error.or_at(&Span::file(path))),
        }
        if job.parts.iter().any(|(_, verdict)| verdict.needs_new_data_key) && !secrets.contains_key(path) {
            rekeyed.reencrypted.push(path.clone());
        }
    }
    require_no_failure(context, &failures)?;
    if let Some(missed) =
        access.rotated().map(|target| target.cluster.key_file()).find(|path| !changed.files.contains_key(path))
    {
        return Err(Error::in_file(&missed, "git ignores this file, which holds the cluster's key")
            .hint(format!("add it with `git add --force {}`, and commit it", git_path(&missed))));
    }
    drop(tree);
    edits.extend(changed);
    Ok(Rekeyed { edits, ..rekeyed })
}

/// Opens the Secret of each cluster that changes, and makes the new keys. Returns the keys by the Secret's file.
fn renew_secrets(
    context: &KeyContext<'_>,
    access: &mut Access<'_>,
    edits: &mut Edits,
) -> Result<BTreeMap<String, Vec<PrivateKey>>> {
    let mut lock = Lock::load(context.work)?;
    let mut secrets = BTreeMap::new();
    for target in access
        .targets
        .iter_mut()
        .filter(|target| target.rekeying != Rekeying::Untouched && target.held.current.is_some())
    {
        let cluster = target.cluster;
        let mut keys = cluster_keys::private_keys(context.work, &lock, cluster, context.keyring)?;
        target.held.earlier = keys[1..].iter().map(id_of).collect();
        if target.rekeying == Rekeying::Rotated {
            let new = cluster_key::generate(cluster)?;
            edits.files.extend(new.public_file.map(|(path, text)| (path, Some(text))));
            lock.clusters.entry(cluster.name.clone()).or_default().key = new.id.to_string();
            target.held.earlier.extend(target.held.current.replace(new.id));
            keys.splice(0..0, PrivateKey::parse_all(new.private.expose_secret().as_bytes(), &Span::default())?);
        }
        secrets.insert(cluster.key_file(), keys);
    }
    if access.rotated().any(|target| target.held.current.is_some()) {
        edits.write(LOCK_FILE, lock.text());
    }
    access.reindex();
    Ok(secrets)
}

/// A file that cannot be read may be open to a key that must lose its access. Adding a recipient risks nothing.
fn unread(context: &KeyContext<'_>, access: &Access<'_>, files: Vec<(String, Error)>) -> Vec<Error> {
    let only_adds = access.targets.iter().any(|target| target.rekeying == Rekeying::Completed);
    let refusal = |(file, cause): (String, Error)| {
        Error::in_file(&file, format!("gen cannot tell who can open this file: {}", cause.message()))
            .hint("make it readable, or take it out of the repository")
    };
    files.into_iter().filter(|(file, _)| !only_adds && !context.skips(file)).map(refusal).collect()
}

fn out_of_reach(context: &KeyContext<'_>, access: &Access<'_>, directory: &Directory, rules: &UserRules) -> Vec<Error> {
    let Some(OutOfReach { work_tree, uncommitted, in_submodules }) = context.out_of_reach else { return Vec::new() };
    let groups = [
        (uncommitted, "has changes that are not committed", "commit or discard them first, or pass `--no-commit`"),
        (
            in_submodules,
            "is in a submodule",
            "pass `--skip` with its path; afterwards, give it the new recipients with `sops`, and commit that in the submodule",
        ),
    ];
    let mut refusals = Vec::new();
    for (files, problem, hint) in groups {
        let must_change = |carrier: &Carrier| {
            !context.skips(&carrier.path)
                && !Job::of(carrier, access, directory, rules).is_ok_and(|job| job.parts.is_empty())
        };
        let refusal = |carrier: Carrier| {
            Error::in_file(&carrier.path, format!("gen must change this file, which {problem}")).hint(hint)
        };
        refusals.extend(inventory::take(work_tree, files).carriers.into_iter().filter(must_change).map(refusal));
    }
    refusals
}

impl<'a> Job<'a> {
    fn of(carrier: &'a Carrier, access: &Access<'_>, directory: &Directory, rules: &UserRules) -> Result<Self> {
        let changing = access.targets.iter().filter(|target| target.rekeying != Rekeying::Untouched);
        carrier.require_readable(changing.flat_map(|target| target.held.all()).chain(access.outsiders()))?;
        let is_known = |id: &RecipientId| access.is_known(&directory.usual(id));
        let mut parts = Vec::new();
        // A file for none of the keys that gen knows, such as a tenant's, is not gen's business wherever it lies.
        for part in carrier.parts.iter().filter(|part| part.recipients.iter().any(is_known)) {
            let recipients = directory.all_usual(&part.recipients);
            let owners = access.owners(Some(&carrier.path), &recipients, rules.govern(&carrier.path));
            let opens_alone = part.recipients.iter().any(|id| is_known(id) && part.file.opens_with(id) == Some(true));
            let verdict = access.judge(Some(&carrier.path), &owners, &recipients, opens_alone);
            if !verdict.changes_nothing() {
                parts.push((part, verdict));
            }
        }
        Ok(Self { carrier, parts })
    }

    /// The file's new text. `secret_keys` are given if it is a cluster's Secret.
    fn run(&self, directory: &Directory, keyring: &Keyring, secret_keys: Option<&[PrivateKey]>) -> Result<String> {
        let mut replaced = Vec::new();
        for (part, verdict) in &self.parts {
            let choose = |members: &[RecipientId]| {
                let wanted: Ids = verdict.regroup(&directory.all_usual(members));
                wanted.iter().map(|id| directory.get(id)).collect()
            };
            let mut open = part.file.open(keyring)?;
            if verdict.needs_new_data_key {
                open.rotate(keyring, choose)?;
                secret_keys.into_iter().for_each(|keys| cluster_keys::set_keys(&mut open.documents[0], keys));
            } else {
                open.rewrap(keyring, choose)?;
            }
            replaced.push((*part, open.text()?));
        }
        Ok(self.carrier.with(&replaced))
    }
}

fn require_no_failure(context: &KeyContext<'_>, failures: &[Error]) -> Result<()> {
    let [first, others @ ..] = failures else { return Ok(()) };
    let places = abridged(others.iter().map(|other| format!("also: {}: {}", other.span(), other.message())));
    let skip =
        context.skipped.map_or("", |_| "; `--skip PATH` leaves a file or a folder as it is, and open to its old keys");
    Err(places.fold(first.clone(), Error::note).note(format!("nothing was changed{skip}")))
}
