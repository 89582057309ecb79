//! A commit of another git repository, with its submodules if they are wanted.

use std::sync::Arc;

use super::{Content, Store, Wanted};
use crate::base::diag::{Error, Result};
use crate::base::range::Range;
use crate::base::tree::{self, Files, Submodule, path};
use crate::base::web::Failure;
use crate::fetch::git::Download;

/// As deep as source-controller follows submodules.
const MAX_DEPTH: usize = 10;

impl Store {
    /// Its revision ends in the commit's ID.
    pub(crate) fn repository(&self, url: &str, wanted: Wanted<'_>, with_submodules: bool) -> Result<Arc<Files>> {
        let download = || {
            let (revision, files) = self.download_commit(url, wanted, if with_submodules { MAX_DEPTH } else { 0 })?;
            Ok(Content { bytes: files.pack()?, revision })
        };
        let (revision, is_pinned) = wanted.describe();
        let more = if with_submodules { " with its submodules" } else { "" };
        self.obtain((format!("the repository {url}{more} at {revision}"), is_pinned), url, &download, Files::unpack)
    }

    fn download_commit(&self, url: &str, wanted: Wanted<'_>, depth: usize) -> Result<(String, Files), Failure> {
        let dir = tempfile::tempdir().map_err(|cause| Error::io("make", "a temporary folder", &cause))?;
        let git = Download { url, env: &self.env, resolver: &self.resolver, timeout: self.timeout, dir: dir.path() };
        let name = match wanted {
            Wanted::Range(range) => {
                format!("refs/tags/{}", Range::pick(range, git.tags()?.iter().map(String::as_str))?)
            }
            Wanted::Tag(tag) => format!("refs/tags/{tag}"),
            Wanted::Digest(name) | Wanted::Name(name) | Wanted::CommitOn { commit: name, .. } => name.to_owned(),
        };
        let (id, commit) = match wanted {
            Wanted::CommitOn { commit, branch } => git.commit_on(commit, branch)?,
            _ => git.commit(&name)?,
        };
        let mut files = Files::copy(&commit, "")?;
        for submodule in tree::submodules(&commit) {
            let Some(id) = commit.submodule_commit(&submodule.path).filter(|_| depth > 0) else {
                files.left_out.push(submodule.path);
                continue;
            };
            let (_, inner) = self.download_commit(&submodule_url(url, &submodule)?, Wanted::Digest(&id), depth - 1)?;
            files
                .entries
                .extend(inner.entries.into_iter().map(|(name, bytes)| (path::child(&submodule.path, &name), bytes)));
            files.require_within_limits()?;
        }
        let short = name.trim_start_matches("refs/tags/").trim_start_matches("refs/heads/");
        Ok((format!("{short}@sha1:{id}"), files))
    }
}

/// A relative URL starts at the repository's own. Any other must name a server, so that no folder here can be read.
fn submodule_url(parent: &str, submodule: &Submodule) -> Result<String> {
    let given = submodule.url.as_str();
    let relative = || url::Url::parse(&format!("{}/", parent.trim_end_matches('/'))).ok()?.join(given).ok();
    let url = if given.starts_with('.') { relative().map(String::from) } else { Some(given.to_owned()) };
    url.filter(|url| crate::fetch::git::GitUrl::of_remote(url).is_some()).ok_or_else(|| {
        Error::new(format!("the submodule {} has no URL that Flux can pull from", submodule.path))
            .hint("in that repository's .gitmodules, give it a `url` like `https://HOST/PATH` or `../NAME.git`")
    })
}
