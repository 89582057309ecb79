//! Clusters on VMware Cloud Director, through its Container Service Extension (CSE).
//!
//! A client stores one record for each cluster, with the Cluster API objects inside. CSE acts on it, and writes its status.

pub(crate) mod connect;
mod entity;
mod session;
mod site;
mod task;
mod token;
mod update;

use std::time::Duration;

use secrecy::SecretString;
use serde_json::{Value as Json, json};

pub(crate) use self::entity::{Entity, Event, PROVISIONED};
use self::session::{Session, no_vcd};
use self::task::Task;
use crate::analysis::workload::Declared;
use crate::base::diag::{Error, Result};
use crate::base::web::encode;
use crate::change::plan::workloads;
use crate::engine::kustomize;

/// What the ID of every record starts with.
pub(crate) const ID_PREFIX: &str = "urn:vcloud:entity:";
const API: &str = "/cloudapi/1.0.0";
/// The versions of a record's type: that of CSE 4.2, and that of 4.1.
const TYPE_VERSIONS: [&str; 2] = ["1.3.0", "1.2.0"];
const FULL_ENTITY: &str = "urn:vcloud:behavior-interface:getFullEntity:cse:capvcd:1.0.0";
/// How often a change is made anew because the record has changed meanwhile.
const WRITE_TRIES: u32 = 8;

fn type_id(version: &str) -> String {
    format!("urn:vcloud:type:vmware:capvcdCluster:{version}")
}

fn place(id: &str) -> String {
    format!("{API}/entities/{}", encode(id))
}

/// One organization of a site.
pub(crate) struct Site {
    session: Session,
    org: String,
    vdc: String,
    /// What names the workload in a hint's command.
    arguments: String,
    /// The token is that of a user of the organization.
    is_own: bool,
    /// The token is that of the site's administrator.
    is_provider: bool,
    types: Vec<&'static str>,
}

impl Site {
    /// `timeout` is for all that is done with it.
    pub(crate) fn open(declared: Declared<'_>, api_token: SecretString, timeout: Duration) -> Result<Self> {
        let vcd = &declared.workload.vcd;
        let token_org = vcd.token_org.as_ref().unwrap_or(&vcd.org);
        let mut site = Self {
            session: Session::open(vcd, api_token, timeout)?,
            org: vcd.org.clone(),
            vdc: vcd.vdc.clone(),
            arguments: declared.arguments(),
            is_own: token_org.eq_ignore_ascii_case(&vcd.org),
            is_provider: token_org.eq_ignore_ascii_case("System"),
            types: Vec::new(),
        };
        site.enter()?;
        site.types = site.find_types()?;
        Ok(site)
    }

    /// The IDs of the data center's clusters of a name, which need not be unique.
    fn ids(&self, name: &str) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for version in &self.types {
            let listed = self.list(
                &format!("entities/types/vmware/capvcdCluster/{version}"),
                &format!("name=={name}"),
                "list its clusters",
            )?;
            let is_ours = |entity: &Entity| {
                let is_here = ["", &self.vdc].contains(&entity.text("/entity/metadata/virtualDataCenterName"));
                is_here && entity.name() == name && entity.text("/org/name").eq_ignore_ascii_case(&self.org)
            };
            ids.extend(listed.into_iter().map(Entity).filter(is_ours).map(|entity| entity.id().to_owned()));
        }
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    /// The cluster of a name. `id` tells which, where there are several.
    pub(crate) fn find(&self, name: &str, id: Option<&str>) -> Result<Option<Entity>> {
        match (&self.ids(name)?[..], id) {
            (ids, Some(id)) if ids.iter().any(|known| known == id) => self.read(id).map(Some),
            (_, Some(id)) => Err(Error::new(format!("the site shows no cluster {name} with the ID {id}"))
                .hint("correct `--id`, or leave it out")),
            ([], None) => Ok(None),
            ([id], None) => self.read(id).map(Some),
            (ids, None) => {
                let error = Error::new(format!("the site has {} clusters named {name}", ids.len()));
                Err(ids.iter().fold(error, Error::note).hint("pass `--id` with one of them"))
            }
        }
    }

    pub(crate) fn read(&self, id: &str) -> Result<Entity> {
        self.read_for_change(id).map(|(entity, _)| entity)
    }

    /// Also returns the ETag.
    fn read_for_change(&self, id: &str) -> Result<(Entity, Option<String>)> {
        let reply = self.session.get(&place(id))?;
        let is_hidden = reply.is_hidden();
        let reply = self.session.accept(reply, &format!("show the cluster {id}"));
        let reply = reply.map_err(|error| {
            if is_hidden { error.note("either it is not there, or this user may not see it") } else { error }
        })?;
        Ok((Entity(reply.json()?), reply.headers("ETag").next().map(str::to_owned)))
    }

    pub(crate) fn events(&self, entity: &Entity) -> Vec<Event> {
        entity.events(&|text| self.session.scrub(text))
    }

    /// Stores the record of a new cluster, and returns its ID and the task, which may still be open.
    pub(crate) fn create(&self, declared: Declared<'_>) -> Result<(String, Task)> {
        if !self.is_own {
            return Err(declared
                .error(
                    "vcd.tokenOrg",
                    "a token of another organization cannot create the cluster, because the cluster would keep that token",
                )
                .hint("leave `tokenOrg` out, and create it with the token of a user of `org`"));
        }
        let (version, doing) = (self.types[0], &format!("create the cluster {}", declared.workload.name));
        let manifests = kustomize::print_all(workloads::objects(declared, &self.defaults()?)?)?;
        let request = Entity::request(declared.workload, version, manifests, self.session.api_token());
        let reply = self
            .session
            .accept(self.session.post(&format!("{API}/entityTypes/{}", type_id(version)), &request)?, doing)?;
        let mut task = Task::of(&self.session, &reply)?.ok_or_else(no_vcd)?;
        Ok((task.await_owner(&self.session, doing)?, task))
    }

    /// Makes a cluster's record match gen.yaml, and returns whether that changed it, or would have.
    pub(crate) fn update(&self, id: &str, declared: Declared<'_>, dry_run: bool) -> Result<bool> {
        let wanted = workloads::objects(declared, &self.defaults()?)?;
        let change = |live: &Entity| {
            let refuse = |problem: &str, hint: &str| Err(Error::new(format!("the cluster {id} {problem}")).hint(hint));
            if live.is_being_deleted() {
                return refuse(
                    "is being deleted",
                    "wait until it is gone, and run the command again to create a new one",
                );
            }
            let updated = update::updated(live, declared, &wanted)?;
            match live.cse_version() {
                _ if updated == *live => Ok(updated),
                _ if live.state() != PROVISIONED => refuse(
                    &format!("is in the state `{}`, in which it cannot be changed", live.state()),
                    &format!(
                        "wait until it is provisioned; `gen workload status {}` shows its progress and its errors",
                        self.arguments
                    ),
                ),
                Some((4, 1..=2, _)) => Ok(updated),
                _ => refuse("is run by a CSE other than 4.1 and 4.2", "change it in VCD"),
            }
        };
        match dry_run {
            true => self.read(id).and_then(|live| Ok(change(&live)? != live)),
            false => self.modify(id, &format!("change the cluster {id}"), &change),
        }
    }

    /// Reads, changes and writes a record, and starts over if another writer was faster. Returns whether it changed.
    fn modify(&self, id: &str, doing: &str, change: &dyn Fn(&Entity) -> Result<Entity>) -> Result<bool> {
        let mut tries = 0;
        let changed = self.session.poll(|| {
            let (live, etag) = self.read_for_change(id)?;
            let mut changed = change(&live)?;
            if changed == live {
                return Ok(Some(false));
            }
            // VCD keeps the token that it has, unless it is sent an empty one.
            changed
                .0
                .pointer_mut("/entity/spec/vcdKe")
                .and_then(Json::as_object_mut)
                .map(|settings| settings.shift_remove("secure"));
            let reply = self.session.put(&place(id), &changed.0, &etag.ok_or_else(no_vcd)?)?;
            tries += 1;
            if reply.status.as_u16() == 412 && tries < WRITE_TRIES {
                return Ok(None);
            }
            let task = Task::of(&self.session, &self.session.accept(reply, doing)?)?;
            task.map(|task| task.finish(&self.session, doing)).transpose().map(|_| Some(true))
        })?;
        changed.ok_or_else(|| {
            Error::new(format!("timed out trying to {doing}, whose record keeps changing"))
                .hint("run the command again")
        })
    }

    /// Waits until a cluster is provisioned, or the task of its `creation` fails. `tell` hears of each new state and event.
    pub(crate) fn await_provisioned(&self, id: &str, mut creation: Option<Task>, tell: &dyn Fn(&str)) -> Result<()> {
        let mut progress = Progress::default();
        let ended = self.session.poll(|| {
            if let Some(task) = &mut creation {
                task.check(&self.session, &format!("create the cluster {id}"))?;
            }
            let entity = self.read(id).map_err(|error| error.note(format!("the cluster's ID is {id}")))?;
            if entity.is_rejected() {
                return Err(Error::new(format!("the site finds the record of the cluster {id} invalid"))
                    .hint("see why among the tasks in VCD, delete the record there, and apply it again"));
            }
            if entity.state() == "error" && entity.setting("autoRepairOnErrors") != true {
                let errors =
                    self.events(&entity).into_iter().filter(|event| event.is_error).map(|event| event.to_string());
                let error = errors.fold(Error::new(format!("the cluster {id} is in the state `error`")), Error::note);
                return Err(error.hint(format!(
                    "fix the cause; then, if the cluster holds nothing that you need, destroy it with `gen workload \
                     delete {}`, and apply it again",
                    self.arguments
                )));
            }
            Ok((entity.state() == PROVISIONED).then_some(()).or_else(|| progress.tell(self, &entity, tell)))
        });
        match ended {
            Ok(Some(())) => Ok(()),
            Ok(None) => Err(Error::new(format!(
                "timed out waiting for the cluster {id}, which is in the state `{}`",
                progress.state
            ))
            .hint(format!(
                "CSE is still at work; run the command again to keep waiting, or see `gen workload status {}`",
                self.arguments
            ))),
            Err(error) => Err(error),
        }
    }

    /// The administrator's kubeconfig.
    pub(crate) fn kubeconfig(&self, entity: &Entity) -> Result<SecretString> {
        let unready =
            |problem: String| Error::new(problem).hint(format!("see `gen workload status {}`", self.arguments));
        if entity.state() != PROVISIONED {
            return Err(unready(format!(
                "the cluster {} is in the state `{}`, and has no kubeconfig yet",
                entity.name(),
                entity.state()
            )));
        }
        let (invocations, doing) =
            (format!("{}/behaviors/{FULL_ENTITY}/invocations", place(entity.id())), "hand out the kubeconfig");
        let reply = self.session.accept(self.session.post(&invocations, &json!({}))?, doing)?;
        let task = Task::of(&self.session, &reply)?.ok_or_else(no_vcd)?.finish(&self.session, doing)?;
        let full = Entity(serde_json::from_str(&task.result).map_err(|_| no_vcd())?);
        let text = Some(full.text("/entity/status/capvcd/private/kubeConfig")).filter(|text| !text.is_empty());
        text.map(SecretString::from)
            .ok_or_else(|| unready(format!("the site has no kubeconfig for the cluster {}", entity.name())))
    }

    /// Tells CSE to delete a cluster, and waits until it is gone. With `force`, CSE goes on past what it cannot delete.
    pub(crate) fn delete(&self, entity: &Entity, force: bool, tell: &dyn Fn(&str)) -> Result<()> {
        let id = entity.id();
        self.modify(id, &format!("delete the cluster {id}"), &|live| {
            let mut marked = live.clone();
            let flags = ["markForDelete", "forceDelete"].into_iter().take(1 + usize::from(force));
            flags.into_iter().try_for_each(|flag| marked.set("/entity/spec/vcdKe", flag, true.into())).map(|()| marked)
        })?;
        let mut progress = Progress::default();
        let gone = self.session.poll(|| {
            let reply = self.session.get(&place(id))?;
            if !reply.is_hidden() {
                let entity = Entity(self.session.accept(reply, &format!("show the cluster {id}"))?.json()?);
                return Ok(progress.tell(self, &entity, tell));
            }
            // Lost rights look the same, so a list must confirm it.
            let unknown = || {
                Error::new(format!("cannot tell whether the cluster {id} is gone"))
                    .hint("check the rights of the token's user, and look in VCD")
            };
            match self
                .ids(entity.name())
                .map_err(|cause| unknown().caused_by(&cause))?
                .iter()
                .any(|listed| listed == id)
            {
                true if std::mem::replace(&mut progress.was_hidden, true) => {
                    Err(unknown().note("the site lists it, but refuses to show it"))
                }
                is_listed => Ok((!is_listed).then_some(())),
            }
        })?;
        gone.ok_or_else(|| {
            Error::new(format!("timed out waiting for the cluster {id} to go"))
                .hint("CSE is still at work; run the command again to keep waiting; if it is stuck, `--force` skips what CSE cannot delete, and may leave machines behind")
        })
    }
}

/// What the user has been told while waiting.
#[derive(Default)]
struct Progress {
    state: String,
    events: Vec<Event>,
    /// A list may lag a moment behind a deletion.
    was_hidden: bool,
}

impl Progress {
    /// Tells what is new. It has no result, so that waiting goes on.
    fn tell(&mut self, site: &Site, entity: &Entity, tell: &dyn Fn(&str)) -> Option<()> {
        let events = site.events(entity);
        if self.state != entity.state() {
            tell(&format!("waiting for the cluster {}: {}", entity.name(), entity.state()));
        }
        let is_news = |event: &&Event| !self.state.is_empty() && !self.events.contains(event);
        events.iter().filter(is_news).for_each(|event| tell(&format!("  {event}")));
        (self.state, self.events) = (entity.state().to_owned(), events);
        None
    }
}
