//! Keys: age and PGP for SOPS, SSH for git, X.509 for TLS, and Ed25519 for CometBFT nodes.
//!
//! Private keys travel in `secrecy` types, which cannot be printed by accident.

mod age;
mod certificate;
mod gnupg;
mod keyring;
mod known_hosts;
mod node;
mod pgp;
mod pgp_ocb;
mod pgp_secret;
mod private;
pub(crate) mod private_key;
mod recipient;
mod ssh;

pub(crate) use certificate::Certificate;
pub(crate) use keyring::Keyring;
pub(crate) use known_hosts::host_keys;
pub(crate) use node::NodeKey;
pub(crate) use pgp::PgpKey;
pub(crate) use private::PrivateKey;
pub(crate) use recipient::{Recipient, RecipientId};
pub(crate) use ssh::DeployKey;

pub(crate) use self::age::AgeIdentity;
use crate::base::diag::{Error, Result};

/// Bytes from the operating system's generator.
pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|cause| Error::new(format!("the system gives no random numbers: {cause}")))?;
    Ok(bytes)
}
