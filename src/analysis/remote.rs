//! What Flux's source objects ask of other servers.

use std::sync::Arc;

use super::unit::unknown_setting;
use crate::base::diag::{Error, Result};
use crate::base::tree::Files;
use crate::engine::kustomize::Downloads;
use crate::fetch::git::GitUrl;
use crate::fetch::source::{Artifact, Store, Wanted};
use crate::format::yaml::Node;
use crate::k8s::object::Source;

impl Downloads for Store {
    fn download_file(&self, url: &str) -> Result<Arc<Files>> {
        self.file(url)
    }

    fn download_repository(&self, url: &str, reference: &str) -> Result<Arc<Files>> {
        self.repository(url, Wanted::Name(reference))
    }
}

pub(super) fn require_known(source: &Node) -> Result<()> {
    let fields = ["url", "ref", "layerSelector", "chart", "version", "sourceRef", "valuesFiles"];
    let unknown = fields.into_iter().filter_map(|field| source.spec(field)).find(|field| field.has_unknown());
    unknown.map_or(Ok(()), |field| Err(unknown_setting(field, "this")))
}

/// The files of a GitRepository or an OCIRepository. `None` for any other source.
pub(super) fn fetch(source: &Node, store: &Store) -> Option<Result<Arc<Files>>> {
    let (given, url) = (|field: &str| Source(source).reference(field), Source(source).url());
    let repository = || {
        GitUrl::of_remote(url).ok_or_else(|| {
            Error::new("this is no URL that Flux can pull from")
                .hint("write `https://HOST/PATH` or `ssh://git@HOST/PATH`")
        })?;
        if source.is_true(&["spec", "recurseSubmodules"]) {
            return Err(
                Error::not_built(&source.span, "a repository with submodules").hint("pass a checkout with `--source`")
            );
        }
        let branch = format!("refs/heads/{}", given("branch").unwrap_or("master"));
        let wanted = (given("commit").map(Wanted::Digest))
            .or(given("name").map(Wanted::Name))
            .or(given("semver").map(Wanted::Range))
            .or(given("tag").map(Wanted::Tag));
        store.repository(url, wanted.unwrap_or(Wanted::Name(&branch)))
    };
    let artifact = || {
        if given("semver").and(given("semverFilter")).is_some() && given("digest").is_none() {
            return Err(Error::not_built(&source.span, "a range of versions with `semverFilter`").hint("pin the tag"));
        }
        let wanted = given("digest").map(Wanted::Digest).or(given("semver").map(Wanted::Range));
        let is_insecure = Source(source).is_insecure();
        let artifact = Artifact { url, is_insecure, layer: source.text_at(&["spec", "layerSelector", "mediaType"]) };
        store.artifact(&artifact, wanted.unwrap_or(Wanted::Tag(given("tag").unwrap_or("latest"))))
    };
    let fetched = match source.kind() {
        "GitRepository" => require_known(source).and_then(|()| repository()),
        "OCIRepository" => require_known(source).and_then(|()| artifact()),
        _ => return None,
    };
    Some(fetched.map_err(|error| error.or_at(&source.dig(&["spec", "url"]).unwrap_or(source).span)))
}
