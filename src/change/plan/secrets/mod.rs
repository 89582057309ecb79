//! The user's secrets: where a cluster keeps them, and the text of their files after a change.

mod contents;
mod env_file;
mod holders;
mod import;
mod inventory;
pub(crate) mod manifest;
mod namespace;
mod readers;
pub(crate) mod resources;
mod secret_file;
mod store;

pub(crate) use contents::{Contents, DOCKER_CONFIG, pair_remark, random_value};
pub(crate) use env_file::Quotes;
pub(crate) use holders::{Holder, Holders};
pub(crate) use import::{Imported, Naming, secrets_in};
pub(crate) use inventory::{Listed, list};
pub(crate) use namespace::{NamespaceChoice, Namespaces};
pub(crate) use readers::AllowedRecipients;
pub(crate) use secret_file::{SecretFile, key_commands, public_key};
pub(crate) use store::{SecretName, Store, is_values_rule};
