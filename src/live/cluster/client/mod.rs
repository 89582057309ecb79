//! An API server, by either way there. Passing faults are tried again; refusals are not.

mod direct;
mod kubeconfig;
mod resources;
mod ssh;
mod wire;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde::de::DeserializeOwned;

use self::direct::Direct;
pub(crate) use self::resources::Address;
use self::resources::Discovery;
pub(super) use self::resources::Known;
use self::ssh::Ssh;
use self::wire::{Answer, Request, Verb};
pub(super) use self::wire::{Fault, Refusal};
use crate::base::diag::{Error, Result, shell_word};
use crate::base::process::Environment;
use crate::base::retry::Backoff;

/// How long a command may take, and how long a request is tried again, unless the user gives a time for both.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// The server itself gives up on a request after a minute.
const LONGEST_REQUEST: Duration = Duration::from_secs(65);
/// Requests under way at one time. sshd allows ten commands on a connection.
const PARALLEL: (usize, usize) = (16, 6);

/// Which server, and how to get there.
#[derive(Default)]
pub(crate) struct Connection {
    /// The text of a kubeconfig, to be used instead of any file.
    pub(crate) given: Option<secrecy::SecretString>,
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) context: Option<String>,
    /// The node on which kubectl runs, with the kubeconfig and the context.
    pub(crate) ssh: Option<String>,
    pub(crate) timeout: Option<Duration>,
}

impl Connection {
    /// The flags that lead kubectl to the same server.
    fn kubectl_flags(&self) -> impl Iterator<Item = String> {
        let kubeconfig = self.kubeconfig.iter().map(|file| format!("--kubeconfig={}", file.display()));
        kubeconfig.chain(self.context.iter().map(|name| format!("--context={name}")))
    }

    /// For a kubeconfig that gen cannot use.
    fn kubectl_hint(&self) -> String {
        let flags: String = self.kubectl_flags().map(|flag| format!(" {}", shell_word(&flag))).collect();
        format!("run `kubectl version{flags}`, which may tell more")
    }
}

enum Transport {
    Direct(Direct),
    Ssh(Ssh),
}

pub(crate) struct Client {
    transport: Transport,
    /// Such as `v1.34.3+k0s`.
    version: String,
    deadline: Instant,
    answer_timeout: Duration,
    /// Tells the user why the command takes longer.
    notify: Box<dyn Fn(&str) + Send + Sync>,
    has_notified: AtomicBool,
    /// Once one request has given up on the server, no other one starts.
    gave_up: OnceLock<Error>,
    discovery: Mutex<Discovery>,
    pool: rayon::ThreadPool,
}

impl Client {
    /// Fails unless an API server answers.
    pub(crate) fn connect(
        connection: &Connection,
        env: &Environment,
        notify: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (transport, threads) = match &connection.ssh {
            Some(destination) => (Transport::Ssh(Ssh::open(destination, connection, env)?), PARALLEL.1),
            None => (Transport::Direct(Direct::open(connection, env)?), PARALLEL.0),
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(16 << 20).build();
        let mut client = Self {
            transport,
            version: String::new(),
            deadline: Instant::now() + connection.timeout.unwrap_or(DEFAULT_TIMEOUT),
            answer_timeout: connection.timeout.unwrap_or(DEFAULT_ANSWER_TIMEOUT),
            notify: Box::new(notify),
            has_notified: AtomicBool::new(false),
            gave_up: OnceLock::new(),
            discovery: Mutex::default(),
            pool: pool.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))?,
        };
        let request = Request { verb: Verb::Get, path: "/version".to_owned(), body: b"" };
        let info: k8s_openapi::apimachinery::pkg::version::Info = client.send(&request, "tell its version", false)?;
        client.version = info.git_version;
        Ok(client)
    }

    /// Lets the job take so long from now on, without waiting longer for a server that does not answer.
    pub(crate) fn allowing(self, time: Duration) -> Self {
        Self { deadline: Instant::now() + time, ..self }
    }

    /// The server, for a message.
    pub(crate) fn server(&self) -> String {
        match &self.transport {
            Transport::Direct(direct) => direct.server.clone(),
            Transport::Ssh(ssh) => ssh.describe(),
        }
    }

    pub(super) fn note(&self, text: &str) {
        (self.notify)(text);
    }

    pub(super) fn version(&self) -> &str {
        &self.version
    }

    /// Does `work` on several items at a time. The results keep their order.
    pub(super) fn each<'a, T: Sync, R: Send>(
        &self,
        items: &'a [T],
        work: impl Fn(&'a T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.pool.install(|| items.par_iter().with_max_len(1).map(&work).collect())
    }

    pub(super) fn both<A: Send, B: Send>(&self, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
        self.pool.join(a, b)
    }

    /// Asks until `pending` has nothing more to name. If time runs out first, the result is what it named last.
    pub(crate) fn wait(&self, mut pending: impl FnMut() -> Result<Option<String>>) -> Result<Option<String>> {
        let mut left = None;
        Backoff::new(FIRST_PAUSE / 2, LONGEST_PAUSE / 2, self.deadline).poll(|| {
            left = pending()?;
            Ok(left.is_none().then_some(()))
        })?;
        Ok(left)
    }

    /// `doing` completes "the server refuses to ...". `has_secrets` keeps what the server says out of every message.
    fn send<T: DeserializeOwned>(&self, request: &Request<'_>, doing: &str, has_secrets: bool) -> Result<T, Fault> {
        let mut backoff =
            Backoff::new(FIRST_PAUSE, LONGEST_PAUSE, self.deadline.min(Instant::now() + self.answer_timeout));
        loop {
            if let Some(error) = self.gave_up.get() {
                return Err(error.clone().into());
            }
            let answer = match &self.transport {
                Transport::Direct(direct) => {
                    direct.send(request, backoff.time_left().clamp(LONGEST_PAUSE, LONGEST_REQUEST))
                }
                Transport::Ssh(ssh) => ssh.send(request),
            };
            let (cause, refusal) = match answer.map_err(|error| self.give_up(error))? {
                Answer::Body(body) => return serde_json::from_slice(&body).map_err(|_| self.give_up(self.no_api())),
                Answer::Lost(cause) => (cause, None),
                Answer::Refused(refusal) => {
                    let is_passing = refusal.is_passing();
                    let refusal = if has_secrets { refusal.without_values() } else { refusal };
                    if !is_passing {
                        return Err(Fault::Refused(doing.to_owned(), refusal));
                    }
                    (refusal.describe(), Some(refusal))
                }
            };
            let asked = refusal.as_ref().and_then(|refusal| refusal.retry_after).unwrap_or_default();
            if !backoff.can_wait(asked) {
                return Err(refusal.map_or_else(
                    || self.give_up(self.unreachable(&cause)),
                    |refusal| Fault::Refused(doing.to_owned(), refusal),
                ));
            }
            if !self.has_notified.swap(true, Ordering::Relaxed) {
                (self.notify)(&format!("trying {} again: {cause}", self.server()));
            }
            backoff.wait(asked);
        }
    }

    fn give_up(&self, error: Error) -> Fault {
        self.gave_up.get_or_init(|| error).clone().into()
    }

    fn unreachable(&self, cause: &str) -> Error {
        Error::new(format!("cannot reach the API server at {}: {cause}", self.server()))
            .hint("check the context and the network, and run the command again; `--timeout` sets how long gen tries")
    }

    fn no_api(&self) -> Error {
        Error::new(format!("{} does not answer as an API server does", self.server())).hint(match self.transport {
            Transport::Direct(_) => "check the context, and its `server` in the kubeconfig",
            Transport::Ssh(_) => "check that the login on the node prints nothing, and that its kubectl works",
        })
    }
}
