//! A chart's values.schema.json.

use std::cell::Cell;
use std::rc::Rc;

use boon::{CompileError, Compiler, ErrorKind, SchemaIndex, Schemas, UrlLoader, ValidationError};
use serde_json::Value as Json;

use crate::base::diag::{Error, Result};
use crate::format::yaml;

const URL: &str = "file:///values.schema.json";

pub(super) enum Schema {
    Compiled(Schemas, SchemaIndex),
    /// It breaks the rules for schemas, which only newer versions of Helm enforce.
    Invalid(Error),
    /// Why gen cannot check values against it.
    Unusable(&'static str),
}

pub(super) struct Violation {
    /// Keys, and positions in lists.
    pub(super) path: Vec<String>,
    pub(super) message: String,
    /// It is about which keys a mapping has, and not about their values.
    pub(super) is_about_keys: bool,
}

/// Reads no file and asks no server. Helm takes a URN that it does not know for a schema that allows all.
struct Offline(Rc<Cell<bool>>);

impl UrlLoader for Offline {
    fn load(&self, url: &str) -> Result<Json, Box<dyn std::error::Error>> {
        self.0.set(self.0.get() || !url.starts_with("urn:"));
        if url.starts_with("urn:") { Ok(true.into()) } else { Err("it is elsewhere".into()) }
    }
}

impl Schema {
    pub(super) fn compile(bytes: &[u8]) -> Result<Self> {
        yaml::require_small_json(bytes, &<_>::default()).map_err(|error| error.about("values.schema.json"))?;
        let json = serde_json::from_str(&String::from_utf8_lossy(bytes)).map_err(|cause| {
            Error::new(format!("values.schema.json is not valid JSON: {cause}")).hint("correct that file of the chart")
        })?;
        let (mut compiler, mut schemas, is_remote) = (Compiler::new(), Schemas::new(), Rc::default());
        compiler.use_loader(Box::new(Offline(Rc::clone(&is_remote))));
        let invalid = |problem: String| {
            Ok(Self::Invalid(Error::new(format!("values.schema.json is not a valid schema: {problem}")).hint(
                "correct that file of the chart, or set `disableSchemaValidation: true` under both `install` and `upgrade`",
            )))
        };
        let compiled = match compiler.add_resource(URL, json) {
            Ok(()) => compiler.compile(URL, &mut schemas),
            Err(error) => Err(error),
        };
        match compiled {
            Ok(index) => Ok(Self::Compiled(schemas, index)),
            Err(_) if is_remote.get() => Ok(Self::Unusable("it refers to a schema that is elsewhere")),
            Err(CompileError::JsonPointerNotFound(place)) => {
                invalid(format!("it has no `{}`", place.trim_start_matches(URL)))
            }
            Err(CompileError::ValidationError { src, .. }) if !is_about_format(&src) => {
                let mut found = Vec::new();
                collect(&src, &mut found);
                let said =
                    found.iter().take(1).map(|fault| format!("at `/{}`, {}", fault.path.join("/"), fault.message));
                invalid(said.collect())
            }
            Err(_) => Ok(Self::Unusable("gen cannot compile it")),
        }
    }

    pub(super) fn violations(&self, values: &Json) -> Result<Vec<Violation>, &'static str> {
        let mut found = Vec::new();
        match self {
            Self::Compiled(schemas, index) => {
                schemas.validate(values, *index).err().iter().for_each(|error| collect(error, &mut found))
            }
            Self::Invalid(_) => return Err("it is not valid, which this version of Helm may overlook"),
            Self::Unusable(why) => return Err(why),
        }
        Ok(found)
    }
}

/// Helm's library takes other regular expressions and URLs than ours.
fn is_about_format(error: &ValidationError<'_, '_>) -> bool {
    matches!(error.kind, ErrorKind::Format { .. }) || error.causes.iter().any(is_about_format)
}

fn collect(error: &ValidationError<'_, '_>, found: &mut Vec<Violation>) {
    let message = match &error.kind {
        ErrorKind::Group | ErrorKind::Schema { .. } | ErrorKind::Reference { .. } | ErrorKind::AllOf => {
            return error.causes.iter().for_each(|cause| collect(cause, found));
        }
        // These would quote the value, which may be a credential.
        ErrorKind::Pattern { want, .. } => format!("it does not match the pattern `{want}`"),
        ErrorKind::Format { want, .. } => format!("it is no valid {want}"),
        ErrorKind::AnyOf | ErrorKind::OneOf(None) => "it has none of the forms that are allowed".to_owned(),
        other => other.to_string(),
    };
    let pointer = error.instance_location.to_string();
    let path: Vec<String> = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect();
    match &error.kind {
        ErrorKind::AdditionalProperties { got } => found.extend(got.iter().map(|key| Violation {
            path: [&path[..], &[key.to_string()]].concat(),
            message: "there is no such value".to_owned(),
            is_about_keys: true,
        })),
        kind => found.push(Violation { path, message, is_about_keys: matches!(kind, ErrorKind::Required { .. }) }),
    }
}
