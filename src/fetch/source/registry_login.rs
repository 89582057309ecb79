//! The credential for an OCI registry: the user's login, or the token that the registry gives for it.

use std::fs;

use docker_credential::{CredentialRetrievalError as Fault, DockerCredential};
use http_auth::ChallengeRef;
use reqwest::header::WWW_AUTHENTICATE;
use serde_json::Value as Json;
use url::Url;

use super::Store;
use super::http::{ANY_TYPE, Credential};
use crate::base::diag::Error;
use crate::base::web::{self, Failure};

pub(super) const HOW_TO_LOG_IN: &str =
    "check the URL; if it is private, log in with `helm registry login HOST` or `docker login HOST`";
const DOCKER_HUB_HOSTS: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];
const DOCKER_HUB_LOGIN: &str = "https://index.docker.io/v1/";

/// The name under which docker and helm keep the login for a registry.
fn login_name(registry: &str) -> &str {
    if DOCKER_HUB_HOSTS.iter().any(|host| host.eq_ignore_ascii_case(registry)) { DOCKER_HUB_LOGIN } else { registry }
}

/// Neither a file in the repository nor a server may make the user's password cross a network in clear.
fn may_get_login(url: &Url) -> bool {
    url.scheme() == "https" || url.host_str().is_some_and(web::is_loopback)
}

fn parameter(challenge: &ChallengeRef<'_>, name: &str) -> Option<String> {
    challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
}

/// `None` where there is merely no login, which a helper too reports by failing.
fn describe(fault: &Fault) -> Option<&'static str> {
    match fault {
        Fault::ConfigReadError => Some("it must be valid JSON, in UTF-8 without a byte-order mark"),
        Fault::CredentialDecodingError | Fault::CredentialMismatchError => {
            Some("its `auth` for this registry is damaged")
        }
        Fault::HelperCommunicationError | Fault::MalformedHelperResponse => {
            Some("the program that its `credsStore` or `credHelpers` names is missing, or does not work")
        }
        _ => None,
    }
}

impl Store {
    /// What `helm registry login` or `docker login` has recorded. Each file that is unusable adds a line to `faults`.
    fn recorded_login(&self, registry: &str, faults: &mut Vec<String>) -> Option<Credential> {
        let helm =
            self.env.path("HELM_REGISTRY_CONFIG").or(self.helm_config().map(|dir| dir.join("registry/config.json")));
        let docker = self.env.path("DOCKER_CONFIG").or(self.env.path("HOME").map(|home| home.join(".docker")));
        [helm, docker.map(|dir| dir.join("config.json"))].into_iter().flatten().find_map(|file| {
            let bytes = fs::read(&file).ok().filter(|bytes| !bytes.trim_ascii().is_empty())?;
            let found = docker_credential::get_credential_from_reader(&bytes[..], login_name(registry));
            let problem = found.as_ref().err().and_then(describe);
            faults.extend(problem.map(|problem| format!("no login was taken from {}: {problem}", file.display())));
            Some(match found.ok()? {
                DockerCredential::UsernamePassword(user, password) => Credential::Login { user, password },
                // Azure's registry, which issues these, takes one as the password of this user.
                DockerCredential::IdentityToken(password) => {
                    Credential::Login { user: "00000000-0000-0000-0000-000000000000".to_owned(), password }
                }
            })
        })
    }

    /// Asks the root of a registry's API what it takes to pull from one of its repositories, and gets that.
    pub(super) fn log_in(
        &self,
        registry: &str,
        api: &Url,
        repository: &str,
        faults: &mut Vec<String>,
    ) -> Result<Option<Credential>, Failure> {
        let answer = self.send(api, ANY_TYPE, None)?;
        let headers: Vec<_> = answer.headers().get_all(WWW_AUTHENTICATE).iter().collect();
        if headers.is_empty() {
            return Ok(None);
        }
        // A server that the registry redirects to has no say in where the login goes.
        let is_trusted = may_get_login(api) && answer.url().origin() == api.origin();
        let login = is_trusted.then(|| self.recorded_login(registry, faults)).flatten();
        let mut challenges =
            headers.iter().filter_map(|header| http_auth::parse_challenges(header.to_str().ok()?).ok()).flatten();
        let Some(bearer) = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("Bearer")) else {
            return Ok(login);
        };
        let no_token = || Error::new(format!("{registry} asks for a token, and issues none")).hint(HOW_TO_LOG_IN);
        let mut realm =
            parameter(&bearer, "realm").and_then(|realm| super::web_url(&realm).ok()).ok_or_else(no_token)?;
        realm
            .query_pairs_mut()
            .append_pair("scope", &format!("repository:{repository}:pull"))
            .extend_pairs(parameter(&bearer, "service").map(|service| ("service", service)));
        let issued = self.send(&realm, ANY_TYPE, login.as_ref().filter(|_| may_get_login(&realm)))?;
        let issued: Json = serde_json::from_slice(&self.read(issued, HOW_TO_LOG_IN)?).unwrap_or_default();
        let mut tokens = ["token", "access_token"].into_iter().filter_map(|field| issued[field].as_str());
        Ok(Some(Credential::Token(tokens.find(|token| !token.is_empty()).ok_or_else(no_token)?.to_owned())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_docker_hub_gets_the_login_for_docker_hub() {
        for registry in ["docker.io", "index.docker.io", "Registry-1.Docker.io"] {
            assert_eq!(login_name(registry), DOCKER_HUB_LOGIN);
        }
        for registry in ["notdocker.io", "my-docker.io", "other.docker.io", "docker.io.example.com", "docker.io:5000"] {
            assert_eq!(login_name(registry), registry);
        }
    }

    #[test]
    fn a_login_crosses_no_network_in_clear() {
        let may = |url: &str| may_get_login(&Url::parse(url).unwrap());
        assert!(may("https://example.com/token") && may("http://localhost:5000/token"));
        assert!(!may("http://example.com/token") && !may("http://localhost.example.com/token"));
    }
}
