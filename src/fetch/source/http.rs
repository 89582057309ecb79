//! Downloads over HTTP, within limits of size and time. Every request goes through here, each redirect included.

use std::io::Read;
use std::sync::Arc;
use std::time::Instant;

use reqwest::blocking::{Client, Response};
use reqwest::header::{ACCEPT, LOCATION};
use reqwest::redirect::Policy;
use url::Url;

use super::{MAX_DOWNLOAD_BYTES, Store, TIMEOUTS_PER_DOWNLOAD};
use crate::base::diag::{Error, Result};
use crate::base::web::{self, Failure};

pub(super) const ANY_TYPE: &str = "*/*";

pub(super) enum Credential {
    Login { user: String, password: String },
    Token(String),
}

fn too_large() -> Error {
    Error::new(format!("it is larger than the limit of {} MiB", MAX_DOWNLOAD_BYTES >> 20)).hint("use a smaller source")
}

fn server_of(url: &Url) -> String {
    url.origin().ascii_serialization()
}

impl Store {
    /// A fault of the network, which the other requests to that server need not wait for again.
    fn lost(&self, url: &Url, cause: &(dyn std::error::Error + 'static)) -> Failure {
        let (server, cause) = (server_of(url), crate::k8s::redact::url_credentials(&web::root_cause(cause)));
        let error = Error::new(format!("cannot reach {server}: {cause}"))
            .hint("check the URL, the network and the proxy variables; `--fetch-timeout` sets how long gen waits");
        self.unreachable().insert(server, error.clone());
        Failure::Unreachable(error)
    }

    /// When a download that starts now must have ended.
    pub(super) fn deadline(&self) -> Instant {
        Instant::now() + self.timeout * TIMEOUTS_PER_DOWNLOAD
    }

    pub(super) fn require_in_time(&self, url: &Url, deadline: Instant) -> Result<(), Failure> {
        if Instant::now() > deadline { Err(self.lost(url, &Error::new("the download timed out"))) } else { Ok(()) }
    }

    fn client(&self, host: &str) -> Result<Arc<Client>> {
        // A proxy cannot reach this machine's loopback, and would see a login that is sent there in clear.
        let is_direct = web::is_loopback(host);
        self.http.get(if is_direct { "direct" } else { "proxied" }, || {
            let client = Client::builder().timeout(self.timeout).user_agent(web::AGENT).redirect(Policy::none());
            let client = if is_direct { client.no_proxy() } else { client.dns_resolver(self.resolver.clone()) };
            client.build().map_err(|cause| Error::new(format!("cannot start the network client: {cause}")))
        })
    }

    /// The answer at the end of any redirects, whatever its status. Only the server of `first` gets the credential.
    pub(super) fn send(&self, first: &Url, accept: &str, credential: Option<&Credential>) -> Result<Response, Failure> {
        self.send_within(first, accept, credential, &|_| Ok(()))
    }

    /// The same, if `allow` passes each URL on the way.
    pub(super) fn send_within(
        &self,
        first: &Url,
        accept: &str,
        credential: Option<&Credential>,
        allow: &dyn Fn(&Url) -> Result<()>,
    ) -> Result<Response, Failure> {
        let mut url = first.clone();
        for _ in 0..=web::MAX_REDIRECTS {
            allow(&url)?;
            let host = url.host_str().unwrap_or_default();
            self.resolver.admit(host)?;
            self.unreachable()
                .get(&server_of(&url))
                .cloned()
                .map_or(Ok(()), |error| Err(Failure::Unreachable(error)))?;
            let request = self.client(host)?.get(url.clone()).header(ACCEPT, accept);
            let request = match credential.filter(|_| url.origin() == first.origin()) {
                Some(Credential::Login { user, password }) => request.basic_auth(user, Some(password)),
                Some(Credential::Token(token)) => request.bearer_auth(token),
                None => request,
            };
            let response = request.send().map_err(|cause| self.lost(&url, &cause.without_url()))?;
            match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
                Some(location) => url = web::redirect_target(&url, &String::from_utf8_lossy(location.as_bytes()))?,
                None => return Ok(response),
            }
        }
        Err(web::too_many_redirects().into())
    }

    /// The body of an answer of success. `how_to_log_in` is the remedy if access is denied.
    pub(super) fn read(&self, mut response: Response, how_to_log_in: &str) -> Result<Vec<u8>, Failure> {
        let (url, status) = (response.url().clone(), response.status());
        if !status.is_success() {
            let error = Error::new(format!("{} answers {status} for {}", server_of(&url), url.path()));
            return Err(match status.as_u16() {
                401 | 403 => error.hint(how_to_log_in).into(),
                429 | 500.. => Failure::Unreachable(error.hint("try again later")),
                _ => error.hint("check the URL and the version").into(),
            });
        }
        let (deadline, mut bytes, mut chunk) = (self.deadline(), Vec::new(), vec![0; 64 << 10]);
        loop {
            match response.read(&mut chunk).map_err(|cause| self.lost(&url, &cause))? {
                0 => return Ok(bytes),
                length if bytes.len() + length > MAX_DOWNLOAD_BYTES => return Err(too_large().into()),
                length => bytes.extend(&chunk[..length]),
            }
            self.require_in_time(&url, deadline)?;
        }
    }

    pub(super) fn get(&self, url: &Url, login: Option<&Credential>) -> Result<Vec<u8>, Failure> {
        let response = self.send(url, ANY_TYPE, login)?;
        self.read(response, "if it is a private chart repository, log in with `helm repo add NAME URL --username USER`")
    }
}
