//! The SOPS file format: values encrypted one by one under a data key, which is wrapped for each recipient.

mod cipher;
pub(crate) mod ciphertext;
mod cloud;
mod content;
mod file;
mod formats;
mod groups;
mod leaves;
mod metadata;
mod open;
mod policy;
mod program;
mod rules;
mod selection;
mod shamir;
mod wrap;

pub(crate) use content::{any_text, has_content};
pub(crate) use file::SopsFile;
pub(crate) use formats::{Format, require_line_feeds};
pub(crate) use open::{OpenFile, encrypt_manifest};
pub(crate) use policy::Policy;
pub(crate) use rules::{CreationRule, CreationRules, RULES_FILE};

/// The remedy for a file that is damaged.
const HOW_TO_RESTORE: &str = "restore its last good version with `git checkout COMMIT -- FILE`, \
                              where COMMIT is HEAD unless the damage is committed";

/// What is encrypted in a Kubernetes object. The rest must stay clear for kustomize to work on it.
pub(crate) const MANIFEST_FIELDS: &str = "^(data|stringData)$";
