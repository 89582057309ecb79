//! Other repositories, artifacts, charts and files as trees: from the cache, or with leave from the network.

mod cache;
mod charts;
mod http;
mod oci;
mod registry_login;
mod repository;
mod schemas;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use url::Url;

pub(crate) use self::cache::Cache;
pub(crate) use self::oci::Artifact;
pub(crate) use self::schemas::{host_of, schema_url};
use crate::base::diag::{Error, Gap, Result, Span};
use crate::base::digest::sha256;
use crate::base::memo::Memo;
use crate::base::process::Environment;
use crate::base::range;
use crate::base::tree::Files;
use crate::base::web::{Failure, Resolver};
use crate::k8s::redact;

const MAX_DOWNLOAD_BYTES: usize = 128 << 20;
/// A whole download may take so many times as long as a server may be silent.
const TIMEOUTS_PER_DOWNLOAD: u32 = 10;

/// Which revision of a repository.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    /// Of a manifest, or the ID of a commit.
    Digest(&'a str),
    Tag(&'a str),
    /// The highest tag in a range of versions.
    Range(&'a str),
    /// Any ref that git knows.
    Name(&'a str),
    /// A commit that the branch must have.
    CommitOn {
        commit: &'a str,
        branch: &'a str,
    },
}

impl Wanted<'_> {
    /// Its words for a message, and whether it is taken to mean the same for ever.
    fn describe(self) -> (String, bool) {
        match self {
            Self::Digest(digest) => (digest.to_owned(), true),
            Self::CommitOn { commit, branch } => (format!("{commit} of {branch}"), true),
            Self::Tag(tag) => (format!("tag {tag}"), range::is_exact(&tag.replace('_', "+"))),
            Self::Range(range) => (format!("version {range}"), range::is_exact(range)),
            Self::Name(name) => {
                (name.to_owned(), range::is_exact(name) || (name.len() == 40 && hex::decode(name).is_ok()))
            }
        }
    }
}

/// A download, and the revision that it turned out to be.
struct Content {
    bytes: Vec<u8>,
    revision: String,
}

/// Each request is answered once in a run, so both sides of a diff get the same.
pub(crate) struct Store {
    env: Environment,
    cache: Cache,
    may_fetch: bool,
    /// How long a server may be silent.
    timeout: Duration,
    /// Tells the user of each download, and what a floating version turned out to be.
    notify: fn(&str),
    answers: Memo<Files>,
    indexes: Memo<Result<charts::Index, Failure>>,
    resolver: Arc<Resolver>,
    http: Memo<reqwest::blocking::Client>,
    unreachable: Mutex<HashMap<String, Error>>,
    /// One for each floating version that was taken from the cache.
    stale: Mutex<Vec<Gap>>,
}

fn require_digest(bytes: &[u8], digest: &str) -> Result<()> {
    match sha256(bytes) {
        found if found == digest => Ok(()),
        found => Err(Error::new("what was downloaded does not match its digest")
            .note(format!("its SHA-256 is {found}, and should be {digest}"))
            .hint("try again; if it fails the same way, do not trust this source")),
    }
}

fn web_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::new("this is not a valid HTTP or HTTPS URL").hint("write it like `https://HOST/PATH`"))
}

impl Store {
    pub(crate) fn new(env: &Environment, may_fetch: bool, timeout: Duration, notify: fn(&str)) -> Result<Self> {
        Ok(Self {
            env: env.clone(),
            cache: Cache::find(env)?,
            may_fetch,
            timeout,
            notify,
            answers: Memo::default(),
            indexes: Memo::default(),
            resolver: Arc::new(Resolver::new(timeout)),
            http: Memo::default(),
            unreachable: Mutex::default(),
            stale: Mutex::default(),
        })
    }

    pub(crate) fn may_fetch(&self) -> bool {
        self.may_fetch
    }

    fn unreachable(&self) -> MutexGuard<'_, HashMap<String, Error>> {
        self.unreachable.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The floating versions that may have moved on since they were cached, among those that were asked for so far.
    pub(crate) fn gaps(&self) -> Vec<Gap> {
        self.stale.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn helm_config(&self) -> Option<PathBuf> {
        let usual = if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" };
        let shared = self.env.path("XDG_CONFIG_HOME").or(self.env.path("HOME").map(|home| home.join(usual)));
        self.env.path("HELM_CONFIG_HOME").or(shared.map(|dir| dir.join("helm")))
    }

    /// `request` tells it from every other, and messages show it. `open` makes files of the download.
    fn obtain(
        &self,
        (request, is_pinned): (String, bool),
        url: &str,
        download: &dyn Fn() -> Result<Content, Failure>,
        open: fn(&[u8]) -> Result<Files>,
    ) -> Result<Arc<Files>> {
        let shown = redact::url_credentials(&request);
        let failed = |error: Error| error.about(format!("cannot fetch {shown}"));
        self.answers.get(&request, || {
            let cached = self.cache.recall(&request).map(|(bytes, revision)| Content { bytes, revision });
            let (content, origin) = match cached {
                Some(content) if is_pinned || !self.may_fetch => (content, Some(", as last fetched".to_owned())),
                None if !self.may_fetch => {
                    return Err(Error::not_built(
                        &Span::default(),
                        format_args!("{shown} is remote, and not in the cache"),
                    )
                    .hint("pass `--fetch`"));
                }
                cached => match (download(), cached) {
                    (Ok(content), _) => (content, None),
                    (Err(Failure::Unreachable(cause)), Some(content)) => {
                        (content, Some(format!(", as last fetched: {}", cause.message())))
                    }
                    (Err(Failure::Unreachable(error)), _) => return Err(failed(error).transient()),
                    (Err(Failure::Refused(error)), _) => return Err(failed(error)),
                },
            };
            let files = open(&content.bytes).map_err(failed)?;
            if origin.is_none() {
                self.cache.keep(&request, &content.bytes, &content.revision)?;
            }
            if let Some(origin) = origin.as_ref().filter(|_| !is_pinned) {
                let gap = Gap::new(
                    format_args!("whether {shown} is still {}", content.revision),
                    origin.trim_start_matches(", "),
                );
                self.stale
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(gap.remedy("pass `--fetch`, or pin the version"));
            }
            if is_pinned && origin.is_none() {
                (self.notify)(&format!("fetched {shown}"));
            } else if !is_pinned {
                (self.notify)(&format!("{shown} is {}{}", content.revision, origin.unwrap_or_default()));
            }
            let (label, revision) = (redact::url_credentials(url), content.revision);
            Ok(Files { label, request: request.clone(), revision, ..files })
        })
    }

    /// A layer of an OCI artifact. Its revision ends in the digest of the manifest.
    pub(crate) fn artifact(&self, artifact: &Artifact<'_>, wanted: Wanted<'_>) -> Result<Arc<Files>> {
        let (mut revision, is_pinned) = wanted.describe();
        revision
            .extend((!artifact.tag_filter.is_empty()).then(|| format!(" among the tags `{}`", artifact.tag_filter)));
        let what = match artifact.layer {
            "" => "the artifact".to_owned(),
            oci::CHART_LAYER => "the chart".to_owned(),
            layer => format!("the layer {layer} of"),
        };
        let download = || self.download_artifact(artifact, wanted);
        self.obtain(
            (format!("{what} {} at {revision}", artifact.url), is_pinned),
            artifact.url,
            &download,
            Files::unpack,
        )
    }

    /// A chart of a repository with an index, or of an `oci://` one.
    pub(crate) fn chart(&self, repository: &str, is_insecure: bool, name: &str, range: &str) -> Result<Arc<Files>> {
        let (repository, range) = (repository.trim_end_matches('/'), if range.is_empty() { "*" } else { range });
        let url = &format!("{repository}/{name}");
        if repository.starts_with("oci://") {
            let wanted = if range::is_exact(range) && !range.starts_with('=') {
                Wanted::Tag(range)
            } else {
                Wanted::Range(range)
            };
            return self.artifact(&Artifact { url, is_insecure, layer: oci::CHART_LAYER, tag_filter: "" }, wanted);
        }
        let request = (format!("the chart {name} of {repository} at version {range}"), range::is_exact(range));
        self.obtain(request, url, &|| self.download_chart(repository, name, range), Files::unpack)
    }

    /// One file, as a tree whose root it is.
    pub(crate) fn file(&self, url: &str) -> Result<Arc<Files>> {
        let download = || {
            self.get(&web_url(url)?, None)
                .map(|bytes| Content { revision: format!("sha256:{}", sha256(&bytes)), bytes })
        };
        let open = |bytes: &[u8]| Ok(Files { entries: [(String::new(), bytes.into())].into(), ..Files::default() });
        self.obtain((format!("the file {url}"), false), url, &download, open)
    }
}
