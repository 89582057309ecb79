//! Gives a cluster what Flux cannot deliver to itself: its keys, its controllers and its sync objects.

mod apply_set;
mod behind;
mod clone;
mod live_keys;
mod preflight;
mod rollback;

use serde_json::json;

use self::apply_set::{ApplySet, Stage};
pub(crate) use self::clone::{out_of_step, require_rendered, upstream};
pub(crate) use self::live_keys::importable;
use super::client::Fault;
use super::inspect::{Removes, Verdict, inspect};
use super::readiness::{State, readiness};
use super::wanted::Wanted;
use super::{Address, Client, Context, Json};
use crate::analysis::config::{Cluster, Config};
use crate::base::diag::{Error, Result};
use crate::base::tree::Tree;
use crate::fetch::git::{CommitId, Repo};
use crate::format::keys::Keyring;
use crate::format::yaml;

const ROLLBACK_HINT: &str = "run `git pull`, or merge or switch to the branch that has the later commits; to go back on \
    purpose, get those commits and `git revert` them, or pass `--allow-rollback`";

pub(crate) struct Job<'a> {
    pub(crate) tree: &'a dyn Tree,
    /// Its history tells which keys the repository has held.
    pub(crate) repo: Option<&'a Repo>,
    /// The name and the tip of each branch of the remote whose changes must not be undone.
    pub(crate) upstream: &'a [(String, CommitId)],
    pub(crate) config: &'a Config,
    pub(crate) cluster: &'a Cluster,
    pub(crate) keyring: &'a Keyring,
    /// The one that leads to the server, unless a flag or the kubeconfig has chosen that.
    pub(crate) context: Option<&'a Context>,
    /// Send only `bootstrap/`.
    pub(crate) keys_only: bool,
    /// The cluster may follow another path or URL today.
    pub(crate) retarget: bool,
    /// What is here may be older than what the remote or the cluster has.
    pub(crate) allow_rollback: bool,
}

/// What happens on the way, for the user to see.
pub(crate) enum Event<'a> {
    Note(&'a str),
    Progress(&'a str),
    /// An object, with whether it is new.
    Sent(&'a str, bool),
}

/// What the repository has for the cluster, opened and built.
pub(crate) struct Prepared<'a> {
    job: &'a Job<'a>,
    apply_set: ApplySet,
}

/// A package that has passed every check.
pub(crate) struct Checked<'a> {
    client: &'a Client,
    apply_set: ApplySet,
    /// The positions of the objects that differ, each with whether it is new.
    due: Vec<(usize, bool)>,
    /// Entries of the key's and the credential's Secrets that git has dropped.
    dropped: Vec<(Address, Vec<String>)>,
}

impl<'a> Prepared<'a> {
    /// Needs no cluster, so a missing key shows before any is contacted.
    pub(crate) fn open(job: &'a Job<'a>) -> Result<Self> {
        Ok(Self { job, apply_set: ApplySet::pack(job)? })
    }

    /// Checks everything, and changes nothing.
    pub(crate) fn check(self, client: &'a Client, tell: &dyn Fn(Event<'_>)) -> Result<Checked<'a>> {
        let Self { job, mut apply_set } = self;
        // Even a dry run hands the keys to the server.
        let managed = Some((job.config, job.cluster));
        job.context.iter().try_for_each(|context| context.require_entrusted(client, job.tree, managed, job.keyring))?;
        let version = preflight::version(client, job, &apply_set)?;
        let named =
            crate::live::cluster::versions::other_kubernetes(client, job.config.kubernetes_of(&job.cluster.name));
        preflight::permissions(client, &apply_set)?;
        let branch = preflight::same_cluster(client, job, &apply_set)?;
        let may_be_behind = !job.allow_rollback && behind::require_current(client, job, &apply_set)?;
        let dropped = live_keys::require(client, job, &apply_set)?;
        preflight::stored_versions(client, &apply_set)?;
        let credential = preflight::missing_credential(client, &apply_set)?;
        for name in std::mem::take(&mut apply_set.bare_namespaces) {
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            if client.get(&Address::of(&namespace))?.is_none() {
                apply_set.objects.insert(0, (Stage::Definitions, Wanted::new(yaml::from_json(&namespace), false)));
            }
        }
        let verdicts = client.each(&apply_set.objects, |(_, wanted)| rehearse(client, wanted))?;
        let loses_entries =
            |position: usize| dropped.iter().any(|(secret, _)| *secret == apply_set.objects[position].1.address());
        let due = verdicts
            .into_iter()
            .enumerate()
            .filter_map(|(position, is_new)| Some((position, is_new.or(loses_entries(position).then_some(false))?)));
        let due: Vec<(usize, bool)> = due.collect();
        let updates: Vec<usize> = due.iter().filter(|(_, is_new)| !is_new).map(|(position, _)| *position).collect();
        if !job.allow_rollback {
            rollback::require_none(client, job, &apply_set, &updates)?;
        }
        if may_be_behind && !updates.is_empty() {
            return Err(behind::unknown_commit());
        }
        apply_set
            .notes
            .iter()
            .chain([version, named, branch, credential].iter().flatten())
            .for_each(|note| tell(Event::Note(note)));
        Ok(Checked { client, apply_set, due, dropped })
    }
}

/// Whether an object is new, or `None` if it need not be sent.
fn rehearse(client: &Client, wanted: &Wanted) -> Result<Option<bool>> {
    match inspect(client, wanted, &<_>::default(), Removes::Nothing)? {
        Verdict::Settled => Ok(None),
        Verdict::Differs { .. } => Ok(Some(false)),
        Verdict::Refused { doing, refusal, .. } => {
            Err(Error::from(Fault::Refused(doing, refusal)).or_at(&wanted.object.span))
        }
        Verdict::Missing => match client.apply(&wanted.body(&Json::Null), &wanted.shown, wanted.has_secrets, true) {
            // Its namespace, its CRD or its role is yet to come. It has another dry run then.
            Ok(_) => Ok(Some(true)),
            Err(Fault::Refused(_, refusal)) if refusal.code == 404 => Ok(Some(true)),
            Err(fault) => Err(Error::from(fault).or_at(&wanted.object.span)),
        },
    }
}

impl Checked<'_> {
    /// How many objects differ, and how many do not.
    pub(crate) fn counts(&self) -> (usize, usize) {
        (self.due.len(), self.apply_set.objects.len() - self.due.len())
    }

    pub(crate) fn preview(&self, tell: &dyn Fn(Event<'_>)) {
        self.due
            .iter()
            .for_each(|&(position, is_new)| tell(Event::Sent(&self.apply_set.objects[position].1.shown, is_new)));
    }

    pub(crate) fn send(&self, tell: &dyn Fn(Event<'_>)) -> Result<()> {
        let objects = &self.apply_set.objects;
        let mut are_established = false;
        for batch in self.due.chunk_by(|a, b| objects[a.0].0 == objects[b.0].0) {
            // A run that was cut off may have sent the CRDs, and not have waited for them.
            if objects[batch[0].0].0 > Stage::Definitions && !std::mem::replace(&mut are_established, true) {
                self.await_definitions(tell)?;
            }
            for dry_run in [true, false] {
                self.client.each(batch, |&(position, _)| {
                    let wanted = &objects[position].1;
                    let sent = self.client.apply(&wanted.body(&Json::Null), &wanted.shown, wanted.has_secrets, dry_run);
                    sent.map(drop).map_err(|fault| {
                        Error::from(fault).note("what was sent stays, and the next run goes on from there")
                    })
                })?;
            }
            batch.iter().for_each(|&(position, is_new)| tell(Event::Sent(&objects[position].1.shown, is_new)));
        }
        // An entry that kubectl once set is not ours to remove by an apply.
        for (secret, names) in &self.dropped {
            self.client.patch_data(secret, names.iter().map(|name| (name.clone(), Json::Null)).collect())?;
        }
        Ok(())
    }

    fn await_definitions(&self, tell: &dyn Fn(Event<'_>)) -> Result<()> {
        let crds: Vec<&Wanted> = self.apply_set.of_kind("CustomResourceDefinition").collect();
        self.await_ready(&crds, "the CRDs to be established", tell)?;
        // The server's list of kinds lags behind a moment longer.
        let unserved = self.client.wait(|| {
            self.client.rediscover();
            for (_, wanted) in self.apply_set.objects.iter().filter(|(stage, _)| *stage == Stage::Sync) {
                let address = wanted.address();
                if self.client.resource(&address.api_version, &address.kind)?.is_none() {
                    return Ok(Some(format!("the server does not serve {} in {}", address.kind, address.api_version)));
                }
            }
            Ok(None)
        })?;
        unserved
            .map_or(Ok(()), |message| Err(Error::new(message).hint("give the object an `apiVersion` that its CRD has")))
    }

    /// Waits for the controllers, and then for the first sync. Returns whether there was any to wait for.
    pub(crate) fn await_flux(&self, tell: &dyn Fn(Event<'_>)) -> Result<bool> {
        let controllers: Vec<&Wanted> = self.apply_set.of_kind("Deployment").collect();
        self.await_ready(&controllers, "the controllers", tell)?;
        for (kinds, what) in
            [(&["GitRepository", "OCIRepository", "Bucket"][..], "Flux to pull"), (&["Kustomization"], "Flux to apply")]
        {
            self.await_ready(
                &kinds.iter().flat_map(|kind| self.apply_set.of_kind(kind)).collect::<Vec<_>>(),
                what,
                tell,
            )?;
        }
        Ok(!controllers.is_empty())
    }

    fn await_ready(&self, objects: &[&Wanted], what: &str, tell: &dyn Fn(Event<'_>)) -> Result<()> {
        let mut told = None;
        let unready = |wanted: &&Wanted| {
            let state = self
                .client
                .get(&wanted.address())?
                .map_or((State::Missing, "it is gone".to_owned()), |live| readiness(&live));
            Ok((!matches!(state.0, State::Ready | State::Suspended))
                .then(|| format!("{}: {}", wanted.shown, state.1).trim_end_matches([':', ' ']).to_owned()))
        };
        let pending = self.client.wait(|| {
            let first = self.client.each(objects, unready)?.into_iter().flatten().next();
            if let Some(reason) = first.as_ref().filter(|_| first != told) {
                tell(Event::Progress(&format!("waiting for {what}: {reason}")));
            }
            told.clone_from(&first);
            Ok(first)
        })?;
        pending.map_or(Ok(()), |reason| {
            Err(Error::new(format!("timed out waiting for {what}"))
                .note(reason)
                .hint("`gen status` tells more; run the command again to go on waiting, or pass `--no-wait` for a cluster without nodes"))
        })
    }
}
