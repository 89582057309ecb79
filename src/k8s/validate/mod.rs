//! Whether the API server would take an object.

mod builtin;
mod cel;
mod expressions;
mod flux;
mod forms;
mod generator;
mod metadata;
mod paths;
mod rule;
mod scalars;
mod structure;
#[cfg(test)]
mod tests;
mod unread;
mod versions;

use regex::Regex;

use self::structure::Validator;
pub(crate) use self::unread::IMAGE_VOLUMES;
use crate::base::diag::{Error, Gap, Span};
use crate::base::memo::Memo;
use crate::format::yaml::Node;
use crate::k8s::apis::{Apis, Lookup, Schema};

/// The patterns and CEL rules of schemas, each compiled once.
#[derive(Default)]
pub(crate) struct Compiled {
    patterns: Memo<Regex>,
    rules: cel::Rules,
}

pub(crate) struct Fault {
    pub(crate) kind: FaultKind,
    pub(crate) error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FaultKind {
    /// A value has another type than its schema.
    Type,
    /// Unknown here, but the cluster may run a later version.
    MaybeNewer,
    RemovedApi,
    MaybeRemovedApi,
    NoNamespace,
    /// The server takes it with a warning, or only some versions of it refuse it.
    Doubtful,
    Other,
}

#[derive(Default)]
pub(crate) struct Verdict {
    pub(crate) faults: Vec<Fault>,
    pub(crate) gaps: Vec<Gap>,
    pub(crate) lacks_schema: bool,
}

pub(crate) struct Validation<'a> {
    pub(crate) apis: &'a Apis<'a>,
    pub(crate) compiled: &'a Compiled,
    /// The object is merged into an existing one, and so need not be complete.
    pub(crate) is_partial: bool,
    /// Receives the places of the scalars whose type a schema has judged.
    pub(crate) judged: Option<&'a mut Vec<Span>>,
}

impl Validation<'_> {
    pub(crate) fn run(self, object: &Node) -> Verdict {
        let (mut verdict, api_version) = (Verdict::default(), object.get("apiVersion").unwrap_or(object));
        if ["apiVersion", "kind"].iter().any(|key| object.get(key).is_some_and(Node::has_unknown)) {
            return verdict;
        }
        let only = |kind: FaultKind, error: Error| Verdict {
            faults: vec![Fault { kind, error: error.or_at(&api_version.span) }],
            ..Verdict::default()
        };
        let lookup = self.apis.look_up(object);
        let is_from_catalog = matches!(lookup, Lookup::InCatalog(_));
        let (schema, is_namespaced, may_be_newer) = match lookup {
            Lookup::InCatalog(schema) => (Some(Schema::File(schema)), self.apis.is_namespaced(object), true),
            Lookup::Found { schema, is_namespaced, may_be_newer } => (Some(schema), is_namespaced, may_be_newer),
            Lookup::Removed(error) => return only(FaultKind::RemovedApi, error),
            Lookup::MaybeRemoved(error) => return only(FaultKind::MaybeRemovedApi, error),
            Lookup::NoSuchKind { error, may_be_newer: true } => return only(FaultKind::MaybeNewer, error),
            Lookup::NoSuchKind { error, .. } => return only(FaultKind::Other, error),
            Lookup::Unknown(gap) => {
                verdict.gaps.push(gap);
                verdict.lacks_schema = true;
                (None, self.apis.is_namespaced(object), false)
            }
        };
        if is_namespaced == Some(true) && object.namespace().is_empty() {
            let message = format!("the {} {} has no namespace, and Flux gives it none", object.kind(), object.name());
            let error = Error::at(&object.span, message)
                .hint("set `metadata.namespace`, the kustomization's `namespace`, or `targetNamespace`");
            verdict.faults.push(Fault { kind: FaultKind::NoNamespace, error });
        }
        let mut validator = Validator {
            partial: self.is_partial,
            may_be_newer,
            flux: Some(self.apis.flux()).filter(|_| may_be_newer),
            kubernetes: self.apis.kubernetes(),
            is_from_catalog,
            judged: self.judged,
            verdict,
            ..Validator::new(object.kind(), self.compiled)
        };
        validator.object(object, schema.as_ref());
        if is_from_catalog {
            versions::name_catalog(&mut validator.verdict);
        }
        generator::check(object, &mut validator);
        metadata::check_name(object, &mut validator);
        metadata::check_finalizers(object, &mut validator);
        metadata::check_exported(object, &mut validator);
        flux::check(object, self.apis.flux(), &mut validator);
        validator.verdict
    }
}
