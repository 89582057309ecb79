//! One value as `ENC[AES256_GCM,data:...,iv:...,tag:...,type:...]`.

use aes_gcm::aead::consts::U32;
use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::aes::Aes256;
use aes_gcm::{Aes256Gcm, AesGcm};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretBox};

use super::ciphertext::START;
use crate::base::diag::Result;
use crate::format::keys;
use crate::format::yaml::{Scalar, Typed};

/// sops writes 32-byte IVs, where GCM's usual length is 12.
type LongIv = AesGcm<Aes256, U32>;
const TAG_BYTES: usize = 16;

/// The plaintext of a value, which is also what the MAC covers, with the name of its type.
#[derive(PartialEq)]
pub(super) struct Plain {
    pub(super) bytes: Vec<u8>,
    pub(super) kind: &'static str,
}

impl Plain {
    pub(super) fn text(text: &str, kind: &'static str) -> Self {
        Self { bytes: text.into(), kind }
    }

    /// `None` for null, which is neither encrypted nor covered by the MAC.
    pub(super) fn of(value: &Typed<'_>) -> Option<Self> {
        Some(match value {
            Typed::Null => return None,
            Typed::Bool(flag) => Self::text(if *flag { "True" } else { "False" }, "bool"),
            // sops has only floats for numbers past 64 bits.
            Typed::Int(number) if i64::try_from(*number).is_err() => Self::text(&(*number as f64).to_string(), "float"),
            Typed::Int(number) => Self::text(&number.to_string(), "int"),
            Typed::Float(number) if number.is_infinite() => {
                Self::text(if *number > 0.0 { "+Inf" } else { "-Inf" }, "float")
            }
            Typed::Float(number) => Self::text(&number.to_string(), "float"),
            Typed::Time(text) => Self::text(text, "time"),
            Typed::Str(text) => Self::text(text, "str"),
        })
    }

    /// `None` if the bytes are not of the type.
    pub(super) fn to_scalar(&self) -> Option<Scalar> {
        let Ok(text) = str::from_utf8(&self.bytes) else { return Some(Scalar::binary(&self.bytes)) };
        Some(match self.kind {
            "int" => Typed::Int(text.parse().ok()?).into(),
            "float" => Typed::Float(text.parse().ok()?).into(),
            "bool" => Typed::Bool(text.to_ascii_lowercase().parse().ok()?).into(),
            "time" => Scalar::plain(text),
            _ => Scalar::string(text),
        })
    }
}

pub(super) struct DataKey(SecretBox<[u8; 32]>);

impl Clone for DataKey {
    fn clone(&self) -> Self {
        Self(Box::new(*self.bytes()).into())
    }
}

impl DataKey {
    pub(super) fn generate() -> Result<Self> {
        Ok(Self(Box::new(keys::random()?).into()))
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(Self(Box::new(<[u8; 32]>::try_from(bytes).ok()?).into()))
    }

    pub(super) fn bytes(&self) -> &[u8; 32] {
        self.0.expose_secret()
    }

    /// `context` binds the value to its place in the file. Empty text stays empty.
    pub(super) fn encrypt_value(&self, plain: &Plain, context: &str) -> Result<String> {
        Ok(if plain.bytes.is_empty() { String::new() } else { self.encrypt_with(plain, context, keys::random()?) })
    }

    fn encrypt_with(&self, plain: &Plain, context: &str, iv: [u8; 32]) -> String {
        let payload = Payload { msg: &plain.bytes, aad: context.as_bytes() };
        let encrypted =
            LongIv::new(self.bytes().into()).encrypt(&iv.into(), payload).expect("files are far below GCM's limit");
        let (data, tag) = encrypted.split_at(encrypted.len() - TAG_BYTES);
        let [data, iv, tag] = [data, &iv, tag].map(|bytes| BASE64_STANDARD.encode(bytes));
        format!("{START}data:{data},iv:{iv},tag:{tag},type:{}]", plain.kind)
    }

    /// `None` unless the text was sealed with this key in this context.
    pub(super) fn open(&self, encrypted: &str, context: &str) -> Option<Plain> {
        if encrypted.is_empty() {
            return Some(Plain::text("", "str"));
        }
        let (data, rest) = encrypted.strip_prefix(START)?.strip_prefix("data:")?.split_once(",iv:")?;
        let (iv, rest) = rest.split_once(",tag:")?;
        let (tag, kind) = rest.strip_suffix(']')?.split_once(",type:")?;
        let kind =
            ["str", "int", "float", "bool", "time", "bytes", "comment"].into_iter().find(|known| *known == kind)?;
        let [data, iv, tag] = [data, iv, tag].map(|part| BASE64_STANDARD.decode(part).ok());
        let (message, iv) = ([data?, tag?].concat(), iv?);
        let payload = Payload { msg: &message, aad: context.as_bytes() };
        let bytes = match iv.len() {
            12 => Aes256Gcm::new(self.bytes().into()).decrypt(iv.as_slice().try_into().ok()?, payload),
            _ => LongIv::new(self.bytes().into()).decrypt(iv.as_slice().try_into().ok()?, payload),
        };
        Some(Plain { bytes: bytes.ok()?, kind })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_matches_a_vector_that_sops_accepts_and_opens_only_in_its_place() {
        let key = DataKey::from_bytes(&(0..32).collect::<Vec<u8>>()).unwrap();
        let encrypted = key.encrypt_with(
            &Plain::text("hunter2", "str"),
            "stringData:token:",
            std::array::from_fn(|index| index as u8 + 32),
        );
        assert_eq!(
            encrypted,
            "ENC[AES256_GCM,data:f7SfPOh95A==,iv:ICEiIyQlJicoKSorLC0uLzAxMjM0NTY3ODk6Ozw9Pj8=,tag:mbIjh1u86rAwQ+YmxvzfMg==,type:str]"
        );
        assert_eq!(key.open(&encrypted, "stringData:token:").unwrap().bytes, b"hunter2");
        assert!(key.open(&encrypted, "stringData:other:").is_none());
    }
}
