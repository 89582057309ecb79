//! The SOPS file format: values encrypted one by one under a data key, which is wrapped for each recipient.

mod cipher;
mod file;
mod formats;
mod leaves;
mod metadata;
mod rules;
mod selection;

pub(crate) use file::{SopsFile, encrypt_manifest};
pub(crate) use formats::Format;
pub(crate) use rules::{CreationRules, RULES_FILE};

/// What is encrypted in a Kubernetes object. The rest must stay clear for kustomize to work on it.
pub(crate) const MANIFEST_FIELDS: &str = "^(data|stringData)$";
