//! Requests to one site, as one user. No token leaves this file but in a request to that site.

use std::cell::RefCell;
use std::io::Read;
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{ACCEPT, HeaderMap, RETRY_AFTER};
use reqwest::{Method, StatusCode, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value as Json;
use url::Url;

use crate::analysis::config::Vcd;
use crate::base::diag::{Error, Result};
use crate::base::retry::Backoff;
use crate::k8s::redact;

const JSON: &str = "application/json;version=37.0";
const XML: &str = "application/*+xml;version=37.0";
const MAX_ANSWER_BYTES: u64 = 64 << 20;
const LONGEST_REQUEST: Duration = Duration::from_secs(60);
const SHORTEST_REQUEST: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How often a read is tried when the site is busy or out of reach.
const READ_TRIES: u32 = 6;

pub(super) struct Session {
    http: Client,
    site: Url,
    login: Url,
    api_token: SecretString,
    /// Every one that the site has issued. The last is in use.
    access_tokens: RefCell<Vec<SecretString>>,
    /// The headers that say for which organization we act.
    pub(super) tenant: HeaderMap,
    deadline: Instant,
}

pub(super) struct Reply {
    pub(super) status: StatusCode,
    headers: HeaderMap,
    pub(super) body: String,
}

impl Reply {
    pub(super) fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.get_all(name).iter().filter_map(|value| value.to_str().ok())
    }

    pub(super) fn json(&self) -> Result<Json> {
        serde_json::from_str(&self.body).ok().filter(Json::is_object).ok_or_else(no_vcd)
    }

    pub(super) fn xml(&self) -> Result<roxmltree::Document<'_>> {
        roxmltree::Document::parse(&self.body).map_err(|_| no_vcd())
    }

    /// VCD says 403 both of what is not there and of what we may not see.
    pub(super) fn is_hidden(&self) -> bool {
        matches!(self.status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
    }

    fn is_busy(&self) -> bool {
        matches!(self.status.as_u16(), 429 | 502..=504)
    }
}

pub(super) fn no_vcd() -> Error {
    Error::new("the site does not answer as VMware Cloud Director does")
        .hint("check `vcd.site`; gen needs VCD 10.4 or later")
}

impl Session {
    pub(super) fn open(vcd: &Vcd, api_token: SecretString, timeout: Duration) -> Result<Self> {
        let site = Url::parse(vcd.site()).map_err(|_| no_vcd())?;
        let (mut login, org) = (site.clone(), vcd.token_org.as_ref().unwrap_or(&vcd.org));
        let realm = if org.eq_ignore_ascii_case("System") { &["provider"][..] } else { &["tenant", org] };
        login.path_segments_mut().map_err(|()| no_vcd())?.clear().push("oauth").extend(realm).push("token");
        let http = Client::builder().redirect(redirect::Policy::none()).user_agent(crate::base::web::AGENT);
        // Plain HTTP is only allowed to this machine, and a proxy would see the token.
        let http = if site.scheme() == "http" { http.no_proxy().tls_certs_only([]) } else { http }.build();
        let http = http.map_err(|cause| Error::new(format!("cannot start the network client: {cause}")))?;
        let deadline = Instant::now() + timeout;
        let session = Self {
            http,
            site,
            login,
            api_token,
            access_tokens: RefCell::default(),
            tenant: HeaderMap::new(),
            deadline,
        };
        session.log_in().map(|()| session)
    }

    pub(super) fn api_token(&self) -> &str {
        self.api_token.expose_secret()
    }

    fn log_in(&self) -> Result<()> {
        let form = [("grant_type", "refresh_token"), ("refresh_token", self.api_token())];
        let reply =
            self.with_retries(|| self.send(self.http.post(self.login.clone()).header(ACCEPT, JSON).form(&form)))?;
        let hint = "check the API token, and that it belongs to `vcd.org` or `vcd.tokenOrg`";
        let is_busy = reply.is_busy();
        let accepted = self.accept(reply, "log us in");
        let answer = accepted.map_err(|error| if is_busy { error } else { error.hint(hint) })?.json()?;
        self.access_tokens.borrow_mut().push(answer["access_token"].as_str().ok_or_else(no_vcd)?.into());
        Ok(())
    }

    /// Text from the site, without any token that it repeats.
    pub(super) fn scrub(&self, text: &str) -> String {
        let issued = self.access_tokens.borrow();
        let tokens = issued.iter().chain([&self.api_token]).map(ExposeSecret::expose_secret);
        redact::known_values(text, tokens)
    }

    fn send(&self, request: RequestBuilder) -> Result<Reply> {
        let lost = |cause: &(dyn std::error::Error + 'static)| {
            Error::new(format!("cannot reach {}: {}", self.site, self.scrub(&crate::base::web::root_cause(cause))))
                .hint("check `vcd.site`, the network and the proxy variables; for a private certificate authority, set SSL_CERT_FILE")
        };
        let limit = self.time_left().clamp(SHORTEST_REQUEST, LONGEST_REQUEST);
        let response = request.timeout(limit).send().map_err(|cause| lost(&cause))?;
        let (status, headers, mut body) = (response.status(), response.headers().clone(), String::new());
        response.take(MAX_ANSWER_BYTES).read_to_string(&mut body).map_err(|cause| lost(&cause))?;
        Ok(Reply { status, headers, body })
    }

    /// Tries again while the site is busy or out of reach. Only for requests that change nothing.
    fn with_retries(&self, attempt: impl Fn() -> Result<Reply>) -> Result<Reply> {
        let mut backoff = Backoff::new(FIRST_PAUSE * 2, LONGEST_PAUSE, self.deadline);
        for _ in 1..READ_TRIES {
            let reply = attempt();
            let asked = match &reply {
                Ok(reply) if !reply.is_busy() => None,
                Ok(reply) => {
                    Some(reply.headers(RETRY_AFTER.as_str()).find_map(|seconds| seconds.parse().ok()).unwrap_or(0))
                }
                Err(_) => Some(0),
            };
            match asked.map(Duration::from_secs) {
                Some(asked) if backoff.can_wait(asked) => backoff.wait(asked),
                _ => return reply,
            }
        }
        attempt()
    }

    /// `place` may be a whole URL from the site, of which only the path and the query count: the token stays here.
    fn call(&self, method: &Method, place: &str, complete: impl Fn(RequestBuilder) -> RequestBuilder) -> Result<Reply> {
        let (named, mut url) = (self.site.join(place).map_err(|_| no_vcd())?, self.site.clone());
        url.set_path(named.path());
        url.set_query(named.query());
        let attempt = || {
            let request = self.http.request(method.clone(), url.clone()).headers(self.tenant.clone());
            let token = self.access_tokens.borrow().last().cloned().unwrap_or_default();
            self.send(complete(request.bearer_auth(token.expose_secret())))
        };
        match attempt()? {
            // The access token has expired, and nothing was done.
            reply if reply.status == StatusCode::UNAUTHORIZED => self.log_in().and_then(|()| attempt()),
            reply => Ok(reply),
        }
    }

    pub(super) fn get(&self, place: &str) -> Result<Reply> {
        self.with_retries(|| self.call(&Method::GET, place, |request| request.header(ACCEPT, JSON)))
    }

    pub(super) fn get_xml(&self, place: &str) -> Result<Reply> {
        self.with_retries(|| self.call(&Method::GET, place, |request| request.header(ACCEPT, XML)))
    }

    pub(super) fn post(&self, place: &str, body: &Json) -> Result<Reply> {
        self.call(&Method::POST, place, |request| request.header(ACCEPT, JSON).json(body))
    }

    pub(super) fn put(&self, place: &str, body: &Json, etag: &str) -> Result<Reply> {
        self.call(&Method::PUT, place, |request| request.header(ACCEPT, JSON).header("If-Match", etag).json(body))
    }

    /// The reply, if it is one of success. `doing` completes "the site refuses to ...".
    pub(super) fn accept(&self, reply: Reply, doing: &str) -> Result<Reply> {
        if reply.status.is_success() {
            return Ok(reply);
        }
        let in_json = reply
            .json()
            .ok()
            .and_then(|json| Some(json["message"].as_str().or(json["error_description"].as_str())?.to_owned()));
        let message = in_json.or_else(|| Some(reply.xml().ok()?.root_element().attribute("message")?.to_owned()));
        let answer = [reply.status.to_string()].into_iter().chain(message).collect::<Vec<_>>().join(": ");
        let hint = match reply.status {
            _ if reply.is_hidden() => "check the rights of the token's user",
            _ if reply.is_busy() => "the site is busy or down; run the command again later",
            StatusCode::PRECONDITION_FAILED => "something else keeps changing the record; run the command again",
            _ => "fix the error that the site reports, and run the command again",
        };
        Err(Error::new(format!("{} refuses to {doing}", self.site)).note(self.scrub(&answer)).hint(hint))
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Asks, with growing pauses, until there is a result. `None` if time runs out first.
    pub(super) fn poll<T>(&self, ask: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
        Backoff::new(FIRST_PAUSE, LONGEST_PAUSE, self.deadline).poll(ask)
    }
}
