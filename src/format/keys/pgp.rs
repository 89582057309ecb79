//! PGP keys, and messages to them, in the forms that GnuPG 2.2 and sops can read: version 4 keys and SEIPDv1.

use std::io::Write;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use secrecy::SecretString;
use sequoia_openpgp::cert::{CertBuilder, CipherSuite};
use sequoia_openpgp::packet::key::{Key, PublicParts, UnspecifiedRole};
use sequoia_openpgp::parse::Parse;
use sequoia_openpgp::policy::StandardPolicy;
use sequoia_openpgp::serialize::SerializeInto;
use sequoia_openpgp::serialize::stream::{Armorer, Encryptor, LiteralWriter, Message, Recipient};
use sequoia_openpgp::types::{Features, KeyFlags, RevocationStatus};
use sequoia_openpgp::{Cert, Profile};

use super::RecipientId;
use crate::base::diag::{Error, Result};

/// A new key is dated this far back, because GnuPG refuses a key from the future and clocks differ.
const BACKDATING: Duration = Duration::from_secs(24 * 3600);

/// The public part of a key.
#[derive(Clone)]
pub(crate) struct PgpKey {
    cert: Arc<Cert>,
    /// Checking the signatures costs more than encrypting does, so it is done once for all copies.
    encryption_keys: Arc<OnceLock<Result<Vec<Subkey>>>>,
}

type Subkey = Key<PublicParts, UnspecifiedRole>;

fn old_format_only() -> Features {
    Features::empty().set_seipdv1()
}

impl PgpKey {
    /// A key that never expires and has no passphrase, as Flux needs it, with its armoured private part.
    pub(crate) fn generate(user_id: &str) -> Result<(Self, SecretString)> {
        let attempt = || -> sequoia_openpgp::Result<(Self, SecretString)> {
            let (cert, _revocation) = CertBuilder::new()
                .set_profile(Profile::RFC4880)?
                .set_features(old_format_only())?
                .set_cipher_suite(CipherSuite::Cv25519)
                .set_creation_time(SystemTime::now() - BACKDATING)
                .set_validity_period(None)
                .add_userid(user_id)
                .add_subkey(KeyFlags::empty().set_transport_encryption().set_storage_encryption(), None, None)
                .generate()?;
            let private = String::from_utf8(cert.as_tsk().armored().to_vec()?)?;
            Ok((Self::public_part(cert), private.into()))
        };
        attempt().map_err(|cause| Error::new(format!("cannot make a PGP key: {cause}")))
    }

    /// Reads one key, armoured or not. Private parts are dropped.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        let cert = Cert::from_bytes(bytes).map_err(|_| {
            Error::new("the PGP key is damaged, or there is more than one")
                .hint("write it again with `gpg --export --armor FINGERPRINT`")
        })?;
        Self::from_cert(cert)
    }

    fn public_part(cert: Cert) -> Self {
        Self { cert: Arc::new(cert.strip_secret_key_material()), encryption_keys: Arc::default() }
    }

    pub(super) fn from_cert(cert: Cert) -> Result<Self> {
        if cert.primary_key().key().version() != 4 {
            return Err(Error::new("sops and GnuPG work only with version 4 PGP keys").hint("use such a key, or age"));
        }
        Ok(Self::public_part(cert))
    }

    pub(crate) fn id(&self) -> RecipientId {
        RecipientId::Pgp(self.cert.fingerprint().to_hex())
    }

    /// Whether a file means this key. It may name a subkey.
    pub(crate) fn is_named(&self, id: &RecipientId) -> bool {
        self.cert.keys().any(|key| RecipientId::Pgp(key.key().fingerprint().to_hex()).names(id))
    }

    pub(crate) fn armoured(&self) -> Result<String> {
        let bytes = self
            .cert
            .armored()
            .to_vec()
            .map_err(|cause| Error::new(format!("cannot write the PGP key {}: {cause}", self.id())))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn cannot_encrypt(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("cannot encrypt to the PGP key {}: {cause}", self.id()))
    }

    fn find_encryption_keys(&self) -> Result<Vec<Subkey>> {
        let (policy, id) = (StandardPolicy::new(), self.id());
        let refuse = |cause: &str, command: &str| {
            self.cannot_encrypt(cause).hint(format!(
                "have its owner run `gpg {command}` and `gpg --export --armor {id}`; use that export, also in place of keys/{id}.asc if that exists"
            ))
        };
        // This also signs the key anew, with a current algorithm.
        let renew = format!("--quick-set-expire {id} 2y");
        let cert = self.cert.with_policy(&policy, None).map_err(|cause| refuse(&cause.to_string(), &renew))?;
        if matches!(cert.revocation_status(), RevocationStatus::Revoked(_)) {
            return Err(self.cannot_encrypt("it is revoked").hint(format!(
                "use a new key of its owner; if this one is an operator's, take it off with `gen key remove {id}`"
            )));
        }
        cert.alive().map_err(|_| refuse("it has expired", &renew))?;
        let keys = cert.keys().supported().alive().revoked(false).for_transport_encryption().for_storage_encryption();
        let keys: Vec<Subkey> = keys.map(|key| key.key().clone()).collect();
        if keys.is_empty() {
            return Err(refuse(
                "it has no encryption subkey that is still valid",
                &format!("--quick-add-key {id} default encr"),
            ));
        }
        Ok(keys)
    }

    pub(super) fn encrypt(&self, plaintext: &[u8]) -> Result<String> {
        let keys = self.encryption_keys.get_or_init(|| self.find_encryption_keys()).as_ref().map_err(Error::clone)?;
        let attempt = || -> Result<String, Box<dyn std::error::Error>> {
            let recipients = keys
                .iter()
                .map(|key| Recipient::new(old_format_only(), sequoia_openpgp::KeyHandle::from(key.keyid()), key));
            let mut armoured = Vec::new();
            let message =
                Encryptor::for_recipients(Armorer::new(Message::new(&mut armoured)).build()?, recipients).build()?;
            let mut message = LiteralWriter::new(message).build()?;
            message.write_all(plaintext)?;
            message.finalize()?;
            Ok(String::from_utf8(armoured)?)
        };
        attempt().map_err(|cause| self.cannot_encrypt(cause))
    }
}
