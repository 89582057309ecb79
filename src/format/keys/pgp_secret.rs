//! A PGP private key in memory, which decrypts without GnuPG.

use std::io::Read;

use secrecy::{SecretSlice, SecretString};
use sequoia_openpgp::cert::CertParser;
use sequoia_openpgp::crypto::{KeyPair, SessionKey};
use sequoia_openpgp::packet::{PKESK, SKESK};
use sequoia_openpgp::parse::Parse;
use sequoia_openpgp::parse::stream::{DecryptionHelper, DecryptorBuilder, MessageStructure, VerificationHelper};
use sequoia_openpgp::policy::StandardPolicy;
use sequoia_openpgp::serialize::SerializeInto;
use sequoia_openpgp::types::SymmetricAlgorithm;
use sequoia_openpgp::{Cert, KeyHandle};

use super::PgpKey;
use super::pgp_ocb::OcbMessage;
use crate::base::diag::{Error, Result};

/// A message holds a data key or a share of one. Anything much longer is not worth unpacking.
const MAX_MESSAGE_BYTES: u64 = 1024;

pub(super) struct PgpSecret {
    pub(super) public: PgpKey,
    /// The key alone, armoured.
    pub(super) text: SecretString,
    decrypting: Vec<KeyPair>,
}

pub(super) fn damaged() -> Error {
    Error::new("this is not a whole PGP private key")
        .hint("write it again with `gpg --export-secret-keys --armor FINGERPRINT`")
}

impl PgpSecret {
    /// Every key of a file, armoured or not.
    pub(super) fn parse_all(bytes: &[u8]) -> Result<Vec<Self>> {
        let certs = CertParser::from_bytes(bytes).map_err(|_| damaged())?;
        certs.map(|cert| Self::new(cert.map_err(|_| damaged())?)).collect()
    }

    fn new(cert: Cert) -> Result<Self> {
        let public = PgpKey::from_cert(cert.clone())?;
        let id = public.id();
        let refuse = |problem: &str, hint: &str| Error::new(format!("the PGP key {id} {problem}")).hint(hint);
        // Without the fingerprint, gpg exports every private key that the user has.
        let export = format!("export it with `gpg --export-secret-keys --armor {id}`");
        if !cert.is_tsk() {
            return Err(refuse("has no private part here", &export));
        }
        // An expired or revoked key still opens what was encrypted to it.
        let policy = StandardPolicy::new();
        let keys = cert.keys().with_policy(&policy, None).supported().for_transport_encryption();
        let keys: Vec<_> = keys.for_storage_encryption().secret().map(|key| key.key().clone()).collect();
        if keys.is_empty() {
            return Err(refuse(
                "has no encryption key",
                &format!("add one with `gpg --quick-add-key {id} default encr`, and {export}"),
            ));
        }
        let decrypting: Vec<KeyPair> = keys.into_iter().filter_map(|key| key.into_keypair().ok()).collect();
        if decrypting.is_empty() {
            return Err(refuse(
                "has a passphrase, which neither Flux nor gen can enter",
                &format!(
                    "set GNUPGHOME to an empty folder, `gpg --import` the file there, give it an empty passphrase with `gpg --passwd {id}`, and {export}"
                ),
            ));
        }
        let armoured = cert.as_tsk().armored().to_vec().map_err(|_| damaged())?;
        Ok(Self { public, text: String::from_utf8_lossy(&armoured).into_owned().into(), decrypting })
    }

    pub(super) fn decrypt(&self, armoured: &str) -> Option<SecretSlice<u8>> {
        if let Some(message) = OcbMessage::parse(armoured) {
            return self.session_keys(&message.wrapped_keys, None).find_map(|(_, key)| message.open(&key));
        }
        let policy = StandardPolicy::new();
        let message = DecryptorBuilder::from_bytes(armoured).ok()?.buffer_size(MAX_MESSAGE_BYTES as usize);
        read_data_key(message.with_policy(&policy, None, self).ok()?)
    }

    /// Those of a message that are wrapped for this key.
    fn session_keys(
        &self,
        wrapped_keys: &[PKESK],
        algorithm: Option<SymmetricAlgorithm>,
    ) -> impl Iterator<Item = (Option<SymmetricAlgorithm>, SessionKey)> {
        wrapped_keys.iter().flat_map(move |wrapped| {
            let is_meant =
                |pair: &&KeyPair| wrapped.recipient().is_none_or(|to| to.aliases(pair.public().key_handle()));
            self.decrypting
                .iter()
                .filter(is_meant)
                .filter_map(move |pair| wrapped.decrypt(&mut pair.clone(), algorithm))
        })
    }
}

pub(super) fn read_data_key(message: impl Read) -> Option<SecretSlice<u8>> {
    let mut plaintext = Vec::new();
    message.take(MAX_MESSAGE_BYTES).read_to_end(&mut plaintext).ok()?;
    Some(plaintext.into())
}

impl DecryptionHelper for &PgpSecret {
    fn decrypt(
        &mut self,
        wrapped_keys: &[PKESK],
        _: &[SKESK],
        algorithm: Option<SymmetricAlgorithm>,
        open: &mut dyn FnMut(Option<SymmetricAlgorithm>, &SessionKey) -> bool,
    ) -> sequoia_openpgp::Result<Option<Cert>> {
        match self.session_keys(wrapped_keys, algorithm).any(|(algorithm, key)| open(algorithm, &key)) {
            true => Ok(None),
            false => Err(sequoia_openpgp::Error::MissingSessionKey("the message is for another key".to_owned()).into()),
        }
    }
}

/// sops does not sign its messages.
impl VerificationHelper for &PgpSecret {
    fn get_certs(&mut self, _: &[KeyHandle]) -> sequoia_openpgp::Result<Vec<Cert>> {
        Ok(Vec::new())
    }

    fn check(&mut self, _: MessageStructure<'_>) -> sequoia_openpgp::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;
    use sequoia_openpgp::armor;

    use super::*;

    /// GnuPG 2.5 has made this throwaway key, and the messages.
    const KEY: &[u8] = include_bytes!("../../../fixtures/gnupg-2.5/key.asc");
    const DEFAULT: &str = include_str!("../../../fixtures/gnupg-2.5/default.asc");
    /// With `--chunk-size 6 --cipher-algo AES128 -z0`.
    const CHUNKS: &str = include_str!("../../../fixtures/gnupg-2.5/chunks.asc");

    #[test]
    fn what_a_recent_gnupg_has_encrypted_opens() {
        let key = PgpSecret::parse_all(KEY).unwrap().remove(0);
        assert_eq!(key.decrypt(DEFAULT).unwrap().expose_secret(), b"a data key, of thirty-two bytes.");
        assert_eq!(key.decrypt(CHUNKS).unwrap().expose_secret(), format!("{:0200}", 7).as_bytes());
    }

    #[test]
    fn an_ocb_packet_that_is_changed_or_cut_does_not_open() {
        let (key, mut bytes) = (PgpSecret::parse_all(KEY).unwrap().remove(0), Vec::new());
        armor::Reader::from_bytes(DEFAULT.as_bytes(), None).read_to_end(&mut bytes).unwrap();
        let opens = |bytes: &[u8]| {
            let mut writer = armor::Writer::new(Vec::new(), armor::Kind::Message).unwrap();
            std::io::Write::write_all(&mut writer, bytes).unwrap();
            key.decrypt(str::from_utf8(&writer.finalize().unwrap()).unwrap()).is_some()
        };
        assert!(opens(&bytes));
        // The wrapped key comes first.
        for position in 2 + usize::from(bytes[1])..bytes.len() {
            let mut changed = bytes.clone();
            changed[position] ^= 1;
            assert!(!opens(&changed) && !opens(&bytes[..position]), "{position}");
        }
    }
}
