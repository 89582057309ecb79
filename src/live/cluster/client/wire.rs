//! What goes to an API server and what comes back, by either way there.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;

use super::Address;
use crate::base::diag::Error;

pub(super) struct Request<'a> {
    pub(super) verb: Verb<'a>,
    /// With its query.
    pub(super) path: String,
    pub(super) body: &'a [u8],
}

#[derive(Clone, Copy)]
pub(super) enum Verb<'a> {
    Get,
    /// A list of which only the metadata is needed.
    GetMetadata,
    Create,
    Delete,
    Apply {
        dry_run: bool,
    },
    /// A merge patch.
    Patch {
        address: &'a Address,
        dry_run: bool,
    },
}

pub(super) enum Answer {
    Body(Vec<u8>),
    Refused(Refusal),
    /// The server was not reached, or the connection broke. It may work in a moment.
    Lost(String),
}

/// An answer other than success.
#[derive(Clone, Default)]
pub(crate) struct Refusal {
    pub(crate) code: u16,
    pub(super) retry_after: Option<Duration>,
    /// It may repeat any value of the object.
    pub(super) message: String,
    /// The fields at fault.
    pub(super) fields: Vec<String>,
}

/// Why a request did not succeed.
pub(crate) enum Fault {
    /// What was asked, completing "the server refuses to ...", and the answer.
    Refused(String, Refusal),
    /// There is no working way to the server.
    Broken(Error),
}

impl Refusal {
    pub(super) fn parse(code: u16, retry_after: Option<Duration>, body: &[u8]) -> Self {
        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let causes = status.details.and_then(|details| details.causes).unwrap_or_default();
        let fields = causes.into_iter().filter_map(|cause| cause.field).collect();
        Self { code, retry_after, message: status.message.unwrap_or_default(), fields }
    }

    /// Whether the same request may succeed in a moment.
    pub(super) fn is_passing(&self) -> bool {
        // The server answers 500 to an object that does not fit its schema, too.
        let is_our_fault = ["failed to create typed", "failed to convert", "cannot be handled as"];
        match self.code {
            408 | 429 | 502..=504 => true,
            409 => self.message.contains("has been modified"),
            500 => !is_our_fault.iter().any(|sign| self.message.contains(sign)),
            _ => false,
        }
    }

    /// Whether the user lacks a permission, as against an admission rule that dislikes the object.
    pub(crate) fn is_denial(&self) -> bool {
        self.code == 403 && self.message.contains("is forbidden: User \"") && self.message.contains("\" cannot ")
    }

    /// Whether the server gave up before it looked at the live object, so that it can repeat only what was sent.
    pub(in crate::live::cluster) fn is_about_the_request(&self) -> bool {
        ["failed to create typed patch object", "failed calling webhook"].iter().any(|sign| self.message.contains(sign))
    }

    /// Drops the message, which could repeat a secret. A denial is made before the object is even read.
    pub(in crate::live::cluster) fn without_values(mut self) -> Self {
        if !self.is_denial() && self.code != 401 && !self.message.is_empty() {
            let is_immutable = self.message.contains("immutable");
            let place = match &self.fields[..] {
                [] => String::new(),
                fields => {
                    format!(" about {}{}", fields.join(", "), if is_immutable { ", which is immutable," } else { "" })
                }
            };
            self.message = format!("its message{place} is not shown, since it may hold a secret");
        }
        self
    }

    pub(crate) fn describe(&self) -> String {
        let name = http::StatusCode::from_u16(self.code).ok().and_then(|code| code.canonical_reason()).unwrap_or("");
        [format!("{} {name}", self.code), self.message.clone()].join(": ").trim_end_matches([':', ' ']).to_owned()
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Broken(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let (doing, refusal) = match fault {
            Fault::Broken(error) => return error,
            Fault::Refused(doing, refusal) => (doing, refusal),
        };
        let hint = match refusal.code {
            401 => "log in again, or check the kubeconfig's credentials",
            _ if refusal.is_denial() => "pass the `--context` of a user who has that permission",
            408 | 429 | 502..=504 => "the server is busy or down; run the command again later",
            422 => "correct the object, and run the command again; `gen check` may tell more",
            _ => "fix the error that the server reports, and run the command again",
        };
        Error::new(format!("the server refuses to {doing}")).note(refusal.describe()).hint(hint)
    }
}
