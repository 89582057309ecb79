//! The way to an API server that this machine can reach.

use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http_body_util::{BodyExt, Limited};
use kube::client::AuthError;
use tokio::runtime::Runtime;

use super::wire::{Answer, Refusal, Request, Verb};
use super::{Connection, kubeconfig};
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;

const MAX_ANSWER_BYTES: usize = 256 << 20;
const METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

pub(super) struct Direct {
    client: kube::Client,
    /// The host and the port.
    pub(super) server: String,
    kubectl_hint: String,
    /// It has no thread of its own: whichever caller waits for an answer does the work.
    runtime: Option<Runtime>,
}

impl Direct {
    pub(super) fn open(connection: &Connection, env: &Environment) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Error::io("start", "the network client", &cause))?;
        let kubectl_hint = connection.kubectl_hint();
        let (client, server) = runtime.block_on(async {
            let mut config = kubeconfig::load(connection, env).await?;
            // kube's own retries know no deadline.
            config.default_retry = false;
            let authority = config.cluster_url.authority().map_or("", |authority| authority.as_str());
            let server = authority.rsplit('@').next().unwrap_or("").to_owned();
            Ok::<_, Error>((kube::Client::try_from(config).map_err(|cause| hopeless(&cause, &kubectl_hint))?, server))
        })?;
        Ok(Self { client, server, kubectl_hint, runtime: Some(runtime) })
    }

    pub(super) fn send(&self, request: &Request<'_>, limit: Duration) -> Result<Answer> {
        let (method, content_type) = match request.verb {
            Verb::Get | Verb::GetMetadata => ("GET", "application/json"),
            Verb::Create => ("POST", "application/json"),
            Verb::Delete => ("DELETE", "application/json"),
            Verb::Apply { .. } => ("PATCH", "application/apply-patch+yaml"),
            Verb::Patch { .. } => ("PATCH", "application/merge-patch+json"),
        };
        let message = http::Request::builder()
            .method(method)
            .uri(&request.path)
            .header(CONTENT_TYPE, content_type)
            .header(ACCEPT, if matches!(request.verb, Verb::GetMetadata) { METADATA } else { "application/json" })
            .header(USER_AGENT, crate::base::web::AGENT)
            .body(request.body.to_vec().into())
            .map_err(|cause| Error::new(format!("cannot make a request: {cause}")))?;
        let timed = async { tokio::time::timeout(limit, self.exchange(message)).await };
        let runtime = self.runtime.as_ref().expect("it is only taken on drop");
        runtime.block_on(timed).unwrap_or_else(|_| Ok(Answer::Lost("it does not answer".to_owned())))
    }

    async fn exchange(&self, message: http::Request<kube::client::Body>) -> Result<Answer> {
        let (head, body) = match self.client.send(message).await {
            Ok(response) => response.into_parts(),
            Err(cause) => return lost(&cause, &self.kubectl_hint),
        };
        let body = match Limited::new(body, MAX_ANSWER_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(cause) => return Ok(Answer::Lost(cause.to_string())),
        };
        let seconds = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Ok(match head.status.is_success() {
            true => Answer::Body(body.into()),
            false => Answer::Refused(Refusal::parse(head.status.as_u16(), seconds.map(Duration::from_secs), &body)),
        })
    }
}

impl Drop for Direct {
    /// A name lookup that hangs must not keep the program from ending.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn causes<'a>(error: &'a kube::Error) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &(dyn std::error::Error + 'static)), |error| error.source())
}

/// Tells a fault of the network from one that no retry mends.
fn lost(cause: &kube::Error, kubectl_hint: &str) -> Result<Answer> {
    let innermost = crate::base::web::root_cause(cause);
    if causes(cause).any(|cause| cause.is::<AuthError>()) {
        Err(hopeless(cause, kubectl_hint))
    } else if innermost.contains("certificate") || innermost.contains("Certificate") {
        Err(Error::new(format!("the server and the kubeconfig do not trust each other: {innermost}"))
            .hint("get a current kubeconfig for this cluster, and check `--context`"))
    } else {
        Ok(Answer::Lost(innermost))
    }
}

/// kube's own messages repeat what a credential plugin printed, which may be a token.
fn hopeless(cause: &kube::Error, kubectl_hint: &str) -> Error {
    let problem = match causes(cause).find_map(|cause| cause.downcast_ref::<AuthError>()) {
        Some(AuthError::AuthExecRun { cmd, out }) => {
            format!("its credential plugin `{cmd}` failed with {}", out.status)
        }
        Some(AuthError::AuthExecStart(cause)) => format!("its credential plugin does not start: {cause}"),
        Some(AuthError::AuthExecParse(_) | AuthError::AuthExec(_)) => {
            "its credential plugin printed no credential".to_owned()
        }
        _ if matches!(cause, kube::Error::ProxyProtocolUnsupported { .. }) => {
            "the proxy is neither HTTP nor SOCKS5".to_owned()
        }
        _ => cause.to_string(),
    };
    Error::new(format!("the kubeconfig cannot be used: {problem}")).hint(kubectl_hint)
}
