//! What Flux's source objects ask of other servers.

use std::path::Path;
use std::sync::Arc;

use super::unit::unknown_setting;
use crate::base::diag::{Error, Result};
use crate::base::range::Range;
use crate::base::tree::{Files, Tree};
use crate::engine::kustomize::Downloads;
use crate::fetch::git::{GitUrl, Repo};
use crate::fetch::source::{Artifact, Store, Wanted};
use crate::format::yaml::Node;
use crate::k8s::object::Source;

impl Downloads for Store {
    fn download_file(&self, url: &str) -> Result<Arc<Files>> {
        self.file(url)
    }

    fn download_repository(&self, url: &str, reference: &str) -> Result<Arc<Files>> {
        self.repository(url, Wanted::Name(reference), false)
    }
}

pub(super) fn require_known(source: &Node) -> Result<()> {
    let fields = ["url", "ref", "layerSelector", "chart", "version", "sourceRef", "valuesFiles"];
    let unknown = fields.into_iter().filter_map(|field| source.spec(field)).find(|field| field.has_unknown());
    unknown.map_or(Ok(()), |field| Err(unknown_setting(field, "this")))
}

/// Calls `then` with the revision that a GitRepository asks for. Despite its docs, source-controller puts a tag before a range.
pub(super) fn with_wanted<T>(source: Source<'_>, then: impl FnOnce(Wanted<'_>) -> T) -> T {
    let given = |field: &str| source.reference(field);
    let branch = format!("refs/heads/{}", given("branch").unwrap_or("master"));
    let commit = |commit| given("branch").map_or(Wanted::Digest(commit), |branch| Wanted::CommitOn { commit, branch });
    let wanted = (given("commit").map(commit))
        .or(given("name").map(Wanted::Name))
        .or(given("tag").map(Wanted::Tag))
        .or(given("semver").map(Wanted::Range));
    then(wanted.unwrap_or(Wanted::Name(&branch)))
}

/// The ID and the files of the commit that a GitRepository asks for, if the clone at `root` has it.
pub(super) fn in_clone(source: Source<'_>, root: &Path) -> Option<(String, Arc<dyn Tree>)> {
    let repo = Repo::open(root).ok()?;
    let name = with_wanted(source, |wanted| match wanted {
        Wanted::Digest(name) | Wanted::Name(name) | Wanted::CommitOn { commit: name, .. } => Some(name.to_owned()),
        Wanted::Tag(tag) => Some(format!("refs/tags/{tag}")),
        Wanted::Range(range) => {
            Some(format!("refs/tags/{}", Range::pick(range, repo.tags().iter().map(String::as_str)).ok()?))
        }
    })?;
    let commit = repo.pulled(&name)?;
    let label = format!("{}:", name.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/"));
    Some((commit.full()?, Arc::new(repo.files_at(commit).ok()?.labelled(label))))
}

/// The files of a GitRepository or an OCIRepository. `None` for any other source.
pub(super) fn fetch(source: &Node, store: &Store) -> Option<Result<Arc<Files>>> {
    let (given, url) = (|field: &str| Source(source).reference(field), Source(source).url());
    let repository = || {
        GitUrl::of_remote(url).ok_or_else(|| {
            Error::new("this is no URL that Flux can pull from")
                .hint("write `https://HOST/PATH` or `ssh://git@HOST/PATH`")
        })?;
        with_wanted(Source(source), |wanted| store.repository(url, wanted, Source(source).has_submodules()))
    };
    let artifact = || {
        let wanted = given("digest").map(Wanted::Digest).or(given("semver").map(Wanted::Range));
        let is_insecure = Source(source).is_insecure();
        let tag_filter = given("semverFilter").filter(|_| matches!(wanted, Some(Wanted::Range(_)))).unwrap_or("");
        let artifact =
            Artifact { url, is_insecure, layer: source.text_at(&["spec", "layerSelector", "mediaType"]), tag_filter };
        store.artifact(&artifact, wanted.unwrap_or(Wanted::Tag(given("tag").unwrap_or("latest"))))
    };
    let fetched = match source.kind() {
        "GitRepository" => require_known(source).and_then(|()| repository()),
        "OCIRepository" => require_known(source).and_then(|()| artifact()),
        _ => return None,
    };
    Some(fetched.map_err(|error| error.or_at(&source.dig(&["spec", "url"]).unwrap_or(source).span)))
}
