//! age recipients and identities.

#![expect(deprecated, reason = "the crate prefers post-quantum keys, which Flux 2.8 and older sops cannot use")]

use std::io::{Read, Write};

use age::armor::{ArmoredReader, ArmoredWriter, Format};
use secrecy::{ExposeSecret, SecretSlice, SecretString};

use super::RecipientId;
use crate::base::diag::{Error, Result, Span};

pub(super) fn recipient(text: &str) -> Option<Box<dyn age::Recipient>> {
    fn boxed<R: age::Recipient + std::str::FromStr + 'static>(text: &str) -> Option<Box<dyn age::Recipient>> {
        Some(Box::new(text.parse::<R>().ok()?))
    }
    boxed::<age::x25519::Recipient>(text)
        .or_else(|| boxed::<age::pq::Recipient>(text))
        .or_else(|| boxed::<age::ssh::Recipient>(text))
}

pub(super) fn encrypt(to: &str, plaintext: &[u8]) -> Result<String> {
    let attempt = || -> Result<String, Box<dyn std::error::Error>> {
        let recipient = recipient(to).ok_or("it is not a valid recipient")?;
        let armour = ArmoredWriter::wrap_output(Vec::new(), Format::AsciiArmor)?;
        let mut writer = age::Encryptor::with_recipients(std::iter::once(&*recipient))?.wrap_output(armour)?;
        writer.write_all(plaintext)?;
        Ok(String::from_utf8(writer.finish()?.finish()?)?)
    };
    attempt().map_err(|cause| Error::new(format!("cannot encrypt to {to}: {cause}")))
}

pub(crate) struct AgeIdentity {
    key: Box<dyn age::Identity + Send + Sync>,
    public: String,
    /// A key file that holds this identity alone.
    pub(super) text: SecretString,
}

impl AgeIdentity {
    /// A new X25519 identity, and the text of a key file that holds it.
    pub(crate) fn generate() -> (Self, SecretString) {
        let key = age::x25519::Identity::generate();
        let identity = Self::native(key.to_public().to_string(), key.to_string().expose_secret(), key);
        let text = identity.text.clone();
        (identity, text)
    }

    fn native(public: String, word: &str, key: impl age::Identity + Send + Sync + 'static) -> Self {
        Self { text: format!("# public key: {public}\n{word}\n").into(), key: Box::new(key), public }
    }

    /// Each identity in the text of a key file, or why gen cannot use it.
    pub(crate) fn parse_all(text: &str, file: &Span) -> impl Iterator<Item = Result<Self>> {
        let lines = text.lines().flat_map(|line| line.split('\r')).enumerate();
        let lines = lines.filter(|(_, line)| !line.trim_start().starts_with('#'));
        lines.flat_map(move |(index, line)| {
            line.split_whitespace()
                .map(move |word| Self::parse(word).map_err(|error| error.or_at(&file.below(index + 1))))
        })
    }

    fn parse(word: &str) -> Result<Self> {
        if let Ok(key) = word.parse::<age::x25519::Identity>() {
            Ok(Self::native(key.to_public().to_string(), word, key))
        } else if let Ok(key) = word.parse::<age::pq::Identity>() {
            Ok(Self::native(key.to_public().to_string(), word, key))
        } else if word.starts_with("AGE-PLUGIN-") {
            Err(Error::new("this identity needs an age plugin, which gen does not run")
                .hint("use a plain identity here, as `age-keygen` makes it"))
        } else if word == "-----BEGIN" {
            Err(Error::new("the key file has a passphrase, or holds another kind of key than age's")
                .hint("give plain identities, as `age --decrypt FILE` prints them; the path of an SSH key belongs in SOPS_AGE_SSH_PRIVATE_KEY_FILE"))
        } else {
            Err(Error::new("this is not an age identity")
                .hint("each line must be a comment or a whole `AGE-SECRET-KEY-1...`"))
        }
    }

    /// An SSH private key without a passphrase.
    pub(super) fn from_ssh(text: &str) -> Result<Self> {
        let attempt = || {
            let key = age::ssh::Identity::from_buffer(text.as_bytes(), None)
                .ok()
                .filter(|key| matches!(key, age::ssh::Identity::Unencrypted(_)))?;
            let public = age::ssh::Recipient::try_from(key.clone()).ok()?.to_string();
            Some(Self { public, key: Box::new(key), text: text.into() })
        };
        attempt().ok_or_else(|| {
            Error::new("an SSH key has a passphrase, or is of a type that age cannot use")
                .hint("use an ssh-ed25519 or ssh-rsa key without a passphrase")
        })
    }

    pub(crate) fn id(&self) -> RecipientId {
        RecipientId::age(&self.public)
    }

    pub(super) fn decrypt(&self, armoured: &str) -> Option<SecretSlice<u8>> {
        let decryptor = age::Decryptor::new_buffered(ArmoredReader::new(armoured.as_bytes())).ok()?;
        let mut plaintext = Vec::new();
        decryptor.decrypt(std::iter::once(&*self.key as &dyn age::Identity)).ok()?.read_to_end(&mut plaintext).ok()?;
        Some(plaintext.into())
    }
}
