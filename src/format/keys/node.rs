//! A CometBFT node's peer-to-peer identity, as `node_key.json` holds it.

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::SigningKey;
use secrecy::SecretString;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::base::diag::{Error, Result};

const TYPE: &str = "tendermint/PrivKeyEd25519";

pub(crate) struct NodeKey(SigningKey);

impl NodeKey {
    pub(crate) fn generate() -> Result<Self> {
        Ok(Self(SigningKey::from_bytes(&super::random()?)))
    }

    /// Also checks that the public half belongs to the private one, which CometBFT does not.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let refuse = |problem: &str| {
            Error::new(format!("this is no node key: {problem}"))
                .hint("use the node's `config/node_key.json`, or a backup of it")
        };
        let json: Json = serde_json::from_str(text).map_err(|_| refuse("it is not JSON"))?;
        if json.get("address").is_some() && json.get("pub_key").is_some() {
            return Err(refuse("it is a validator's consensus key, which must never be used as one"));
        }
        if json["priv_key"]["type"] != TYPE {
            return Err(refuse(&format!("`priv_key.type` is not `{TYPE}`")));
        }
        let bytes = json["priv_key"]["value"].as_str().and_then(|value| BASE64_STANDARD.decode(value).ok());
        let pair: [u8; 64] = bytes
            .and_then(|bytes| bytes.try_into().ok())
            .ok_or_else(|| refuse("`priv_key.value` is not 64 bytes in base64"))?;
        SigningKey::from_keypair_bytes(&pair)
            .map(Self)
            .map_err(|_| refuse("its public and private halves do not match"))
    }

    pub(crate) fn to_json(&self) -> SecretString {
        json!({"priv_key": {"type": TYPE, "value": BASE64_STANDARD.encode(self.0.to_keypair_bytes())}})
            .to_string()
            .into()
    }

    pub(crate) fn id(&self) -> String {
        hex::encode(&Sha256::digest(self.0.verifying_key().as_bytes())[..20])
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    fn counting_key() -> NodeKey {
        NodeKey(SigningKey::from_bytes(&std::array::from_fn(|index| index as u8)))
    }

    #[test]
    fn the_node_id_and_the_file_match_a_vector_from_openssl() {
        assert_eq!(counting_key().id(), "56475aa75463474c0285df5dbf2bcab73da65135");
        let value = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8DoQe/884Qvh1w3RjnS8CZZ+TWMJulDV8d3IZkElUxuA==";
        assert_eq!(
            counting_key().to_json().expose_secret(),
            format!(r#"{{"priv_key":{{"type":"{TYPE}","value":"{value}"}}}}"#)
        );
    }

    #[test]
    fn a_key_whose_halves_differ_is_refused() {
        let json = counting_key().to_json();
        assert_eq!(NodeKey::parse(json.expose_secret()).unwrap().id(), counting_key().id());
        assert!(NodeKey::parse(&json.expose_secret().replace("AAECAw", "AAECAg")).is_err());
    }
}
