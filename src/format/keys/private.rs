//! Private keys that gen was handed, such as a cluster's, and that it holds in memory.

use std::sync::Arc;

use secrecy::{SecretSlice, SecretString};

use super::pgp_secret::{self, PgpSecret};
use super::{AgeIdentity, Recipient, RecipientId};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree;

const PGP_BEGIN: &str = "-----BEGIN PGP PRIVATE KEY BLOCK-----";
const PGP_END: &str = "-----END PGP PRIVATE KEY BLOCK-----";

/// An age identity or a PGP key. A copy is cheap.
#[derive(Clone)]
pub(crate) struct PrivateKey(Arc<Kind>);

enum Kind {
    Age(AgeIdentity),
    Pgp(Box<PgpSecret>),
}

impl PrivateKey {
    /// The keys of a file, at least one: age identities, an SSH key, or PGP keys. None may have a passphrase.
    pub(crate) fn parse_all(bytes: &[u8], file: &Span) -> Result<Vec<Self>> {
        let pgp = |bytes: &[u8]| -> Result<Vec<Self>> {
            let keys = PgpSecret::parse_all(bytes).map_err(|error| error.or_at(file))?;
            Ok(keys.into_iter().map(|key| Self(Arc::new(Kind::Pgp(Box::new(key))))).collect())
        };
        let keys = match tree::decode(bytes, file) {
            Err(_) => pgp(bytes)?,
            Ok(text) if text.contains("-----BEGIN PGP") || text.contains(PGP_END) => {
                // What is left of a key that was cut short may parse, without its subkeys.
                if text.matches(PGP_BEGIN).count() != text.matches(PGP_END).count() {
                    return Err(pgp_secret::damaged().or_at(file));
                }
                let blocks = text.split_inclusive(PGP_END).filter(|block| block.contains("-----BEGIN PGP"));
                blocks.map(|block| pgp(block.as_bytes())).collect::<Result<Vec<_>>>()?.concat()
            }
            Ok(text) if text.contains("PRIVATE KEY-----") => {
                vec![AgeIdentity::from_ssh(&text).map_err(|error| error.or_at(file))?.into()]
            }
            Ok(text) => AgeIdentity::parse_all(&text, file).map(|key| key.map(Self::from)).collect::<Result<_>>()?,
        };
        if keys.is_empty() {
            return Err(Error::at(file, "there is no private key in the file")
                .hint("give a file with `AGE-SECRET-KEY-1...`, or an armoured PGP private key"));
        }
        Ok(keys)
    }

    /// The public part.
    pub(crate) fn recipient(&self) -> Recipient {
        match &*self.0 {
            Kind::Age(identity) => Recipient::Age(identity.id().to_string()),
            Kind::Pgp(key) => Recipient::Pgp(Box::new(key.public.clone())),
        }
    }

    /// The text of a file that holds this key alone.
    pub(crate) fn text(&self) -> &SecretString {
        match &*self.0 {
            Kind::Age(identity) => &identity.text,
            Kind::Pgp(key) => &key.text,
        }
    }

    /// Whether this is the key that a file names.
    pub(crate) fn is_named(&self, id: &RecipientId) -> bool {
        match &*self.0 {
            Kind::Age(identity) => identity.id() == *id,
            Kind::Pgp(key) => key.public.is_named(id),
        }
    }

    pub(super) fn decrypt(&self, armoured: &str) -> Option<SecretSlice<u8>> {
        match &*self.0 {
            Kind::Age(identity) => identity.decrypt(armoured),
            Kind::Pgp(key) => key.decrypt(armoured),
        }
    }
}

impl From<AgeIdentity> for PrivateKey {
    fn from(identity: AgeIdentity) -> Self {
        Self(Arc::new(Kind::Age(identity)))
    }
}
