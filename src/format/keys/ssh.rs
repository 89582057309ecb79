//! The SSH key with which Flux pulls.

use secrecy::SecretString;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

use crate::base::diag::{Error, Result};

pub(crate) struct DeployKey {
    pub(crate) private: SecretString,
    /// One line, as in `authorized_keys`.
    pub(crate) public: String,
}

impl DeployKey {
    pub(crate) fn generate(comment: &str) -> Result<Self> {
        let pair = Ed25519Keypair::from_seed(&super::random()?);
        let attempt = || -> ssh_key::Result<Self> {
            let key = PrivateKey::new(pair.into(), comment)?;
            Ok(Self {
                private: key.to_openssh(LineEnding::LF)?.as_str().into(),
                public: key.public_key().to_openssh()?,
            })
        };
        attempt().map_err(|cause| Error::new(format!("cannot make an SSH key: {cause}")))
    }
}
