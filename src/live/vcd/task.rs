//! Tasks: what VCD answers with when it does a job later.

use roxmltree::Node;

use super::ID_PREFIX;
use super::session::{Reply, Session, no_vcd};
use crate::base::diag::{Error, Result};

const UNDER_WAY: [&str; 4] = ["queued", "preRunning", "running", "postRunning"];

pub(crate) struct Task {
    place: String,
    status: String,
    error: String,
    /// The ID of the entity that it works on, once it tells.
    owner: Option<String>,
    pub(super) result: String,
}

fn child<'a>(parent: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
    parent.children().find(|child| child.tag_name().name() == name)
}

impl Task {
    /// The task that a reply points to, if it does.
    pub(super) fn of(session: &Session, reply: &Reply) -> Result<Option<Self>> {
        let place = reply.headers("Location").next().filter(|_| reply.status.as_u16() == 202);
        place.map(|place| Self::read(session, place)).transpose()
    }

    fn read(session: &Session, place: &str) -> Result<Self> {
        let reply = session.accept(session.get_xml(place)?, "show a task")?;
        let document = reply.xml()?;
        let task = document.root_element();
        let in_operation = || Some(task.attribute("operation")?.rsplit_once('(')?.1.split_once(')')?.0);
        let owner = child(task, "Owner").and_then(|owner| owner.attribute("id"));
        let result = child(task, "Result").and_then(|result| child(result, "ResultContent")?.text());
        Ok(Self {
            place: place.to_owned(),
            status: task.attribute("status").ok_or_else(no_vcd)?.to_owned(),
            error: child(task, "Error").and_then(|error| error.attribute("message")).unwrap_or("").to_owned(),
            owner: owner.into_iter().chain(in_operation()).find(|id| id.starts_with(ID_PREFIX)).map(str::to_owned),
            result: result.unwrap_or("").to_owned(),
        })
    }

    fn is_under_way(&self) -> bool {
        UNDER_WAY.contains(&self.status.as_str())
    }

    /// Waits for its end. `doing` completes "the task to ...", here and below.
    pub(super) fn finish(mut self, session: &Session, doing: &str) -> Result<Self> {
        self.wait(session, doing, |_| false).map(|()| self)
    }

    /// Waits only until it names the entity that it makes. It ends no sooner than CSE resolves that entity.
    pub(super) fn await_owner(&mut self, session: &Session, doing: &str) -> Result<String> {
        self.wait(session, doing, |task| task.owner.is_some())?;
        self.owner.clone().ok_or_else(no_vcd)
    }

    /// Looks once more, and fails if it has failed. A task that the site no longer shows is no failure.
    pub(super) fn check(&mut self, session: &Session, doing: &str) -> Result<()> {
        if self.is_under_way()
            && let Ok(task) = Self::read(session, &self.place)
        {
            *self = task;
        }
        self.require_no_failure(session, doing)
    }

    fn wait(&mut self, session: &Session, doing: &str, is_enough: fn(&Self) -> bool) -> Result<()> {
        let is_over = |task: &Self| !task.is_under_way() || is_enough(task);
        let ended = session.poll(|| {
            if !is_over(self) {
                *self = Self::read(session, &self.place)?;
            }
            Ok(is_over(self).then_some(()))
        })?;
        ended.ok_or_else(|| {
            let error = Error::new(format!("timed out waiting for the task to {doing}"));
            self.naming_owner(session, error.hint("the task is still running; run the command again later"))
        })?;
        self.require_no_failure(session, doing)
    }

    /// Any end but `success` is a failure.
    fn require_no_failure(&self, session: &Session, doing: &str) -> Result<()> {
        if self.is_under_way() || self.status == "success" {
            return Ok(());
        }
        let error = Error::new(session.scrub(&format!("the task to {doing} ended with the status `{}`", self.status)))
            .note(session.scrub(&self.error))
            .hint("fix the error that the site reports, and run the command again");
        Err(self.naming_owner(session, error))
    }

    fn naming_owner(&self, session: &Session, error: Error) -> Error {
        self.owner.iter().map(|id| format!("the cluster's ID is {}", session.scrub(id))).fold(error, Error::note)
    }
}
