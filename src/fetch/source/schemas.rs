//! JSON schemas, over HTTPS or from loopback and without credentials. The cache keeps each answer for a day, a miss too.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value as Json;
use url::Url;

use super::Store;
use super::http::ANY_TYPE;
use crate::base::diag::{Error, Result};
use crate::base::web::{self, Failure};
use crate::format::yaml;

const FRESH_SECONDS: u64 = 24 * 3600;
const PUBLIC_CATALOGS: [&str; 3] = [
    "https://raw.githubusercontent.com/fluxcd/flux-schema/main/catalog/latest",
    "https://raw.githubusercontent.com/datreeio/CRDs-catalog/main",
    "https://k8s-schemas.home-operations.com",
];
/// URLs, separated by commas, that take the place of the public catalogs; or `none`.
const CATALOGS_VARIABLE: &str = "GEN_CATALOGS";

/// A URL from which schemas may come.
pub(crate) fn schema_url(text: &str) -> Result<Url> {
    let refuse = |problem: &str| Error::new(problem).hint("write it like `https://example.com/schemas`");
    let url = Url::parse(text).map_err(|_| refuse("the URL of the schemas is not valid"))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        return Err(refuse("the URL of the schemas has credentials or a query, and gen sends neither"));
    }
    match url.scheme() == "https" || (url.scheme() == "http" && url.host_str().is_some_and(web::is_loopback)) {
        true => Ok(url),
        false => Err(refuse("schemas come only over HTTPS, or from loopback")),
    }
}

/// With its port, unless that is the usual one.
pub(crate) fn host_of(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}

impl Store {
    /// The catalogs to ask, given those that the repository names. `None` without leave to fetch.
    pub(crate) fn catalogs(&self, named: Option<&[String]>) -> Result<Option<Vec<Url>>> {
        let of_variable = |text: &str| schema_url(text.trim()).map_err(|error| error.about(CATALOGS_VARIABLE));
        let urls = || match (named, self.env.var(CATALOGS_VARIABLE)) {
            (Some(named), _) => named.iter().map(|text| schema_url(text)).collect(),
            (None, Some("none")) => Ok(Vec::new()),
            (None, Some(list)) => list.split(',').map(of_variable).collect(),
            (None, None) => PUBLIC_CATALOGS.into_iter().map(schema_url).collect(),
        };
        self.may_fetch.then(urls).transpose()
    }

    /// `None` if the server has no such file. A redirect must lead to one of `hosts`.
    pub(crate) fn schema(&self, url: &Url, hosts: &[String]) -> Result<Option<Json>> {
        let request = format!("the schema {url}");
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let is_fresh = |time: &str| time.parse().is_ok_and(|time| now.abs_diff(time) < FRESH_SECONDS);
        let (bytes, is_new) = match self.cache.recall(&request) {
            Some((bytes, time)) if is_fresh(&time) => (bytes, false),
            cached => match (self.download_schema(url, hosts), cached) {
                (Ok(bytes), _) => (bytes, true),
                (Err(Failure::Unreachable(_)), Some((bytes, _))) => (bytes, false),
                (Err(Failure::Unreachable(error) | Failure::Refused(error)), _) => return Err(error),
            },
        };
        let parse = || {
            let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
            yaml::require_small_json(text, &<_>::default()).map_err(|error| error.about(url))?;
            let schema = serde_json::from_slice::<Json>(text).ok().filter(|schema| schema["properties"].is_object());
            schema.ok_or_else(|| Error::new(format!("{url} is not the JSON schema of an object")))
        };
        let schema = (!bytes.is_empty()).then(parse).transpose()?;
        if is_new {
            self.cache.keep(&request, &bytes, &now.to_string())?;
        }
        Ok(schema)
    }

    /// A miss is empty.
    fn download_schema(&self, url: &Url, hosts: &[String]) -> Result<Vec<u8>, Failure> {
        let allow = |step: &Url| match hosts.iter().any(|host| host == host_of(step)) {
            true => schema_url(step.as_str()).map(drop),
            false => {
                Err(Error::new(format!("{url} redirects to {}, which `schemaHosts` does not list", host_of(step))))
            }
        };
        let response = self.send_within(url, ANY_TYPE, None, &allow)?;
        match response.status().as_u16() {
            404 | 410 => Ok(Vec::new()),
            _ => self.read(response, "gen sends no credentials for schemas"),
        }
    }
}
