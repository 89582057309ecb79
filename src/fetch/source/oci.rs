//! Artifacts and charts in an OCI registry. The requests are gen's own, so that it can check where each redirect and
//! each token service leads before it connects.

use reqwest::header::LINK;
use serde::Deserialize;
use url::Url;

use super::http::{ANY_TYPE, Credential};
use super::registry_login::HOW_TO_LOG_IN;
use super::{Content, Store, Wanted, require_digest, sha256};
use crate::base::diag::Error;
use crate::base::pattern::go_regex;
use crate::base::range::Range;
use crate::base::web::{self, Failure};

pub(super) const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const MANIFEST_TYPES: &str =
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";
const TAGS_A_PAGE: usize = 1000;

/// Where an artifact is, and which of its layers counts.
pub(crate) struct Artifact<'a> {
    /// `oci://HOST/PATH`.
    pub(crate) url: &'a str,
    /// The registry speaks plain HTTP.
    pub(crate) is_insecure: bool,
    /// The media type of the layer; if empty, the first one.
    pub(crate) layer: &'a str,
    /// An expression that the tags must match among which a range chooses. It may be empty.
    pub(crate) tag_filter: &'a str,
}

#[derive(Deserialize)]
struct TagList {
    tags: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
struct Manifest {
    layers: Vec<Layer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
}

/// Whether text can be one part of a path as it is. `more` has the characters that it may hold besides a name's.
fn is_name(text: &str, more: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('.')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c) || more.contains(c))
}

/// The root of a registry's API. `None` unless `registry` is a host, with or without a port.
fn api_of(registry: &str, is_insecure: bool) -> Option<Url> {
    // That name has no API of its own.
    let host = if registry.eq_ignore_ascii_case("docker.io") { "index.docker.io" } else { registry };
    let with = |scheme: &str| Url::parse(&format!("{scheme}://{host}/v2/")).ok().filter(|_| is_name(host, ":[]"));
    let secure = with("https")?;
    if is_insecure || secure.host_str().is_some_and(web::is_loopback) { with("http") } else { Some(secure) }
}

impl Store {
    pub(super) fn download_artifact(&self, artifact: &Artifact<'_>, wanted: Wanted<'_>) -> Result<Content, Failure> {
        let invalid = || {
            Error::new("the URL is not that of a repository in a registry")
                .hint("write it like `oci://HOST/PATH`, without a tag")
        };
        let place = artifact.url.strip_prefix("oci://").and_then(|rest| rest.split_once('/'));
        let (registry, repository) =
            place.filter(|(_, path)| path.split('/').all(|part| is_name(part, ""))).ok_or_else(invalid)?;
        let api = api_of(registry, artifact.is_insecure).ok_or_else(invalid)?;
        let mut faults = Vec::new();
        let credential = self.log_in(registry, &api, repository, &mut faults);
        let content = credential
            .and_then(|credential| Pull { store: self, api, repository, credential }.content(wanted, artifact));
        content.map_err(|failure| match failure {
            Failure::Refused(error) => faults.into_iter().fold(error, Error::note).into(),
            unreachable => unreachable,
        })
    }
}

struct Pull<'a> {
    store: &'a Store,
    api: Url,
    repository: &'a str,
    credential: Option<Credential>,
}

impl Pull<'_> {
    fn url(&self, collection: &str, name: &str) -> Url {
        let mut url = self.api.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(self.repository.split('/')).extend([collection, name]);
        }
        url
    }

    fn get(&self, url: &Url, accept: &str) -> Result<Vec<u8>, Failure> {
        self.store.read(self.store.send(url, accept, self.credential.as_ref())?, HOW_TO_LOG_IN)
    }

    fn tags(&self) -> Result<Vec<String>, Failure> {
        let (deadline, mut tags, mut url) = (self.store.deadline(), Vec::new(), self.url("tags", "list"));
        url.query_pairs_mut().append_pair("n", &TAGS_A_PAGE.to_string());
        loop {
            let response = self.store.send(&url, ANY_TYPE, self.credential.as_ref())?;
            let link = response.headers().get(LINK).and_then(|link| link.to_str().ok()?.split(['<', '>']).nth(1));
            // The credential goes to the next page too, so that must be on the same server.
            let next =
                link.and_then(|link| url.join(link).ok()).filter(|next| next.origin() == url.origin() && *next != url);
            let page: TagList = serde_json::from_slice(&self.store.read(response, HOW_TO_LOG_IN)?)
                .map_err(|_| Error::new("the server's answer is no list of tags").hint("check the URL"))?;
            tags.extend(page.tags.into_iter().flatten());
            let Some(next) = next else { return Ok(tags) };
            url = next;
            self.store.require_in_time(&url, deadline)?;
        }
    }

    fn content(
        &self,
        wanted: Wanted<'_>,
        &Artifact { layer, tag_filter, .. }: &Artifact<'_>,
    ) -> Result<Content, Failure> {
        let name = match wanted {
            Wanted::Range(range) => {
                let (filter, tags) = (go_regex(tag_filter)?, self.tags()?);
                Range::pick(range, tags.iter().map(String::as_str).filter(|tag| filter.is_match(tag)))?.to_owned()
            }
            Wanted::Digest(name) | Wanted::Tag(name) | Wanted::Name(name) | Wanted::CommitOn { commit: name, .. } => {
                name.replace('+', "_")
            }
        };
        if !is_name(&name, ":") {
            return Err(Error::new(format!("`{}` is neither a tag nor a digest", name.escape_debug()))
                .hint("correct the ref")
                .into());
        }
        let manifest = self.get(&self.url("manifests", &name), MANIFEST_TYPES)?;
        let revision = match wanted {
            Wanted::Digest(_) => require_digest(&manifest, name.trim_start_matches("sha256:")).map(|()| name)?,
            _ => format!("{name}@sha256:{}", sha256(&manifest)),
        };
        let Manifest { layers } = serde_json::from_slice(&manifest).unwrap_or_default();
        let lacking = || {
            Error::new(format!("it has no layer {layer}").trim_end().to_owned())
                .hint("check the URL, and `layerSelector`")
        };
        let layer = layers.iter().find(|own| layer.is_empty() || own.media_type == layer).ok_or_else(lacking)?;
        let expected = layer.digest.trim_start_matches("sha256:");
        if let Some(bytes) = self.store.cache.blob(expected) {
            return Ok(Content { bytes, revision });
        }
        let bytes = self.get(&self.url("blobs", &layer.digest), ANY_TYPE)?;
        require_digest(&bytes, expected)?;
        Ok(Content { bytes, revision })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_is_a_host_and_a_port_and_nothing_else() {
        let api = |registry| api_of(registry, false).map(String::from);
        assert_eq!(api("docker.io").unwrap(), "https://index.docker.io/v2/");
        assert_eq!(api("localhost:5000").unwrap(), "http://localhost:5000/v2/");
        assert_eq!(api("localhost.example.com").unwrap(), "https://localhost.example.com/v2/");
        for registry in ["", "docker.io@example.com", "example.com#.docker.io", "example.com\\docker.io", "a:b"] {
            assert_eq!(api(registry), None, "{registry}");
        }
    }
}
